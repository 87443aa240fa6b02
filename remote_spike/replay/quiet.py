"""Keep a measured run and all other test runs of one state directory from going on at the same time."""

from __future__ import annotations

import fcntl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from remote_spike.replay import clock

_POLL_SECONDS = 0.02


@contextmanager
def turn(folder: Path, stopped: threading.Event, *, alone: bool) -> Iterator[None]:
    """Wait until the run may start, or until it is `stopped`. `folder` holds the locks.

    Whoever waits keeps the door, so that a stream of test runs cannot keep a measured one out for ever.
    """
    began = clock.now()
    with (folder / "running").open("ab") as running:
        with (folder / "door").open("ab") as door:
            _take(door, fcntl.LOCK_EX, stopped)
            _take(running, fcntl.LOCK_EX if alone else fcntl.LOCK_SH, stopped)
        clock.excuse(clock.now() - began)  # another spike's measuring must not time this one's replay out
        yield


def _take(file: BinaryIO, mode: int, stopped: threading.Event) -> None:
    while not stopped.is_set():
        with suppress(BlockingIOError):
            fcntl.flock(file, mode | fcntl.LOCK_NB)
            return
        stopped.wait(_POLL_SECONDS)
