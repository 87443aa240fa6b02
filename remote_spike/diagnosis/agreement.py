"""Whether two runs of one command failed in the same way."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from remote_spike.portable.results.failures import cause
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.text import last_lines

_PASSING = re.compile(
    r"0x[0-9a-f]+|[\w.@+~-]*(?:/[\w.@+-]+){2,}/?"  # addresses and paths
    r"|\d{4}-\d\d-\d\d|\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?|(?<=:)\d{4,5}\b"  # dates, times and ports
    r"|\d+(?:[.,]\d+)? ?(?:[mµn]?s|sec\w*)\b"
)
_KIND = re.compile(r"[\w.]*(?:Error|Exception)\b|^assert\b|panicked")
_HAS_VALUES = re.compile(r"""[\d'"]""")
_WHOLE = ""  # stands for a command that has no failing test


class Gist(NamedTuple):
    outcome: str
    kind: str = ""
    message: str = ""


def gists(result: CommandResult) -> dict[str, Gist]:
    """How each test ended, with its failure's own words, less what differs from run to run."""
    found = {
        test: _gist(outcome, cause(result.messages.get(test, ""))) for test, outcome in result.tests.items()
    }
    if not result.red and not result.green:
        ending = "hung" if result.hung else f"exit {result.exit_code} in {result.stopped_in}"
        said = "" if result.tests or result.hung else _PASSING.sub("", last_lines(result.output.strip(), 4))
        found[_WHOLE] = Gist(ending, "".join(_KIND.findall(said)[-1:]), " ".join(said.split()))
    return found


def _gist(outcome: str, message: str) -> Gist:
    """Variables such as CI make runners say more, so the first line counts alone if it gives the values."""
    first, *rest = _PASSING.sub("", message).strip().split("\n")
    words = first if _HAS_VALUES.search(first) else " ".join([first, *rest[:4]])
    return Gist(outcome, "".join(_KIND.findall(first)[:1]), " ".join(words.split()))


@dataclass
class Comparison:
    """It learns what is unsteady from runs that should have been alike, and then overlooks that."""

    is_foreign: Callable[[str], bool]  # whether a test is from a file that only one side has
    wavering: set[str] = field(default_factory=set)  # compared by their kind alone
    flaky: set[str] = field(default_factory=set)  # not compared at all

    def learn(self, first: CommandResult, second: CommandResult) -> None:
        one, other = gists(first), gists(second)
        for test in self.differing(first, second):
            is_alike = test in one and test in other and one[test][:2] == other[test][:2]
            (self.wavering if is_alike else self.flaky).add(test)

    def differing(self, first: CommandResult, second: CommandResult) -> list[str]:
        """The tests that fail in one run and not in the other, or not in the same way."""
        one, other = gists(first), gists(second)

        def seen(test: str, among: dict[str, Gist]) -> tuple[str, ...] | None:
            return among[test][: 2 if test in self.wavering else 3] if test in among else None

        failing = {*first.red, *second.red, _WHOLE} - self.flaky
        return sorted(
            test for test in failing if seen(test, one) != seen(test, other) and not self.is_foreign(test)
        )
