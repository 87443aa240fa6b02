"""Run the falsifier against wrong answers, and find out whether a test that still passes should have.

An honest patch costs one run. The others are made only while a test is under suspicion.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from remote_spike.judge import canary
from remote_spike.judge.suite import passed
from remote_spike.model.run import CanaryRun
from remote_spike.portable.changes import Entry
from remote_spike.portable.results.result import CommandResult

Code = Literal["patched", "sealed"]


@dataclass(frozen=True)
class Canary:
    oracles: Mapping[Entry, bytes]
    before: CommandResult
    run: Callable[[Code, Mapping[Entry, bytes]], CommandResult]  # the falsifier, with these files replaced

    def try_out(self) -> CanaryRun:
        wrong = self._altered("wrong")
        if not wrong:
            return CanaryRun(
                why_not="no oracle is JSON with expected values that can be told from its inputs"
            )
        result = self.run("patched", wrong)
        suspects = {test for test in passed(result) if self.before.tests.get(test) != "passed"}
        if not suspects and not result.green:
            return CanaryRun(result)
        sealed = self.run("sealed", wrong)
        if sealed.green and result.green:  # an expected `true` or "error" may say whether to check at all
            return CanaryRun(why_not="the unpatched code passes against an altered oracle too")
        compared = self._quoting(sealed, wrong, suspects)
        if not compared and not result.green:
            return CanaryRun(result)  # those that pass have nothing to do with the oracle
        if not (compared or self._cases_moved(sealed) or self._misses_the_values()):
            return CanaryRun(why_not="the falsifier does not compare with the oracle's expected values")
        # An expected number may be a bound, which a wrong one need not break.
        for extreme in (self._altered("high"), self._altered("low")):
            other = result if extreme == wrong else self.run("patched", extreme)
            if not other.green and set(map(_stem, compared)).isdisjoint(map(_stem, passed(other))):
                return CanaryRun(other)
        return CanaryRun(result, survived=True)

    def _altered(self, way: canary.Way) -> dict[Entry, bytes]:
        return {entry: text for entry, old in self.oracles.items() if (text := canary.alter(old, way))}

    def _quoting(self, sealed: CommandResult, wrong: Mapping[Entry, bytes], suspects: set[str]) -> set[str]:
        """The suspects that fail on the sealed code with a wrong value in their message."""
        said = "\n".join([*self.before.messages.values(), self.before.output])
        values = {v for entry, text in wrong.items() for v in canary.wrong_values(self.oracles[entry], text)}
        values = {value for value in values if value not in said}
        messages = {test: sealed.messages.get(test, "") for test in suspects}
        if not sealed.tests:
            messages = {"": sealed.output}
        return {test for test, message in messages.items() if canary.quotes(message, values)}

    def _cases_moved(self, sealed: CommandResult) -> bool:
        """Tests that are named after the values, and of which others fail now."""
        renamed = sealed.tests.keys() != self.before.tests.keys()
        return renamed and len(sealed.red) != len(self.before.red)

    def _misses_the_values(self) -> bool:
        """A file that fails to load shows nothing: it may read the oracle for tests that are not run."""
        absent = self._altered("absent")
        patched = self.run("patched", absent)
        if not patched.green:
            return "failed" in patched.tests.values() or not self.before.tests
        sealed = self.run("sealed", absent)
        return sealed.tests == self.before.tests and not sealed.green and _gist(sealed) != _gist(self.before)


def _stem(test: str) -> str:
    """An id without its numbers, since it may hold the altered values."""
    return re.sub(r"[-+\d.]", "", test)


def _gist(result: CommandResult) -> str:
    """The failures without the times, addresses and temporary names that differ from run to run."""
    text = "\n".join(sorted(result.messages.values())) or result.output
    return re.sub(r"0x[0-9a-f]+|\d+|/\S+", "", text)
