"""A run's phases, in order. Each leaves a note, so any controller can take the run up from any point."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from remote_spike.job.job import Job
from remote_spike.model.debug import log, swallow
from remote_spike.model.errors import LinkDown, NotCollected, SealDamaged, SpikeError, as_refusal
from remote_spike.model.run import Baseline, Evidence, Plan, Prepared, Sighting
from remote_spike.model.verdict import Finding, Verdict
from remote_spike.model.watch import Watcher
from remote_spike.replay.session import Session
from remote_spike.sandbox.base import Sandbox
from remote_spike.sandbox.choice import choose_sandbox
from remote_spike.store.run import (
    CANCELLED,
    CLOCK,
    EVIDENCE,
    PREPARED,
    REPEATED,
    SHIPPED,
    SIGHTING,
    Note,
    Run,
)
from remote_spike.transport.dial import Dialer
from remote_spike.transport.stream import Ask
from remote_spike.trial import clock, debug_log, delivery, preparing
from remote_spike.trial.background import Background
from remote_spike.trial.planning import job_of
from remote_spike.trial.remote import Remote, Unreachable
from remote_spike.trial.verdict import judge, void


class Trial(contextlib.ExitStack):
    """One controller's hold on a run, which is `new` if this controller opened it.

    With `settle`, a host that never answers is a verdict too.
    """

    def __init__(
        self,
        run: Run,
        watcher: Watcher,
        ask: Ask | None = None,
        *,
        new: bool = False,
        settle: bool = False,
        dialer: Dialer | None = None,
        job: Job | None = None,
    ) -> None:
        """`job` is the run's own, if that is connected already."""
        super().__init__()
        self.enter_context(debug_log.recording(run))
        self.run = run
        self._watcher = watcher
        self._ask = ask
        self._settle = settle
        self._is_new = new
        self._dialer = dialer
        self._interrupted = False
        self._on_interrupt: Callable[[], None] = lambda: None
        self._repeating: Background[Baseline] | None = None
        self._meanwhile = contextlib.ExitStack()  # ends what home does while the host works
        if job and run.record.plan:
            self._remote = self._new_remote(run.record.plan, job)

    def start(self) -> None:
        """Take the run as far as its clock. A run that fails before then is forgotten."""
        if self.run.clock_started:
            return
        phases: tuple[tuple[Note[Any], Callable[[], object]], ...] = (
            (PREPARED, self._prepare),
            (CLOCK, clock.now),
        )
        with self.run.turn():
            if not self.run.folder.exists():
                raise SpikeError("no_such_run", f"Run {self.run.id} ended before its clock started.")
            try:
                for note, phase in phases:
                    if not self.run.has(note):
                        preparing.check_not_cancelled(self.run)
                        self.run.put(note, phase())
            except BaseException as error:
                if isinstance(error, LinkDown) and not self._is_new and not self.run.has(CANCELLED):
                    raise NotCollected(error.code, error.detail, error.remedy) from error
                if not self.run.has(CLOCK):
                    self._forget(was_stopped=isinstance(error, KeyboardInterrupt))
                raise

    def detach(self) -> None:
        """Start the clock and give the go, but wait for nothing."""
        self.start()
        with self._as_not_collected():
            if self._remote:
                self._remote.go()

    def finish(self) -> Verdict:
        """Take the run to its verdict. Raises NotCollected if that has to wait."""
        if not self.run.decided:
            if self.run.record.plan:  # the clock of work by hand is started by `seal` alone
                self.start()
            with self._as_not_collected():
                try:
                    return self._judge(self.run.get(EVIDENCE) or self._collect())
                except Unreachable as error:
                    if self.run.has(EVIDENCE):  # another controller had better luck
                        return self.finish()
                    return self._deliver(void(self.run, Finding("host_lost", str(error))))
                except SealDamaged as error:
                    self._deliver(void(self.run, Finding(error.code, error.detail)))
        with swallow(SpikeError):  # the verdict stands even if its route is no longer usable
            if self._remote:
                self._remote.recover()
        return self.run.verdict()

    def cancel(self) -> Verdict:
        if not self.run.decided:
            with self._as_not_collected():
                self.run.put(CANCELLED, clock.now())
            if not self.run.record.plan:
                return self.judge(lambda: Evidence("by_hand"))
        return self.finish()

    def judge(self, evidence: Callable[[], Evidence]) -> Verdict:
        """For work by hand, which ends as it is handed in."""
        with swallow(SealDamaged):  # `finish` finds that too, and makes it the verdict
            handed_in = Sighting(clock.elapsed(self.run.need(CLOCK))[1])
            found = evidence()
            self.run.put(SIGHTING, handed_in)
            self.run.put(EVIDENCE, found)
        return self.finish()

    def interrupt(self) -> None:
        """From another thread, what Ctrl-C is to the trial's own. Repeat it until the trial lets go."""
        self._interrupted = True
        self._on_interrupt()
        if "_session" in vars(self):
            self._session.stop()

    @cached_property
    def _remote(self) -> Remote | None:
        return self._new_remote(self.run.record.plan) if self.run.record.plan else None

    def _new_remote(self, plan: Plan, job: Job | None = None) -> Remote:
        self._dialer = self._dialer or Dialer(plan.route, self._ask)
        remote = Remote(
            self.run, plan, job or job_of(self.run, plan, self._dialer, self._watcher), self._watcher
        )
        remote.job.connection.interrupted = lambda: self._interrupted
        self.callback(remote.job.close)
        return remote

    @cached_property
    def _session(self) -> Session:
        run, scratch = self.run, self.enter_context(self.run.home.scratch())
        origin, environment = Path(run.record.directory), run.record.environment
        return Session(
            run.home, run.seal, origin, self._sandbox, scratch, run.logs, environment, own_code=True
        )

    @property
    def _sandbox(self) -> Sandbox:
        return choose_sandbox(self.run.record.rules.sandbox)

    def _prepare(self) -> Prepared:
        if remote := self._remote:
            remote.plan_check(self._session.witnesses)
            return preparing.on_both(
                self.run, remote.plan, self._session, remote.job, self._watcher, self._repeat_baseline
            )
        return preparing.at_home(self.run, self._session, self._watcher)

    def _repeat_baseline(self, first: Baseline | None = None) -> Background[Baseline]:
        """Home is idle while the host works, so the falsifier shows its red again, and the suite runs."""
        run, session = self.run, self._session

        def repeat() -> Baseline:
            return run.get(REPEATED) or run.put(
                REPEATED, session.repeated(first or run.need(PREPARED).baseline)
            )

        if not self._repeating:
            self._repeating = repeating = Background(repeat)
            self.enter_context(self._meanwhile)
            # Only a replay waits for the suite, and meets its errors for itself.
            self._meanwhile.callback(Background(lambda: session.start_suite(repeating.result())).wait)
            self._meanwhile.callback(session.stop)
        return self._repeating

    def _repeated(self) -> Baseline:
        return self._repeat_baseline().result()

    def _forget(self, *, was_stopped: bool) -> None:
        """Requests go out ahead of the host's greeting, so a run that `was_stopped` may have a job there."""
        self._meanwhile.close()
        with swallow(SpikeError):  # its route may no longer be usable
            connection = self._remote and self._remote.job.connection
            has_job = connection and (connection.hello or (was_stopped and connection.reached))
            if self._remote and (has_job or not self._is_new):
                self._remote.abandon()
        self.run.discard()

    def _collect(self) -> Evidence:
        self.run.check_notes()
        if self._remote:
            if not preparing.shares_ports(self.run):
                self._repeat_baseline()
            return self._remote.collect(settle=self._settle)
        remedy = f"When the fix is made: remote-spike judge {self.run.id} --tree DIR"
        raise NotCollected("not_judged", f"Run {self.run.id} is sealed for work by hand.", remedy)

    def _judge(self, evidence: Evidence) -> Verdict:
        tidying = Background(lambda: self._remote.release() if self._remote else None)
        try:
            with self.run.turn(), self.run.home.holding_content():
                if self.run.decided:
                    return self.run.verdict()
                found = self.run.get(SHIPPED) or judge(
                    self.run, evidence, self._sandbox, self._session, self._repeated, self._watcher
                )
                return self._deliver(self._challenged(found, tidying))
        finally:
            tidying.wait()

    def _challenged(self, verdict: Verdict, tidying: Background[None]) -> Verdict:
        if verdict.verdict != "ship" or not (plan := self.run.record.plan) or not plan.challenge:
            return verdict
        from remote_spike.trial.challenge import Challenging, as_before

        if earlier := self.run.record.rejudge_of:
            return as_before(verdict, Run(self.run.home, earlier))

        self.run.put(SHIPPED, verdict)
        tidying.wait()  # the first agent's conversation goes with its workspace
        dialer = self._dialer or Dialer(plan.route, self._ask)
        challenging = Challenging(self.run, plan, dialer, self._sandbox, self._watcher)
        self._on_interrupt = challenging.stop
        return challenging.added_to(verdict)

    def _deliver(self, verdict: Verdict) -> Verdict:
        verdict = self.run.decide(verdict)
        delivery.write_evidence_file(self.run, self._watcher)
        return verdict

    @contextlib.contextmanager
    def _as_not_collected(self) -> Iterator[None]:
        """Once the clock has started, trouble at home postpones the verdict instead of ending the run."""
        try:
            yield
        except NotCollected:
            raise
        except Exception as error:
            cause = as_refusal(error)
            log.warning("not collected: %s", cause.code)
            remedy = f"{cause.remedy} Then: remote-spike attach {self.run.id}".strip()
            raise NotCollected(cause.code, cause.detail, remedy) from error
