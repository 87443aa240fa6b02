"""A task that opens a run, hands it to a host, and then follows it."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Sequence

from remote_spike.fleet.hosts import Host
from remote_spike.fleet.tasks import Task
from remote_spike.job.pool import Work
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError, interruption
from remote_spike.model.route import Route
from remote_spike.model.run import Plan
from remote_spike.portable.clock import pause
from remote_spike.store.run import Run
from remote_spike.trial.planning import ConnectionPolicy
from remote_spike.trial.queueing import needs_home
from remote_spike.trial.trial import Trial
from remote_spike.upkeep.status import Observer

# No other host would do better.
_AT_HOME = frozenset(
    {"cancelled", "interrupted", "seal_damaged", "seal_freed", "sandbox_unavailable", "disk_full"}
    | {"home_error", "state_unwritable", "internal_error"}
)
_PREPARED = "prepared"
_POLL_SECONDS = 0.02
_LAST = 10**6


class Start(Task):
    """A new run under one of `plans`. A host that cannot start its clock passes it on to the others.

    A host first prepares its spikes and takes them into its queue. Then they are followed, in order. With
    none of its own left, it takes over one that still waits elsewhere.
    """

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
        self._host: Host | None = None  # the one that has its run
        self._bound_for: Host | None = None  # while it is on its way into that one's queue
        self._others: Sequence[Work] = ()

    def end(self, phase: str, detail: str = "") -> None:
        self._red_at_home |= phase == "home baseline"
        super().end(phase, detail)

    def rank(self, route: Route, others: Sequence[Work]) -> float | None:
        self._others = others
        if not self._host:
            return 0
        if route != self._host.route:
            return _LAST - others.index(self)
        if self.state != _PREPARED:
            return 2 + len(self.tries)
        return None if any(isinstance(each, Start) and not each._host for each in others) else 1

    def perform(self, route: Route) -> None:
        self._bound_for = None if self.run and self.run.clock_started else self.hosts[route]
        super().perform(route)
        self._bound_for = None

    def _perform(self, host: Host) -> None:
        if self.run and self._host and host is not self._host:
            self._take_over(self.run, self._host, host)
        elif self.run:
            self.routes = [host.route]
            with self._trial_of(self.run, host) as trial:
                if not (is_handed_over := self.run.clock_started):
                    self._keep_order(trial, host)
                self._go_on(trial, host, is_handed_over=is_handed_over)
        elif host.is_up():
            self._start(host, self._plans[host.route])
        else:
            self._pass_on(host)

    def _start(self, host: Host, plan: Plan) -> None:
        self.state = "preparing"
        run = self._open_run(plan)
        try:
            with self._trial_of(run, host, new=True) as trial:
                # An agent's services would keep their ports from the baselines of the spikes behind it.
                if run.seal.spike.service_cmd and _waits_on_host(run, plan):
                    trial.prepare()
                    self.run, self._host, self.routes, self.state = run, host, [host.route], _PREPARED
                    return
                self._keep_order(trial, host)
                trial.start()
                self.run, self._host = run, host
                self._go_on(trial, host, is_handed_over=False)
        except SpikeError as error:
            if self.run or self._interrupted or self._is_fault_at_home(error):
                raise
            if host.is_up(afresh=True):
                self.refusals[host.route.target] = error
            self._pass_on(host)

    def _keep_order(self, trial: Trial, host: Host) -> None:
        """Prepare the run, and let the spikes that were named before it join the host's queue first."""
        if not _waits_on_host(trial.run, self._plans[host.route]):
            return
        trial.prepare()
        earlier = itertools.takewhile(lambda each: each is not self, self._others)
        for each in earlier:
            while isinstance(each, Start) and each._bound_for is host:
                pause(_POLL_SECONDS)
        if self._interrupted:
            with swallow(SpikeError):
                trial.cancel()  # before its clock, that forgets it
            raise interruption()

    def _go_on(self, trial: Trial, host: Host, *, is_handed_over: bool) -> None:
        """Hand the run over if its host can start it alone, and go back in the line. Or else follow it."""
        plan = self._plans[host.route]
        if is_handed_over or not (self._detach or plan.slurm is not None or _waits_on_host(trial.run, plan)):
            self._conclude(trial.finish())
            return
        self.standing = None
        trial.detach()
        if not (self.standing and self.standing.place and self.state == "queued"):
            self.routes = [host.route]
            self._reach("running" if plan.slurm is None else "submitted")
        if self._detach or plan.attempts > 1:
            self.routes = [] if self._detach else [host.route]

    def _take_over(self, earlier: Run, busy: Host, idle: Host) -> None:
        """Move a run that waits. It is withdrawn last, so a failure on the idle host loses nothing."""
        self.routes, plan = [route for route in self.routes if route != idle.route], self._plans[idle.route]
        with swallow(SpikeError), contextlib.ExitStack() as stack:
            observer = Observer(earlier, ConnectionPolicy(busy.route, dialer=busy.dialer))
            with contextlib.closing(observer):
                if not idle.has_room(plan.jobs or 1) or observer.look().state != "queued":
                    return
            old = stack.enter_context(self._trial_of(earlier, busy))
            new = stack.enter_context(self._trial_of(self._open_run(plan), idle, new=True))
            stack.callback(setattr, self, "state", "queued")
            new.prepare()
            if not old.withdraw():
                new.forget()
                return
            self.run, self._host, self.routes = new.run, idle, [idle.route]
            self.say(f"{idle.route.target} was idle, and took it over from {busy.route.target}.")
            new.start()
            old.forget()
            new.detach()

    def _is_fault_at_home(self, error: SpikeError) -> bool:
        return error.code in _AT_HOME or (error.code.startswith("baseline") and not self._red_at_home)

    def _pass_on(self, host: Host) -> None:
        self.routes = [route for route in self.routes if route != host.route]
        self.state = "waiting"
        if not self.routes:
            self.give_up(next(iter(self.refusals.values()), host.error or interruption()))


def _waits_on_host(run: Run, plan: Plan) -> bool:
    return plan.queued and not needs_home(plan, run.record.rules)
