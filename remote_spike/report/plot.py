"""Every measured run as a point on one scale that starts at zero, with the goal as a line."""

from __future__ import annotations

import math
from typing import NamedTuple

from remote_spike.model.measured import Measured
from remote_spike.portable.meter import amount


class Mark(NamedTuple):
    label: str
    down: float  # this and `across` are per cent of the plot
    across: float


class Plot(NamedTuple):
    before: list[Mark]
    after: list[Mark]
    ticks: list[Mark]
    goal: Mark


def lay_out(measured: Measured) -> Plot:
    kind, highest = measured.kind, max(map(max, measured.pairs))
    step = _step(highest / 5, 1 if kind == "time" else 2**20 if highest < 2**30 else 2**30)
    count = math.floor(1.02 * highest / step) + 1

    def mark(cost: float, number: float = 0) -> Mark:
        down, across = 1 - cost / (count * step), (number + 0.5) / len(measured.pairs)
        return Mark(amount(kind, cost) if cost else "0", round(100 * down, 2), round(100 * across, 2))

    before, after = ([mark(pair[side], at) for at, pair in enumerate(measured.pairs)] for side in (0, 1))
    ticks = [mark(at * step) for at in range(count + 1)]
    return Plot(before, after, ticks, mark(measured.before / measured.goal))


def _step(least: float, unit: int) -> float:
    """A round number of units between two ticks."""
    power = unit * 10.0 ** math.floor(math.log10(least / unit))
    return next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= least)
