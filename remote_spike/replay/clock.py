"""The clock of the tests' budgets. Time that a place spends on anything but a test must kill no patch."""

from __future__ import annotations

import threading
import time


class _Excused(threading.local):
    seconds = 0.0


_excused = _Excused()


def now() -> float:
    """Seconds, to be compared within one thread."""
    return time.monotonic() - _excused.seconds


def excuse(seconds: float) -> None:
    """Take time that has just passed off this thread's clock, such as a wait for a lost link."""
    _excused.seconds += max(seconds, 0)
