"""One spike's share of a batch or of a night, with the further tries that follow its run."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from remote_spike.attempts.opening import trial_of
from remote_spike.fleet import rerun
from remote_spike.fleet.hosts import Host
from remote_spike.job.pool import Work
from remote_spike.model.debug import swallow
from remote_spike.model.errors import (
    LinkDown,
    NotCollected,
    SealDamaged,
    SpikeError,
    as_refusal,
    interruption,
)
from remote_spike.model.route import Route
from remote_spike.model.run import Plan, Rules, Standing
from remote_spike.model.verdict import Verdict
from remote_spike.model.watch import Watcher
from remote_spike.portable.clock import steady
from remote_spike.store.run import EVIDENCE, Run
from remote_spike.trial.planning import CANCEL_PATIENCE, ConnectionPolicy
from remote_spike.trial.queueing import needs_home
from remote_spike.trial.stages import WORK
from remote_spike.trial.trial import Trial
from remote_spike.upkeep.status import Observer, Status


class Task(Watcher, Work):
    """It watches its own trial, so that a table can show how far it is."""

    def __init__(self, spike: str, directory: str, routes: Sequence[Route], run: Run | None = None) -> None:
        self.spike = spike
        self.directory = directory
        self.routes = list(routes)
        self.hosts: Mapping[Route, Host] = {}
        self.run = run  # its latest try
        self.tries: list[Run] = []  # those before that, which have their verdicts
        self.follows: Run | None = None  # the kill that a night tries again
        self.error: SpikeError | None = None  # why it has no verdict
        self.refusals: dict[
            str, SpikeError
        ] = {}  # by target, from hosts that were up, and could not start it
        self.remarks: list[str] = []
        self.state = "waiting"
        self.codes: list[str] = []  # of the verdict's reasons
        self.deadline: float | None = None  # by the steady clock
        self.standing: Standing | None = None  # as last heard, while it is queued
        self.announce: Callable[[Task], None] = lambda _: None
        self._trial: Trial | None = None
        self._at: list[Route] = []  # the host that has it now
        self._interrupted = False

    @property
    def verdict(self) -> Verdict | None:
        """None unless a clock started; the undecided shape while the run is open."""
        return self.run.verdict() if self.run else None

    @property
    def is_followed(self) -> bool:
        return self._trial is not None

    def perform(self, route: Route) -> None:
        try:
            self._at = [route]
            self._perform(self.hosts[route])
        except Exception as error:
            self.give_up(as_refusal(error))

    def give_up(self, error: SpikeError) -> None:
        self.error, self.routes, self.deadline = error, [], None
        if self.run and not self.run.folder.exists():  # it failed before its clock, and was forgotten
            self.run = None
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

    def _conclude(self, verdict: Verdict, *, may_retry: bool = True) -> None:
        """If another try follows, the task goes back in the line for it. `may_retry` lets home make one."""
        run = self.run
        later = rerun.next_try(run, may_open=may_retry) if run and verdict.verdict else None
        self.routes, self.deadline = self._at if later else [], None
        self.codes = list(dict.fromkeys(reason.code for reason in verdict.reasons))
        self._reach(verdict.verdict or "still running")
        if run and later:
            self.say(f"Try {len(self.tries) + 1}, run {run.id}: {' '.join([self.state, *self.codes])}")
            self.tries.append(run)
            self.run, self.codes, self.state = later, [], "waiting"

    def _reach(self, state: str) -> None:
        self.state = state
        self.announce(self)


class Collect(Task):
    """Take an open run to its verdict, however long that is. `how` is as `_trial_of` takes it."""

    def __init__(self, run: Run, plan: Plan, route: Route, rules: Rules, **how: Any) -> None:
        super().__init__(run.record.spike, run.record.directory, [route], run)
        self._rules, self._how = rules, how
        # The host may lack its go or, since a restart, its variables. No other run should delay those.
        is_short = bool(plan.agent.env) or not (run.logs / f"{WORK}.journal").exists()
        self._needs_go = is_short and plan.queued and not (needs_home(plan, rules) or run.has(EVIDENCE))

    def rank(self, route: Route, others: Sequence[Work]) -> float | None:
        return 0 if self._needs_go else 1 + len(self.tries)

    def _perform(self, host: Host) -> None:
        assert self.run
        if not self.run.has(EVIDENCE) and not host.is_up():
            raise host.error or interruption()
        needs_go, self._needs_go = self._needs_go, False
        with self._trial_of(self.run, host, self._rules, **self._how) as trial:
            if not needs_go:
                self._conclude(trial.finish())
                return
            with swallow(NotCollected):  # `finish` meets that too, and may make it the verdict
                trial.detach()


class Settle(Task):
    """Bring in a run that nobody collected, unless its work may still be going on."""

    def __init__(self, run: Run, route: Route, rules: Rules) -> None:
        self._rules = rules
        super().__init__(run.record.spike, run.record.directory, [route], run)
        self._is_batch_job = bool(run.record.plan and run.record.plan.slurm is not None)

    def _perform(self, host: Host) -> None:
        run = self.run
        assert run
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
                self._conclude(trial.finish(), may_retry=False)
        elif seen.state == "unreachable":
            remedy = f"Its work may still be going on. To give it up: remote-spike cancel {run.id}"
            raise LinkDown(seen.detail, remedy)
        else:
            self._conclude(run.undecided())


class Cancel(Task):
    """Stop the run of a task that was interrupted, and take its place."""

    def __init__(self, task: Task, run: Run, plan: Plan) -> None:
        super().__init__(task.spike, task.directory, [plan.route], run)
        self.remarks, self.refusals, self.tries = task.remarks, task.refusals, task.tries

    def _perform(self, host: Host) -> None:
        assert self.run
        with self._trial_of(self.run, host, settle=True, patience=CANCEL_PATIENCE) as trial:
            self._conclude(trial.cancel(), may_retry=False)
