"""Where the attempts of one run differ. These are stored in its verdict."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

MOST_ATTEMPTS = 10
DISAGREE = "attempts_disagree"  # the warning
PASSES = "passes"  # the result of a test that did
_RESULT = re.compile(r"(?s)(passes|fails with|fails|gives|leaves|raises|does not return)(?: (.+))?")


@dataclass(frozen=True)
class Answer:
    """What a test or a call did with one attempt's patch."""

    attempt: int
    result: str  # such as "passes", "gives 3" or "raises ValueError"


@dataclass(frozen=True)
class Disagreement:
    kind: Literal["test", "call"]
    subject: str  # a test's id, or a call's source
    results: tuple[Answer, ...]
    author: int | None = None  # the attempt that wrote the test
    settled: bool = True  # the evidence is for the chosen attempt

    @property
    def sides(self) -> dict[str, list[int]]:
        """Each result, with the attempts that had it."""
        found: dict[str, list[int]] = {}
        for answer in self.results:
            found.setdefault(answer.result, []).append(answer.attempt)
        return found

    @property
    def outcome(self) -> str:
        """Such as "gives 3 in attempts 1 and 3, and raises ValueError in 2"."""
        return self.worded(str)

    def worded(self, quote: Callable[[str], str]) -> str:
        """The outcome, with what the project's code wrote passed through `quote`."""
        sides = sorted(self.sides.items(), key=lambda side: -len(side[1]))
        (result, first), *others = ((_quoted(text, quote), numbers) for text, numbers in sides)
        parts = [f"{result} in attempt{'s' * (len(first) > 1)} {_listed(first)}"]
        *parts, last = parts + [f"{result} in {_listed(numbers)}" for result, numbers in others]
        return ", and ".join([", ".join(parts), last]) if parts else last


@dataclass(frozen=True)
class Choice:
    attempt: int
    why: str  # it is chosen, as a clause
    disagreements: tuple[Disagreement, ...] = ()
    extent: str = ""  # a sentence on how far the patches were compared


def cost_of(attempts: int) -> str:
    return f"{attempts} attempts, each with the whole budget: {attempts} times the cost of one."


def plainest(disagreements: Sequence[Disagreement], most: int = 5) -> list[Disagreement]:
    """A few to show: the unsettled first, and one for each way that the attempts split before a second."""
    seen: Counter[object] = Counter()

    def key(each: Disagreement) -> tuple[int, bool]:
        split = (each.kind, *map(tuple, each.sides.values()))
        seen[split] += 1
        return seen[split], each.settled

    return sorted(disagreements, key=key)[:most]


def _listed(numbers: list[int]) -> str:
    *most, last = map(str, numbers)
    return f"{', '.join(most)} and {last}" if most else last


def _quoted(result: str, quote: Callable[[str], str]) -> str:
    if found := _RESULT.fullmatch(result):
        return f"{found[1]} {quote(found[2])}" if found[2] else found[1]
    return quote(result)
