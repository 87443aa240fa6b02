"""Keep home awake, and tell how long it has been. Clocks differ on sleep, so a thread watches for gaps."""

from __future__ import annotations

import functools
import shutil
import subprocess
import threading
import time

from remote_spike.model.debug import swallow
from remote_spike.portable.clock import pause, steady

_TICK_SECONDS, _SLEEP_SECONDS = 0.5, 4.0
_INHIBITORS = (
    ("caffeinate", "-i"),
    ("systemd-inhibit", "--what=sleep:idle", "--who=remote-spike", "--why=Relaying an agent's requests"),
)


class StayingAwake:
    """Asks the system not to sleep, where it has a program for that. A closed lid still wins."""

    def __init__(self) -> None:
        self._holder: subprocess.Popen[bytes] | None = None
        for words in [each for each in _INHIBITORS if shutil.which(each[0])][:1]:
            with swallow(OSError):  # `cat` ends with its input, however this process ends
                self._holder = subprocess.Popen(
                    [*words, "cat"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,  # so that it cannot ask for a password
                )

    def close(self) -> None:
        if holder := self._holder:
            with swallow(subprocess.TimeoutExpired):
                holder.communicate(timeout=1)
            holder.kill()
            self._holder = None


def awake_for() -> float:
    """Seconds since this process last slept or was frozen, or else since it first asked."""
    return _watch().tick()


class _Watch:
    def __init__(self) -> None:
        self._woke = steady()
        self._last = (time.time(), self._woke)
        threading.Thread(target=self._keep_ticking, daemon=True).start()

    def tick(self) -> float:
        last, now = self._last, (time.time(), steady())
        if max(now[0] - last[0], now[1] - last[1]) > _SLEEP_SECONDS:
            self._woke = now[1]
        self._last = now
        return now[1] - self._woke

    def _keep_ticking(self) -> None:
        while True:
            pause(_TICK_SECONDS)
            self.tick()


_watch = functools.cache(_Watch)
