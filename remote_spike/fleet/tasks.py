"""One spike's share of a batch or of a night: a run to start, or a run to settle."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from remote_spike.attempts.opening import trial_of
from remote_spike.fleet.hosts import Host
from remote_spike.job.pool import Work
from remote_spike.model.errors import LinkDown, SealDamaged, SpikeError, as_refusal, interruption
from remote_spike.model.route import Route
from remote_spike.model.run import Plan, Rules, Standing
from remote_spike.model.verdict import Verdict
from remote_spike.model.watch import Watcher
from remote_spike.portable.clock import steady
from remote_spike.store.run import EVIDENCE, Run
from remote_spike.trial.planning import CANCEL_PATIENCE, ConnectionPolicy
from remote_spike.trial.queueing import needs_home
from remote_spike.trial.trial import Trial
from remote_spike.upkeep.status import Observer, Status

# No other host would do better.
_AT_HOME = frozenset(
    {"cancelled", "interrupted", "seal_damaged", "seal_freed", "sandbox_unavailable", "disk_full"}
    | {"home_error", "state_unwritable", "internal_error"}
)


@dataclass(frozen=True)
class Refusal:
    target: str
    error: SpikeError


class Task(Watcher, Work):
    """It watches its own trial, so that a table can show how far it is."""

    def __init__(self, spike: str, directory: str, routes: Sequence[Route], run: Run | None = None) -> None:
        self.spike = spike
        self.directory = directory
        self.routes = list(routes)
        self.hosts: Mapping[Route, Host] = {}
        self.run = run
        self.error: SpikeError | None = None  # why it has no verdict
        self.refusals: list[Refusal] = []  # from hosts that were up, and could not start it
        self.remarks: list[str] = []
        self.state = "waiting"
        self.codes: list[str] = []  # of the verdict's reasons
        self.deadline: float | None = None  # by the steady clock
        self.standing: Standing | None = None  # as last heard, while it is queued
        self.announce: Callable[[Task], None] = lambda _: None
        self._trial: Trial | None = None
        self._interrupted = False

    @property
    def verdict(self) -> Verdict | None:
        """None unless a clock started; the undecided shape while the run is open."""
        return self.run.verdict() if self.run else None

    def rank(self, route: Route, others: Sequence[Work]) -> float | None:
        return self.run is not None

    def perform(self, route: Route) -> None:
        try:
            self._perform(self.hosts[route])
        except Exception as error:
            self.give_up(as_refusal(error))

    def give_up(self, error: SpikeError) -> None:
        self.error, self.routes, self.deadline = error, [], None
        self._reach("not collected" if self.run else "not started")

    def interrupt(self) -> None:
        self._interrupted = True
        if trial := self._trial:
            trial.interrupt()

    def begin(self, phase: str) -> None:
        self.state = phase

    def end(self, phase: str, detail: str = "") -> None:
        if phase == "work":
            self.state, self.deadline = "judging", None
        elif self.state == phase:
            self.state = "running" if self.deadline else "judging" if self.run else "preparing"

    def progress(self, phase: str, done: int, total: int) -> None:
        if self._interrupted:  # a long upload reads nothing, so the trial would not notice by itself
            raise interruption()

    def queued(self, standing: Standing) -> None:
        self.standing, self.deadline = standing, None
        if self.state != "queued":
            self._reach("queued")

    def clock(self, seconds_left: float) -> None:
        self.deadline = steady() + seconds_left
        self._reach("running")

    def output(self, step: str, data: bytes) -> None:
        if self.state == "submitted":  # the first sign that a batch job has left the queue
            self.state = "running"

    def say(self, text: str) -> None:
        self.remarks.append(text)

    def _perform(self, host: Host) -> None:
        raise NotImplementedError

    @contextlib.contextmanager
    def _trial_of(
        self, run: Run, host: Host, rules: Rules | None = None, *, new: bool = False, **how: Any
    ) -> Iterator[Trial]:
        """`how` are further fields of its `ConnectionPolicy`."""
        with trial_of(
            run, self, ConnectionPolicy(host.route, dialer=host.dialer, **how), rules, new=new
        ) as trial:
            self._trial = trial
            try:
                yield trial
            finally:
                self._trial = None

    def _conclude(self, verdict: Verdict) -> None:
        self.routes, self.deadline = [], None
        self.codes = list(dict.fromkeys(reason.code for reason in verdict.reasons))
        self._reach(verdict.verdict or "still running")

    def _reach(self, state: str) -> None:
        self.state = state
        self.announce(self)


class Start(Task):
    """A new run under one of `plans`. A host that cannot start its clock passes it on to the others."""

    def __init__(
        self,
        spike: str,
        directory: str,
        plans: Sequence[Plan],
        open_run: Callable[[Plan], Run],
        *,
        detach: bool = False,
    ) -> None:
        self._plans = {plan.route: plan for plan in plans}
        super().__init__(spike, directory, list(self._plans))
        self._open_run = open_run
        self._detach = detach
        self._red_at_home = False

    def end(self, phase: str, detail: str = "") -> None:
        self._red_at_home |= phase == "home baseline"
        super().end(phase, detail)

    def _perform(self, host: Host) -> None:
        if self.run:
            with self._trial_of(self.run, host) as trial:
                self._conclude(trial.finish())
        elif host.is_up():
            self._start(host, self._plans[host.route])
        else:
            self._pass_on(host)

    def _start(self, host: Host, plan: Plan) -> None:
        self.state = "preparing"
        run = self._open_run(plan)
        try:
            with self._trial_of(run, host, new=True) as trial:
                trial.start()
                self.run = run
                if not self._is_handed_over(run, plan):
                    self._conclude(trial.finish())
                    return
                trial.detach()
        except SpikeError as error:
            if self.run or self._interrupted or self._is_fault_at_home(error):
                raise
            if host.is_up(afresh=True):
                self.refusals.append(Refusal(host.route.target, error))
            self._pass_on(host)
            return
        # Back in the line, behind every job that has yet to be submitted.
        self.routes = [] if self._detach else [host.route]
        if self.state != "queued":
            self._reach("running" if plan.slurm is None else "submitted")

    def _is_handed_over(self, run: Run, plan: Plan) -> bool:
        waits_on_host = plan.queued and not needs_home(plan, run.record.rules)
        return self._detach or waits_on_host or plan.slurm is not None

    def _is_fault_at_home(self, error: SpikeError) -> bool:
        return error.code in _AT_HOME or (error.code.startswith("baseline") and not self._red_at_home)

    def _pass_on(self, host: Host) -> None:
        self.routes = [route for route in self.routes if route != host.route]
        self.state = "waiting"
        if not self.routes:
            self.give_up(self.refusals[0].error if self.refusals else host.error or interruption())


class Settle(Task):
    """Bring in a run that nobody collected, unless its work may still be going on."""

    def __init__(self, run: Run, route: Route, rules: Rules) -> None:
        self._rules = rules
        super().__init__(run.record.spike, run.record.directory, [route], run)
        self._run = run
        self._is_batch_job = bool(run.record.plan and run.record.plan.slurm is not None)

    def _perform(self, host: Host) -> None:
        run = self._run
        # A host that answers and turns us away, as it does when the key is locked, has lost nothing.
        if not run.has(EVIDENCE) and not host.is_up() and not isinstance(host.error, LinkDown):
            raise host.error or interruption()
        try:
            with contextlib.closing(Observer(run, ConnectionPolicy(host.route))) as observer:
                seen = observer.look()
        except SealDamaged:  # the trial finds that too, and makes it the verdict
            seen = Status("lost")
        # A batch job's clock starts when it leaves the queue, so home cannot tell its deadline.
        overdue = seen.seconds_left == 0 and not self._is_batch_job
        if overdue or seen.state in ("ended", "lost", "decided"):
            with self._trial_of(run, host, self._rules, settle=overdue) as trial:
                self._conclude(trial.finish())
        elif seen.state == "unreachable":
            remedy = f"Its work may still be going on. To give it up: remote-spike cancel {run.id}"
            raise LinkDown(seen.detail, remedy)
        else:
            self._conclude(run.undecided())


class Cancel(Task):
    """Stop the run of a task that was interrupted, and take its place."""

    def __init__(self, task: Task, run: Run, plan: Plan) -> None:
        super().__init__(task.spike, task.directory, [plan.route], run)
        self.remarks, self.refusals = task.remarks, task.refusals
        self._run = run

    def _perform(self, host: Host) -> None:
        with self._trial_of(self._run, host, settle=True, patience=CANCEL_PATIENCE) as trial:
            self._conclude(trial.cancel())
