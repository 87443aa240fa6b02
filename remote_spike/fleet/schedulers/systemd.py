"""A systemd user timer."""

from __future__ import annotations

import os
from pathlib import Path

from remote_spike.fleet.schedulers.base import NAME, Entry, Scheduler, attempt, call, written

_SYSTEMCTL = ("systemctl", "--user")
_TIMER = f"{NAME}.timer"
# systemd refuses a program whose own path holds a quote or a backslash, but takes it as an argument.
_THROUGH_SH = ("/bin/sh", "-c", 'exec "$@"', "sh")
_SERVICE_UNIT = """\
[Unit]
Description=remote-spike: settle uncollected runs and rerun kills

[Service]
Type=oneshot
{variables}
ExecStart={command}
"""
_TIMER_UNIT = """\
[Unit]
Description=Run remote-spike nightly at {at:%H:%M}

[Timer]
OnCalendar=*-*-* {at:%H:%M}:00
Persistent=true

[Install]
WantedBy=timers.target
"""


class Systemd(Scheduler):
    name = "systemd"

    def __init__(self) -> None:
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd" / "user"
        self._service, self._timer = folder / f"{NAME}.service", folder / _TIMER

    def is_available(self) -> bool:
        """The program is there in many a container and WSL system where no user manager runs."""
        return attempt(*_SYSTEMCTL, "show-environment").returncode == 0

    def files(self, entry: Entry) -> dict[str, str]:
        variables = (f"Environment={_quote(f'{name}={value}')}" for name, value in entry.variables.items())
        command = (_quote(word).replace("$", "$$") for word in (*_THROUGH_SH, *entry.command))
        return {
            str(self._service): _SERVICE_UNIT.format(
                variables="\n".join(variables), command=" ".join(command)
            ),
            str(self._timer): _TIMER_UNIT.format(at=entry.at),
        }

    def install(self, entry: Entry) -> None:
        with written(self.files(entry)):
            call(*_SYSTEMCTL, "daemon-reload")
            call(*_SYSTEMCTL, "enable", "--now", _TIMER)

    def remove(self) -> bool:
        if not (self._service.exists() or self._timer.exists()):
            return False
        attempt(*_SYSTEMCTL, "disable", "--now", _TIMER)
        for path in (self._service, self._timer, self._timer.parent / "timers.target.wants" / _TIMER):
            path.unlink(missing_ok=True)
        attempt(*_SYSTEMCTL, "daemon-reload")
        return True

    def warnings(self) -> list[str]:
        answer = attempt("loginctl", "show-user", str(os.getuid()), "--property=Linger").stdout
        if answer.strip() != b"Linger=no":
            return []
        return ["The timer runs only while you are logged in. To lift that: loginctl enable-linger"]


def _quote(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
