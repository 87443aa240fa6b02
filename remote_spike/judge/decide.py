"""From what each gate found, to one verdict and the step that follows it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from remote_spike.judge.gates import CONVERT_CODES, EXPECTATIONS_CHANGED, GATES, Facts, Rule
from remote_spike.judge.result import GateResult
from remote_spike.judge.strength import strength
from remote_spike.model.verdict import STATUS, Decision, Finding, Gate, Verdict

_NEXT_STEPS = {code: step for rule in GATES for code, step in rule.reasons.items()}
_AFTER_A_SHIP = (
    "Review the diff (remote-spike diff {run}), apply it (remote-spike apply {run}) and attach the "
    "report to your pull request (remote-spike report {run})."
)


def is_killed(facts: Facts) -> bool:
    return bool(_kills(_reasons(facts, (rule.judge(facts) for rule in GATES))))


def has_reasons(facts: Facts) -> bool:
    return bool(_reasons(facts, (rule.judge(facts) for rule in GATES)))


def decide(draft: Verdict, facts: Facts) -> Verdict:
    results = {rule.name: rule.judge(facts) for rule in GATES}
    reasons = _reasons(facts, results.values())
    is_asking = bool(reasons) and all(reason.code == EXPECTATIONS_CHANGED for reason in reasons)
    if (
        facts.interrupted and reasons and not _kills(reasons) and not is_asking
    ):  # half a try is no clean negative
        reasons = (Finding("agent_interrupted", facts.interrupted), *reasons)
    decision: Decision = "kill" if _kills(reasons) else "convert" if reasons else "ship"
    if decision == "ship" and not results["measure" if facts.measures else "red_to_green"].ran:
        raise ValueError("Nothing ships without a replay.")
    step = _NEXT_STEPS[(_kills(reasons) or reasons)[0].code] if reasons else _AFTER_A_SHIP
    if draft.target is None and decision != "ship" and not is_asking and reasons[0].code != "too_noisy":
        step = "To try again, start from the unpatched tree: remote-spike seal"
    return replace(
        draft,
        verdict=decision,
        status=STATUS[decision],
        reasons=reasons,
        warnings=(
            *facts.warnings,
            *(w for each in results.values() for w in each.warnings if decision == "ship"),
        ),
        notes=(*draft.notes, *(note for result in results.values() for note in result.notes)),
        packages=facts.packages or (),
        gates=tuple(
            _gate(rule, results[rule.name], reasons)
            for rule in GATES
            if rule.name != "measure" or facts.measures
        ),
        measured=facts.compared.measured if facts.compared else None,
        next_step=step.format(run=draft.run),
        strength=strength(facts, results) if decision == "ship" else "",
    )


def _reasons(facts: Facts, results: Iterable[GateResult]) -> tuple[Finding, ...]:
    """Each once, in the order of the gates."""
    found = dict.fromkeys([*facts.reasons, *(reason for result in results for reason in result.reasons)])
    order = list(_NEXT_STEPS)
    return tuple(sorted(found, key=lambda reason: order.index(reason.code)))


def _kills(reasons: tuple[Finding, ...]) -> tuple[Finding, ...]:
    return tuple(reason for reason in reasons if reason.code not in CONVERT_CODES)


def _gate(rule: Rule, result: GateResult, reasons: tuple[Finding, ...]) -> Gate:
    if any(reason.code in rule.reasons for reason in reasons):
        return Gate(rule.name, "broken")
    return Gate(rule.name, "held" if result.ran else "not_run", result.detail)
