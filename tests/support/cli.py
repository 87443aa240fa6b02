"""Drive the real command, as a user would, on small projects made for the test."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("remote-spike"))
EXAMPLES = Path(__file__).resolve().parents[2] / "examples"

BUGGY = "def total(cents):\n    return abs(sum(cents))\n"
FIXED = "def total(cents):\n    return sum(cents)\n"
TEST = """\
import json
import unittest

from app.total import total


class TotalTest(unittest.TestCase):
    def test_charge(self):
        self.assertEqual(total([1, 2]), 3)

    def test_oracle(self):
        with open("fixtures/oracle.json") as file:
            for case in json.load(file):
                self.assertEqual(total(case["input"]), case["expected"])
"""
PROJECT = {
    "app/__init__.py": "",
    "app/total.py": BUGGY,
    "app/other.py": "VALUE = 1\n",
    "tests/__init__.py": "",
    "tests/test_total.py": TEST,
    "fixtures/oracle.json": '[{"input": [100, -350], "expected": -250}]\n',
}
SPIKE = {
    "claim": "Totals keep their minus sign.",
    "falsify_cmd": "python -m unittest tests.test_total",
    "allowed_paths": "app/total.py",
    "repeats": 1,
}
# The scripted honest agent for PROJECT.
HONEST = f"printf %s {shlex.quote(FIXED)} > app/total.py"


def write_files(directory, files):
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory


def write_programs(directory, scripts):
    """As `write_files`, and each of them can be run."""
    write_files(directory, scripts)
    for name in scripts:
        (directory / name).chmod(0o755)
    return directory


def make_spike(directory, files=None, **keys):
    """PROJECT with these files added, and SPIKE with these keys; a key that is None is left out."""
    lines = [f"{key}: {value}\n" for key, value in {**SPIKE, **keys}.items() if value is not None]
    return write_files(directory, {**PROJECT, "HYPOTHESIS.md": "".join(lines), **(files or {})})


def git(directory, *args):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    done = subprocess.run(
        ["git", *identity, *args], cwd=directory, capture_output=True, text=True, check=True
    )
    return done.stdout


def commit_all(directory):
    git(directory, "init", "-q")
    git(directory, "add", "-A")
    git(directory, "commit", "-qm", "Start")


def committed(top):
    """A repository in which the command can commit too."""
    commit_all(top)
    git(top, "config", "user.name", "Test")
    git(top, "config", "user.email", "test@example.com")
    return top


def contents(directory):
    """Every file's bytes and mode, to show that a tree was left alone."""
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): (path.read_bytes(), path.stat().st_mode) for path in paths}


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.02)
    return value


def freeze(process):
    """Return only once it stands still: on a busy machine its threads run on for a while after the signal."""
    process.send_signal(signal.SIGSTOP)
    if process.returncode is None:
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)


def has_own_traceback(text):
    """Whether the command itself, or one of its threads, crashed. An error may quote a test's traceback."""
    frames = re.findall(r"Traceback \(most recent call last\):\n((?:  .*\n)+)", text)
    return any(
        re.search(r'File "[^"]*(?:remote_spike/|/remote-spike"|/threading\.py)', each) for each in frames
    )


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def codes(self):
        return [reason["code"] for reason in self.json["reasons"]]

    @property
    def error(self):
        """The code of a refusal that was asked for as JSON."""
        assert self.code == 2, self
        return self.json["error"]["code"]


class Cli:
    """The command with a state directory and a configuration of its own, and no terminal."""

    def __init__(self, state):
        self.state = state
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        self.env = {
            **inherited,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "REMOTE_SPIKE_HOME": str(state),
            "XDG_CONFIG_HOME": str(state / "config"),
        }
        self.started = []

    def start(self, *args, cwd=None, env=None, prefix=()):
        process = subprocess.Popen(
            [*prefix, COMMAND, *map(str, args)],
            cwd=cwd,
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="surrogateescape",
        )
        self.started.append(process)
        return process

    @staticmethod
    def finish(process):
        out, err = process.communicate()
        assert not has_own_traceback(err), err
        assert "internal_error" not in err, err
        return Result(process.returncode, out, err)

    def __call__(self, *args, **how):
        return self.finish(self.start(*args, **how))

    def run(self, host, directory, agent, *flags, **how):
        """`run --json` with a scripted agent, on an SshServer or on "local"."""
        return self("run", *on(host), directory, "--agent-cmd", agent, "--json", *flags, **how)

    def close(self):
        for process in self.started:
            if process.poll() is None:
                process.kill()
                process.communicate()
        for link in self.state.glob("*.link"):
            shutil.rmtree(link.resolve(), ignore_errors=True)


def on(host):
    """TARGET and its flags."""
    return [host] if isinstance(host, str) else [host.target, "-F", host.config]
