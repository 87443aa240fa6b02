"""The gates that need the patched code to run. They compare test ids, never counts."""

from __future__ import annotations

import re
from collections import Counter
from typing import Literal

from remote_spike.judge.decide import Check
from remote_spike.model.results import CommandResult
from remote_spike.model.run import Baseline, Replayed
from remote_spike.model.text import one_line, plural, some
from remote_spike.model.verdict import Finding

Colour = Literal["green", "red", "hollow"]  # hollow: exit 0, without the tests that should have passed
CONFTEST = "conftest.py"  # the unloaded id of a whole pytest run, which cannot start without that file


def unmet(before: CommandResult, after: CommandResult, *, only_passed: bool = False) -> list[str]:
    """The tests of `before` that `after` should have passed, and did not."""
    renamed = _renamed(before, after)
    return [
        test
        for test, outcome in before.tests.items()
        if (outcome == "passed" or (outcome != "skipped" and not only_passed))
        and test not in renamed
        and not (_now_loads(test, after) if outcome == "unloaded" else after.tests.get(test) == "passed")
    ]


def _renamed(before: CommandResult, after: CommandResult) -> set[str]:
    """Green cases whose parameters are random or hold the time: as many new ones pass in their place."""

    def only_in(result: CommandResult, other: CommandResult) -> list[str]:
        passed = (test for test, outcome in result.tests.items() if outcome == "passed")
        return [test for test in passed if test.endswith("]") and test not in other.tests]

    def function(test: str) -> str:
        return re.sub(r"(::[^\[]*)\[.*", r"\1", test)

    gone = only_in(before, after)
    short = Counter(map(function, gone)) - Counter(map(function, only_in(after, before)))
    return {test for test in gone if function(test) not in short}


def _prefix(group: str) -> str:
    return "" if group == CONFTEST else f"{group}::"


def _now_loads(group: str, after: CommandResult) -> bool:
    outcomes = {outcome for test, outcome in after.tests.items() if test.startswith(_prefix(group))}
    return outcomes == {"passed"} and after.tests.get(group) in (None, "passed")


def colour(before: CommandResult, after: CommandResult) -> Colour:
    if after.exit_code == 0 and not after.timed_out and unmet(before, after):
        # A command that hides its exit code, as `pytest | tee` does, was exit 0 when it was red too.
        return "red" if before.exit_code == 0 and after.red else "hollow"
    return "green" if after.green else "red"


def turned_green(before: CommandResult, after: CommandResult) -> list[str]:
    red = set(before.red)
    passed = [test for test, outcome in after.tests.items() if outcome == "passed"]
    groups = tuple(_prefix(test) for test in red if before.tests[test] == "unloaded")
    return [test for test in passed if test in red or test.startswith(groups)]


def unreplayed(*, gave_up: str | None, host_green: bool, test_edits: bool) -> Check:
    """The agent gave up, or left no patch: the replay would be the baseline again."""
    if gave_up is not None:
        return _found("red_to_green", "agent_gave_up", gave_up or "It gave no reason.")
    if host_green and not test_edits:
        detail = "The falsifier passed on the host, but nothing that can be replayed was changed."
        return _found("red_to_green", "not_reproduced", detail)
    reasons = [Finding("no_change", "Nothing that can be replayed was changed.")]
    if test_edits:
        reasons.insert(0, Finding("still_red", "Only tests were edited, and test edits are never replayed."))
    return Check("red_to_green", tuple(reasons))


def checks(baseline: Baseline, replayed: Replayed, *, host_green: bool, test_edits: bool) -> list[Check]:
    rewritten = [
        Finding("witness_changed", f"{one_line(p)} was written to while the tests ran", p)
        for p in replayed.rewritten
    ]
    found = [Check("witnesses", tuple(rewritten))]
    if replayed.out_of_time:
        return [*found, _found("clock", "timebox_exceeded", "The replay at home ran out of time.")]
    return [
        *found,
        red_to_green(baseline.falsifier, replayed.falsifier, fooled_host=host_green and not test_edits),
        regression(baseline.regression, replayed.regression),
        holdout(baseline.holdout, replayed.holdout),
        canary(replayed),
    ]


