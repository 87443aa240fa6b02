"""When home stops the work on the host, and what it notes of the work's end."""

from __future__ import annotations

from remote_spike.job.job import StopPolicy
from remote_spike.model.run import Instant, WorkEnd
from remote_spike.portable.clock import steady
from remote_spike.store.run import CANCELLED, WORK_END, Run
from remote_spike.trial import clock

# The host ends the work itself, which takes a grace and a snapshot. Home steps in only after this.
_OVERTIME_SECONDS = 5.0
_LONGEST_GAP_SECONDS = 5.0


class Canceller(StopPolicy):
    """Stops the work when any controller has cancelled the run."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def should_stop(self) -> bool:
        return self._run.has(CANCELLED)


class Timekeeper(Canceller):
    """Also stops the work when it is overdue by home's clock, and notes when it ends."""

    def __init__(self, run: Run, start: Instant) -> None:
        super().__init__(run)
        self._start = start
        self._budget = run.record.budget_seconds
        self._watching_since = self._last_heard = 0.0
        self._heard_at = -_LONGEST_GAP_SECONDS

    def spent(self) -> float:
        return clock.elapsed(self._start)[1]

    def should_stop(self) -> bool:
        return super().should_stop() or clock.elapsed(self._start)[0] > self._budget + _OVERTIME_SECONDS

    def heard(self) -> None:
        spent = self.spent()
        if (
            steady() - self._heard_at > _LONGEST_GAP_SECONDS
            or spent - self._last_heard > _LONGEST_GAP_SECONDS
        ):
            self._watching_since = spent
        self._last_heard, self._heard_at = spent, steady()
        if self._watched_past(self._budget + _OVERTIME_SECONDS):
            self._run.put(WORK_END, WorkEnd(spent, watched_deadline=True))

    def ended(self) -> None:
        self.heard()
        self._run.put(WORK_END, WorkEnd(self._last_heard, self._watched_past(self._budget)))

    def _watched_past(self, seconds: float) -> bool:
        return (
            self._watching_since <= self._budget
            and self._last_heard > seconds
            and not self._run.has(WORK_END)
        )


class Stopper(StopPolicy):
    def should_stop(self) -> bool:
        return True
