"""A goal of speed or memory, and what was measured against it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from remote_spike.portable.text import size

Kind = Literal["time", "memory"]


@dataclass(frozen=True)
class Goal:
    kind: Kind
    ratio: float  # of the cost without the patch to the cost with it
    typed: str = field(default="", compare=False)

    def __str__(self) -> str:
        return f"{self.ratio:.4g}x {gain_word(self.kind)}"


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
        interval = f"{self.low:.2f}x to {self.high:.2f}x over {self.runs} pairs of runs"
        return f"{self.gain} ({interval}): {costs}. The goal is {self.goal:.4g}x."

    @property
    def gain(self) -> str:
        return f"{self.ratio:.2f}x {gain_word(self.kind) if self.ratio >= 1 else _LOSS[self.kind]}"


_LOSS = {"time": "as fast", "memory": "as lean"}


def gain_word(kind: str) -> str:
    return "faster" if kind == "time" else "less memory"


def amount(kind: str, cost: float) -> str:
    if kind == "memory":
        return size(cost)
    return f"{1000 * cost:.3g} ms" if cost < 0.9995 else f"{cost:.2f} s"
