"""A seal's test commands at home: the baseline, and then the replay of a patch."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from remote_spike.diagnosis.baseline import HOME, Examiner, awaiting
from remote_spike.judge.outcomes import steady_red
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import Baseline, Replayed
from remote_spike.model.seal import Seal
from remote_spike.portable.changes import Change, Entry, patched
from remote_spike.portable.results.findings import NAMING
from remote_spike.portable.results.result import CommandResult
from remote_spike.replay.commands import Commands, Guard
from remote_spike.replay.origin import Origin
from remote_spike.replay.patched import Replay
from remote_spike.replay.suite import DefaultSuite
from remote_spike.sandbox.base import Sandbox
from remote_spike.store.home import Home
from remote_spike.witnesses.discover import Witnesses


class Session:
    """Its copy of the tree lies in `scratch`, and its logs go to `logs`."""

    def __init__(
        self,
        home: Home,
        seal: Seal,
        origin: Path,
        sandbox: Sandbox,
        scratch: Path,
        logs: Path,
        inherited: Mapping[str, str] | None = None,
        *,
        own_code: bool = False,
        no_tcp: bool = False,
    ) -> None:
        """With `own_code` the seal is the user's own, so later runs may reuse what its baseline builds.

        `no_tcp` is for a model's commands. The default suite always runs so.
        """
        self._seal, self._own_code = seal, own_code
        self.origin = origin
        self._commands = Commands(home, seal, origin, sandbox, scratch, logs, inherited, no_tcp)
        self._turn = threading.RLock()  # the suite's first run may be going on in the background
        self.replay_seconds = seal.spike.phase_limit
        # No baseline has shown which witnesses the suite writes to, so none is guarded.
        unguarded = partial(self._commands.run, no_tcp=True)
        self.suite = DefaultSuite(home, seal, sandbox, unguarded, {"": str(origin), **(inherited or {})})

    @property
    def witnesses(self) -> Witnesses:
        return self._commands.witnesses

    def problem(self, baseline: Baseline, *, accept_red: bool) -> SpikeError | None:
        """Why this baseline cannot start a clock, if it cannot."""
        seal = self._seal
        home = Examiner(seal, HOME, Origin(self.origin, seal, self._commands.home.read), accept_red)
        problem = home.falsifier(baseline.falsifier)
        if not problem and baseline.regression:
            problem = home.command("regression_cmd", baseline.regression)
        if not problem and baseline.holdout:
            withheld = tuple(each for each in seal.withheld if each.reason != "holdout")
            with_holdout = replace(seal, files=seal.files + seal.holdout, withheld=withheld)
            problem = replace(home, seal=with_holdout).red("holdout_cmd", baseline.holdout)
        return problem

    def stop(self) -> None:
        self._commands.stop()

    def baseline(self) -> Baseline:
        """The sealed code is the user's own, so witnesses stay writable, to learn which a run rewrites."""
        commands, spike, tree = self._commands, self._seal.spike, self._seal.files
        is_first = not commands.builds.is_filled  # so no patched code has run here
        surroundings = commands.surroundings()
        built, unbuilt = commands.watch_build(tree)
        guard, patience = Guard(), spike.patience

        def run(
            name: str, command: str, entries: Iterable[Entry], most: float | None = None
        ) -> CommandResult:
            seconds = most or spike.phase_limit
            result = commands.run(f"baseline{name}", command, entries, seconds, patience, guard=guard)
            return awaiting(result, command, self._seal)

        found = Baseline(
            unbuilt or run("", spike.falsify_cmd, tree), naming=NAMING, built=built, surroundings=surroundings
        )
        if found.falsifier.green or found.falsifier.missing or found.falsifier.timed_out:
            return found
        patience = patience if found.falsifier.hung else 0  # the other commands may run that test too
        if spike.regression_cmd:
            regression = run("-regression", spike.regression_cmd, tree, spike.regression_budget)
            found = replace(found, regression=regression)
        if self._own_code and is_first:
            commands.builds.keep()
        if spike.holdout_cmd:
            found = replace(found, holdout=run("-holdout", spike.holdout_cmd, tree + self._seal.holdout))
        return replace(found, rewritten=tuple(sorted(guard.touched)))

    def repeated(self, baseline: Baseline) -> Baseline:
        """The baseline, with the falsifier run as often without the patch as it will be with it."""
        spike = self._seal.spike
        baseline = baseline if baseline.naming == NAMING else self.baseline()
        while len(baseline.again) + 1 < spike.repeats and not steady_red(baseline).reasons:
            baseline = self._again(
                baseline, spike.patience / 4 if baseline.falsifier.hung else spike.patience
            )
        return baseline

    def has_moved(self, baseline: Baseline) -> bool:
        """Whether what the tests borrow has changed since this baseline began."""
        with self._turn:
            return self._commands.surroundings() != baseline.surroundings

    def renewed(self) -> Baseline:
        """A whole new baseline, in today's surroundings."""
        with self._turn:
            baseline = self.baseline()
            return baseline if baseline.falsifier.green else self.repeated(baseline)

    def start_suite(self, baseline: Baseline) -> None:
        """Give the default suite its run without a patch now, so that the replay need not."""
        with self._turn:
            self._commands.built = frozenset(baseline.built)
            self.suite.first(baseline)

    def outwaited(self, baseline: Baseline, replayed: Replayed) -> Baseline:
        """If a green replay was nearly as silent as the hang, that may be a slow test: wait longer."""
        waited = max((run.longest_wait for run in replayed.falsifier if run.green), default=0)
        if not baseline.falsifier.hung or 3 * waited <= self._seal.spike.patience:
            return baseline
        with self._turn:
            longer = self._again(baseline, 3 * waited)
        # If it ends red, the real failure lay behind the slow test.
        return longer if (last := longer.again[-1]).green else replace(baseline, falsifier=last, again=())

    def _again(self, baseline: Baseline, patience: float) -> Baseline:
        spike, self._commands.built = self._seal.spike, frozenset(baseline.built)
        result = self._commands.run(
            "baseline-again", spike.falsify_cmd, self._seal.files, spike.phase_limit, patience
        )
        result = replace(awaiting(result, spike.falsify_cmd, self._seal), messages={}, output="")
        return replace(baseline, again=(*baseline.again, result))

    def falsify(
        self, name: str, tree: Iterable[Entry], command: str | None = None, seconds: float | None = None
    ) -> CommandResult:
        """One run of the falsifier or of `command`, with no witness guarded."""
        spike, tree = self._seal.spike, list(tree)
        if self._commands.built is None and spike.build_cmd:
            self._commands.watch_build(tree)
        return self._commands.run(name, command or spike.falsify_cmd, tree, seconds or spike.phase_limit)

    def compare(self, patch: Sequence[Change]) -> tuple[Baseline, Replayed]:
        """One run of the falsifier and of the other tests on each side of a patch, whatever their colour."""
        spike, sealed, tree = self._seal.spike, self._seal.files, patched(self._seal.files, patch)
        surroundings = self._commands.surroundings()
        before, after = self.falsify("baseline", sealed), self.falsify("replay", tree)
        baseline, replayed = Baseline(before, surroundings=surroundings), Replayed((after,))
        if not after.green:
            return baseline, replayed
        if not spike.regression_cmd:
            return baseline, replace(replayed, neighbours=self.suite.compare(patch, baseline, after))
        first, second = (
            self.falsify("regression", side, spike.regression_cmd, spike.regression_budget)
            for side in (sealed, tree)
        )
        return replace(baseline, regression=first), replace(replayed, regression=second)

    def replay(self, patch: Sequence[Change], baseline: Baseline, *, host_green: bool = False) -> Replayed:
        with self._turn:
            self._commands.built = frozenset(baseline.built)
            return Replay(self._commands, self.suite, patch, baseline, self.replay_seconds).run(host_green)
