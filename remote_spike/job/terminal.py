"""The user's streams, joined to a command on the host. As with ssh, its output is not filtered."""

from __future__ import annotations

import contextlib
import os
import select
import termios
import tty
from collections.abc import Iterator

from remote_spike.model.debug import swallow

_PIECE_BYTES = 2**18


class Terminal:
    """The user's three streams, which need not be a terminal."""

    def __init__(self) -> None:
        self._is_terminal = os.isatty(0) and os.isatty(1)

    @contextlib.contextmanager
    def taken(self) -> Iterator[None]:
        """Meanwhile every key goes to the host, Ctrl-C too."""
        if not self._is_terminal:
            yield
            return
        before = termios.tcgetattr(0)
        try:
            tty.setraw(0, termios.TCSADRAIN)
            yield
        finally:
            with swallow(termios.error):  # the terminal has been closed
                termios.tcsetattr(0, termios.TCSADRAIN, before)

    def variables(self) -> dict[str, str]:
        return {"TERM": os.environ.get("TERM", "xterm") if self._is_terminal else "dumb"}

    def size(self) -> tuple[int, int] | None:
        """Rows and columns, or None if it is no terminal."""
        with swallow(OSError):
            if self._is_terminal:
                columns, rows = os.get_terminal_size(1)
                return rows, columns
        return None

    def read(self, timeout: float) -> bytes | None:
        """None if nothing came in time, and empty at the end of the input."""
        try:
            return os.read(0, _PIECE_BYTES) if select.select([0], [], [], timeout)[0] else None
        except OSError:
            return b""
