"""The clock gate: whose clock counts, and did the work end in time by it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from remote_spike.judge.result import NOT_RUN, GateResult, broken
from remote_spike.model.run import Evidence, WorkEnd
from remote_spike.model.verdict import Finding
from remote_spike.portable.text import duration


@dataclass(frozen=True)
class Timing:
    result: GateResult
    clock: Literal["home", "host"] = "home"
    elapsed: float | None = None


def timing(
    budget: float, seen: WorkEnd | None, evidence: Evidence, *, cancelled: bool, strict: bool
) -> Timing:
    """`seen` is None where home does not keep the time, as for a job that waits in a queue."""
    # That the host went on past the deadline says nothing of the round that is judged.
    saw_overrun = seen is not None and seen.watched_deadline and not evidence.went_on
    by_home = seen is not None and (seen.seconds <= budget or saw_overrun or evidence.outcome == "by_hand")
    elapsed = seen.seconds if seen and by_home else evidence.host_seconds
    timed = partial(Timing, clock="home" if by_home else "host", elapsed=elapsed)
    if cancelled and evidence.outcome not in ("finished", "timeout"):
        return timed(broken("cancelled", "The run was cancelled."))
    if evidence.outcome in ("timeout", "stopped") or (elapsed or 0) > budget:
        return timed(broken("timebox_exceeded", f"The work did not end within {duration(budget)}."))
    if elapsed is None:
        return timed(NOT_RUN)
    held = GateResult(detail=f"{duration(elapsed)} of {duration(budget)}")
    if by_home:
        return timed(held)
    unseen = "the work end within the budget" if seen else "the work leave its queue"
    why = f"Home did not see {unseen}, so only the host timed it."
    if strict:
        return timed(broken("timebox_exceeded", f"{why} --strict-clock does not accept that."))
    return timed(replace(held, notes=(Finding("host_clock", why),)))
