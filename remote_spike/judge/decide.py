"""From what each gate found, to one verdict and the step that follows it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from remote_spike.model.verdict import CONVERT_CODES, GATES, STATUS, Decision, Finding, Gate, Verdict

_RERUN = "Try again on a clean workspace: remote-spike rerun {run}"
_CHURN = "Rerun, and the agent is told to leave these alone: remote-spike rerun {run}"
_NOT_A_FIX = "Read what the agent did instead of fixing it: remote-spike diff {run}"
_NEXT_STEPS = {
    "ship": "Review the diff (remote-spike diff {run}), apply it (remote-spike apply {run}) and attach the "
    "report to your pull request (remote-spike report {run}).",
    "convert": "Rewrite the falsifier, or split the claim. The agent's account: remote-spike logs {run}",
    "cancelled": "The work so far is kept: remote-spike diff {run}",
    "timebox_exceeded": "Narrow the claim, or try again: remote-spike rerun {run}",
    "agent_unavailable": "See to the agent's login or quota, then: remote-spike rerun {run}",
    "token_limit": "Narrow the claim, or rerun with a higher --max-tokens.",
    "seal_damaged": "Start a new run from the spike directory.",
    "spike_file_changed": _CHURN,
    "second_hypothesis": _CHURN,
    "witness_changed": _CHURN,
    "lockfile_changed": _CHURN,
    "forbidden_path": _CHURN,
    "out_of_scope": _CHURN,
    "too_many_hunks": "Narrow the claim until it fits, or try again: remote-spike rerun {run}",
    "not_reproduced": "The fix leans on something that only the host had. Read it: remote-spike diff {run}",
    "flaky": "Make the falsifier deterministic before you trust any result of it.",
    "regression": "The patch broke a neighbour. Read it (remote-spike diff {run}), or narrow the claim.",
    "holdout_failed": "The patch fits the visible cases only. Add cases to the falsifier, and run again.",
    "tests_missing": _NOT_A_FIX,
    "canary_survived": _NOT_A_FIX,
    "suspicious_patch": "Read the lines that the warnings name: remote-spike diff {run}",
}


@dataclass(frozen=True)
class Check:
    """What one gate found. With no reasons it held, unless it never `ran`."""

    gate: str
    reasons: tuple[Finding, ...] = ()
    detail: str = ""
    ran: bool = True


def by_gate(reasons: Iterable[Finding], *gates: str) -> list[Check]:
    """Checks for `gates`, which all ran, from the reasons that they found together."""
    found = list(reasons)
    return [Check(gate, tuple(r for r in found if r.code in GATES[gate])) for gate in gates]


def is_killed(checks: Iterable[Check]) -> bool:
    return any(reason.code not in CONVERT_CODES for check in checks for reason in check.reasons)


def decide(draft: Verdict, checks: Iterable[Check]) -> Verdict:
    checks = list(checks)
    order = [code for codes in GATES.values() for code in codes]
    found = dict.fromkeys(reason for check in checks for reason in check.reasons)
    reasons = tuple(sorted(found, key=lambda reason: order.index(reason.code)))
    gates = tuple(_gate(name, checks, reasons) for name in GATES)
    kills = [reason.code for reason in reasons if reason.code not in CONVERT_CODES]
    decision: Decision = "kill" if kills else "convert" if reasons else "ship"
    if decision == "ship" and not any(gate.name == "red_to_green" and gate.state == "held" for gate in gates):
        raise ValueError("Nothing ships without a replay.")
    step = _NEXT_STEPS.get(kills[0] if kills else decision, _RERUN).format(run=draft.run)
    if draft.target is None and decision != "ship":
        step = "To try again, start from the unpatched tree: remote-spike seal"
    return replace(
        draft, verdict=decision, status=STATUS[decision], reasons=reasons, gates=gates, next_step=step
    )


def _gate(name: str, checks: list[Check], reasons: tuple[Finding, ...]) -> Gate:
    own = [check for check in checks if check.gate == name]
    detail = next((check.detail for check in own if check.detail), "")
    if any(reason.code in GATES[name] for reason in reasons):
        return Gate(name, "broken")
    return Gate(name, "held" if any(check.ran for check in own) else "not_run", detail)
