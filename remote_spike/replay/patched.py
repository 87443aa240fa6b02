"""The replay: a seal's test commands on the tree with a patch."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from remote_spike.model.run import Baseline, Replayed
from remote_spike.portable.changes import Change, Entry, patched
from remote_spike.portable.results.comparing import broke_only_others, colour
from remote_spike.portable.results.result import CommandResult
from remote_spike.replay import clock
from remote_spike.replay.canary import Canary, Code
from remote_spike.replay.sandboxed import disk_full
from remote_spike.replay.session import Session
from remote_spike.replay.updating import Updating


class _Ended(Exception):
    def __init__(self, how: Replayed) -> None:
        self.how = how


class Replay:
    """It has `seconds` in all, but for the regression suite, which has a budget of its own."""

    def __init__(self, session: Session, patch: Sequence[Change], baseline: Baseline, seconds: float) -> None:
        self._session, self._patch, self._baseline = session, patch, baseline
        self._seal, self._spike = session.seal, session.seal.spike
        self._tree = patched(self._seal.files, patch)
        self._witnesses = [path for path in session.witnesses.read_only if path not in baseline.rewritten]
        self._written: set[str] = set()
        self._deadline = clock.now() + seconds

    def run(self, host_green: bool, offered: Sequence[Change] = ()) -> Replayed:
        """`offered` are updates to expectations. The tests that were red are judged without them."""
        known, key = self._session.replays, self._key(host_green, offered)
        try:
            found = known[key] = known.get(key) or self._visible(lambda: host_green, offered)
            self._written.update(found.rewritten)
            if found.falsifier and self._is_green(found):
                # Last, so that nothing which runs later can have learnt from them through a build cache.
                if self._spike.holdout_cmd and self._baseline.holdout:
                    found = replace(found, holdout=self._held_out(self._spike.holdout_cmd))
                self._left()
        except _Ended as ended:
            found = ended.how
        return self._with_writes(found)

    def run_ahead(self, host_green: Callable[[], bool], offered: Sequence[Change]) -> None:
        """Leave all but the held-out tests done for `run`. `host_green` may wait, so it is called late."""
        try:
            found = self._visible(host_green, offered)
        except _Ended as ended:
            found = self._with_writes(ended.how)
        self._session.replays[self._key(host_green(), offered)] = found

    def _key(self, host_green: bool, offered: Sequence[Change]) -> object:
        return (*self._patch, host_green, *offered, self._baseline.surroundings)

    def _visible(self, host_green: Callable[[], bool], offered: Sequence[Change]) -> Replayed:
        """All but the held-out tests."""
        found = Replayed(self._repeat(host_green, may_update=bool(offered)))
        if self._is_green(found):
            found = self._regression(found)
        if offered and (self._is_green(found) or all(map(self._broke_only_others, found.falsifier))):
            found = Updating(self._baseline, self._attempt, self._glance).mended(found, offered) or found
        if self._is_green(found) and self._spike.oracle_paths:
            found = replace(found, canary=self._canary(found.falsifier[0].seconds).try_out())
        return self._with_writes(found)

    def _with_writes(self, found: Replayed) -> Replayed:
        return replace(found, rewritten=tuple(filter(self._written.__contains__, self._witnesses)))

    def _is_green(self, found: Replayed) -> bool:
        is_green = all(colour(self._baseline.falsifier, run) == "green" for run in found.falsifier)
        return is_green and self._written.isdisjoint(self._witnesses)

    def _broke_only_others(self, run: CommandResult) -> bool:
        return broke_only_others(self._baseline.falsifier, run) and self._written.isdisjoint(self._witnesses)

    def _attempt(self, updates: Sequence[Change]) -> Replayed:
        spike, tree = self._spike, patched(self._tree, updates)
        with self._deadline_paused():
            found = Replayed((self._guarded("updated", spike.falsify_cmd, tree, spike.phase_limit),))
        return self._regression(found, updates) if self._is_green(found) else found

    def _glance(self, command: str, updates: Sequence[Change]) -> CommandResult:
        tree = patched(self._tree, updates)
        with self._deadline_paused():
            return self._session.run("updated", command, tree, self._spike.suite_seconds, no_tcp=True)

    def _guarded(
        self,
        name: str,
        command: str,
        tree: Sequence[Entry],
        seconds: float,
        also: Sequence[str] = (),
        **how: Any,
    ) -> CommandResult:
        """A run in which the witnesses, and `also` these files, may not be written to."""
        watched, read_only = [*self._witnesses, *self._session.held_out], [*also, *self._witnesses]
        result = self._session.run(name, command, tree, seconds, watched=watched, read_only=read_only, **how)
        self._written.update(result.written)
        return result

    def _repeat(self, host_green: Callable[[], bool], *, may_update: bool) -> tuple[CommandResult, ...]:
        """Until the outcome is sure. Red here but green on the host may be a flake, so it goes on."""
        spike, before = self._spike, self._baseline.falsifier
        runs: list[CommandResult] = []

        def is_host_green() -> bool:
            with self._deadline_paused():
                return host_green()

        silence = (spike.phase_limit if is_host_green() else 2 * spike.silence) if before.hung else 0
        for number in range(spike.repeats):
            result = self._guarded(
                "replay", spike.falsify_cmd, self._tree, self._left(), silence=silence, plant=not number
            )
            runs.append(self._within_limits(_in_time(result), spike.falsify_cmd))
            colours = {colour(before, run) for run in runs}
            if colours == {"green"}:
                continue
            if colours != {"red"} or not (
                (may_update and self._broke_only_others(result)) or is_host_green()
            ):
                break
        return tuple(runs)

    def _within_limits(self, result: CommandResult, command: str) -> CommandResult:
        """Going past a limit is the patch's doing only if the command does not do so without the patch."""
        if not result.over:
            return result
        if not self._session.run(
            "baseline-again", command, self._seal.files, self._left(), self._spike.silence
        ).over:
            raise _Ended(Replayed((), over=result.over))
        if result.over.limit is None:
            raise disk_full(f"the tests {self._session.place.where}")
        return result

    def _regression(self, found: Replayed, updates: Sequence[Change] = ()) -> Replayed:
        spike, suite = self._spike, self._session.suite
        with self._deadline_paused():
            if not (command := spike.regression_cmd):
                compared = suite.compare([*self._patch, *updates], self._baseline, found.falsifier[-1])
                return replace(found, suite=compared)
            seconds = spike.regression_budget or spike.phase_limit
            result = self._guarded("regression", command, patched(self._tree, updates), seconds)
        return replace(found, regression=self._within_limits(result, command))

    def _held_out(self, command: str) -> CommandResult:
        """A held-out file that the patch wrote to voids their results. No reason may name the file.

        Going past a limit is a plain failure here, since `rejudge` would give a second try at these tests.
        """
        own = [path for path in self._session.held_out if path not in self._baseline.rewritten]
        result = _in_time(
            self._guarded("holdout", command, [*self._tree, *self._seal.holdout], self._left(), own)
        )
        return result if self._written.isdisjoint(own) else CommandResult(exit_code=1)

    def _canary(self, seconds: float) -> Canary:
        """A test may wait for ever for a wrong value. That is red, and no fault of the patch."""
        home, before = self._session.home, self._baseline.falsifier
        limit = 30 + 5 * max(before.seconds, seconds)
        named = self._seal.patterns(self._spike.oracle_paths)
        oracles = [entry for entry in self._seal.files if named.matches(entry.path) and entry.kind != "link"]

        def run(code: Code, contents: Mapping[Entry, bytes]) -> CommandResult:
            new = {
                old: Entry(old.path, old.kind, *home.content.add([text])) for old, text in contents.items()
            }
            tree = [new.get(each, each) for each in (self._tree if code == "patched" else self._seal.files)]
            return self._guarded("canary", self._spike.falsify_cmd, tree, min(limit, self._left()))

        return Canary({entry: home.read(entry) for entry in oracles}, before, run)

    @contextlib.contextmanager
    def _deadline_paused(self) -> Iterator[None]:
        began = clock.now()
        yield
        self._deadline += clock.now() - began

    def _left(self) -> float:
        if (left := self._deadline - clock.now()) <= 0:
            raise _Ended(Replayed((), out_of_time=True))
        return left


def _in_time(result: CommandResult) -> CommandResult:
    if result.timed_out:
        raise _Ended(Replayed((), out_of_time=True))
    return result
