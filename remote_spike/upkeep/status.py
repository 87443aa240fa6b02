"""Look at a run on its host, and bring its logs up to date. This starts nothing and decides nothing."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from remote_spike.host.layout import locked
from remote_spike.model import steps
from remote_spike.model.errors import HostLost, LinkDown, NotCollected, SpikeError, as_refusal
from remote_spike.model.run import Plan
from remote_spike.model.watch import Watcher
from remote_spike.store import standing
from remote_spike.store.run import CLOCK, EVIDENCE, Run
from remote_spike.trial import clock, stages
from remote_spike.trial.planning import ConnectionPolicy
from remote_spike.trial.remote import Remote

GLANCE_PATIENCE = 2.0
_UNATTENDED = "Nothing is preparing it any more: `attach` takes it up, and `cancel` drops it."


@dataclass(frozen=True)
class Status:
    state: Literal["preparing", "by_hand", "queued", "running", "ended", "lost", "unreachable", "decided"]
    seconds_left: float | None = None
    detail: str = ""
    round: int | None = None
    last_heard_seconds: float | None = None  # how long ago the agent last printed, or else began
    place: int | None = None  # in the host's queue, from 1


def is_attended(run: Run) -> bool:
    """Whether a controller is preparing or judging it right now."""
    return locked(str(run.folder / "lock"))


class Observer(Watcher):
    def __init__(self, run: Run, policy: ConnectionPolicy) -> None:
        self._whole = run
        self._run, *self._later = run.attempts or [run]
        self._policy = replace(policy, patience=GLANCE_PATIENCE)
        self._remote: Remote | None = None
        self._refused = False
        self._latest: tuple[int, float] | tuple[()] = ()

    def heard(self, step: str, seconds_ago: float) -> None:
        kind, number = steps.split(step)
        if kind == steps.AGENT:  # the rounds are told in order
            self._latest = number, seconds_ago

    def look(self) -> Status:
        """For a run of several attempts, at the first whose work is not over."""
        while (seen := self._look()).state in ("ended", "lost") and self._later:
            self.close()
            self._run, self._remote, self._latest = self._later.pop(0), None, ()
        return seen

    def _look(self) -> Status:
        run, plan = self._run, self._run.record.plan
        if run.decided or self._whole.decided:  # an attempt's verdict is not yet the run's
            return Status("decided" if self._whole.decided else "ended")
        if not run.clock_started:
            return Status("preparing", detail="" if self._is_attended() else _UNATTENDED)
        left: float | None = round(max(run.record.budget_seconds - clock.elapsed(run.need(CLOCK))[1], 0), 1)
        if not plan:
            return Status("by_hand", left)
        if standing.load(run.logs):
            left = None
        try:
            ended = run.has(EVIDENCE) or self._has_ended(plan)
        except OSError as error:
            cause = as_refusal(error)
            raise NotCollected(cause.code, cause.detail, cause.remedy) from error
        except SpikeError as error:
            if run.has(EVIDENCE):  # a controller has just collected it, and removed the workspace
                return Status("ended", left)
            self._refused = not isinstance(error, LinkDown)
            return Status("lost" if isinstance(error, HostLost) else "unreachable", left, error.detail)
        # A controller that died just before its go leaves work that never begins.
        ended = ended or not (left or (run.logs / f"{stages.WORK}.journal").exists())
        if ended:
            return Status("ended", left)
        if heard := standing.load(run.logs):
            if heard.place:
                return Status("queued", None, f"It is in {heard}.", place=heard.place)
            left = round(max(run.record.budget_seconds - (heard.spent or 0), 0), 1)
        if plan.slurm is None:
            return Status("running", left, "", *self._latest)
        # Home does not know when the job left the queue, so it cannot say how long is left.
        return Status("running", None, "" if self._latest else "Its job waits in the queue.", *self._latest)

    def is_worth_waiting(self, seen: Status) -> bool:
        """Whether more may come. A host that refuses us is not asked again, lest it lock us out."""
        if seen.state == "preparing":
            return self._is_attended() or self._run.clock_started
        return seen.state in ("queued", "running", "unreachable") and not self._refused

    def close(self) -> None:
        if self._remote:
            self._remote.job.close()

    def _is_attended(self) -> bool:
        return is_attended(self._whole) or is_attended(self._run)

    def _has_ended(self, plan: Plan) -> bool:
        if not self._remote:
            self._remote = Remote(self._run, plan, self._policy.job(self._run, plan, self))
        return self._remote.peek()
