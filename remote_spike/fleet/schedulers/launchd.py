"""A launchd agent, on macOS."""

from __future__ import annotations

import os
import plistlib
import shutil
from pathlib import Path

from remote_spike.fleet.schedulers.base import NAME, Entry, Scheduler, attempt, call, written


class Launchd(Scheduler):
    name = "launchd"

    def __init__(self) -> None:
        self._path = Path.home() / "Library" / "LaunchAgents" / f"{NAME}.plist"
        self._domain = f"gui/{os.getuid()}"

    def is_available(self) -> bool:
        return shutil.which("launchctl") is not None

    def files(self, entry: Entry) -> dict[str, str]:
        agent = {
            "Label": NAME,
            "ProgramArguments": list(entry.command),
            "EnvironmentVariables": dict(entry.variables),
            "StartCalendarInterval": {"Hour": entry.at.hour, "Minute": entry.at.minute},
            "StandardOutPath": str(entry.log),
            "StandardErrorPath": str(entry.log),
        }
        return {str(self._path): plistlib.dumps(agent).decode()}

    def install(self, entry: Entry) -> None:
        with written(self.files(entry)):
            self._unload()
            call("launchctl", "bootstrap", self._domain, str(self._path))

    def remove(self) -> bool:
        if not self._path.exists():
            return False
        self._unload()
        self._path.unlink()
        return True

    def _unload(self) -> None:
        attempt("launchctl", "bootout", f"{self._domain}/{NAME}")
