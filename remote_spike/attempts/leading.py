"""The trial of a run with several attempts.

All are prepared before any clock starts. Each then has its own trial, as far as a verdict that lacks the
held-out tests. One is chosen, its work becomes the run's, and the run goes on from there as any does.
"""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

from remote_spike.attempts import stored, verdicts
from remote_spike.attempts.attempt import AttemptTrial, Shared
from remote_spike.attempts.stored import CHOICE
from remote_spike.job.pool import Call, Pool
from remote_spike.model.attempts import cost_of
from remote_spike.model.debug import swallow
from remote_spike.model.errors import NotCollected, SealDamaged, SpikeError
from remote_spike.model.run import Plan
from remote_spike.model.verdict import Finding, Verdict
from remote_spike.places.opening import reach_of
from remote_spike.places.reach import Reach
from remote_spike.store.run import CANCELLED, PREPARED, RELEASED
from remote_spike.transport.dial import Dialer
from remote_spike.trial import clock, preparing
from remote_spike.trial.trial import Phase, Trial
from remote_spike.trial.verdict import void


class Leading(Trial):
    def prepare(self) -> None:
        """The first goes ahead, so that the others find the files and the set-up in the host's cache."""
        if self.run.clock_started:
            return
        with self.run.turn(), self._forgetting_all_on_failure():
            preparing.check_not_cancelled(self.run)
            if not self.run.attempts:
                self._watcher.say(cost_of(self._plan.attempts))
            stored.create(self.run, self._plan)
            if not all(each.run.has(PREPARED) for each in self._attempts):
                self._home.advice()
                self._home.baseline()
            self._attempts[0].prepare()
            self._together(self._attempts[1:], AttemptTrial.prepare)
            preparing.check_not_cancelled(self.run)

    def start(self) -> None:
        if not self.run.clock_started:
            self.prepare()
            with self._forgetting_all_on_failure():
                self._attempts[0].start()

    def detach(self) -> None:
        self.start()
        with self._as_not_collected(), self._in_own_name():
            for attempt in self._attempts:
                attempt.detach()

    def finish(self) -> Verdict:
        if self.run.decided:
            with swallow(SpikeError):  # a host that was lost may be back, with a patch to read
                for attempt in self._attempts:
                    attempt.finish()
            return self.run.verdict()
        self.start()
        with self._as_not_collected(), self._in_own_name():
            try:
                self._follow()
                with self.run.turn(), self.run.home.holding_content():
                    self._do(Phase.JUDGE, self._adopt_the_best)
            except SealDamaged as error:
                self._deliver(void(self.run, Finding(error.code, error.detail)))
        return self.run.verdict() if self.run.decided else super().finish()

    def cancel(self) -> Verdict:
        with self._as_not_collected():
            for run in (self.run, *self.run.attempts):
                if not run.decided:
                    run.put(CANCELLED, clock.now())
        return self.finish()

    def withdraw(self) -> bool:
        """Never: its attempts stay together, on the host where they were prepared."""
        return False

    def forget(self) -> None:
        for attempt in self._attempts if self.run.attempts else ():
            if attempt.run.folder.exists():  # the one that failed has seen to itself
                attempt.forget()
        if "_home" in vars(self):
            self._home.close()
        self.run.put(RELEASED, clock.now())  # only its attempts had workspaces
        self.run.discard()

    def _follow(self) -> None:
        """Give each attempt its go, in order, and take all to their verdicts."""
        gone = {each: threading.Event() for each in self._attempts}

        def follow(attempt: AttemptTrial) -> None:
            try:
                for earlier in self._attempts[: self._attempts.index(attempt)]:
                    gone[earlier].wait()
                if not attempt.run.has(CANCELLED) and not any(attempt.run.logs.glob("work.*")):
                    with swallow(NotCollected):  # `finish` has more patience
                        attempt.detach()
            finally:
                gone[attempt].set()
            attempt.finish()

        if open_ones := [each for each in self._attempts if not each.run.decided]:
            self._home.during_the_work(self._shared.first_baseline)
        for each in gone.keys() - open_ones:
            gone[each].set()
        self._together(open_ones, follow, spared=lambda attempt: not attempt.run.folder.exists())
        self._watcher.end("work")

    def _adopt_the_best(self) -> None:
        run = self.run
        choice = run.get(CHOICE) or run.put(CHOICE, verdicts.choice(run, self._shared, self._watcher))
        run.put(RELEASED, clock.now())  # only its attempts had workspaces
        stored.adopt(run, chosen := run.attempt(choice.attempt))
        if chosen.verdict().verdict != "ship":  # to judge it again could only ship it by luck
            self._deliver(verdicts.of_whole(run, verdicts.renamed(chosen, run)))

    def _verdict(self) -> Verdict:
        """The chosen patch's replay is remembered, so this adds the held-out tests and a new measurement."""
        return verdicts.of_whole(self.run, self._shared.judge(self.run, self._watcher, self._stops))

    def _reach(self) -> Reach:
        if known := next((each for each in self.run.attempts if each.has(PREPARED)), None):
            return reach_of(known, self.policy.reach(self._plan))
        return super()._reach()

    @property
    def _plan(self) -> Plan:
        assert self.run.record.plan
        return self.run.record.plan

    @cached_property
    def _pool(self) -> Pool:
        return Pool(self.policy.ask)

    @cached_property
    def _shared(self) -> Shared:
        """They share a dialer too, so that a password is asked for once."""
        dialer = self.policy.dialer or Dialer(self.policy.over(self._plan).route, self._pool.ask)
        return Shared(self.run, self._home, self._rules, replace(self.policy, dialer=dialer))

    @cached_property
    def _attempts(self) -> list[AttemptTrial]:
        trials = (
            AttemptTrial(run, self._watcher, self._shared, new=self._is_new) for run in self.run.attempts
        )
        found = list(map(self.enter_context, trials))
        self._stops += [each.interrupt for each in found]
        return found

    def _together(
        self,
        attempts: Sequence[AttemptTrial],
        action: Callable[[AttemptTrial], object],
        spared: Callable[[AttemptTrial], bool] = lambda _: False,
    ) -> None:
        """Do this for each in a thread. Once all have ended, raise the first error of one not `spared`."""
        tasks = [Call([self._plan.route], partial(action, each), each.interrupt) for each in attempts]
        self._pool.run(tasks, len(tasks), on_interrupt=self.interrupt)
        if self._pool.interrupted:
            raise KeyboardInterrupt
        for attempt, task in zip(attempts, tasks, strict=True):
            if task.error and not spared(attempt):
                raise task.error

    @contextlib.contextmanager
    def _forgetting_all_on_failure(self) -> Iterator[None]:
        if not self.run.folder.exists():
            raise SpikeError("no_such_run", f"Run {self.run.id} ended before its clock started.")
        try:
            with self._in_own_name():
                yield
        except BaseException as error:
            may_wait = isinstance(error, NotCollected) and not self._is_new and not self.run.has(CANCELLED)
            if not self.run.clock_started and not may_wait:
                self.forget()
            raise

    @contextlib.contextmanager
    def _in_own_name(self) -> Iterator[None]:
        """A remedy that an attempt gives is to name the run."""
        try:
            yield
        except NotCollected as error:
            remedy = re.sub(rf"{self.run.id}a\d+", self.run.id, error.remedy)
            raise NotCollected(error.code, error.detail, remedy) from error
