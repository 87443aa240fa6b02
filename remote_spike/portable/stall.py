"""Tell a test command that hangs from one that is only slow: a slow one keeps showing signs of progress."""

from __future__ import annotations

import contextlib
import os
import re
import time
from typing import Callable, Iterable

from remote_spike.portable import files

PHASE = "phase"  # in $SPIKE_OUT: the key whose command runs, until the tests start
LONGEST_SILENCE = 300.0
# Runners that may compile or import for long without a word: the start of a report's name, and what is in
# that report once a test has begun.
_FIRST_TEST = {"cargo-": rb"\nrunning \d", "go-": rb"=== RUN", "pytest.jsonl": rb'"start"'}


class Stall:
    """Progress is output, a report in `out`, or a process that starts or ends. A build may take its time."""

    def __init__(self, seconds: float, out: str, processes: Callable[[], set[int]]) -> None:
        self._seconds = seconds
        self._out = out
        self._processes = processes
        self.longest = 0.0
        self._signs: object = None
        self._changed = self._looked = time.monotonic()

    def reached(self, printed: int) -> bool:
        """Whether nothing has moved for `seconds`, or ten times that while a runner loads its tests.

        `printed` counts the bytes of output so far.
        """
        now = time.monotonic()
        if now - self._looked < min(1, self._seconds / 10):
            return False
        self._looked = now
        reports = self._reports()
        signs = (printed, reports, self._processes())
        if signs != self._signs or reports.get(PHASE) == len("build_cmd\n"):
            self._signs, self._changed = signs, now
        self.longest = max(self.longest, now - self._changed)
        if now - self._changed < self._seconds:
            return False
        return now - self._changed >= min(10 * self._seconds, LONGEST_SILENCE) or not self._is_loading(
            reports
        )

    def _is_loading(self, reports: Iterable[str]) -> bool:
        for name in reports:
            for start, sign in _FIRST_TEST.items():
                with contextlib.suppress(OSError):
                    if name.startswith(start) and not re.search(
                        sign, next(files.read(f"{self._out}/{name}"), b"")
                    ):
                        return True
        return False

    def _reports(self) -> dict[str, int]:
        with contextlib.suppress(OSError), os.scandir(self._out) as entries:
            return {entry.name: entry.stat(follow_symlinks=False).st_size for entry in entries}
        return {}
