"""Late work changes no verdict. It is replayed all the same, so that a good patch is not thrown away."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from remote_spike.judge.decide import decide, is_killed
from remote_spike.judge.gates import Facts
from remote_spike.judge.result import NOT_RUN
from remote_spike.model.run import Baseline
from remote_spike.model.spike import Spike
from remote_spike.model.verdict import Finding, Verdict

_LATE, _GREEN = "timebox_exceeded", "late_but_green"


def is_only_late(facts: Facts) -> bool:
    """Whether the clock alone kept a patch from being replayed."""
    is_unplayed = facts.has_patch and not facts.baseline and facts.gave_up is None
    return is_unplayed and is_killed(facts) and not is_killed(_in_time(facts))


def time_to_replay(spike: Spike, baseline: Baseline) -> float:
    """The patch may be what hung, and a note is not worth much longer than the work was."""
    others = sum(run.seconds for run in (baseline.regression, baseline.holdout) if run)
    needed = 10 + 5 * (spike.repeats * baseline.falsifier.seconds + others)
    return min(max(spike.max_seconds, needed), spike.phase_limit)


def replayed(
    given: Facts, evaluate: Callable[[Facts], Facts], draft: Verdict
) -> tuple[Facts | None, Finding]:
    """The facts of a green replay, still late, and a note. A red one adds no reason to the clock's."""
    facts = evaluate(_in_time(given))
    note = note_on("The patch", facts, draft)
    return replace(facts, clock=given.clock, reasons=given.reasons) if note.code == _GREEN else None, note


def note_on(work: str, facts: Facts, draft: Verdict) -> Finding:
    """What would have become of late `work`, from the `facts` of its replay."""
    if codes := dict.fromkeys(reason.code for reason in decide(draft, facts).reasons):
        return Finding("late_and_failing", f"{work} would not have shipped even on time: {', '.join(codes)}.")
    step = f"rerun {draft.run} --continue" if draft.target else f"apply {draft.run} --force"
    detail = f"{work} is green at home, and every other gate that ran held. Next: remote-spike {step}"
    return Finding(_GREEN, detail)


def with_next_step(verdict: Verdict) -> Verdict:
    if not verdict.target or all(note.code != _GREEN for note in verdict.notes):
        return verdict
    flag = " --set-aside" * any(note.code == "round_dropped" for note in verdict.notes)
    step = (
        "Read the patch (remote-spike diff {run}{flag}), then let the agent finish from it under a new "
        "clock: remote-spike rerun {run} --continue"
    )
    return replace(verdict, next_step=step.format(run=verdict.run, flag=flag))


def _in_time(facts: Facts) -> Facts:
    """A cancelled run is not late, and stays as it is."""
    is_late = any(reason.code == _LATE for reason in facts.clock.reasons)
    reasons = tuple(reason for reason in facts.reasons if reason.code != _LATE)
    return replace(facts, clock=NOT_RUN if is_late else facts.clock, reasons=reasons)
