"""Which of the agent's updates to expectations the other tests need, found by leaving each one out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from remote_spike.judge.gates import regression
from remote_spike.model.run import Baseline, Replayed
from remote_spike.portable.changes import Change
from remote_spike.portable.results.comparing import colour, unmet
from remote_spike.portable.results.result import CommandResult


class Updating:
    """`attempt` runs the falsifier and the other tests with some updates, and `glance` one command once."""

    def __init__(
        self,
        baseline: Baseline,
        attempt: Callable[[Sequence[Change]], Replayed],
        glance: Callable[[str, Sequence[Change]], CommandResult],
    ) -> None:
        self._baseline, self._attempt, self._glance = baseline, attempt, glance

    def mended(self, alone: Replayed, offered: Sequence[Change]) -> Replayed | None:
        """`alone` is the patch on the sealed tests. None if it breaks none, or the updates mend too few."""
        if not (broken := self._lost(alone)):
            return None
        kept, best = list(offered), self._attempt(offered)
        if not self._mends(best, broken):
            return None
        needs: dict[str, tuple[str, ...]] = {}
        for update in offered:
            rest = [change for change in kept if change != update]
            if tests := self._still_broken(alone, rest) if rest else broken:
                needs[update.path] = tests
            elif self._mends(without := self._attempt(rest), broken):
                kept, best = rest, without
            else:
                needs[update.path] = self._lost(without) or broken
        is_green = colour(self._baseline.falsifier, alone.falsifier[-1]) == "green"
        return replace(best, falsifier=alone.falsifier if is_green else best.falsifier, updates=needs)

    def _still_broken(self, alone: Replayed, updates: Sequence[Change]) -> tuple[str, ...]:
        """A shortcut: the suite's reruns have already shown that these tests are steady."""
        if not alone.suite.broken or (result := self._glance(alone.suite.broken_in, updates)).green:
            return ()
        return tuple(test for test in alone.suite.broken if test in result.red or not result.tests)

    def _lost(self, found: Replayed) -> tuple[str, ...]:
        """The tests that do not pass, or the command if it names none."""
        before, after = self._baseline, found.falsifier[-1]
        if colour(before.falsifier, after) != "green":
            return tuple(unmet(before.falsifier, after) or ["falsify_cmd"])
        if before.regression and found.regression and regression(before, found).reasons:
            return tuple(unmet(before.regression, found.regression, only_passed=True) or ["regression_cmd"])
        return found.suite.broken

    def _mends(self, found: Replayed, broken: Sequence[str]) -> bool:
        """A test that was not reached, or that passed only now and then, has not been mended."""
        unsure = {*found.suite.unreached, *found.suite.mixed}
        is_unsure = any(test in unsure or test.partition("::")[0] in unsure for test in broken)
        return not (self._lost(found) or is_unsure or (found.regression and found.regression.timed_out))
