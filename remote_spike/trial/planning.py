"""What a plan needs at home, and its job on the host."""

from __future__ import annotations

from remote_spike.agents.agent import Agent
from remote_spike.agents.job import agent_job
from remote_spike.job.job import Job
from remote_spike.model.run import Plan, Rules
from remote_spike.model.watch import Watcher
from remote_spike.store.run import Run
from remote_spike.transport.dial import Dialer
from remote_spike.trial import slurm

CANCEL_PATIENCE = 10.0


def check_plan(plan: Plan, rules: Rules) -> None:
    """Refuse what cannot work, before anything is connected or sent."""
    slurm.check_plan(plan, rules)
    Agent(plan.agent).check_home()
    if plan.challenger != plan.agent:
        Agent(plan.challenger).check_home()


def job_of(run: Run, plan: Plan, dialer: Dialer, watcher: Watcher, role: str = "") -> Job:
    """The run's own job or, with a `role`, a further one that has an id and a folder of logs to itself."""
    job = agent_job(plan.agent, run.home, plan.route, run.id + role[:1], run.logs / role, dialer, watcher)
    job.connection.patience = plan.patience
    return job
