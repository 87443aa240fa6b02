"""A run's phases, in order. Each leaves a note, so any controller can take the run up from any point."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from remote_spike.formats.spike_file import SpikeFile
from remote_spike.job.agent import Agent
from remote_spike.job.job import Job, Minder
from remote_spike.job.stage import Stage
from remote_spike.model.errors import LinkDown, NotCollected, SealDamaged, SpikeError
from remote_spike.model.run import Evidence, Instant, Plan, Prepared, Rules, Sighting
from remote_spike.model.verdict import Finding, Verdict
from remote_spike.model.watch import Watcher
from remote_spike.replay import sandbox
from remote_spike.replay.session import Session
from remote_spike.store.home import Home
from remote_spike.store.run import CANCELLED, CLOCK, EVIDENCE, PREPARED, RELEASED, SIGHTING, Note, Run, new_id
from remote_spike.transport.dial import Dialer
from remote_spike.transport.stream import Ask
from remote_spike.trial import clock, collecting, delivery, judging, preparing, sealing, stages
from remote_spike.trial.background import Background


class _Unreachable(Exception):
    """The host cannot be asked for the evidence, and waiting longer is not wanted."""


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
    ) -> None:
        super().__init__()
        self.run = run
        self._watcher = watcher
        self._ask = ask
        self._settle = settle
        self._is_new = new
        self._dialer = dialer
        self._interrupted = False

    @classmethod
    def begin(
        cls,
        home: Home,
        directory: Path,
        source: SpikeFile,
        plan: Plan | None,
        rules: Rules,
        send_secrets: Sequence[str],
        watcher: Watcher,
        ask: Ask | None = None,
    ) -> Self:
        """Seal a directory and open a run on it, connecting meanwhile."""
        trial = cls(Run(home, new_id()), watcher, ask, new=True)
        with contextlib.ExitStack() as undo:
            undo.push(trial)
            trial.enter_context(home.holding_content())
            sealed = Background(lambda: sealing.seal(home, directory, source, send_secrets, watcher))
            probed = Background(lambda: sandbox.choose(rules.sandbox))
            if plan:
                preparing.check_plan(plan, rules)
                trial.job = trial._new_job(plan)
                try:
                    watcher.begin("connect")
                    trial.job.connect()
                    watcher.end("connect", plan.route.target)
                except SpikeError:
                    sealed.result()
                    raise
            probed.result()
            trial.run = sealing.open_run(home, trial.run.id, directory, sealed.result(), plan, rules)
            undo.pop_all()
        return trial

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
                    self._forget()
                raise

    def detach(self) -> None:
        """Start the clock and give the go, but wait for nothing."""
        self.start()
        with self._as_not_collected():
            self.job.start(self._work(collecting.Timekeeper(self.run, self.run.need(CLOCK)).spent))

    def finish(self) -> Verdict:
        """Take the run to its verdict. Raises NotCollected if that has to wait."""
        if self.run.decided:
            self._recover()
            return self.run.verdict()
        self.start()
        with self._as_not_collected():
            try:
                return self._judge(self.run.get(EVIDENCE) or self._collect())
            except _Unreachable as error:
                if self.run.has(EVIDENCE):  # another controller had better luck
                    return self.finish()
                return self._deliver(judging.void(self.run, Finding("host_lost", str(error))))
            except SealDamaged as error:
                verdict = self._deliver(judging.void(self.run, Finding(error.code, error.detail)))
                self._recover()
                return verdict

    def cancel(self) -> Verdict:
        if not self.run.decided:
            self.run.put(CANCELLED, clock.now())
            if not self.run.record.plan:
                return self.judge(lambda: Evidence("by_hand"))
        return self.finish()

    def judge(self, evidence: Callable[[], Evidence]) -> Verdict:
        """For work by hand, which ends as it is handed in."""
        self.start()
        with contextlib.suppress(SealDamaged):  # `finish` finds that too, and makes it the verdict
            handed_in = Sighting(clock.elapsed(self.run.need(CLOCK))[1])
            found = evidence()
            self.run.put(SIGHTING, handed_in)
            self.run.put(EVIDENCE, found)
        return self.finish()

    def interrupt(self) -> None:
        """From another thread, what Ctrl-C is to the trial's own. Repeat it until the trial lets go."""
        self._interrupted = True
        if "_session" in vars(self):
            self._session.stop()

    @cached_property
    def job(self) -> Job:
        return self._new_job(self._plan)

    def _new_job(self, plan: Plan) -> Job:
        dialer = self._dialer or Dialer(plan.route, self._ask)
        job = Job(self.run.home, plan.route, self.run.id, self.run.logs, dialer, self._watcher)
        job.connection.interrupted = lambda: self._interrupted
        job.connection.patience = plan.patience
        self.callback(job.close)
        return job

    @property
    def _plan(self) -> Plan:
        if self.run.record.plan:
            return self.run.record.plan
        self.run.check_notes()
        remedy = f"When the fix is made: remote-spike judge {self.run.id} --tree DIR"
        raise NotCollected("not_judged", f"Run {self.run.id} is sealed for work by hand.", remedy)

    @cached_property
    def _session(self) -> Session:
        run, scratch = self.run, self.enter_context(self.run.home.scratch())
        return Session(run.home, run.seal, Path(run.record.directory), self._sandbox, scratch, run.logs)

    @property
    def _sandbox(self) -> sandbox.Sandbox:
        return sandbox.choose(self.run.record.rules.sandbox)

    def _prepare(self) -> Prepared:
        if plan := self.run.record.plan:
            return preparing.on_both(self.run, plan, self._session, self.job, self._watcher)
        return preparing.at_home(self.run, self._session, self._watcher)

    @cached_property
    def _agent(self) -> Agent:
        return Agent(self._plan.agent, self.run.need(PREPARED).agent)

    def _work(self, spent: Callable[[], float]) -> Stage:
        return stages.work(self.run.record, self.run.seal, self._agent, spent)

    def _collect(self) -> Evidence:
        self.run.check_notes()
        start: Instant = self.run.need(CLOCK)
        keeper, budget = collecting.Timekeeper(self.run, start), self.run.record.budget_seconds
        self.job.connection.persist = lambda: keeper.spent() < budget and not self.run.has(CANCELLED)
        if not self.job.started(stages.WORK) and not keeper.should_stop():
            self._agent.check_home()
        if self._plan.slurm is None:
            self._watcher.clock(budget - keeper.spent())
        else:
            self._watcher.say("The work is a Slurm job. Its clock starts when it leaves the queue.")
        try:
            return self._gather(
                keeper if self._plan.slurm is None else collecting.Canceller(self.run), keeper.spent
            )
        except SpikeError as error:
            if isinstance(error, SealDamaged | NotCollected) or not (
                self.job.connection.reached or self._settle
            ):
                raise
            raise _Unreachable(str(error)) from error

    def _gather(self, minder: Minder, spent: Callable[[], float]) -> Evidence:
        left = self.run.need(PREPARED).left_by_setup
        found = collecting.collect(self.run, self.job, self._work(spent), minder, self._agent, left)
        self._watcher.end("work")
        return self.run.put(EVIDENCE, found)

    def _judge(self, evidence: Evidence) -> Verdict:
        tidying = Background(lambda: self._release(evidence))
        with self.run.turn(), self.run.home.holding_content():
            if self.run.decided:
                return self.run.verdict()
            verdict = judging.judge(self.run, evidence, self._sandbox, lambda: self._session, self._watcher)
            verdict = self._deliver(verdict)
        tidying.result()
        return verdict

    def _deliver(self, verdict: Verdict) -> Verdict:
        verdict = self.run.decide(verdict)
        delivery.write_evidence_file(self.run, self._watcher)
        return verdict

    def _release(self, evidence: Evidence | None) -> None:
        """Remove the workspace, unless it is wanted or holds something that home could not take."""
        plan, unread = (
            self.run.record.plan,
            evidence and any(p.code == "bad_evidence" for p in evidence.problems),
        )
        if not plan or plan.keep or self.run.has(RELEASED):
            return
        with self._briefly():
            if unread:
                self.job.run(Stage(stages.WORK, []), minder=collecting.Stopper())
            else:
                self.job.remove()
                self.run.put(RELEASED, clock.now())

    def _forget(self) -> None:
        if self.run.record.plan and (self.job.connection.hello or not self._is_new):
            self._release(None)
        self.run.discard()

    def _recover(self) -> None:
        """For a run that was decided without evidence: end its work and fetch its patch, for reading."""
        if not self.run.record.plan or self.run.has(RELEASED):
            return
        with self._briefly():
            if not self.run.has(EVIDENCE):
                self.job.run(Stage(stages.WORK, []), minder=collecting.Stopper())
                judging.keep_changes(self.run, self._gather(collecting.Stopper(), float))
                if self.run.diff():
                    self._watcher.say(
                        f"The verdict stands, and the patch is fetched: remote-spike diff {self.run.id}"
                    )
            self._release(self.run.get(EVIDENCE))

    def _briefly(self) -> contextlib.suppress:
        """Tidying is worth a short try, and never worth a failure: gc can do it later."""
        with contextlib.suppress(SpikeError):
            self.job.connection.wind_down()
        return contextlib.suppress(SpikeError, OSError)

    @contextlib.contextmanager
    def _as_not_collected(self) -> Iterator[None]:
        """Once the clock has started, trouble at home postpones the verdict instead of ending the run."""
        attach = f"Then: remote-spike attach {self.run.id}"
        try:
            yield
        except NotCollected:
            raise
        except SpikeError as error:
            raise NotCollected(error.code, error.detail, f"{error.remedy} {attach}".strip()) from error
        except OSError as error:
            raise NotCollected(
                "home_error", f"At home: {error}.", f"Mend that, or free some space. {attach}"
            ) from error
