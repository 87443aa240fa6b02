"""Progress on a terminal: finished phases scroll up, and what is under way is redrawn below them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Self

from rich.console import Group

from remote_spike.cli.ui import output
from remote_spike.cli.ui.display import Display, readable
from remote_spike.model import steps
from remote_spike.model.debug import swallow
from remote_spike.model.run import Standing
from remote_spike.portable.clock import steady
from remote_spike.portable.text import duration, size

_AGENT_LINES = 6
_BAR = 20


class LiveDisplay(Display):
    """Redraws `rows`, which by default are the phases under way."""

    def __init__(self, stderr: bool, rows: Callable[[], list[output.Row]] | None = None) -> None:
        super().__init__(stderr)
        self._rows = rows or self._under_way
        self._active: dict[str, tuple[float, str]] = {}
        self._latest: deque[str] = deque(maxlen=_AGENT_LINES)
        self._deadline: float | None = None
        self._heard = steady()

    def __enter__(self) -> Self:
        self.enter_context(self.redrawing(self._render))
        return self

    def begin(self, phase: str) -> None:
        self._active.setdefault(phase, (steady(), ""))

    def progress(self, phase: str, done: int, total: int) -> None:
        filled = _BAR * done // max(total, 1)
        bar = f"{'━' * filled}{'─' * (_BAR - filled)} {size(done)} of {size(total)}"
        self._active[phase] = (self._active.get(phase, (steady(), ""))[0], bar)

    def end(self, phase: str, detail: str = "") -> None:
        if phase == "work":
            self._deadline = None
            self._next_step("")
        elif self._active.pop(phase, None):
            with self._lock, swallow(OSError):
                output.hanging([("✓ ", "green"), f"{phase:<15}"], (detail, "dim"), stderr=self._stderr)

    def queued(self, standing: Standing) -> None:
        self._deadline = None
        self._active["queue"] = (0, f"{standing}; its clock has not started")

    def clock(self, seconds_left: float) -> None:
        self._deadline = steady() + seconds_left

    def heard(self, step: str, seconds_ago: float) -> None:
        if steps.split(step)[0] == steps.AGENT:
            self._heard = steady() - seconds_ago

    def _next_step(self, phase: str) -> None:
        self.end("queue", "left")
        if self._step in self._active:
            self.end(self._step, duration(steady() - self._active[self._step][0]))
        self._step = phase
        self._latest.clear()
        if phase:
            self.begin(phase)

    def _show(self, lines: list[bytes]) -> None:
        self._latest.extend(readable(lines[-4 * _AGENT_LINES :]))

    def _lasted(self, phase: str, began: float) -> str:
        lasted = duration(steady() - began)
        if phase != steps.AGENT:
            return lasted
        return f"{lasted}, round {self._round}, last heard {duration(steady() - self._heard)} ago"

    def _under_way(self) -> list[output.Row]:
        rows: list[output.Row] = [
            [("• ", "cyan"), (f"{phase:<15}", "bold"), (detail or self._lasted(phase, began), "dim")]
            for phase, (began, detail) in self._active.copy().items()
        ]
        rows += [[("  │ ", "cyan"), (text.expandtabs(), "dim")] for text in self._latest.copy()]
        if self._deadline is not None:
            left = duration(self._deadline - steady())
            rows.append([(f"  {left} left", "bold cyan"), ("  Ctrl-C detaches", "dim")])
        return rows

    def _render(self) -> Group:
        lines = [output.text(*row) for row in self._rows()]
        for line in lines:
            line.no_wrap, line.overflow = True, "ellipsis"
        return Group(*lines)
