"""What a plan needs at home, and how a command reaches its job on the host."""

from __future__ import annotations

from dataclasses import dataclass, replace

from remote_spike.agents import env
from remote_spike.agents.agent import Agent
from remote_spike.job.job import Job
from remote_spike.job.setup_env import LOGINS
from remote_spike.model.route import Route
from remote_spike.model.run import Plan, Rules
from remote_spike.model.watch import Watcher
from remote_spike.places.reach import Reach
from remote_spike.store.run import Run
from remote_spike.transport.dial import Dialer
from remote_spike.transport.stream import Ask
from remote_spike.trial import slurm

CANCEL_PATIENCE = 10.0


def check_plan(plan: Plan, rules: Rules) -> None:
    """Refuse what cannot work, before anything is connected or sent."""
    slurm.check_plan(plan, rules)
    env.check_set(set(rules.setup_env) - {LOGINS}, "--setup-env")
    for choice in dict.fromkeys([plan.agent, *plan.other_agents, plan.challenger]):
        Agent(choice).check_home()


@dataclass(frozen=True)
class ConnectionPolicy:
    """How one command deals with a run's host. What is None here is as the run's stored plan has it."""

    route: Route | None = None
    patience: float | None = None
    keep: bool | None = None
    settle: bool = False  # a host that never answers is a verdict too
    ask: Ask | None = None
    dialer: Dialer | None = None  # one that is shared, so that a password is asked for once

    released: tuple[str, ...] = ()  # see `Reach`

    def reach(self, plan: Plan | None) -> Reach:
        """For the run's place for tests."""
        ask = self.ask or (self.dialer.ask if self.dialer else None)
        if not plan:
            return Reach(ask=ask, released=self.released)
        return Reach(self.over(plan).route, "", ask, self.over(plan).patience, self.released)

    def over(self, plan: Plan) -> Plan:
        given = {name: getattr(self, name) for name in ("route", "patience", "keep")}
        return replace(plan, **{name: value for name, value in given.items() if value is not None})

    def job(self, run: Run, plan: Plan, watcher: Watcher, role: str = "", rules: Rules | None = None) -> Job:
        """The run's own job or, with a `role`, a further one with an id and a folder of logs to itself.

        `rules` are those of a run that is not stored yet.
        """
        plan = self.over(plan)
        dialer = self.dialer or Dialer(plan.route, self.ask)
        job = Job(
            run.home,
            dialer,
            run.id + role[:1],
            run.logs / role,
            watcher,
            env.withheld(plan.agent, plan.route, (*(rules or run.record.rules).setup_env, *self.released)),
        )
        job.connection.patience = plan.patience
        return job
