"""All that home does at the same time as the host. Each is started once, and runs in a thread.

while the host          home
prepares                runs its `baseline`, and compiles the `advice` for spike-check
prepares, and works     has the falsifier `repeated` without a patch, and then runs the suite without one
checks a round's work   replays that round's patch `ahead`, and drops the replay if another round begins
removes the workspace   judges, in the main thread, and replays the patch unless it has: see `Trial._judge`

Under `local` the two take turns if their services need the same ports, or if home is to measure.
"""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from remote_spike.agents import advice
from remote_spike.job.job import Job
from remote_spike.model.run import Baseline, Prepared
from remote_spike.model.watch import Watcher
from remote_spike.places.opening import session_for
from remote_spike.portable.changes import Change
from remote_spike.replay.session import Session
from remote_spike.store.run import PREPARED, REPEATED, Run
from remote_spike.trial import preparing
from remote_spike.trial.ahead import ReplayAhead
from remote_spike.trial.background import Background
from remote_spike.trial.snapshots import Snapshots

T = TypeVar("T")


class Meanwhile:
    def __init__(self, run: Run, session: Session, watcher: Watcher) -> None:
        self.session = session
        self._run, self._watcher = run, watcher
        self._started: dict[str, Background[Any]] = {}
        self._ahead: ReplayAhead | None = None
        self._reopened = contextlib.ExitStack()  # holds `session`, once the first is spoilt

    def baseline(self) -> Background[Prepared]:
        def work() -> Prepared:
            prepared = preparing.at_home(self.session, self._watcher)
            self.during_the_work(prepared.baseline)
            return prepared

        found = self._once("baseline", work)
        if self._takes_turns:
            found.result()
        return found

    def advice(self) -> Background[dict[str, Any]]:
        run, witnesses = self._run, self.session.witnesses
        return self._once("advice", lambda: advice.of_seal(run.seal, run.home.read, witnesses))

    def during_the_work(self, first: Baseline | None = None) -> None:
        if self._run.record.plan and not self._takes_turns:
            self.repeated(first)

    def repeated(self, first: Baseline | None = None) -> Background[Baseline]:
        """The baseline with all of its runs. `first` is its first, if that is not stored yet."""
        run, session = self._run, self.session

        def repeat() -> Baseline:
            return run.get(REPEATED) or run.put(
                REPEATED, session.repeated(first or run.need(PREPARED).baseline)
            )

        def suite() -> None:
            with session.after(baseline := repeating.result()):
                session.suite.run_ahead(baseline)

        repeating = self._once("repeat", repeat)
        self._once("suite", suite)  # only a replay waits for it, and meets its errors for itself
        return repeating

    def replay_snapshots(self, job: Job) -> None:
        """Only where code that may never be judged is confined, and cannot take the host's ports."""
        plan, place, home = self._run.record.plan, self.session.place, self._run.home
        if not plan or plan.attempts > 1:  # attempts share this session, and are judged in others
            return
        if isinstance(job.listener, Snapshots):  # the work is followed again, and its replay still counts
            return
        if self._takes_turns or place.is_fresh or place.sandbox.name == "none":
            return
        # Until the evidence is stored, a patch must meet its limit well before it has filled the disk.
        if shutil.disk_usage(home.root).free < 2 * home.limits.replay_disk_bytes:
            return
        if place.sandbox.own_network or not plan.route.is_local:
            job.listener = Snapshots(self._run, plan, self._begin_ahead, self._drop_ahead)

    def wait_for_room(self) -> bool:
        """Whether a full disk is worth another try: a patch can take it at one stroke, until it is ended."""
        return bool(self._ahead and self._ahead.wait_until_idle())

    def session_to_judge(self) -> Session:
        """One in which no code has run but the sealed files, and the patch that has come home."""
        if self._ahead and not self._ahead.is_wanted():
            self._drop_ahead()
        self._wait_for("clearing")
        return self.session

    def baseline_to_judge(self) -> Baseline:
        """As `repeated`, once the session is free."""
        if self._ahead:
            self._ahead.finish(self._watcher)
        return self.repeated().result()

    def stop(self) -> None:
        self.session.place.stop()

    def close(self) -> None:
        """End the tests that still run."""
        self.stop()
        if self._ahead:
            self._ahead.drop()
            self._ahead.wait()
        self._wait_for("baseline", "suite", "clearing")
        self._reopened.close()

    def _begin_ahead(self, changes: Sequence[Change]) -> None:
        def baseline() -> Baseline:
            self._wait_for("suite", "clearing")
            return repeating.result()

        repeating = self.repeated()
        self._ahead = ReplayAhead(self._run, self.session, changes, baseline)

    def _drop_ahead(self) -> None:
        dropped, self._ahead = self._ahead, None
        if not dropped or not dropped.drop():
            return
        spoilt, self._reopened = self._reopened, contextlib.ExitStack()
        self.session = self._reopened.enter_context(session_for(self._run, rules=self.session.rules))

        def clear() -> None:
            with spoilt:
                dropped.remove_logs()

        self._started["clearing"] = Background(clear)

    def _wait_for(self, *names: str) -> None:
        for name in filter(self._started.__contains__, names):
            self._started[name].wait()

    @property
    def _takes_turns(self) -> bool:
        plan, spike = self._run.record.plan, self._run.seal.spike
        if not (plan and plan.route.is_local):
            return False
        return bool(spike.measure_cmd or (spike.service_cmd and not self.session.place.sandbox.own_network))

    def _once(self, name: str, work: Callable[[], T]) -> Background[T]:
        if name not in self._started:
            self._started[name] = Background(work)
        return self._started[name]
