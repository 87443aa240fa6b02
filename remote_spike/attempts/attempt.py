"""One attempt's trial: its own workspace, clock and replay, its run's baseline, and no held-out tests."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import replace

from remote_spike.model.run import Baseline, Replayed, Rules, Standing
from remote_spike.model.verdict import Verdict
from remote_spike.model.watch import Watcher
from remote_spike.places.opening import session_for
from remote_spike.store.run import PREPARED, Run
from remote_spike.trial.meanwhile import Meanwhile
from remote_spike.trial.planning import ConnectionPolicy
from remote_spike.trial.trial import Trial
from remote_spike.trial.verdict import judge


class Shared:
    """What the attempts of one run have in common at home: the baseline, and each patch's replay."""

    def __init__(self, run: Run, home: Meanwhile, rules: Rules, policy: ConnectionPolicy) -> None:
        self.home, self.rules, self.policy = home, rules, policy
        self._run = run
        self._replays: dict[object, Replayed] = {}
        self._turn = threading.Lock()

    @property
    def first_baseline(self) -> Baseline:
        return self._run.attempts[0].need(PREPARED).baseline

    def baseline(self) -> Baseline:
        return self.home.repeated(self.first_baseline).result()

    def judge(self, run: Run, watcher: Watcher, stops: list[Callable[[], None]]) -> Verdict:
        """One at a time, and each in a session of its own, so that no patch leaves a cache for another.

        Only the run itself meets the held-out tests. What ends the tests is added to `stops`.
        """

        def baseline() -> Baseline:
            with self.home.session.after(found := self.baseline()):  # which waits for the suite's first run
                return found if run is self._run else replace(found, holdout=None)

        with (
            self._turn,
            session_for(run, rules=self.rules, reach=self.policy.reach(run.record.plan)) as session,
        ):
            stops.append(session.place.stop)
            session.replays = self._replays
            return judge(run, session, baseline, watcher)


class AttemptTrial(Trial):
    def __init__(self, run: Run, watcher: Watcher, shared: Shared, *, new: bool) -> None:
        super().__init__(run, _Numbered(watcher, run.record.attempt), shared.policy, shared.rules, new=new)
        self._shared = shared

    @property
    def _home(self) -> Meanwhile:
        return self._shared.home

    def _judge(self) -> None:
        self._deliver(self._shared.judge(self.run, self._watcher, self._stops))

    def _deliver(self, verdict: Verdict) -> Verdict:
        verdict = self.run.decide(verdict)
        codes = ", ".join(dict.fromkeys(reason.code for reason in verdict.reasons))
        self._watcher.say(f"{verdict.verdict} for {codes}" if codes else "it passes the gates")
        return verdict


class _Numbered(Watcher):
    """Tells the run's watcher of one attempt. The agents' output would be a jumble, so only `logs` has it."""

    def __init__(self, watcher: Watcher, number: int | None) -> None:
        self._watcher, self._name = watcher, f"attempt {number}"
        self._standing = ""

    def begin(self, phase: str) -> None:
        if phase == "reconnect":
            self.say("the link to the host is down; reconnecting")
        elif phase == "sync":
            self._watcher.begin(self._name)

    def end(self, phase: str, detail: str = "") -> None:
        if phase == "host baseline":
            self._watcher.end(self._name, f"ready on the host, with {detail}")
        elif phase == "work":
            self._watcher.end(self._name, "its work has ended")

    def progress(self, phase: str, done: int, total: int) -> None:
        self._watcher.progress(self._name, done, total)

    def clock(self, seconds_left: float) -> None:
        self._watcher.begin(self._name)
        self._watcher.clock(seconds_left)

    def queued(self, standing: Standing) -> None:
        if standing.place and str(standing) != self._standing:
            self.say(f"it waits in the host's queue ({standing})")
        self._standing = str(standing)

    def say(self, text: str) -> None:
        self._watcher.say(f"{self._name}: {text}")
