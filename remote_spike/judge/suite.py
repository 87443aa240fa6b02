"""The regression gate where time is capped: which runs count against a test, and what they add up to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from remote_spike.judge.result import GateResult
from remote_spike.model.suite import SuiteResult
from remote_spike.model.verdict import Finding
from remote_spike.portable.results.comparing import unmet
from remote_spike.portable.results.journal import ENDED_EARLY
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.text import duration, last_lines, one_line, plural, some

_MORE_TIME = "Raise regression_budget to run more."


def passed(result: CommandResult) -> list[str]:
    return [test for test, outcome in result.tests.items() if outcome == "passed"]


def is_whole(result: CommandResult) -> bool:
    """Whether the runner got to the end of its tests."""
    has_crashed = result.cut_short or result.over or ENDED_EARLY in result.messages.values()
    return bool(result.tests) and not result.timed_out and not has_crashed


def has_ended_badly(test: str, result: CommandResult) -> bool:
    """It failed, was skipped or vanished. A test that the time limit cut off has done none of these."""
    outcome = result.tests.get(test)
    if not result.timed_out:
        return outcome != "passed"
    return outcome == "skipped" or result.messages.get(test, "") not in ("", ENDED_EARLY)


def has_hung(before: CommandResult, after: CommandResult) -> bool:
    """It ran out of time, and had far more of it than it needed before."""
    return after.timed_out and not before.timed_out and after.seconds >= 2 * before.seconds + 2


@dataclass
class Suspects:
    """Tests that passed before the patch and not after it, while reruns clear them or count against them."""

    open: list[str] = field(default_factory=list)
    strikes: Counter[str] = field(default_factory=Counter)
    said: dict[str, str] = field(default_factory=dict)
    cleared: list[str] = field(default_factory=list)  # only the time limit had kept them from passing
    mixed: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, before: CommandResult, after: CommandResult) -> Suspects:
        lost = unmet(before, after, only_passed=True)
        found = cls(sorted(lost, key=lambda test: test not in after.messages))
        found.patched(before, after)
        return found

    @property
    def broken(self) -> list[str]:
        return [test for test in self.open if self.strikes[test] > 1]

    def patched(self, before: CommandResult, after: CommandResult) -> None:
        """Take in a run with the patch. `before` shows how long it should take."""
        for test in self.open:
            if after.tests.get(test) == "passed":
                (self.mixed if self.strikes[test] else self.cleared).append(test)
            elif has_ended_badly(test, after):
                self.strikes[test] += 1
                self.said[test] = _why(test, after)
            elif has_hung(before, after):
                self.strikes[test] += 1
                self.said[test] = f"Still running after {duration(after.seconds)}."
        self.open = [test for test in self.open if after.tests.get(test) != "passed"]

    def unpatched(self, result: CommandResult) -> None:
        unsteady = {test for test in self.open if has_ended_badly(test, result)}
        self.mixed += [test for test in self.open if test in unsteady]
        self.open = [test for test in self.open if test not in unsteady]


def _why(test: str, after: CommandResult) -> str:
    if after.over:
        return f"The suite {after.over.what}. If the fix needs that, {after.over.remedy}, and rejudge."
    if message := after.messages.get(test):
        return message
    if test in after.tests:
        return f"It is {after.tests[test]} now."
    return after.messages.get(test.partition("::")[0]) or "It does not run any more."


def default_suite(found: SuiteResult) -> GateResult:
    lists = (
        ("regression_left_out", "Red or not loading before the patch, so left out", found.left_out, ""),
        ("regression_flaky", "Both passed and failed with the same code, so not counted", found.mixed, ""),
        ("regression_partial", "Not reached in time", found.unreached, f". {_MORE_TIME}"),
    )
    notes = [Finding(code, f"{what}: {ids(tests)}{advice}") for code, what, tests, advice in lists if tests]
    if found.only_own_files:
        detail = (
            "No sandbox keeps the suite from this machine's servers, so only the falsifier's own test files "
            "were run. If the whole suite is safe to run here, give it as regression_cmd."
        )
        notes.append(Finding("regression_partial", detail))
    if found.broken:
        detail = f"Passed before the patch, and not after: {ids(found.broken)}\n{last_lines(found.said, 3)}"
        return GateResult((Finding("regression", detail.strip()),))
    if found.is_falsifier and not found.kept:
        return GateResult(detail="the falsifier runs the whole suite", notes=tuple(notes))
    if found.kept:
        return GateResult(detail=f"{plural(len(found.kept), 'other test')} still green", notes=tuple(notes))
    why = (
        f"{ids(found.always_red)} fails both without the patch and with it"
        if found.always_red
        else found.why_not
    )
    warnings = (unguarded(why, found.line_to_add),) if found.line_to_add else ()
    return GateResult(detail=why, ran=False, notes=tuple(notes), warnings=warnings)


def unguarded(why: str, line: str) -> Finding:
    return Finding(
        "unguarded",
        f"The project has other tests, and none of them guarded this patch: {why}. Name tests that pass "
        f"today in a line of the spike file, `{one_line(line)}`, or write `regression_cmd: none`.",
    )


def cut_off(before: CommandResult, after: CommandResult) -> GateResult:
    """A stated regression_cmd that regression_budget ended, before the patch or after it."""
    suspects = Suspects.of(before, after)
    if lost := [test for test in suspects.open if suspects.strikes[test]]:
        return default_suite(SuiteResult(broken=tuple(lost), said=suspects.said[lost[0]]))
    if has_hung(before, after):
        detail = f"regression_cmd ended before the patch, and now runs for over {duration(after.seconds)}."
        return GateResult((Finding("regression", detail),))
    kept = set(passed(before)) & set(passed(after))
    note = Finding("regression_partial", f"regression_cmd did not get to its end. {_MORE_TIME}")
    return GateResult(detail=f"{plural(len(kept), 'test')} still green", ran=bool(kept), notes=(note,))


def ids(tests: Sequence[str]) -> str:
    return some([one_line(test)[:200] for test in tests])
