"""The schedulers' own programs are scripted here, and HOME is private: no real schedule is touched."""

import json
import plistlib
import re
import shlex
import shutil
import subprocess
from datetime import time
from pathlib import Path

import pytest

from remote_spike.fleet.schedulers.base import Entry
from remote_spike.fleet.schedulers.cron import Cron
from tests.fleet.scripted import CHEAT, LEARNS, stored
from tests.support.cli import COMMAND, make_spike, write_programs
from tests.support.ssh import SshServer

ODD = """a b'c"d$HOME%h\\%\\\\;#é=`x`<&>"""
SCRIPTS = {
    "systemctl": 'echo "$*" >> "$HOME/calls"; [ "$2" != "$FAILS" ]',
    "launchctl": 'echo "$*" >> "$HOME/calls"',
    "crontab": """
        [ -z "$FAILS" ] || { echo "permission denied" >&2; exit 1; }
        [ "$1" = -l ] || exec /bin/cat > "$HOME/crontab"
        /bin/cat "$HOME/crontab" 2>/dev/null || { echo "no crontab for you" >&2; exit 1; }
    """,
}


class Machine:
    """PATH holds the scripted programs and the few real ones that a night needs, and no real scheduler."""

    def __init__(self, cli, folder):
        self._cli, self.home, self._bin = cli, folder / "home", folder / "bin"
        self.home.mkdir()
        self._bin.mkdir()
        for name in ("git", "ssh", "ssh-keygen", "sh", "python3", "cat", "grep", "mkdir", "rm"):
            (self._bin / name).symlink_to(shutil.which(name, path="/usr/bin:/bin") or shutil.which(name))
        self.units = self.home / ".config/systemd/user"
        self.crontab = self.home / "crontab"

    def having(self, *programs):
        write_programs(self._bin, {name: f"#!/bin/sh\n{SCRIPTS[name]}\n" for name in programs})
        return self

    def schedule(self, *flags, **variables):
        private = {"HOME": self.home, "PATH": self._bin, "XDG_CONFIG_HOME": self.home / ".config"}
        return self._cli("schedule", *flags, env={**private, **variables})

    @property
    def calls(self):
        return (self.home / "calls").read_text()


@pytest.fixture
def machine(cli, tmp_path):
    cli.state = tmp_path / ODD
    cli.env["REMOTE_SPIKE_HOME"] = str(cli.state)
    return Machine(cli, tmp_path)


def run_as_cron(line):
    """What cron does with a line: the command ends at a bare %, and runs under sh with no variables."""
    command = re.split(r"(?<!\\)%", line.split(" ", 5)[5])[0].replace("\\%", "%")
    return subprocess.run(["/bin/sh", "-c", command], env={}, cwd="/", stdin=subprocess.DEVNULL).returncode


@pytest.mark.slow
def test_the_crontab_line_does_a_nights_work_and_leaves_other_lines_alone(cli, host, machine, tmp_path):
    cli.run(host, make_spike(tmp_path / "spike"), LEARNS)
    theirs, inbox = b"MAILTO=me\n# caf\xe9\n0 1 * * * backup", tmp_path / f"inbox {ODD}"
    machine.having("crontab", "systemctl").crontab.write_bytes(theirs)
    (tmp_path / "bin/systemctl").write_text("#!/bin/sh\nexit 1\n")

    for at in ("1:00", "02:30"):
        result = machine.schedule("--at", at, "--notify", f"cat > {shlex.quote(str(inbox))}")
        assert (result.code, result.err) == (0, "")

    line = machine.crontab.read_bytes().removeprefix(theirs + b"\n").decode()
    assert line.startswith("30 2 * * * ") and line.count("\n") == 1
    assert run_as_cron(line) == 0
    assert stored(cli)[-1]["verdict"] == "ship", (cli.state / "nightly.log").read_text()
    assert "1 ship." in inbox.read_text()
    assert machine.schedule("--remove", "--json").json["removed"] == ["cron"]
    assert machine.crontab.read_bytes() == theirs + b"\n"


@pytest.mark.parametrize("word", [ODD, "\\", "%", ODD * 50])
def test_any_word_survives_cron_on_a_line_that_it_takes(tmp_path, word):
    script = 'printf "%s\\n" "$1" "$VALUE"'
    entry = Entry(time(3), ("/bin/sh", "-c", script, "sh", word), {"VALUE": word}, tmp_path / ODD)
    files = Cron(tmp_path).files(entry)
    line = files.pop("crontab")
    for path, text in files.items():
        Path(path).write_text(text)

    assert len(line) < 1000 and "\\\\" not in line
    assert run_as_cron(line) == 0
    assert entry.log.read_text() == f"{word}\n{word}\n"


