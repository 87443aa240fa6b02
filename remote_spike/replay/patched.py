"""The replay: a seal's test commands on the tree with a patch."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from remote_spike.model.run import Baseline, Replayed
from remote_spike.portable.changes import Change, Entry, patched
from remote_spike.portable.results.comparing import colour
from remote_spike.portable.results.result import CommandResult
from remote_spike.replay.canary import Canary, Code
from remote_spike.replay.commands import Commands, Guard
from remote_spike.replay.suite import DefaultSuite


class _Ended(Exception):
    def __init__(self, how: Replayed) -> None:
        self.how = how


class Replay:
    """It has `seconds` in all, but for the regression suite, which has a budget of its own."""

    def __init__(
        self,
        commands: Commands,
        suite: DefaultSuite,
        patch: Sequence[Change],
        baseline: Baseline,
        seconds: float,
    ) -> None:
        self._commands, self._suite, self._patch, self._baseline = commands, suite, patch, baseline
        self._seal, self._spike = commands.seal, commands.seal.spike
        self._tree = patched(self._seal.files, patch)
        self._guard = Guard([path for path in commands.witnesses.read_only if path not in baseline.rewritten])
        self._deadline = time.monotonic() + seconds

    def run(self, host_green: bool) -> Replayed:
        try:
            found = Replayed(self._repeat(host_green))
            is_green = all(colour(self._baseline.falsifier, run) == "green" for run in found.falsifier)
            if is_green and not self._guard.tampered:
                found = self._go_beyond(self._regression(found))
                self._left()
        except _Ended as ended:
            found = ended.how
        return replace(found, rewritten=self._guard.tampered)

    def _repeat(self, host_green: bool) -> tuple[CommandResult, ...]:
        """Until the outcome is sure. Red here but green on the host may be a flake, so it goes on."""
        spike, before = self._spike, self._baseline.falsifier
        runs: list[CommandResult] = []
        patience = (spike.phase_limit if host_green else 2 * spike.patience) if before.hung else 0
        for number in range(spike.repeats):
            result = self._commands.run(
                "replay",
                spike.falsify_cmd,
                self._tree,
                self._left(),
                patience,
                guard=self._guard,
                plant=number == 0,
            )
            runs.append(self._within_limits(_in_time(result), spike.falsify_cmd))
            colours = {colour(before, run) for run in runs}
            if colours != {"green"} and not (host_green and colours == {"red"}):
                break
        return tuple(runs)

    def _within_limits(self, result: CommandResult, command: str) -> CommandResult:
        """Going past a limit is the patch's doing only if the command does not do so without the patch."""
        if not result.over:
            return result
        sealed, patience = self._seal.files, self._spike.patience
        control = self._commands.run("baseline-again", command, sealed, self._left(), patience)
        if not control.over:
            raise _Ended(Replayed((), over=result.over))
        if result.over.limit is None:
            raise self._commands.disk_full()
        return result

    def _regression(self, found: Replayed) -> Replayed:
        spike, began = self._spike, time.monotonic()
        if not (command := spike.regression_cmd):
            neighbours = self._suite.compare(self._patch, self._baseline, found.falsifier[-1])
            self._deadline += time.monotonic() - began
            return replace(found, neighbours=neighbours)
        seconds = spike.regression_budget or spike.phase_limit
        result = self._commands.run("regression", command, self._tree, seconds, guard=self._guard)
        self._deadline += time.monotonic() - began
        return replace(found, regression=self._within_limits(result, command))

    def _go_beyond(self, found: Replayed) -> Replayed:
        if self._spike.oracle_paths:
            flight = self._canary(found.falsifier[0].seconds).fly()
            found = replace(
                found, canary=flight.result, canary_survived=flight.survived, no_canary=flight.why_not
            )
        # Last, so that nothing which runs later can have learnt from them through a build cache.
        if self._spike.holdout_cmd and self._baseline.holdout:
            found = replace(found, holdout=self._held_out(self._spike.holdout_cmd))
        return found

    def _held_out(self, command: str) -> CommandResult:
        """A held-out file that the patch wrote to voids their results. No reason may name the file.

        Going past a limit is a plain failure here, since `rejudge` would give a second try at these tests.
        """
        own = [path for path in self._commands.held_out if path not in self._baseline.rewritten]
        guard = Guard([*own, *self._guard.read_only], self._guard.touched)
        tree = [*self._tree, *self._seal.holdout]
        result = _in_time(self._commands.run("holdout", command, tree, self._left(), guard=guard))
        return result if guard.touched.isdisjoint(own) else CommandResult(exit_code=1)

    def _canary(self, seconds: float) -> Canary:
        """A test may wait for ever for a wrong value. That is red, and no fault of the patch."""
        home, before = self._commands.home, self._baseline.falsifier
        limit = 30 + 5 * max(before.seconds, seconds)
        named = self._seal.patterns(self._spike.oracle_paths)
        oracles = [entry for entry in self._seal.files if named.matches(entry.path) and entry.kind != "link"]

        def run(code: Code, contents: Mapping[Entry, bytes]) -> CommandResult:
            new = {
                old: Entry(old.path, old.kind, *home.content.add([text])) for old, text in contents.items()
            }
            tree = [new.get(each, each) for each in (self._tree if code == "patched" else self._seal.files)]
            most = min(limit, self._left())
            return self._commands.run("canary", self._spike.falsify_cmd, tree, most, guard=self._guard)

        return Canary({entry: home.read(entry) for entry in oracles}, before, run)

    def _left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise _Ended(Replayed((), out_of_time=True))
        return left


def _in_time(result: CommandResult) -> CommandResult:
    if result.timed_out:
        raise _Ended(Replayed((), out_of_time=True))
    return result
