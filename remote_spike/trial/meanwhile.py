"""All that home does at the same time as the host. Each is started once, and runs in a thread.

while the host          home
prepares                runs its `baseline`, and compiles the `advice` for spike-check
prepares, and works     has the falsifier `repeated` without a patch, and then runs the suite without one
removes the workspace   replays the patch, in the main thread: see `Trial._judge`

Under `local` the two take turns if their services need the same ports, or if home is to measure.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from remote_spike.agents import advice
from remote_spike.model.run import Baseline, Prepared
from remote_spike.model.watch import Watcher
from remote_spike.replay.session import Session
from remote_spike.store.run import PREPARED, REPEATED, Run
from remote_spike.trial import preparing
from remote_spike.trial.background import Background

T = TypeVar("T")


class Meanwhile:
    def __init__(self, run: Run, session: Session, watcher: Watcher) -> None:
        self.session = session
        self._run, self._watcher = run, watcher
        self._started: dict[str, Background[Any]] = {}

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

    def close(self) -> None:
        """End the tests that still run."""
        self.session.place.stop()
        for name in ("baseline", "suite"):
            if name in self._started:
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
