"""Real test runners from their registries, installed once, and the trial that each of them must pass."""

import functools
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.cli import write_files

# One install serves the current version of every runner.
CURRENT = (
    "pnpm@9.15.9",
    "yarn@1.22.22",
    "jest@29.7.0",
    "vitest@3.2.4",
    "vite@6.3.5",
    "mocha@11.7.1",
    "ava@6.2.0",
    "tap@21.1.0",
)
_INSTALLS = tempfile.TemporaryDirectory(prefix="spike-npm-")


@functools.cache
def node_modules(packages=CURRENT):
    folder = write_files(Path(tempfile.mkdtemp(dir=_INSTALLS.name)), {"package.json": "{}"})
    for each in (folder, folder.parent):
        each.chmod(0o755)  # for the host's account
    subprocess.run(["npm", "install", "--silent", "--no-audit", *packages], cwd=folder, check=True)
    return folder / "node_modules"


def lend(folder, packages=CURRENT):
    folder.mkdir(exist_ok=True)
    subprocess.run(["cp", "-al", node_modules(packages), folder], check=True)


def lend_to_both(folder, packages=CURRENT):
    """Returns the setup_cmd that gives a host on loopback the same packages."""
    lend(folder, packages)
    shared = shlex.quote(str(node_modules(packages)))
    return f"mkdir -p node_modules && ln -sf {shared}/* {shared}/.bin node_modules"


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def check_trials(cli, host, folder, files, command, *, source, fixed, leaves, test, setup=None):
    """Over SSH, `fixed` in place of `source` ships by turning `test` green, and `leaves` does not."""
    spike = f"claim: One is one.\nfalsify_cmd: {command}\nrepeats: 1\n"
    write_files(folder, {**files, "spike.md": spike + (f"setup_cmd: {setup}\n" if setup else "")})

    def run(text):
        return cli.run(host, folder, f"printf %s {shlex.quote(text)} > {source}")

    honest = run(fixed)
    assert (honest.code, honest.json.get("red_to_green")) == (0, [test]), honest
    early = run(leaves)
    assert early.json["verdict"] in ("kill", "convert"), early
    assert {"tests_missing", "still_red"} & set(early.codes), early