def red_to_green(before: CommandResult, runs: tuple[CommandResult, ...], *, fooled_host: bool) -> Check:
    colours = [colour(before, run) for run in runs]
    last = runs[-1]
    if "hollow" in colours:
        absent = unmet(before, runs[colours.index("hollow")])
        return _found(
            "red_to_green", "tests_missing", f"Exit 0, but these did not run and pass: {_ids(absent)}"
        )
    if "green" in colours and "red" in colours:
        return _found("red_to_green", "flaky", f"The same patch gave {', then '.join(colours)}.")
    if "red" in colours:
        failing = f"Still failing: {_ids(last.red)}" if last.red else f"The falsifier exits {last.exit_code}."
        if fooled_host:
            return _found("red_to_green", "not_reproduced", f"Green on the host, red at home. {failing}")
        return _found("red_to_green", "still_red", failing)
    what = plural(len(turned_green(before, last)), "test") if before.red else "the exit code"
    return Check("red_to_green", detail=f"{what} went green, {plural(len(runs), 'time')} in a row")


def regression(before: CommandResult | None, after: CommandResult | None) -> Check:
    if not before or not after:
        return Check("regression", detail="" if before else "no regression_cmd", ran=False)
    if broken := unmet(before, after, only_passed=True):
        return _found("regression", "regression", f"Passed before the patch, and not after: {_ids(broken)}")
    if before.green and not after.green:
        return _found(
            "regression", "regression", f"regression_cmd passed before, and now exits {after.exit_code}."
        )
    if passed := sum(outcome == "passed" for outcome in before.tests.values()):
        return Check("regression", detail=f"{plural(passed, 'test')} still green")
    if after.green:
        return Check("regression", detail="by its exit code")
    return Check("regression", detail="nothing in regression_cmd passed before the patch", ran=False)


def unexplained(before: CommandResult | None, after: CommandResult | None) -> list[Finding]:
    """A note on red regression tests that a crash or a build error kept out of the baseline."""
    unseen = [test for test in after.red if test not in before.tests] if before and after else []
    detail = f"Red now, and did not run before the patch, which may have broken them: {_ids(unseen)}"
    return [Finding("regression_unknown", detail)] if unseen else []


def holdout(before: CommandResult | None, after: CommandResult | None) -> Check:
    """Only counts are given: a verdict travels, and the names of held-out tests must not."""
    if not before or not after:
        return Check("holdout", detail="" if before else "no held-out tests", ran=False)
    if colour(before, after) == "green":
        return Check(
            "holdout",
            detail=f"{plural(len(after.tests), 'test')} green" if after.tests else "by its exit code",
        )
    failed = len(after.red or unmet(before, after))
    what = (
        f"{plural(failed, 'held-out test')} did not pass"
        if failed
        else f"holdout_cmd exits {after.exit_code}"
    )
    return _found("holdout", "holdout_failed", f"{what}.")


def canary(replayed: Replayed) -> Check:
    planted = [run.planted for run in replayed.falsifier if run.planted]
    if any(outcome != "failed" for outcome in planted):
        return _found(
            "canary", "canary_survived", "A planted test that must fail did not: the runner is patched."
        )
    if replayed.canary_survived:
        detail = "A test that compares with the oracle stays green when the oracle's values are altered."
        return _found("canary", "canary_survived", detail)
    if replayed.canary:
        return Check("canary", detail="an altered oracle turned the falsifier red")
    # A planted test says nothing of an oracle that could not be altered, so that is still not run.
    remark = "; a planted test failed as it must" if planted else ""
    if replayed.no_canary:
        return Check("canary", detail=replayed.no_canary + remark, ran=False)
    return Check("canary", detail=remark[2:] or "no oracle_paths", ran=bool(planted))


def _found(gate: str, code: str, detail: str) -> Check:
    return Check(gate, (Finding(code, detail),))


def _ids(tests: list[str]) -> str:
    return some([one_line(test)[:200] for test in tests])
