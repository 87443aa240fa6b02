"""The one table of gates: their names and order, their reasons, and how each is checked."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from remote_spike.judge import outcomes, suite
from remote_spike.judge.goal import Compared, failure, goal_gate
from remote_spike.judge.result import NOT_RUN, GateResult, broken
from remote_spike.model.run import Baseline, Replayed
from remote_spike.model.verdict import Finding, PackageChange
from remote_spike.portable.text import one_line


@dataclass(frozen=True)
class Facts:
    """All that a verdict rests on. A gate whose facts are not there yet does not run."""

    reasons: tuple[Finding, ...] = ()  # found without running anything; each breaks the gate that lists it
    warnings: tuple[Finding, ...] = ()
    clock: GateResult = NOT_RUN
    had_host: bool = False
    collected: bool = False  # there is evidence, if only that the host was lost
    changes_read: bool = False
    has_patch: bool = False
    test_edits: bool = False
    accepted: tuple[str, ...] = ()  # the paths of updates to expectations that the user has agreed to
    gave_up: str | None = None
    interrupted: str | None = None  # what kept the agent from finishing
    host_green: bool = False
    strict: bool = False
    baseline: Baseline | None = None
    replayed: Replayed | None = None
    packages: tuple[PackageChange, ...] | None = None  # None unless the patch changes dependencies
    measures: bool = False  # the spike has a measure_cmd
    has_falsifier: bool = True  # or else that command has run in its place
    compared: Compared | None = None


@dataclass(frozen=True)
class Rule:
    name: str
    judge: Callable[[Facts], GateResult]
    reasons: Mapping[str, str]  # each code, with the step that follows it
    means: str = ""  # in a report, where it held and has nothing of its own to say
    on_trust: str = ""  # its name in words, if only the sender of a bundle could check it


def _clock(facts: Facts) -> GateResult:
    if facts.replayed and facts.replayed.out_of_time:
        return replace(
            broken("timebox_exceeded", "The replay at home ran out of time."), notes=facts.clock.notes
        )
    return facts.clock


def _read(facts: Facts) -> GateResult:
    return GateResult(ran=facts.changes_read)


def _witnesses(facts: Facts) -> GateResult:
    paths = facts.replayed.rewritten if facts.replayed else ()
    written = (
        Finding("witness_changed", f"{one_line(p)} was written to while the tests ran", p) for p in paths
    )
    return GateResult((*written, *_rewritten_and_red(facts)), ran=facts.changes_read)


def _rewritten_and_red(facts: Facts) -> list[Finding]:
    """A rewritten test is only set aside, unless the work needed it to pass."""
    edits = [warning for warning in facts.warnings if warning.code == "test_rewritten"]
    if not edits:
        return []
    reasons = (
        reason for gate in ("red_to_green", "regression") for reason in BY_NAME[gate].judge(facts).reasons
    )
    is_red = not facts.has_patch or any(reason.code != "flaky" for reason in reasons)
    why = "an existing test was changed, and the sealed tests are red"
    return [replace(w, code="witness_changed", detail=one_line(f"{w.path}: {why}")) for w in edits if is_red]


def _red_to_green(facts: Facts) -> GateResult:
    baseline, replayed = facts.baseline, facts.replayed
    if not baseline:
        return NOT_RUN
    if (steady := outcomes.steady_red(baseline)).reasons:
        return steady
    if facts.gave_up is not None or not facts.has_patch:
        return outcomes.unreplayed(
            gave_up=facts.gave_up, host_green=facts.host_green, test_edits=facts.test_edits
        )
    if replayed and (over := replayed.over):
        detail = f"With the patch, and not without it, the tests at home {over.what}."
        return broken("replay_limit", f"{detail} If the fix needs that, {over.remedy}.")
    if not replayed or not replayed.falsifier:
        return NOT_RUN
    if not facts.has_falsifier and not (last := replayed.falsifier[-1]).green:
        return replace(broken("output_changed", failure("With the patch", last)), ran=False)
    fooled_host = facts.host_green and not facts.test_edits
    found = outcomes.red_to_green(baseline.falsifier, replayed.falsifier, fooled_host=fooled_host)
    may_skip = any(warning.code == "skips_test" for warning in facts.warnings)
    skips = outcomes.unproven_skips(baseline.falsifier, replayed.falsifier[-1], may_skip=may_skip)
    ends = outcomes.unproven_ends(replayed.falsifier[-1], facts.warnings)
    found = found if facts.has_falsifier else replace(found, detail="no falsify_cmd", ran=False)
    return replace(found, reasons=found.reasons + skips.reasons + ends.reasons, notes=skips.notes)


def _replayed(check: Callable[[Baseline, Replayed], GateResult]) -> Callable[[Facts], GateResult]:
    def if_replayed(facts: Facts) -> GateResult:
        baseline, replayed = facts.baseline, facts.replayed
        return check(baseline, replayed) if baseline and replayed and replayed.falsifier else NOT_RUN

    return if_replayed


def regression(baseline: Baseline, replayed: Replayed) -> GateResult:
    before, after = baseline.regression, replayed.regression
    if not before:
        return suite.default_suite(replayed.suite)
    if after and (before.timed_out or after.timed_out):
        return suite.cut_off(before, after)
    return outcomes.regression(before, after)


def _strict(facts: Facts) -> GateResult:
    if not facts.strict:
        return GateResult(detail="warnings count only with --strict" if facts.collected else "", ran=False)
    return GateResult(tuple(replace(warning, code="suspicious_patch") for warning in facts.warnings))


_RERUN = "Try again on a clean workspace: remote-spike rerun {run}"
_CHURN = "Rerun, and the agent is told to leave these alone: remote-spike rerun {run}"
_NOT_A_FIX = "Read what the agent did instead of fixing it: remote-spike diff {run}"
EXPECTATIONS_CHANGED = "expectations_changed"
# Any other is a kill.
CONVERT_CODES = ("still_red", "no_change", "agent_gave_up", EXPECTATIONS_CHANGED, "goal_missed", "too_noisy")
LUCK_CODES = frozenset({"flaky", "holdout_failed", "canary_survived"})  # another try might pass by chance

GATES = (
    Rule(
        "clock",
        _clock,
        {
            "timebox_exceeded": "Narrow the claim, or try again: remote-spike rerun {run}",
            "cancelled": "The work so far is kept: remote-spike diff {run}",
        },
        means="the work ended within the budget",
        on_trust="the clock",
    ),
    Rule(
        "host",
        lambda facts: GateResult(ran=facts.had_host),
        {
            "host_lost": _RERUN,
            "agent_unavailable": "See to the agent's login or quota, then: remote-spike rerun {run}",
            "agent_interrupted": "The agent did not get to finish. Try again: remote-spike rerun {run}",
            "token_limit": "Narrow the claim, or rerun with a higher --max-tokens.",
        },
        means="the host and the agent lasted to the end",
        on_trust="the host's conduct",
    ),
    Rule(
        "evidence",
        lambda facts: GateResult(ran=facts.collected),
        {"bad_evidence": _RERUN, "seal_damaged": "Start a new run from the spike directory."},
        means="the changes are well formed and in the tree",
    ),
    Rule(
        "one_claim",
        _read,
        {"spike_file_changed": _CHURN, "second_hypothesis": _CHURN},
        means="the same spike file, and no second claim",
    ),
    Rule(
        "witnesses",
        _witnesses,
        {"witness_changed": _CHURN, "lockfile_changed": _CHURN},
        means="tests, oracles and lockfiles are as sealed",
    ),
    Rule(
        "scope",
        _read,
        {
            "forbidden_path": _CHURN,
            "out_of_scope": "If the fix belongs there, widen allowed_paths and start a new run: "
            "a rerun keeps the sealed scope. If not, the agent is told to stay inside: "
            "remote-spike rerun {run}",
            "too_many_hunks": "Narrow the claim until it fits, or try again: remote-spike rerun {run}",
        },
        means="within the allowed paths and hunks",
    ),
    Rule(
        "red_to_green",
        _red_to_green,
        {
            "still_red": "Read its try (remote-spike diff {run}). If the assertion is right, split the "
            "claim; if it is wrong, rewrite the falsifier. If it was on the right track: "
            "remote-spike rerun {run} --continue --hint TEXT",
            "no_change": "See where the agent stopped (remote-spike logs {run}), then make the claim more "
            "exact or widen allowed_paths.",
            "agent_gave_up": "Read why the agent gave up (remote-spike logs {run}). If it is right, change "
            "the claim, allowed_paths or the falsifier.",
            "tests_missing": _NOT_A_FIX,
            "not_reproduced": "The fix needs something that only the host had. Read it: "
            "remote-spike diff {run}",
            "replay_limit": "Read the patch (remote-spike diff {run}). To judge it again with more room: "
            "remote-spike rejudge {run}",
            "surroundings_changed": "If the bug is gone, nothing is left to do. If not, undo the change to "
            "your environment, then: remote-spike rejudge {run}",
            "flaky": "Make the falsifier deterministic before you trust any result of it.",
        },
    ),
    Rule(
        "regression",
        _replayed(regression),
        {
            "regression": "The patch broke another test. Read the patch (remote-spike diff {run}), "
            "or narrow the claim.",
            EXPECTATIONS_CHANGED: "Read the updates (remote-spike diff {run} --set-aside). If they are "
            "right: remote-spike rejudge {run} --accept",
        },
    ),
    Rule(
        "holdout",
        _replayed(lambda before, after: outcomes.holdout(before.holdout, after.holdout)),
        {
            "holdout_failed": "The patch fits the visible cases only. "
            "Add cases to the falsifier, and run again."
        },
        on_trust="the held-out tests",
    ),
    Rule("canary", _replayed(lambda _, after: outcomes.canary(after)), {"canary_survived": _NOT_A_FIX}),
    Rule(
        "measure",
        lambda facts: goal_gate(facts.compared) if facts.compared else NOT_RUN,
        {
            "output_changed": "The patch changed the result. Read it: remote-spike diff {run}",
            "goal_missed": "If that gain will do, lower measure_goal, then: remote-spike rejudge {run}. "
            "To go further: remote-spike rerun {run} --continue",
            "too_noisy": "Change measure_budget or measure_goal, or stop other work here, then: "
            "remote-spike rejudge {run}",
        },
    ),
    Rule(
        "strict",
        _strict,
        {"suspicious_patch": "Read the lines that the warnings name: remote-spike diff {run}"},
        means="no warnings",
    ),
)
BY_NAME = {rule.name: rule for rule in GATES}
