"""A seal's test commands, in one place for tests: the baseline, and single runs on other trees."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from remote_spike.judge.outcomes import steady_red
from remote_spike.model.run import Baseline, Replayed, Rules
from remote_spike.model.seal import Seal
from remote_spike.portable.changes import Entry
from remote_spike.portable.names import is_run_state
from remote_spike.portable.results.findings import NAMING
from remote_spike.portable.results.result import CommandResult
from remote_spike.replay import hangs, lending
from remote_spike.replay.awaited import awaiting
from remote_spike.replay.place import TestPlace, TestRun
from remote_spike.replay.suite import DefaultSuite
from remote_spike.store.home import Home
from remote_spike.witnesses import suite
from remote_spike.witnesses.discover import Witnesses


class Session:
    def __init__(
        self,
        home: Home,
        seal: Seal,
        origin: Path,
        rules: Rules,
        place: TestPlace,
        variables: Mapping[str, str],
    ) -> None:
        self.home, self.seal, self.origin, self.rules, self.place = home, seal, origin, rules, place
        self._turn = threading.RLock()  # the suite's first run may be going on in the background
        self.built: frozenset[str] | None = None  # what the build and the services make, once known
        self.lent: set[Path] = set()
        self._lend([*lending.remembered(home, origin), *rules.lend])
        self._has_run = False
        # Each patch's replay, less the held-out tests. The sessions of a run's attempts share these.
        self.replays: dict[object, Replayed] = {}
        # No baseline has shown which witnesses the suite writes to, so none is guarded.
        unguarded = partial(self.run, no_tcp=True)
        self.suite = DefaultSuite(
            home, seal, lambda: self.witnesses.suites, place, unguarded, {"": str(origin), **variables}
        )

    @cached_property
    def witnesses(self) -> Witnesses:
        return Witnesses(self.seal, self.home.read)

    @cached_property
    def held_out(self) -> list[str]:
        return [e.path for e in self.seal.holdout if e.kind != "link" and not is_run_state(e.path)]

    def run(
        self, name: str, command: str, tree: Iterable[Entry], seconds: float, silence: float = 0, **how: Any
    ) -> CommandResult:
        """Run a command after the spike's build and services. `how` are further fields of a `TestRun`.

        What the build makes is left out of the tree, so that no earlier build can stand in for the source.
        """
        self._has_run = True
        sources = [entry for entry in tree if entry.path not in (self.built or ())]
        return self.place.run(self._test_run(name, command, sources, seconds, silence, **how))

    def falsify(
        self,
        name: str,
        tree: Iterable[Entry],
        command: str | None = None,
        seconds: float | None = None,
        **how: Any,
    ) -> CommandResult:
        """One run of the falsifier or of `command`, with no witness guarded."""
        spike, tree = self.seal.spike, list(tree)
        if self.built is None and spike.build_cmd:
            self._watch_build(tree, **how)
        return self.run(name, command or spike.falsify_cmd, tree, seconds or spike.phase_limit, **how)

    def baseline(self, *, own_code: bool = False, no_tcp: bool = False) -> Baseline:
        """Run each test command on the sealed tree. Witnesses stay writable, to learn which a run rewrites.

        With `own_code` the seal is the user's own, so later runs may reuse what this compiles.
        """
        spike, tree, is_first = self.seal.spike, self.seal.files, not self._has_run
        surroundings, unbuilt = self.surroundings(), self._watch_build(tree, no_tcp=no_tcp)
        how = {"watched": [*self.witnesses.read_only, *self.held_out], "no_tcp": no_tcp}
        silence, written = spike.first_silence, set[str]()

        def run(
            name: str, command: str, entries: Iterable[Entry], most: float | None = None
        ) -> CommandResult:
            result = self.run(f"baseline{name}", command, entries, most or spike.phase_limit, silence, **how)
            written.update(result.written)
            return awaiting(replace(result, written=()), command, self.seal)

        falsifier, built = unbuilt or run("", spike.falsify_cmd, tree), tuple(sorted(self.built or ()))
        is_early = falsifier.hung and not falsifier.runners and not unbuilt and silence < spike.silence
        if is_early and suite.find(self.seal, self.home.read):  # the runner that it calls had yet to start
            silence = spike.silence
            falsifier = run("", spike.falsify_cmd, tree)
        lent = tuple(sorted(str(path) for path in self.lent if os.path.exists(path)))
        found = Baseline(falsifier, naming=NAMING, built=built, surroundings=surroundings, lent=lent)
        if (falsifier.green and spike.has_falsifier) or falsifier.missing or falsifier.timed_out:
            return found
        silence = silence if falsifier.hung else 0  # the other commands may run that test too
        if spike.regression_cmd:
            command = hangs.leaving_out(falsifier, spike.regression_cmd)
            found = replace(found, regression=run("-regression", command, tree, spike.regression_budget))
        if own_code and is_first:  # so no patched code has run here
            self.place.keep_caches()
        if spike.holdout_cmd:
            found = replace(found, holdout=run("-holdout", spike.holdout_cmd, tree + self.seal.holdout))
        return replace(found, rewritten=tuple(sorted(written)))

    def repeated(self, baseline: Baseline) -> Baseline:
        """The baseline, with the falsifier run as often without the patch as it will be with it."""
        spike = self.seal.spike
        baseline = baseline if baseline.naming == NAMING else self.baseline()
        while len(baseline.again) + 1 < spike.repeats and not steady_red(baseline).reasons:
            silence = spike.first_silence / 4 if baseline.falsifier.hung else spike.silence
            baseline = self._again(baseline, silence)
        return baseline

    def surroundings(self) -> str:
        return self.place.surroundings(self.lent)

    def renewed(self, baseline: Baseline) -> Baseline | None:
        """A whole new baseline, if what the tests borrow has changed since this one began."""
        with self._turn:
            self._lend(baseline.lent)
            if self.surroundings() == baseline.surroundings:
                return None
            new = self.baseline()
            baseline = replace(new, holdout=baseline.holdout and new.holdout)  # an attempt is spared them
            return baseline if baseline.falsifier.green else self.repeated(baseline)

    def with_longer_wait(self, baseline: Baseline, replayed: Replayed) -> Baseline:
        """The baseline, tried with more time if it hung and the green replay was silent for long too."""
        proof = hangs.proof(replayed.falsifier)
        if not baseline.falsifier.hung or proof <= baseline.falsifier.longest_wait:
            return baseline
        longer = self._again(baseline, proof)
        # If it ends red, the real failure lay behind the slow test.
        return longer if (last := longer.again[-1]).green else replace(baseline, falsifier=last, again=())

    @contextlib.contextmanager
    def after(self, baseline: Baseline) -> Iterator[None]:
        """Have the place to oneself, for runs that build on this baseline."""
        with self._turn:
            self.built = frozenset(baseline.built)
            self._lend(baseline.lent)
            yield

    def _lend(self, paths: Iterable[str | Path]) -> None:
        if not self.place.is_fresh:
            self.lent.update(map(Path, paths))

    def _test_run(
        self, name: str, command: str, tree: Sequence[Entry], seconds: float, silence: float, **how: Any
    ) -> TestRun:
        seal, lent = self.seal, sorted(self.lent)
        return TestRun(
            name, command, tree, seconds, silence, seal.spike, folders=seal.folders, lent=lent, **how
        )

    def _again(self, baseline: Baseline, silence: float) -> Baseline:
        spike = self.seal.spike
        with self.after(baseline):
            result = self.run(
                "baseline-again", spike.falsify_cmd, self.seal.files, spike.phase_limit, silence
            )
        result = replace(awaiting(result, spike.falsify_cmd, self.seal), messages={}, output="")
        return replace(baseline, again=(*baseline.again, result))

    def _watch_build(self, tree: Sequence[Entry], **how: Any) -> CommandResult | None:
        """Learn what the build and the services make. Returns how they failed, if they did."""
        spike, self.built = self.seal.spike, frozenset()
        if not spike.support_commands:
            return None
        built, first = self.place.outputs(
            self._test_run("build", ":", tree, spike.phase_limit, spike.silence, **how)
        )
        self.built = frozenset(built)
        return None if first.green else first
