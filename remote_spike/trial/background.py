"""Work that overlaps the main thread's, which keeps the terminal and Ctrl-C."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Background(Generic[T]):
    """Unlike a thread pool's, this work never holds up the program's exit."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    def _run(self, work: Callable[[], T]) -> None:
        try:
            self._value = work()
        except Exception as error:
            self._error = error

    def check(self) -> None:
        """Raise the work's error, if it has had one by now."""
        if self._error:
            raise self._error

    def wait(self) -> None:
        self._thread.join()

    def result(self) -> T:
        self.wait()
        self.check()
        return self._value
