"""A run's turn in its host's queue. Slurm has a queue of its own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from remote_spike.job.job import Job
from remote_spike.job.stage import Turn
from remote_spike.model.run import Plan, Rules
from remote_spike.portable.clock import pause
from remote_spike.store import documents

_ASK_SECONDS = 0.5
_LATE_SECONDS = 5.0


def needs_home(plan: Plan, rules: Rules) -> str | None:
    """The flag for which only home can start the work, if there is one."""
    return "--relay" if plan.agent.relay else "--strict-clock" if rules.strict_clock else None


def turn(plan: Plan, rules: Rules, spent: float = 0) -> Turn | None:
    """`spent` is what home's clock shows as the go is given."""
    if plan.slurm is not None:
        return None
    agent = documents.digest(documents.to_json(plan.agent).encode())
    found = Turn(plan.jobs, not plan.queued, agent, plain_output=bool(plan.agent.command))
    if needs_home(plan, rules):
        return replace(found, granted=True)
    return replace(found, late=plan.queued and spent > _LATE_SECONDS)


def wait_at_home(job: Job, stage: str, plan: Plan, rules: Rules, check: Callable[[], None]) -> None:
    """Return once a run that `needs_home` has its turn. `check` raises if it is no longer wanted."""
    flag, terms, again = needs_home(plan, rules), turn(plan, rules), False
    while flag and terms and (standing := job.ask_for_turn(stage, terms, again=again)).place:
        if not again:
            job.watcher.say(f"Under {flag} only home can start a run, so it waits here for its turn.")
        job.watcher.queued(standing)
        again = True
        pause(_ASK_SECONDS)
        check()
