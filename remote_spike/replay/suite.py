"""The default regression suite of one seal: what of it may run here, and its run without a patch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from remote_spike.judge.suite import passed
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import Baseline
from remote_spike.model.seal import Seal
from remote_spike.model.suite import SuiteResult
from remote_spike.portable.changes import Change, Entry, patched
from remote_spike.portable.results.findings import NAMING
from remote_spike.portable.results.result import CommandResult
from remote_spike.replay.comparison import Allowance, Comparison, RunTests, Scope
from remote_spike.sandbox.base import Sandbox
from remote_spike.store import documents
from remote_spike.store.home import Home
from remote_spike.witnesses.suite import FoundSuite, find, nearest_first

# As `RunTests`, and then the seconds without progress after which it is ended, or 0.
_WatchedRun = Callable[[str, str, Iterable[Entry], float, float], CommandResult]


class DefaultSuite:
    """Wherever it is asked for, `falsifier` is the falsifier's baseline."""

    def __init__(
        self, home: Home, seal: Seal, sandbox: Sandbox, run: _WatchedRun, variables: Mapping[str, str]
    ) -> None:
        self._home, self._seal, self._sandbox, self._run = home, seal, sandbox, run
        self._variables = sorted(variables.items())
        self._first: dict[str, CommandResult] = {}  # by the fingerprint of its surroundings

    @cached_property
    def _found(self) -> FoundSuite | None:
        return find(self._seal, self._home.read)

    def plan(self, falsifier: CommandResult) -> tuple[Scope | None, SuiteResult]:
        """What will run, if anything, and what is known without running it."""
        if not self._seal.spike.default_suite:
            return None, SuiteResult(why_not="regression_cmd is none")
        if not falsifier.tests or not (found := self._found):
            return None, SuiteResult(why_not="no regression_cmd, and the falsifier leads to no suite")
        if found.adds_nothing_beyond((*falsifier.tests, *falsifier.empty)):
            return None, SuiteResult(is_falsifier=True)
        if self._sandbox.shields_servers:
            return Scope(found, found.command, found.suite.files), SuiteResult()
        own = [file for file in found.files_of(falsifier.tests) if file not in found.suite.covered]
        if not own:
            return None, SuiteResult(
                only_own_files=True, why_not="no regression_cmd, and no sandbox that is safe for the suite"
            )
        return Scope(found, found.command_for(own), own), SuiteResult(only_own_files=True)

    def first(self, baseline: Baseline) -> CommandResult | None:
        """The run on the sealed tree. It is kept for later runs of this seal in the same surroundings."""
        (scope, _), surroundings = self.plan(baseline.falsifier), baseline.surroundings
        if scope and surroundings not in self._first:
            file = self._file(scope.command, surroundings)
            if not (result := _load(file)):
                allowance = Allowance(self._runner(baseline.falsifier), self._seal.spike.suite_seconds)
                result = allowance.run("baseline-suite", scope.command, self._seal.files)
                if passed(result) or result.timed_out:
                    documents.write(file, documents.wrap(result))
            self._first[surroundings] = result
        return self._first.get(surroundings)

    def compare(self, patch: Sequence[Change], baseline: Baseline, after: CommandResult) -> SuiteResult:
        """`after` is the falsifier with the patch. Its own tests are left out of the result."""
        falsifier = baseline.falsifier
        (scope, known), first = self.plan(falsifier), self.first(baseline)
        if not scope or not first:
            return known
        sealed, budget = self._seal.files, self._seal.spike.suite_seconds
        nearest = partial(nearest_first, changed=[c.path for c in patch], project=scope.found.project)
        tree = patched(sealed, patch)
        found = Comparison(scope, self._runner(falsifier), budget, sealed, tree, nearest).against(first)
        own = falsifier.tests.keys() | after.tests.keys()
        return replace(
            found,
            kept=tuple(test for test in found.kept if test not in own),
            left_out=tuple(test for test in found.left_out if test not in own),
            only_own_files=known.only_own_files,
            why_not="no other test was seen to pass before the patch",
        )

    def _runner(self, falsifier: CommandResult) -> RunTests:
        """Where the bug is a hang, the suite meets it too, and must not spend its budget there."""
        silence = self._seal.spike.silence if falsifier.hung else 0

        def run(name: str, command: str, tree: Iterable[Entry], seconds: float) -> CommandResult:
            result = self._run(name, command, tree, seconds, silence)
            return replace(result, timed_out=result.timed_out or result.hung)

        return run

    def _file(self, command: str, surroundings: str) -> Path:
        key = (self._seal, command, self._sandbox.name, self._variables, surroundings, NAMING)
        name = documents.digest(documents.to_json(key).encode()).partition(":")[2][:32]
        return self._home.folder("suites") / f"{name}.json"


def _load(file: Path) -> CommandResult | None:
    with swallow(OSError, ValueError, SpikeError):
        return documents.validate(CommandResult, documents.unwrap(file.read_bytes(), file))
    return None
