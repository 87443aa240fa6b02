"""Where an exploration is shown: headings, notes, and dashboards that never wait for a key."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from remote_spike.cli.ui import output
from remote_spike.cli.ui.display import Display
from remote_spike.model.debug import swallow
from remote_spike.portable.text import duration, one_line

if TYPE_CHECKING:
    from rich.table import Table

SCREENS = ("Setup", "Generate", "Select", "Scaffold and approve", "Test", "Commit")
STYLES = {
    "Waiting": "dim",
    "Running": "cyan",
    "Done": "green",
    "Dropped": "yellow",
    "Pending": "yellow",
    "Confirmed": "bold green",
    "Refuted": "bold magenta",
    "Inconclusive": "bold yellow",
    "Failed": "bold red",
}
# Columns: for a row's state and time, and the fewest that a detail needs beside them.
_FACTS, _CUT_DETAIL, _WHOLE_DETAIL = 24, 20, 50


class Screen(Display):
    """With --json, all of it goes to stderr."""

    def __init__(self, stderr: bool) -> None:
        super().__init__(stderr)
        self.stream = sys.stderr if stderr else sys.stdout
        self.can_ask = sys.stdin.isatty() and self.stream.isatty()
        self._drawn = output.is_terminal(stderr)

    def heading(self, number: int) -> None:
        self.line()
        self.line((f"[{number}/{len(SCREENS)}] ", "cyan"), (SCREENS[number - 1], "bold"))

    def note(self, text: str, style: str = "", label: str = "") -> None:
        """Indented, and on a terminal wrapped between words."""
        lead = f"{label:<11} " if label else ""
        if not self._drawn:
            self.line(f"  {lead}{text}")
            return
        from rich.table import Table

        table = Table.grid()
        table.add_column(no_wrap=True)
        table.add_column(overflow="fold")
        table.add_row(output.text((f"  {lead}", "dim")), output.text((text, style)))
        with self._lock, swallow(OSError):
            output.console(self._stderr).print(table)

    @contextlib.contextmanager
    def dashboard(self, labels: Sequence[str]) -> Iterator[Dashboard]:
        """A row for each label. On a terminal they are redrawn, and at the end printed in full."""
        board = Dashboard(self, labels, as_lines=not self._drawn)
        with self._keys_ignored():
            if not self._drawn:
                yield board
                return
            console = output.console(self._stderr)
            try:
                with self.redrawing(lambda: board.table(console.width, final=False)):
                    yield board
            finally:
                with swallow(OSError):
                    console.print(board.table(console.width, final=True))

    @contextlib.contextmanager
    def _keys_ignored(self) -> Iterator[None]:
        """An impatient Enter would smear the dashboard, and then approve scripts that nobody has seen."""
        if not self.can_ask:
            yield
            return
        import termios

        before, silent = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin)
        silent[3] &= ~termios.ECHO
        termios.tcsetattr(sys.stdin, termios.TCSANOW, silent)
        try:
            yield
        finally:
            with swallow(termios.error):
                termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)


@dataclass
class _Row:
    label: str
    state: str = "Waiting"
    detail: str = ""
    began: float | None = None
    ended: float | None = None

    @property
    def time(self) -> str:
        return "" if self.began is None else duration((self.ended or time.monotonic()) - self.began)


class Dashboard:
    def __init__(self, screen: Screen, labels: Sequence[str], as_lines: bool) -> None:
        self._screen = screen
        self._rows = [_Row(label) for label in labels]
        self._as_lines = as_lines

    def show(self, index: int, state: str, detail: str = "") -> None:
        row = self._rows[index - 1]
        row.state, row.detail = state, one_line(detail)
        if state == "Running":
            row.began = row.began or time.monotonic()
        else:
            row.ended = time.monotonic()
        if self._as_lines:
            self._screen.line(f"  {row.label}: {state}" + (f": {row.detail}" if detail else ""))

    def say(self, text: str) -> None:
        self._screen.note(text, "yellow")

    def table(self, width: int, final: bool) -> Table:
        """Details are cut to one line until the end. On a narrow terminal they go below their row."""
        from rich.padding import Padding
        from rich.table import Table

        table = Table.grid(expand=True)  # so that the details give way, and never the states
        widest = max(len(row.label) for row in self._rows)
        stacked = width - widest - _FACTS < (_WHOLE_DETAIL if final else _CUT_DETAIL)
        table.add_column(no_wrap=True)
        table.add_column(ratio=1, overflow="fold" if final else "ellipsis", no_wrap=not final)
        for row in self._rows:
            state = (f"{row.state:<12}", STYLES.get(row.state, ""))
            facts = output.text(f"{row.label:<{widest}}  ", state, (f" {row.time:>5}  ", "dim"))
            if not stacked:
                table.add_row(output.text("  ") + facts, output.text(row.detail))
                continue
            facts.rstrip()
            table.add_row("  ", facts)
            if row.detail:
                table.add_row("", Padding(output.text(row.detail), (0, 0, 0, 2)))
        return table
