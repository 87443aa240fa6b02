"""The environment that a step runs in: the user's login environment, with the workspace's tools first."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from typing import Any

from remote_spike.host import processes
from remote_spike.host.layout import JobFolder
from remote_spike.portable import files
from remote_spike.portable.clock import pause

_SYSTEM_FOLDERS = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
_INTERACTIVE_SECONDS, _PLAIN_SECONDS = 10.0, 3.0
_START = b"remote-spike-environment\n"
_QUESTION = f"echo {_START.decode().strip()}; /usr/bin/env -0"
_MOST_SAID = 2**24  # a login script may print without end
_SHELL_OWN = ("PWD", "OLDPWD", "SHLVL", "_", "PS1")
# Debian and Ubuntu leave ensurepip out of python3. Their own pip wheel can be fetched without sudo.
_ADD_PIP = """\
set -e
cd .venv
mkdir -p apt/partial
apt="apt-get -q -o Dir::State::Lists=./apt -o Dir::Cache=./apt"
$apt update
$apt download python3-pip-whl
dpkg -x ./*.deb apt
bin/python -m zipfile -e apt/usr/share/python-wheels/pip-*.whl lib/*/site-packages
rm -r apt ./*.deb
printf '#!/bin/sh\\nexec "${0%%/*}/python" -m pip "$@"\\n' | tee bin/pip >bin/pip3
chmod +x bin/pip bin/pip3
"""
_FALLBACKS = {"python": 'exec python3 "$@"\n', "spike-add-pip": _ADD_PIP}


class Login:
    """Asks an interactive login shell for its environment: only that finds nvm and `~/.local/bin`."""

    def __init__(self) -> None:
        self._shell: _Shell | None = None
        self._found: dict[str, str] | None = None

    def ask(self) -> _Shell:
        """Called early, this lets the shell work while the files arrive."""
        self._shell = self._shell or _Shell("-i")
        return self._shell

    def environment(self) -> dict[str, str]:
        """If that shell hangs or says nothing, one that is not interactive is asked."""
        if self._found is None:
            self._found = self.ask().answer(_INTERACTIVE_SECONDS) or _Shell().answer(_PLAIN_SECONDS)
        found = self._found
        merged = {name: value for name, value in {**os.environ, **found}.items() if name not in _SHELL_OWN}
        merged["PATH"] = _merge_paths(found.get("PATH", ""), os.environ.get("PATH", os.defpath))
        return merged

    def close(self) -> None:
        if self._shell:
            self._shell.end()


class _Shell:
    def __init__(self, *flags: str) -> None:
        program = os.environ.get("SHELL") or "/bin/sh"
        self._output = self._process = None
        with contextlib.suppress(OSError), tempfile.TemporaryFile(buffering=0) as stdin:
            # A login script that ends in `exec zsh` drops the command, and that shell reads this instead.
            os.pwrite(stdin.fileno(), f"{_QUESTION}\n".encode(), 0)
            self._output = tempfile.TemporaryFile()  # noqa: SIM115
            self._process = subprocess.Popen(
                ["-" + os.path.basename(program), *flags, "-c", _QUESTION],
                executable=program,
                stdin=stdin,
                stdout=self._output,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def answer(self, seconds: float) -> dict[str, str]:
        if not self._process or not self._output:
            return {}
        give_up = time.monotonic() + seconds
        while self._process.poll() is None and time.monotonic() < give_up:
            pause(0.002)
        self.end()
        with self._output as output:
            output.seek(0)
            said = output.read(_MOST_SAID).partition(_START)[2].partition(_START)[0]
        pairs = map(os.fsdecode, said.split(b"\0")[:-1])
        return dict(pair.split("=", 1) for pair in pairs if "=" in pair)

    def end(self) -> None:
        if self._process and self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


def _merge_paths(*paths: str) -> str:
    """Whatever either PATH puts ahead of the system's folders stays ahead: `/etc/profile` resets PATH."""
    ahead: list[str] = []
    behind: list[str] = []
    for path in paths:
        folders = [folder for folder in path.split(":") if folder]
        first = next((n for n, folder in enumerate(folders) if folder in _SYSTEM_FOLDERS), len(folders))
        ahead += folders[:first]
        behind += folders[first:]
    return ":".join(dict.fromkeys(ahead + behind))


def write_fallbacks(job: JobFolder) -> None:
    """The programs that stand last on a step's PATH."""
    for name, script in _FALLBACKS.items():
        files.write(job.path("fallbacks", name), [f"#!/bin/sh\n{script}".encode()], 0o755)


def for_job(job: JobFolder, stage: dict[str, Any], base: dict[str, str]) -> dict[str, str]:
    workspace, fallbacks = job.workspace, job.path("fallbacks")
    path = [
        *(f"{workspace}/{folder}" for folder in stage["programs"]),
        f"{job.root}/tools/first",  # agents that `doctor --install` has given a newer Node.js
        base.get("PATH", os.defpath),
        f"{job.root}/tools/bin",
        os.path.dirname(sys.executable),
        fallbacks,
        job.path("aux", "bin"),
    ]
    environment = {
        **base,
        **stage.get("variables", {}),
        "PATH": ":".join(path),
        # At level 0 under SSH, `bash -c` reads ~/.bashrc, which may print or change directory.
        "SHLVL": "1",
        "SPIKE_PYTHON": sys.executable,  # for our own scripts: a project may redefine python3
        "SPIKE_PROGRAM": job.program,
        "SPIKE_SCRATCH": job.path("scratch"),
        # An agent's git must not find a repository that happens to lie above the workspace.
        "GIT_CEILING_DIRECTORIES": job.path("tree"),
        processes.MARK: job.id,
    }
    name, rule = stage.get("zone") or ("", "")
    if name:
        environment["TZ"] = name if os.path.exists(f"/usr/share/zoneinfo/{name}") else rule
    environment.pop("REMOTE_SPIKE_HOME", None)
    return environment