def test_a_crontab_that_cannot_be_read_is_not_replaced(machine):
    machine.having("crontab").crontab.write_text("0 1 * * * backup\n")

    assert machine.schedule("--at", "02:30", "--json", FAILS="yes").error == "scheduler_failed"
    assert machine.crontab.read_text() == "0 1 * * * backup\n"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_reads_the_units_as_they_were_meant(cli, machine, tmp_path):
    machine.having("crontab").schedule("--at", "01:00")
    result = machine.having("systemctl").schedule("--at", "02:30", "--notify", ODD, API_KEY="hunter2")

    assert result.code == 0 and "--user enable --now remote-spike-nightly.timer" in machine.calls
    assert machine.crontab.read_text() == "", "one schedule replaces the other"
    units = sorted(machine.units.iterdir())
    assert "hunter2" not in units[0].read_text()
    private = {"HOME": str(machine.home), "XDG_RUNTIME_DIR": str(tmp_path)}
    verify = [shutil.which("systemd-analyze"), "--user", "verify", *units]
    quiet = subprocess.run(verify, env=private, capture_output=True, text=True)
    assert (quiet.returncode, quiet.stderr) == (0, "")
    dump = subprocess.run(
        verify, env={**private, "SYSTEMD_LOG_LEVEL": "debug"}, capture_output=True, text=True
    )
    assert f"Environment: REMOTE_SPIKE_HOME={cli.state}\n" in dump.stdout
    assert "OnCalendar: *-*-* 02:30:00" in dump.stdout

    assert machine.schedule("--remove").code == 0
    assert not list(machine.units.iterdir()) and "disable --now" in machine.calls
    assert "Nothing was scheduled" in machine.schedule("--remove").out


def test_a_failed_install_leaves_no_units(machine):
    result = machine.having("systemctl").schedule("--at", "02:30", "--json", FAILS="enable")

    assert result.error == "scheduler_failed" and not list(machine.units.iterdir())


def test_the_launchd_agent(cli, machine):
    shown = machine.having("launchctl", "crontab").schedule("--at", "23:05", "--notify", ODD, "--print")
    assert not list(machine.home.iterdir()), "--print installs nothing"
    machine.schedule("--at", "23:05", "--notify", ODD)

    (path,) = (machine.home / "Library/LaunchAgents").iterdir()
    agent = plistlib.loads(path.read_bytes())
    assert agent == plistlib.loads(shown.out.encode())
    assert agent["StartCalendarInterval"] == {"Hour": 23, "Minute": 5}
    assert (agent["ProgramArguments"][:2], agent["ProgramArguments"][-1]) == ([COMMAND, "nightly"], ODD)
    assert agent["EnvironmentVariables"]["REMOTE_SPIKE_HOME"] == str(cli.state)
    assert "bootstrap gui/" in machine.calls
    assert machine.schedule("--remove").code == 0 and not path.exists()


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (["--at", "24:00"], "usage"),
        (["--at", "2:00", "--notify", "a\n* * * * * b"], "unschedulable"),
        (["--at", "2:00"], "no_scheduler"),
    ],
)
def test_refusals(machine, flags, code):
    assert machine.schedule(*flags, "--json").error == code


@pytest.mark.slow
def test_it_warns_of_keys_that_the_night_will_not_have(cli, machine, tmp_path):
    key, keys = {"MODEL_KEY": "value-of-the-model-key"}, tmp_path / "keys"
    with SshServer(tmp_path / "host") as host:
        assert cli.run(host, make_spike(tmp_path / "spike"), CHEAT, "--env", "MODEL_KEY", env=key).code == 3
    subprocess.run(["ssh-keygen", "-qp", "-a1", "-N", "passphrase", "-f", host.key], check=True)
    keys.touch(0o600)
    keys.write_text("MODEL_KEY=value-of-the-model-key\n")

    bare = machine.schedule("--at", "2:00", "--print", "--json", **key).json
    given = machine.schedule("--at", "2:00", "--print", "--json", "--env-file", keys, **key).json

    assert "passphrase" in bare["warnings"][0] and "MODEL_KEY" in bare["warnings"][1]
    assert given["warnings"] == bare["warnings"][:1]
    assert key["MODEL_KEY"] not in json.dumps([bare, given])
