"""The ratio so far, from a few runs of measure_cmd without the agent's changes and with them."""

from __future__ import annotations

from statistics import median
from typing import Any, Sequence

from remote_spike.host.check import feedback
from remote_spike.host.check.testing import Tests, seconds_left
from remote_spike.host.check.workspace import Workspace
from remote_spike.host.objects import Damaged
from remote_spike.portable.changes import Change
from remote_spike.portable.meter import Cost, amount
from remote_spike.portable.results.printed import first_difference
from remote_spike.portable.results.result import CommandResult

_RUNS = 3  # of each tree
_UNMEASURED = "There is no ratio so far: measure_cmd could not be run here on the code as it was."


class _Failed(Exception):
    def __init__(self, result: CommandResult) -> None:
        self.result = result


class Measuring:
    """`plan` is a command, with the `kind`, `ratio` and `words` of its goal."""

    def __init__(self, plan: dict[str, Any], workspace: Workspace, tests: Tests) -> None:
        self._plan, self._workspace, self._tests = plan, workspace, tests

    def shortfalls(self, changes: Sequence[Change], remarks: list[str]) -> list[str]:
        before: list[Cost] = []
        after: list[Cost] = []
        longest = 0.0
        try:
            while not after or (len(after) < _RUNS and 8 * longest < seconds_left()):
                before.append(self._cost(changes))
                after.append(self._cost(()))
                longest = max(longest, before[-1].seconds, after[-1].seconds)
        except (OSError, Damaged, _Failed) as error:
            if isinstance(error, _Failed) and len(before) > len(after):
                return [feedback.failures("measure_cmd fails", (), error.result)]
            remarks.append(_UNMEASURED)
            return []
        if before[1:] and (line := first_difference([cost.printed for cost in before], after[0].printed)):
            return [f"measure_cmd must print what it did before your changes. {line}"]
        kind, goal = self._plan["kind"], self._plan["words"]
        old, new = (median(cost.of(kind) for cost in costs) for costs in (before, after))
        so_far = f"The ratio so far is {old / new:.2f}x: {amount(kind, old)} before, {amount(kind, new)} now."
        if old / new < self._plan["ratio"]:
            return [f"{so_far} That is short of the goal, {goal}."]
        remarks.insert(0, f"{so_far} The goal is {goal}, and the final measuring must show it beyond noise.")
        return []

    def _cost(self, undone: Sequence[Change]) -> Cost:
        """Each run has a new copy, as at home, so that a result which is kept in the tree gains nothing."""
        with self._workspace.without(undone) as place:
            result = self._tests.run(self._plan, place)
        if not result.green or not result.cost:
            raise _Failed(result)
        return result.cost
