"""When home stops the work on the host, and what it notes of the work's end."""

from __future__ import annotations

from remote_spike.job import setup_env
from remote_spike.job.job import Job, StopPolicy
from remote_spike.model.errors import NotCollected
from remote_spike.model.run import Plan, Standing, WorkEnd
from remote_spike.portable.clock import steady
from remote_spike.portable.text import some
from remote_spike.store.run import CANCELLED, CLOCK, WORK_END, Run
from remote_spike.trial import clock, queueing

# The host ends the work itself, which takes a grace and a snapshot. Home steps in only after this.
_OVERTIME_SECONDS = 5.0
_LONGEST_GAP_SECONDS = 5.0


class Timekeeper(StopPolicy):
    """Stops the work when it is cancelled or overdue, and notes when it ends.

    If the work has to wait in the host's queue, its clock starts when the host says so.
    """

    def __init__(self, run: Run, job: Job, stage: str, plan: Plan) -> None:
        self._run, self._job, self._stage, self._plan = run, job, stage, plan
        self._start, self._budget = run.need(CLOCK), run.record.budget_seconds
        self._watching_since = self._last_heard = 0.0
        self._heard_at = -_LONGEST_GAP_SECONDS
        self._left_queue: float | None = None  # by the steady clock
        self._is_told = False  # that the clock runs

    @property
    def is_on_home_clock(self) -> bool:
        if self._job.standing(self._stage):
            return False
        may_wait = self._plan.queued and not queueing.needs_home(self._plan, self._run.record.rules)
        return not may_wait or self._job.started(self._stage)

    def spent(self) -> float:
        return clock.elapsed(self._start)[1]

    def seconds_left(self) -> float | None:
        """None while the work waits, or may."""
        if self.is_on_home_clock:
            return self._budget - self.spent()
        return None if self._left_queue is None else self._budget - (steady() - self._left_queue)

    def queued(self, standing: Standing) -> None:
        if standing.place:
            self._left_queue = None
        elif standing.spent is not None and self._left_queue is None:
            self._left_queue = steady() - standing.spent
            self._job.watcher.clock(max(self._budget - standing.spent, 0))
        if standing.lacks_env and (unset := setup_env.unset(self._plan.agent.env)):
            detail = f"The host was restarted, and keeps no value of --env {some(unset)} on its disk."
            remedy = f"Export it here, then: remote-spike attach {self._run.id}"
            raise NotCollected("env_missing", detail, remedy)

    def should_stop(self) -> bool:
        if self._run.has(CANCELLED):
            return True
        if self.is_on_home_clock:
            return clock.elapsed(self._start)[0] > self._budget + _OVERTIME_SECONDS
        return (self.seconds_left() or 0) < -_OVERTIME_SECONDS

    def heard(self) -> None:
        if not self.is_on_home_clock:
            return
        spent = self.spent()
        if not self._is_told and self._job.started(self._stage):
            self._is_told = True
            self._job.watcher.clock(self._budget - spent)
        if max(steady() - self._heard_at, spent - self._last_heard) > _LONGEST_GAP_SECONDS:
            self._watching_since = spent
        self._last_heard, self._heard_at = spent, steady()
        if self._watched_past(self._budget + _OVERTIME_SECONDS):
            self._run.put(WORK_END, WorkEnd(spent, watched_deadline=True))

    def ended(self) -> None:
        if self.is_on_home_clock:
            self.heard()
            self._run.put(WORK_END, WorkEnd(self._last_heard, self._watched_past(self._budget)))

    def _watched_past(self, seconds: float) -> bool:
        return (
            self._watching_since <= self._budget
            and self._last_heard > seconds
            and not self._run.has(WORK_END)
        )
