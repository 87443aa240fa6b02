"""Rounds: the agent works, the host checks, and the agent works again on what was wrong.

They are flat steps of one stage. A later round runs only if the check before it has made a file.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from remote_spike.agents import advice
from remote_spike.agents.agent import Waits
from remote_spike.job.outcome import Outcome
from remote_spike.job.stage import Snapshot, Stage, Step
from remote_spike.model.run import Plan
from remote_spike.model.steps import AGENT, CHECK, FALSIFIER, RESULT, in_round
from remote_spike.model.verdict import Finding
from remote_spike.store.run import CANCELLED, CLOCK, Run

_NAMED_AGENT_ROUNDS = 3


def most(plan: Plan | None) -> int:
    if not plan:
        return 1
    return plan.rounds or (1 if plan.agent.command else _NAMED_AGENT_ROUNDS)


def waits(plan: Plan, budget: float, falsifier_seconds: float) -> Waits:
    return Waits(plan.idle, min(2 * falsifier_seconds + _spare(budget), budget / 2), advice.COMMAND)


def _spare(budget: float) -> float:
    """What follows the first round ends early enough for home to see the work end within the budget."""
    return min(5, budget / 8)


def repeated(stage: Stage, falsifier: Step, count: int) -> Stage:
    """`stage`, with rounds in place of its one step: the agent, a snapshot, the falsifier and a check."""
    (agent,), spare = stage.steps, _spare(stage.seconds)
    assert isinstance(agent, Step)

    def steps(number: int) -> Iterator[Step | Snapshot]:
        needs = _sign(number) if number > 1 else None
        later: dict[str, Any] = {"needs": needs, "spare": spare if needs else 0}
        env = {**agent.env, "SPIKE_ROUND": str(number)}
        # The paths stay the same, since a resumed conversation remembers them.
        yield replace(agent, name=in_round(AGENT, number), env=env, out=AGENT, **later)
        yield Snapshot(in_round(RESULT, number), needs=needs)
        yield replace(falsifier, name=in_round(FALSIFIER, number), **later)
        if number < count:
            yield replace(check(number), needs=needs, spare=spare)

    return replace(stage, steps=[step for number in range(1, count + 1) for step in steps(number)])


def check(number: int) -> Step:
    """The step that looks at this round's work."""
    env = {f"SPIKE_{step.upper()}_STEP": in_round(step, number) for step in (RESULT, FALSIFIER)}
    paths = {**advice.PLAN_PATH, "SPIKE_NEXT_ROUND": _sign(number + 1)}
    return Step(in_round(CHECK, number), advice.RUN_CHECK, env, paths)


def _sign(number: int) -> str:
    return f"round-{number}"


@dataclass(frozen=True)
class Played:
    """How the rounds went. `how` and `seconds` are those of the work that counts."""

    begun: int
    judged: int
    how: str
    seconds: float | None
    went_on: bool = False  # home saw that round end in time, whatever followed it
    notes: tuple[Finding, ...] = ()

    def step(self, name: str) -> str:
        return in_round(name, self.judged)

    @property
    def agent_steps(self) -> list[str]:
        return [in_round(AGENT, number) for number in range(1, max(self.begun, 1) + 1)]


def played(outcome: Outcome, run: Run) -> Played:
    """The last round is judged, unless the deadline cut it and an earlier one was whole."""
    count, budget = most(run.record.plan), run.record.budget_seconds
    begun = [number for number in range(1, count + 1) if in_round(AGENT, number) in outcome.begun]
    ran = {number: outcome.steps.get(in_round(FALSIFIER, number)) for number in begun}
    ends = {
        number: each.at + each.seconds for number, each in ran.items() if each and (each.hung or not each.cut)
    }
    last, judged = max(begun, default=0), max(ends, default=0)
    # Home's own order is the deadline too, unless the user gave it.
    by_deadline = outcome.how == "timeout" or (outcome.how == "stopped" and not run.has(CANCELLED))
    if count == 1 or not judged or not (by_deadline or outcome.how == "finished"):
        listed = [number for number in begun if outcome.log(in_round(RESULT, number), "changes").exists()]
        return Played(last, max(listed, default=1), outcome.how, outcome.seconds)
    dropped = (
        f"Round {last} was cut short, so the tree that round {judged} left was judged. "
        "What it had changed is kept for `diff --set-aside` and `rerun --continue`."
    )
    notes = (Finding("round_dropped", dropped),) if judged < last else _unchecked(outcome, last)
    seconds = outcome.seconds if outcome.seconds and outcome.seconds <= budget else ends[judged]
    return Played(last, judged, "finished", seconds, _came_in_time(outcome, judged, run), notes)


def _came_in_time(outcome: Outcome, number: int, run: Run) -> bool:
    """Whether home had the whole of a round's listing by the deadline, so that it cannot be later work."""
    listing, start = outcome.log(in_round(RESULT, number), "changes"), run.need(CLOCK).wall
    return listing.exists() and listing.stat().st_mtime <= start + run.record.budget_seconds


def _unchecked(outcome: Outcome, number: int) -> tuple[Finding, ...]:
    step = in_round(CHECK, number)
    if (ran := outcome.steps.get(step)) and ran.exit_code and not ran.cut:
        detail = f"The host could not check round {number}, so none followed. Its log is called {step}."
        return (Finding("check_failed", detail),)
    return ()
