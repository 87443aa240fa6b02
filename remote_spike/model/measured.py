"""A goal of speed or memory, and what was measured against it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from remote_spike.portable.meter import amount
from remote_spike.portable.results.result import CommandResult

Kind = Literal["time", "memory"]
_GAIN = {"time": "faster", "memory": "less memory"}
_LOSS = {"time": "slower", "memory": "more memory"}


@dataclass(frozen=True)
class Goal:
    kind: Kind
    ratio: float  # of the cost without the patch to the cost with it
    typed: str = field(default="", compare=False)

    def __str__(self) -> str:
        return f"{self.ratio:.4g}x {_GAIN[self.kind]}"

    @property
    def meaning(self) -> str:
        what = "wall time" if self.kind == "time" else "peak memory"
        return f"{self}: at most {100 / self.ratio:.3g}% of today's {what}"

    def cost(self, run: CommandResult) -> float:
        """Of a measured run that got to its end."""
        assert run.cost
        return run.cost.of(self.kind)


@dataclass(frozen=True)
class Measured:
    """Costs are seconds or bytes. A ratio above 1 is a gain."""

    kind: Kind
    before: float  # the median without the patch
    after: float
    ratio: float  # the median of the pairs' ratios
    low: float
    high: float
    runs: int  # of each tree
    goal: float
    command: str
    pairs: tuple[tuple[float, float], ...]  # each without the patch and with it, in the order of running

    def __str__(self) -> str:
        costs = f"{amount(self.kind, self.before)} to {amount(self.kind, self.after)}"
        interval = f"ratio {self.low:.2f} to {self.high:.2f} over {self.runs} pairs of runs"
        return f"{self.gain}, from {costs} ({interval}; goal {self.goal:.4g}x)"

    @property
    def gain(self) -> str:
        """Such as `2.41x faster`."""
        words = _GAIN if self.ratio >= 1 else _LOSS
        return f"{max(self.ratio, 1 / self.ratio):.2f}x {words[self.kind]}"
