"""One marked line in the user's crontab. Every other line stays byte for byte."""

from __future__ import annotations

import shlex
import shutil
from pathlib import Path

from remote_spike.fleet.schedulers.base import NAME, Entry, Scheduler, attempt, call, failure, written

_MARK = f" # {NAME}"
_CRONTAB = "crontab"
_LONGEST_COMMAND = 950  # cron takes about 1,000 bytes, and one long PATH is more


class Cron(Scheduler):
    name = "cron"

    def __init__(self, folder: Path) -> None:
        self._script = folder / "nightly.sh"

    def is_available(self) -> bool:
        return shutil.which("crontab") is not None

    def files(self, entry: Entry) -> dict[str, str]:
        variables = [f"{name}={shlex.quote(value)}" for name, value in entry.variables.items()]
        command = " ".join([*variables, shlex.join(entry.command), f">>{shlex.quote(str(entry.log))} 2>&1"])
        files = {}
        if len(_escape(command).encode()) > _LONGEST_COMMAND:
            files[str(self._script)] = command + "\n"
            command = shlex.join(["/bin/sh", str(self._script)])
        return {**files, _CRONTAB: f"{entry.at.minute} {entry.at.hour} * * * {_escape(command)}{_MARK}\n"}

    def install(self, entry: Entry) -> None:
        files = self.files(entry)
        line = files.pop(_CRONTAB).encode()
        with written(files):
            _store([*(other for other in _lines() if not _is_ours(other)), line])

    def remove(self) -> bool:
        lines = _lines() if self.is_available() else []
        if found := any(map(_is_ours, lines)):
            _store([line for line in lines if not _is_ours(line)])
        self._script.unlink(missing_ok=True)
        return found


def _escape(command: str) -> str:
    """To cron, % ends the command. Crons differ on a doubled backslash, so empty quotes follow each one."""
    return command.replace("\\", "\\''").replace("%", "\\%")


def _is_ours(line: bytes) -> bool:
    return line.rstrip().endswith(_MARK.encode())


def _lines() -> list[bytes]:
    done = attempt("crontab", "-l")
    # Taking any other failure for an empty crontab would wipe the user's own lines.
    if done.returncode and not any(
        words in done.stderr.lower() for words in (b"no crontab", b"no such file")
    ):
        raise failure(done)
    return [line + b"\n" for line in done.stdout.removesuffix(b"\n").split(b"\n")] if done.stdout else []


def _store(lines: list[bytes]) -> None:
    call("crontab", "-", stdin=b"".join(lines))
