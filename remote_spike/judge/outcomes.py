"""The gates that need the patched code to run. They compare test ids, never counts."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from remote_spike.ecosystems.registry import RUNNERS
from remote_spike.judge.result import NOT_RUN, GateResult, broken
from remote_spike.judge.suite import ids, passed, unguarded
from remote_spike.model.run import Baseline, Replayed
from remote_spike.model.verdict import Finding
from remote_spike.portable.results.comparing import colour, members, newly_red, turned_green, unmet
from remote_spike.portable.results.failures import assertion
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.text import last_lines, plural

_GREEN_EXIT = re.compile(r"(?<![a-z])(?<!at_)[eE]xit\s*\(\s*(?:0|EXIT_SUCCESS)\b")


def no_longer_green(went_green: Sequence[str], now: CommandResult) -> str | None:
    """Why a ship does not hold in another tree, whose tests may have been added to or renamed since."""
    if not now.green:
        return f"Failing: {ids(now.red)}." if now.red else _quoted(f"It exits {now.exit_code}.", now)
    if now.cut_short or (went_green and all(now.tests.get(test) != "passed" for test in went_green)):
        return f"These did not run and pass: {ids(went_green)}."
    return None


def steady_red(baseline: Baseline) -> GateResult:
    """A test that fails now and then would otherwise let any patch pass for its fix."""
    if baseline.falsifier.green:  # a measure_cmd in its place
        return NOT_RUN
    always = set(baseline.falsifier.red)
    for number, run in enumerate(baseline.again, 2):
        always -= set(passed(run))
        if run.green or (baseline.falsifier.red and not always):
            detail = f"With no patch at all, the falsifier failed at first and passed by run {number}."
            return broken("flaky", detail)
    return NOT_RUN


def no_longer_red(first: CommandResult, now: CommandResult, problem: str | None) -> tuple[Finding, ...]:
    """`now` is the baseline in changed surroundings, and `problem` says why that is no fair red."""
    if (now.green and not first.green) or (first.red and set(first.red) <= set(passed(now))):
        problem = "The failing tests now pass with no patch at all."
    what = "The tests' environment, such as .venv or node_modules, has changed since the baseline."
    return (Finding("surroundings_changed", f"{what} {problem}"),) if problem else ()


def unreplayed(*, gave_up: str | None, host_green: bool, test_edits: bool) -> GateResult:
    """The agent gave up, or left no patch: the replay would be the baseline again."""
    if gave_up is not None:
        return broken("agent_gave_up", gave_up or "It gave no reason.")
    if host_green and not test_edits:
        detail = "The falsifier passed on the host, but there is no patch that could explain it."
        return broken("not_reproduced", detail)
    reasons = [Finding("no_change", "There is no patch to replay.")]
    if test_edits:
        reasons.insert(0, Finding("still_red", "Only tests were edited, and test edits are never replayed."))
    return GateResult(tuple(reasons))


def red_to_green(before: CommandResult, runs: tuple[CommandResult, ...], *, fooled_host: bool) -> GateResult:
    colours = [colour(before, run) for run in runs]
    last = runs[-1]
    if "hollow" in colours:
        absent = unmet(before, runs[colours.index("hollow")])
        return broken("tests_missing", f"Exit 0, but these did not run and pass: {ids(absent)}")
    if "green" in colours and "red" in colours:
        return broken("flaky", f"The same patch gave {', then '.join(colours)}.")
    if "red" in colours:
        failing = f"Still failing: {ids(last.red)}" if last.red else f"The falsifier exits {last.exit_code}."
        failing = f"{failing}\n{assertion(last)}".strip()
        if fooled_host:
            return broken("not_reproduced", f"Green on the host, red at home. {failing}")
        return broken("still_red", failing)
    what = plural(len(turned_green(before, last)), "test") if before.red else "the exit code"
    return GateResult(detail=f"{what} went green, {plural(len(runs), 'time')} in a row")


def regression(before: CommandResult | None, after: CommandResult | None) -> GateResult:
    if not before or not after:
        return GateResult(detail="" if before else "no regression_cmd", ran=False)
    new, unseen = newly_red(before, after)
    detail = f"Red now, and did not run before the patch, which may have broken them: {ids(unseen)}"
    return replace(
        _compare(before, after, new), notes=(Finding("regression_unknown", detail),) if unseen else ()
    )


def _compare(before: CommandResult, after: CommandResult, new: list[str]) -> GateResult:
    if lost := unmet(before, after, only_passed=True):
        return broken("regression", f"Passed before the patch, and not after: {ids(lost)}")
    if new:
        said = last_lines(after.messages.get(new[0], ""), 3)
        return broken("regression", f"Red now, and not before the patch: {ids(new)}\n{said}".strip())
    if after.mended:
        return GateResult(
            detail=f"nothing newly red; these expected failures now pass, so unmark: {ids(after.mended)}"
        )
    if not after.green and (not after.red or (after.exit_code and not before.exit_code)):
        what = f"regression_cmd exits {after.exit_code} with the patch, and no test that was red explains it."
        return broken("regression", _quoted(what, after))
    if kept := len(passed(before)):
        return GateResult(detail=f"{plural(kept, 'test')} still green")
    if after.green:
        return GateResult(detail="by its exit code")
    why = "nothing in regression_cmd passed before the patch"
    return GateResult(detail=why, ran=False, warnings=(unguarded(why, "regression_cmd: COMMAND"),))


def unproven_skips(before: CommandResult, after: CommandResult, *, may_skip: bool) -> GateResult:
    """Tests of a file that did not load before: nothing shows whether they were skipped then too."""
    opened = (test for tests in members(before, after).values() for test in tests)
    skipped = [test for test in opened if after.tests[test] == "skipped"]
    detail = f"Skipped, in a file that did not load before the patch: {ids(skipped)}"
    if skipped and may_skip:
        return broken("tests_missing", f"{detail}. The patch can skip tests.")
    return GateResult(notes=(Finding("tests_skipped", detail),) if skipped else ())


def unproven_ends(after: CommandResult, warnings: Sequence[Finding]) -> GateResult:
    """Under a runner that takes any exit with status 0 for a pass, only the patch can show an early one."""
    trusting = [runner.name for runner in RUNNERS if runner.trusts_exit and runner.name in after.runners]
    exits = [each for each in warnings if each.code == "leaves_process" and _GREEN_EXIT.search(each.detail)]
    if not (trusting and exits and after.green):
        return GateResult()
    detail = f"{trusting[0]} cannot show that its tests ran to their end, and the patch can cut them short."
    return broken("tests_missing", f"{detail} {exits[0].detail}")


def holdout(before: CommandResult | None, after: CommandResult | None) -> GateResult:
    """Only counts are given: a verdict travels, and the names of held-out tests must not."""
    if not before or not after:
        return GateResult(detail="" if before else "no held-out tests", ran=False)
    if colour(before, after) == "green":
        return GateResult(
            detail=f"{plural(len(after.tests), 'test')} green" if after.tests else "by its exit code",
        )
    failed = len(after.red or unmet(before, after))
    what = (
        f"{plural(failed, 'held-out test')} did not pass"
        if failed
        else f"holdout_cmd exits {after.exit_code}"
    )
    return broken("holdout_failed", f"{what}.")


def canary(replayed: Replayed) -> GateResult:
    planted = [run.planted for run in replayed.falsifier if run.planted]
    if any(outcome != "failed" for outcome in planted):
        return broken("canary_survived", "A planted test that must fail did not: the runner is patched.")
    if replayed.canary.survived:
        detail = "A test that compares with the oracle stays green when the oracle's values are altered."
        return broken("canary_survived", detail)
    if replayed.canary.result:
        return GateResult(detail="an altered oracle turned the falsifier red")
    # A planted test says nothing of an oracle that could not be altered, so that is still not run.
    remark = "; a planted test failed as it must" if planted else ""
    if replayed.canary.why_not:
        return GateResult(detail=replayed.canary.why_not + remark, ran=False)
    return GateResult(detail=remark[2:] or "no oracle_paths", ran=bool(planted))


def _quoted(what: str, result: CommandResult) -> str:
    return f"{what}\n{last_lines(result.output, 8)}".strip()
