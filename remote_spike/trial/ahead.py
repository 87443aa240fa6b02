"""The replay of a round's patch, begun while the host still runs its own falsifier and check."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence

from remote_spike.judge.outcomes import steady_red
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import Baseline
from remote_spike.model.watch import Watcher
from remote_spike.portable import files
from remote_spike.portable.changes import Change
from remote_spike.replay.patched import Replay
from remote_spike.replay.session import Session
from remote_spike.store.run import EVIDENCE, Run
from remote_spike.trial import upgrades
from remote_spike.trial.background import Background
from remote_spike.trial.verdict import sort_changes


class ReplayAhead:
    """It leaves its result in `session.replays`, where it counts, green or red, if the round is the last.

    `baseline` waits for all that the session runs without a patch.
    """

    def __init__(
        self, run: Run, session: Session, changes: Sequence[Change], baseline: Callable[[], Baseline]
    ) -> None:
        self._run, self._session, self._changes = run, session, tuple(changes)
        self._lock, self._settled, self._idle = threading.Lock(), threading.Event(), threading.Event()
        self._is_dropped = self._has_begun = self._was_awaited = False
        self._earlier_logs: set[str] = set()
        self._work = Background(lambda: self._replay(baseline))

    def is_wanted(self) -> bool:
        """Whether the work has ended with these very changes, and so will be judged by this replay."""
        found = self._run.get(EVIDENCE)
        # Work that was cut off gets a shorter replay, since it may be what hung on the host.
        if not found or found.outcome != "finished" or found.changes != self._changes or found.problems:
            return False
        return found.gave_up is None or bool(found.host_green)

    def finish(self, watcher: Watcher) -> None:
        """Wait for it, once the evidence is home. Once it has begun, its errors are the replay's."""
        self._settled.set()
        if self._has_begun:
            watcher.begin("replay")
        self.wait()
        if self._has_begun:
            self._work.check()

    def drop(self) -> bool:
        """End it, without waiting. True if the session is spoilt, as the patch could write to its caches."""
        with self._lock:
            self._is_dropped = True
        if self._has_begun:
            self._session.place.stop()
        self._settled.set()
        return self._has_begun

    def wait(self) -> None:
        self._work.wait()

    def wait_until_idle(self) -> bool:
        """Wait until it has ended, or needs the evidence. True the first time, once it has begun."""
        with self._lock:
            is_news, self._was_awaited = self._has_begun and not self._was_awaited, self._has_begun
        if is_news:
            self._idle.wait()
        return is_news

    def remove_logs(self) -> None:
        self.wait()
        for name in self._logs() - self._earlier_logs:
            files.remove(self._run.logs / name)

    def _replay(self, baseline: Callable[[], Baseline]) -> None:
        session = self._session
        reading = sort_changes(self._run, self._changes, self._run.home, session.witnesses)[0]
        if reading.reasons or not (patch := reading.sorted.patch):
            return
        upgrades.check(session, patch)
        before = baseline()
        with self._lock:
            if self._is_dropped or steady_red(before).reasons:
                return
            self._has_begun, self._earlier_logs = True, self._logs()
        try:
            with session.after(before), self._run.home.holding_content():
                replay = Replay(session, patch, before, session.seal.spike.phase_limit)
                replay.run_ahead(self._host_green, reading.offered)
        finally:
            self._idle.set()

    def _host_green(self) -> bool:
        self._idle.set()
        self._settled.wait()
        if self._is_dropped:
            raise SpikeError("interrupted", "The replay was dropped.")
        return bool(self._run.need(EVIDENCE).host_green)

    def _logs(self) -> set[str]:
        return {path.name for path in self._run.logs.glob("home-*")}
