"""Look at a run on its host, and bring its logs up to date. This starts nothing and decides nothing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from remote_spike.job.agent import Agent
from remote_spike.job.job import Job
from remote_spike.model.errors import HostLost, SpikeError
from remote_spike.model.run import Plan
from remote_spike.model.watch import Watcher
from remote_spike.store.run import CLOCK, EVIDENCE, PREPARED, Run
from remote_spike.transport.dial import Dialer
from remote_spike.transport.stream import Ask
from remote_spike.trial import clock, stages

_PATIENCE = 2.0


@dataclass(frozen=True)
class Sight:
    state: Literal["preparing", "by_hand", "running", "ended", "lost", "unreachable", "decided"]
    seconds_left: float | None = None
    detail: str = ""


class Onlooker:
    def __init__(self, run: Run, ask: Ask | None) -> None:
        self._run = run
        self._ask = ask
        self._job: Job | None = None

    def look(self) -> Sight:
        run, plan = self._run, self._run.record.plan
        if run.decided:
            return Sight("decided")
        if not run.clock_started:
            return Sight("preparing")
        left = round(max(run.record.budget_seconds - clock.elapsed(run.need(CLOCK))[1], 0), 1)
        if not plan:
            return Sight("by_hand", left)
        try:
            ended = run.has(EVIDENCE) or self._has_ended(plan)
        except SpikeError as error:
            return Sight("lost" if isinstance(error, HostLost) else "unreachable", left, error.detail)
        if plan.slurm is None or ended:
            return Sight("ended" if ended else "running", left)
        # Home does not know when the job left the queue, so it cannot say how long is left.
        return Sight(
            "running", detail="" if (run.logs / "agent.log").exists() else "Its job waits in the queue."
        )

    def close(self) -> None:
        if self._job:
            self._job.close()

    def _has_ended(self, plan: Plan) -> bool:
        run = self._run
        if not self._job:
            self._job = Job(run.home, plan.route, run.id, run.logs, Dialer(plan.route, self._ask), Watcher())
            self._job.connection.patience = _PATIENCE
        return self._job.peek(
            stages.work(run.record, run.seal, Agent(plan.agent, run.need(PREPARED).agent), float)
        )
