"""The environment that a step runs in: the user's login environment, with the workspace's tools first."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from typing import Callable

from . import files, processes
from .clock import pause
from .layout import JobFolder

_SYSTEM_FOLDERS = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
_LOGIN_SECONDS = 10.0
_START = b"remote-spike-environment"
_SHELL_OWN = ("PWD", "OLDPWD", "SHLVL", "_", "PS1")


class Login:
    """Asks an interactive login shell for its environment: only that finds nvm and `~/.local/bin`.

    The shell starts at once and works while the files arrive.
    """

    def __init__(self) -> None:
        shell = os.environ.get("SHELL") or "/bin/sh"
        self._output = self._shell = None
        with contextlib.suppress(OSError):
            self._output = tempfile.TemporaryFile()  # noqa: SIM115
            self._shell = subprocess.Popen(
                ["-" + os.path.basename(shell), "-i", "-c", f"echo {_START.decode()}; /usr/bin/env -0"],
                executable=shell,
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def environment(self, tick: Callable[[], None]) -> dict[str, str]:
        """What the shell said, or what ssh gave if it hangs or says nothing."""
        if not self._shell or not self._output:
            return dict(os.environ)
        give_up = time.monotonic() + _LOGIN_SECONDS
        while self._shell.poll() is None and time.monotonic() < give_up:
            tick()
            pause(0.002)
        self.close()
        self._output.seek(0)
        pairs = [os.fsdecode(item) for item in self._output.read().partition(_START + b"\n")[2].split(b"\0")]
        found = dict(pair.split("=", 1) for pair in pairs[:-1] if "=" in pair)
        merged = {name: value for name, value in {**os.environ, **found}.items() if name not in _SHELL_OWN}
        merged["PATH"] = _merge_paths(found.get("PATH", ""), os.environ.get("PATH", os.defpath))
        return merged

    def close(self) -> None:
        if self._shell and self._shell.poll() is None:
            os.killpg(self._shell.pid, signal.SIGKILL)
            self._shell.wait()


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


def for_job(job: JobFolder, base: dict[str, str]) -> dict[str, str]:
    workspace, fallbacks = job.workspace, job.path("fallbacks")
    files.write(f"{fallbacks}/python", [b'#!/bin/sh\nexec python3 "$@"\n'], 0o755)
    path = [
        f"{workspace}/.venv/bin",
        f"{workspace}/node_modules/.bin",
        base.get("PATH", os.defpath),
        f"{job.root}/tools/bin",
        os.path.dirname(sys.executable),
        fallbacks,
    ]
    environment = {
        **base,
        "PATH": ":".join(path),
        "SPIKE_PYTHON": sys.executable,  # for our own scripts: a project may redefine python3
        "SPIKE_SCRATCH": job.path("scratch"),
        # An agent's git must not find a repository that happens to lie above the workspace.
        "GIT_CEILING_DIRECTORIES": os.path.dirname(workspace),
        processes.MARK: job.id,
    }
    environment.pop("REMOTE_SPIKE_HOME", None)
    return environment
