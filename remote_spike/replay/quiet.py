"""Keep a measured run and all other test runs of one state directory from going on at the same time."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from remote_spike.portable.files import try_lock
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
            for file, shared in ((door, False), (running, not alone)):
                while not stopped.is_set() and not try_lock(file.fileno(), shared=shared):
                    stopped.wait(_POLL_SECONDS)
        clock.excuse(clock.now() - began)  # another spike's measuring must not time this one's replay out
        yield
