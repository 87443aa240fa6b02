"""An interval for the median of a stream of ratios, which holds however often it is looked at.

Say that the goal is the true median. Then each pair of runs beats it with the chance of a fair coin, whatever
shape the noise has. A gambler who bets on every pair beating it multiplies a stake by 200 less than once in
200, however long the game goes on (Ville's inequality). The interval holds the goals for which no such
gambler has got that far, betting either way.
"""

from __future__ import annotations

import functools
import math
from bisect import bisect_left
from collections.abc import Sequence

ODDS = 200  # against a wrong answer, on each side
FEWEST_PAIRS = 10  # with fewer, not even a clean sweep reaches those odds
MOST_PAIRS = 1_000
_BETS = (0.6, 0.7, 0.8, 0.9, 1.0)  # chances of a win; the stake is spread evenly over them


def interval(ratios: Sequence[float]) -> tuple[float, float]:
    """The lowest and the highest that the true median can be."""
    ordered, wins = sorted(ratios), wins_needed(len(ratios))
    return (ordered[-wins], ordered[wins - 1]) if wins <= len(ordered) else (0, math.inf)


def is_decided(ratios: Sequence[float], goal: float) -> bool:
    low, high = interval(ratios)
    return low >= goal or high < goal


@functools.cache
def wins_needed(pairs: int) -> int:
    """How many of these pairs must fall on one side of a goal. More than all, if they are too few."""
    return bisect_left(
        range(pairs + 1), True, pairs // 2, key=lambda wins: _stake(wins, pairs - wins) >= ODDS
    )


def pairs_needed(share: float) -> int | None:
    """How many pairs decide, if this share of them falls on one side. None if too many."""
    counts = range(FEWEST_PAIRS, MOST_PAIRS + 1)
    return next((pairs for pairs in counts if share * pairs >= wins_needed(pairs)), None)


def _stake(wins: int, losses: int) -> float:
    return sum((2 * bet) ** wins * (2 - 2 * bet) ** losses for bet in _BETS) / len(_BETS)
