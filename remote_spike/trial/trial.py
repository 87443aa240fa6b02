"""A run's phases, in order. Each leaves a file, so any controller can take the run up from any point."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum
from functools import cached_property, partial

from remote_spike.host.layout import NO_ROOM
from remote_spike.job.job import Job
from remote_spike.model.debug import log, swallow
from remote_spike.model.errors import LinkDown, NotCollected, SealDamaged, SpikeError, as_refusal
from remote_spike.model.run import Evidence, Rules, WorkEnd
from remote_spike.model.verdict import Finding, Verdict
from remote_spike.model.watch import Watcher
from remote_spike.places.opening import session_for
from remote_spike.places.reach import Reach
from remote_spike.store import evidence_file
from remote_spike.store.run import CANCELLED, CLOCK, EVIDENCE, PREPARED, SHIPPED, VERDICT, WORK_END, Run
from remote_spike.trial import clock, debug_log, preparing, queueing, retries, slurm, stages
from remote_spike.trial.background import Background
from remote_spike.trial.meanwhile import Meanwhile
from remote_spike.trial.planning import ConnectionPolicy, check_plan
from remote_spike.trial.remote import Remote, Unreachable
from remote_spike.trial.verdict import judge, void


class Phase(Enum):
    """Each with the file that shows it to be done. `trial.meanwhile` says what overlaps."""

    PREPARE = PREPARED  # the falsifier is red at home and, after set-up, on the host
    START_CLOCK = CLOCK
    WORK = EVIDENCE  # the agent has its rounds, and its changes come home
    JUDGE = SHIPPED  # the gates and the replay; with no challenge to come, this leaves the verdict itself
    CHALLENGE = VERDICT


class Trial(contextlib.ExitStack):
    """One controller's hold on a run, which is `new` if this controller opened it."""

    def __init__(
        self,
        run: Run,
        watcher: Watcher,
        policy: ConnectionPolicy | None = None,
        rules: Rules | None = None,
        *,
        new: bool = False,
        job: Job | None = None,
    ) -> None:
        """`rules` stand in for the run's own. `job` is the run's, if that is connected already."""
        super().__init__()
        self.enter_context(debug_log.recording(run))
        self.run = run
        self._watcher, self.policy, self._rules = (
            watcher,
            policy or ConnectionPolicy(),
            rules or run.record.rules,
        )
        self._is_new, self._job = new, job
        self._interrupted = threading.Event()
        self._stops: list[Callable[[], None]] = []
        if job:
            self.callback(job.close)

    def prepare(self) -> None:
        """Take the run as far as the red on its host. A run that fails before then is forgotten."""
        if not self.run.clock_started:
            with self.run.turn(), self._forgetting_on_failure():
                self._do(Phase.PREPARE, self._prepare)

    def start(self) -> None:
        """Take the run as far as its clock. A run that fails before then is forgotten."""
        if not self.run.clock_started:
            with self.run.turn(), self._forgetting_on_failure():
                self._do(Phase.PREPARE, self._prepare)
                self._do(Phase.START_CLOCK, self._start_clock)

    def detach(self) -> None:
        """Start the clock and give the go, but wait for nothing."""
        self.start()
        with self._as_not_collected():
            if self._remote:
                self._remote.go()

    def finish(self) -> Verdict:
        """Take the run to its verdict. Raises NotCollected if that has to wait."""
        if self.run.record.plan and not self.run.decided:  # the clock of work by hand is started by `seal`
            self.start()
        with self._as_not_collected():
            try:
                if not self.run.decided:
                    self._do(Phase.WORK, self._work)
                    with self._releasing() as release, self.run.turn(), self.run.home.holding_content():
                        self._do(Phase.JUDGE, self._judge)
                        self._do(Phase.CHALLENGE, partial(self._challenge, release))
                    return self.run.verdict()
            except Unreachable as error:
                if self.run.has(EVIDENCE):  # another controller had better luck
                    return self.finish()
                return self._deliver(void(self.run, Finding("host_lost", str(error))))
            except SealDamaged as error:
                self._deliver(void(self.run, Finding(error.code, error.detail)))
            except OSError as error:
                if error.errno in NO_ROOM and "_home" in vars(self) and self._home.wait_for_room():
                    return self.finish()
                raise
        with swallow(SpikeError):  # the verdict stands even if its route is no longer usable
            if self._remote:
                self._remote.recover()
        return self.run.verdict()

    def cancel(self) -> Verdict:
        if not self.run.decided:
            with self._as_not_collected():
                self.run.put(CANCELLED, clock.now())
            if not self.run.record.plan:
                return self.hand_in(lambda: Evidence("by_hand"))
        return self.finish()

    def of_next_try(self, run: Run, watcher: Watcher) -> Trial:
        """A trial on the same terms, and through the same dialer, so that no password is asked for again."""
        dialer = self._remote.job.connection.dialer if self._remote else None
        return Trial(run, watcher, replace(self.policy, dialer=dialer), self._rules)

    def withdraw(self) -> bool:
        """Take the run out of its host's queue, as cancelled. False unless the host says that it waited."""
        with swallow(SpikeError):
            if self._remote and not self.run.has(CANCELLED) and self._remote.job.withdraw():
                self.run.put(CANCELLED, clock.now())
                return True
        return False

    def forget(self) -> None:
        """Remove from home and host a run whose work has not begun."""
        self._forget(was_stopped=False)

    def hand_in(self, evidence: Callable[[], Evidence]) -> Verdict:
        """Judge work by hand, which ends as it is handed in."""
        with swallow(SealDamaged):  # `finish` finds that too, and makes it the verdict
            handed_in = WorkEnd(clock.elapsed(self.run.need(CLOCK))[1])
            found = evidence()
            self.run.put(WORK_END, handed_in)
            self.run.put(EVIDENCE, found)
        return self.finish()

    def interrupt(self) -> None:
        """From another thread, what Ctrl-C is to the trial's own. Repeat it until the trial lets go."""
        self._interrupted.set()
        for stop in self._stops.copy():
            stop()

    def _do(self, phase: Phase, work: Callable[[], object]) -> None:
        if not (self.run.has(phase.value) or self.run.decided):
            work()

    def _prepare(self) -> None:
        preparing.check_not_cancelled(self.run)
        if remote := self._remote:
            check_plan(remote.plan, self._rules)
            self._home.advice()
            prepared = preparing.on_host(
                self.run, remote.plan, self._home.session, remote.workspace, self._home.baseline()
            )
        else:
            prepared = preparing.at_home(self._home.session, self._watcher)
        self.run.put(PREPARED, prepared)

    def _start_clock(self) -> None:
        check = partial(preparing.check_not_cancelled, self.run)
        check()
        if remote := self._remote:
            queueing.wait_at_home(remote.job, stages.WORK, remote.plan, self.run.record.rules, check)
        self.run.put(CLOCK, clock.now())

    def _work(self) -> None:
        self.run.check_files()
        if not self._remote:
            remedy = f"When the fix is made: remote-spike judge {self.run.id} --tree DIR"
            raise NotCollected("not_judged", f"Run {self.run.id} is sealed for work by hand.", remedy)
        self._home.during_the_work()
        self._home.replay_snapshots(self._remote.job)
        self._remote.collect(settle=self.policy.settle)

    def _judge(self) -> None:
        if (earlier := next(retries.before(self.run), None)) and not earlier.decided:
            with Trial(earlier, Watcher(), self.policy, self._rules) as trial:
                trial.finish()
        run, verdict = self.run, retries.barred(self.run, self._verdict())
        if verdict.verdict == "ship" and run.record.plan and run.record.plan.challenge:
            run.put(SHIPPED, verdict)
        else:
            self._deliver(verdict)

    def _verdict(self) -> Verdict:
        return judge(self.run, self._home.session_to_judge(), self._home.baseline_to_judge, self._watcher)

    def _challenge(self, release: Background[None]) -> None:
        from remote_spike.draft.challenge import Challenging, as_before

        run, ship = self.run, self.run.need(SHIPPED)
        if (earlier := run.record.rejudge_of) or not (remote := self._remote):
            self._deliver(as_before(ship, Run(run.home, earlier or "")))
            return
        release.wait()  # the first agent's conversation goes with its workspace
        job = replace(self.policy, dialer=remote.job.connection.dialer).job(
            run, remote.plan, Watcher(), "challenge"
        )
        challenging = Challenging(
            run, remote.plan, job, self._rules, self._watcher, self.policy.reach(remote.plan)
        )
        self._stops.append(challenging.stop)
        self._deliver(challenging.added_to(ship, partial(slurm.options, remote.plan)))

    def _deliver(self, verdict: Verdict) -> Verdict:
        verdict = self.run.decide(verdict)
        evidence_file.write(self.run, self._watcher)
        return verdict

    # The two sides are opened when first needed: a run that has its verdict may be able to open neither.

    @cached_property
    def _remote(self) -> Remote | None:
        if not (plan := self.run.record.plan):
            return None
        job = self._job or self.enter_context(
            contextlib.closing(self.policy.job(self.run, plan, self._watcher))
        )
        job.connection.interrupted = self._interrupted.is_set
        return Remote(self.run, self.policy.over(plan), job, lambda: self._home.advice().result())

    def _reach(self) -> Reach:
        reach = self.policy.reach(self.run.record.plan)
        if self._rules.is_fresh and not self.run.has(PREPARED) and self._remote:
            reach = replace(reach, account=self._remote.job.connection.account)
        return reach

    @cached_property
    def _home(self) -> Meanwhile:
        session = self.enter_context(session_for(self.run, rules=self._rules, reach=self._reach()))
        home = self.enter_context(contextlib.closing(Meanwhile(self.run, session, self._watcher)))
        self._stops.append(home.stop)
        return home

    @contextlib.contextmanager
    def _releasing(self) -> Iterator[Background[None]]:
        """Have the host remove the workspace meanwhile."""
        release = Background(lambda: self._remote.release() if self._remote else None)
        try:
            yield release
        finally:
            release.wait()

    @contextlib.contextmanager
    def _forgetting_on_failure(self) -> Iterator[None]:
        if not self.run.folder.exists():
            raise SpikeError("no_such_run", f"Run {self.run.id} ended before its clock started.")
        try:
            yield
        except BaseException as error:
            if isinstance(error, LinkDown) and not self._is_new and not self.run.has(CANCELLED):
                raise NotCollected(error.code, error.detail, error.remedy) from error
            if not self.run.has(CLOCK):
                self._forget(was_stopped=isinstance(error, KeyboardInterrupt))
            raise

    def _forget(self, *, was_stopped: bool) -> None:
        """Requests go out ahead of the host's greeting, so a run that `was_stopped` may have a job there."""
        if "_home" in vars(self):
            self._home.close()
        with swallow(SpikeError):  # its route may no longer be usable
            connection = self._remote and self._remote.job.connection
            has_job = connection and (connection.hello or (was_stopped and connection.reached))
            if self._remote and (has_job or not self._is_new):
                self._remote.abandon()
        self.run.discard()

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
