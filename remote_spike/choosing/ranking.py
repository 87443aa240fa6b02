"""Choose among patches that ship, by the evidence, and say where that does not settle it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from remote_spike.model.attempts import PASSES, Choice, Disagreement


@dataclass(frozen=True)
class Candidate:
    attempt: int
    warnings: int = 0
    gain: float = 0  # as measured, for a claim of speed or memory


def choose(candidates: Sequence[Candidate], disagreements: Sequence[Disagreement]) -> Choice:
    """Each step keeps the best of those that the one before it left. The size of a diff is no evidence."""
    calls = [each for each in disagreements if each.kind == "call"]
    by_number = {candidate.attempt: candidate for candidate in candidates}
    steps: dict[str, Callable[[int], Any]] = {
        "it did best on the other attempts' tests": lambda attempt: _failures(attempt, disagreements),
        "it is with the majority on the varied calls": lambda attempt: _outvoted(attempt, calls),
        "it measured best": lambda attempt: -by_number[attempt].gain,
        "it has the fewest warnings": lambda attempt: by_number[attempt].warnings,
        "it came first of equals": lambda attempt: attempt,
    }
    left, reasons = list(by_number), []
    for reason, key in steps.items():
        if (best := _least(left, key)) != left:
            left = best
            reasons.append(reason)
    why = ", and then ".join(reasons) or "no other ships"
    return Choice(left[0], why, settled_for(left[0], disagreements))


def settled_for(chosen: int, disagreements: Sequence[Disagreement]) -> tuple[Disagreement, ...]:
    """The disagreements, each saying whether the evidence on it is for this attempt."""
    attempts = [answer.attempt for each in disagreements[:1] for answer in each.results]
    if chosen not in attempts:
        return ()
    tested = _least(attempts, lambda attempt: _failures(attempt, disagreements))
    return tuple(replace(each, settled=_is_settled(each, chosen, tested)) for each in disagreements)


def _least(attempts: list[int], key: Callable[[int], Any]) -> list[int]:
    best = min(map(key, attempts))
    return [attempt for attempt in attempts if key(attempt) == best]


def _failures(attempt: int, disagreements: Sequence[Disagreement]) -> tuple[int, float]:
    """Whose tests it fails, and what share of each one's, so that writing many tests buys no votes."""
    tests, shares = [each for each in disagreements if each.kind == "test"], []
    for author in dict.fromkeys(test.author for test in tests):
        own = [test for test in tests if test.author == author]
        shares.append(sum(attempt not in test.sides[PASSES] for test in own) / len(own))
    return sum(map(bool, shares)), sum(shares)


def _side(attempt: int, disagreement: Disagreement) -> list[int]:
    return next(side for side in disagreement.sides.values() if attempt in side)


def _outvoted(attempt: int, calls: Sequence[Disagreement]) -> int:
    return sum(len(_side(attempt, call)) < max(map(len, call.sides.values())) for call in calls)


def _is_settled(disagreement: Disagreement, chosen: int, tested: list[int]) -> bool:
    """A test is if the chosen patch passes it. A call is if no side is larger, and tests break a tie."""
    own = _side(chosen, disagreement)
    if disagreement.kind == "test":
        return own == disagreement.sides[PASSES]
    others = [side for side in disagreement.sides.values() if side != own]
    return all(len(side) < len(own) or (len(side) == len(own) and not {*side} & {*tested}) for side in others)
