"""The host's part in one run, from the go to the removal of its workspace."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from remote_spike.agents.advice import Advice
from remote_spike.agents.agent import Agent
from remote_spike.agents.workspace import PREPARE, Workspace
from remote_spike.job import variables
from remote_spike.job.job import Job, StopPolicy
from remote_spike.job.stage import Stage
from remote_spike.model.debug import swallow
from remote_spike.model.errors import LinkDown, NotCollected, SpikeError
from remote_spike.model.run import Evidence, Plan
from remote_spike.store.run import CANCELLED, CLOCK, EVIDENCE, PREPARED, RELEASED, Run
from remote_spike.trial import clock, collecting, retries, stages
from remote_spike.trial.deadline import Timekeeper
from remote_spike.trial.verdict import keep_changes

# A host that turns us away has lost nothing: after a sleep, a key may be locked or a certificate expired.
_TURNED_AWAY = ("auth_failed", "ssh_failed")
_AT_ONCE = StopPolicy(lambda: True)


class Unreachable(Exception):
    """The host cannot be asked for the evidence, and waiting longer is not wanted."""


class Remote:
    """`advise` gives the seal's part of the plan for spike-check, should the work have yet to start."""

    def __init__(
        self, run: Run, plan: Plan, job: Job, advise: Callable[[], Mapping[str, Any]] = dict
    ) -> None:
        self.plan, self.job = plan, job
        self._run, self._watcher, self._advise = run, job.watcher, advise

    @cached_property
    def workspace(self) -> Workspace:
        record = self._run.record
        return Workspace(
            self.job,
            self._run.seal,
            Path(record.directory),
            variables=record.environment,
            setup_env=record.rules.setup_env,
        )

    def go(self) -> None:
        if not self.job.started(stages.WORK):
            self._agent.check_home()
            if self.plan.retries and not retries.are_made_on_host(self.plan, self._run.record.rules):
                self._watcher.say(
                    "The host cannot retry this run alone. A retry starts when home collects a kill."
                )
        self.job.start(self._work(lambda: clock.elapsed(self._run.need(CLOCK))[1], to_start=True))

    def peek(self) -> bool:
        """Bring the logs up to date. True if the work has ended."""
        return self.job.peek(self._work(float))

    def collect(self, *, settle: bool) -> Evidence:
        """Give the go if it was never given, and wait for the evidence. `settle` is `ConnectionPolicy`'s."""
        run, connection = self._run, self.job.connection
        keeper = Timekeeper(run, self.job, stages.WORK, self.plan)
        connection.persist = lambda: (keeper.seconds_left() or 0) > 0 and not run.has(CANCELLED)
        if not self.job.started(stages.WORK) and not keeper.should_stop():
            self._agent.check_home()
        if self.plan.slurm is not None:
            self._watcher.say("The work is a Slurm job. Its clock starts when it leaves the queue.")
        policy = keeper if self.plan.slurm is None else StopPolicy(lambda: run.has(CANCELLED))
        try:
            return self._gather(policy, keeper.spent)
        except SpikeError as error:
            from_host = error is connection.failure and not isinstance(error, NotCollected)
            may_be_waiting = isinstance(error, LinkDown) and keeper.seconds_left() is None
            is_lost = connection.reached and error.code not in _TURNED_AWAY and not may_be_waiting
            if from_host and (settle or is_lost):
                raise Unreachable(str(error)) from error
            raise

    def release(self) -> None:
        """Remove the workspace, unless it is wanted or holds something that home could not take."""
        if self.plan.keep or self._run.has(RELEASED):
            return
        with self._briefly():
            if collecting.has_left_something(self._run):
                self._stop()
            else:
                self.job.remove()
                self._run.put(RELEASED, clock.now())

    def abandon(self) -> None:
        """For a run that ends before its clock. A workspace that is kept is left with nothing running."""
        if not self.plan.keep:
            self.release()
            return
        with self._briefly():
            self._stop(PREPARE)

    def recover(self) -> None:
        """For a run that has its verdict: if that came without evidence, fetch the patch for reading."""
        with self._briefly():
            if not self._run.has(EVIDENCE) and not self._run.has(RELEASED):
                self._stop()
                keep_changes(self._run, self._gather(_AT_ONCE, float))
                if self._run.diff_file():
                    self._watcher.say(
                        f"The verdict stands. To read the patch: remote-spike diff {self._run.id}"
                    )
            self.release()

    @cached_property
    def _agent(self) -> Agent:
        return Agent(self.plan.agent, self._run.need(PREPARED).agent)

    def _work(self, spent: Callable[[], float], *, to_start: bool = False) -> Stage:
        run, check = self._run, None
        if to_start and not self.job.started(stages.WORK):
            check = Advice(self._advise(), run.need(PREPARED).baseline, run.record.follow_up.start)
        return stages.work(run, self.plan, self.workspace, self._agent, spent, check)

    def _gather(self, policy: StopPolicy, spent: Callable[[], float]) -> Evidence:
        stage = self._work(spent, to_start=not policy.should_stop())
        found = collecting.collect(self._run, self.plan, self.job, stage, policy, self._agent)
        self._watcher.end("work")
        return found

    def _stop(self, stage: str = stages.WORK) -> None:
        """This needs none of the run's files, which may be what is damaged."""
        self.job.run(Stage(stage, [], secrets=variables.secrets(self.plan.agent.env)), policy=_AT_ONCE)

    def _briefly(self) -> contextlib.suppress:
        """Tidying is worth a short try, and never worth a failure: gc can do it later."""
        self.job.connection.wind_down()
        return swallow(SpikeError, OSError)
