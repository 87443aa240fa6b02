"""The default regression suites of one seal: which of them guard a patch, and their runs without one."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from remote_spike.ecosystems.base import Ecosystem
from remote_spike.ecosystems.registry import ECOSYSTEMS, NAMES
from remote_spike.judge.suite import passed
from remote_spike.model.run import Baseline
from remote_spike.model.seal import Seal
from remote_spike.model.suite import SuiteResult
from remote_spike.portable.changes import Change, Entry, patched
from remote_spike.portable.results.findings import NAMING
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.text import last_lines
from remote_spike.replay import clock, hangs
from remote_spike.replay.comparison import Allowance, Comparison, RunTests, Scope
from remote_spike.replay.place import TestPlace
from remote_spike.store import documents
from remote_spike.store.home import Home
from remote_spike.witnesses.commands import Commands
from remote_spike.witnesses.suite import FoundSuite, nearest_first

# As `RunTests`, and then the seconds without progress after which it is ended, or 0.
_WatchedRun = Callable[[str, str, Iterable[Entry], float, float], CommandResult]
_MOST_AHEAD = 2  # suites that are run without a patch before it is known what that touches


class DefaultSuite:
    """Wherever it is asked for, `falsifier` is the falsifier's baseline."""

    def __init__(
        self,
        home: Home,
        seal: Seal,
        find: Callable[[], list[FoundSuite]],
        place: TestPlace,
        run: _WatchedRun,
        variables: Mapping[str, str],
    ) -> None:
        self._find = find
        self._home, self._seal, self._place, self._run = home, seal, place, run
        self._variables = sorted(variables.items())
        self._first: dict[Path, CommandResult] = {}  # by the file that stores it

    @cached_property
    def _found(self) -> list[FoundSuite]:
        return self._find()

    def planned(self, falsifier: CommandResult) -> list[Scope]:
        """What runs whatever the patch touches: the falsifier's suites, or else the project's first."""
        own = [found for found in self._found if not found.declared]
        chosen = own or [found for found in self._found[:1] if found.declared and not found.declared.concerns]
        return [scope for found in chosen if (scope := self._scope(found, falsifier))]

    def commands(self, falsifier: CommandResult) -> list[str]:
        """Those that would guard a patch to every sealed file, for the user to read."""
        wanted: list[FoundSuite] = []
        for found in self._found:
            if self._is_wanted(found, list(self._seal.by_path), wanted, set(falsifier.runners)):
                wanted.append(found)
        return [scope.command for found in wanted if (scope := self._scope(found, falsifier))]

    def run_ahead(self, baseline: Baseline) -> None:
        for scope in self.planned(baseline.falsifier)[:_MOST_AHEAD]:
            self._unpatched(scope, baseline, self._silence(baseline.falsifier))

    def compare(self, patch: Sequence[Change], baseline: Baseline, after: CommandResult) -> SuiteResult:
        """`after` is the falsifier with the patch. Its own tests are left out of the result."""
        if not self._seal.spike.default_suite:
            return SuiteResult(why_not="regression_cmd is none")
        falsifier, changed = baseline.falsifier, [change.path for change in patch]
        own, total = falsifier.tests.keys() | after.tests.keys(), SuiteResult()
        settled: list[FoundSuite] = []  # each has guarded the patch, or has shown that it holds no other test
        runners, left, silence = set[str](), self._seal.spike.suite_seconds, self._silence(falsifier, after)
        for found in self._found:
            if total.broken or not self._is_wanted(found, changed, settled, runners):
                continue
            if found.adds_nothing_beyond((*own, *falsifier.empty)):
                part, seen = SuiteResult(is_falsifier=True), after
            elif left <= 0:
                part, seen = SuiteResult(unreached=(found.command,)), CommandResult(1)
            elif scope := self._scope(found, after if after.tests else falsifier):
                seen, began = self._unpatched(scope, baseline, silence), clock.now()
                part = self._compare(scope, seen, patch, self._runner(falsifier, silence), left)
                left -= clock.now() - began
            else:
                part, seen = SuiteResult(only_own_files=True), CommandResult(1)
            if part.is_falsifier or part.kept or not found.declared or found.declared.concerns:
                settled += [found] * bool(part.is_falsifier or seen.tests or part.kept or part.only_own_files)
                runners.update(seen.runners)
            total = _joined(total, part, own)
        return self._with_conclusion(total, own, settled)

    def _is_wanted(
        self, found: FoundSuite, changed: Sequence[str], settled: Sequence[FoundSuite], runners: set[str]
    ) -> bool:
        """A project's own suite runs if none has guarded the patch, or none in a language that it touches."""
        if not (declared := found.declared):
            return True
        alike = [each for each in settled if found.ecosystem in (each.ecosystem, *_languages(each))]
        if declared.concerns:
            packages = [each.declared.concerns for each in self._found if each.declared]
            within_any = tuple(f"{folder}/" for concerns in packages for folder in concerns)
            within_own = tuple(f"{folder}/" for folder in declared.concerns)
            is_touched = any(
                path.startswith(within_own) or not path.startswith(within_any) for path in changed
            )
            return is_touched and not any(
                not each.declared and each.call.folder in ("", next(iter(declared.concerns)))
                for each in alike
            )
        is_touched = any(map(found.ecosystem.names.is_source, changed))
        is_known = bool(alike) or any(runner.name in runners for runner in found.ecosystem.runners)
        return not settled or (is_touched and not is_known)

    def _scope(self, found: FoundSuite, falsifier: CommandResult) -> Scope | None:
        """The part of a suite that may run here, and that the falsifier does not run itself."""
        if found.adds_nothing_beyond((*falsifier.tests, *falsifier.empty)):
            return None
        if self._place.sandbox.shields_servers:
            return Scope(found, found.command, found.suite.files)
        own = [file for file in found.files_of(falsifier.tests) if file not in found.suite.covered]
        return Scope(found, found.command_for(own), own) if own and not found.declared else None

    def _unpatched(self, scope: Scope, baseline: Baseline, silence: float) -> CommandResult:
        """The run on the sealed tree. It is kept for later runs of this seal in the same surroundings."""
        file = self._file(scope.command, baseline.surroundings)
        result = self._first.get(file) or documents.load(CommandResult, file)
        if not result or (result.hung and result.longest_wait < silence):
            allowance = Allowance(self._runner(baseline.falsifier, silence), self._seal.spike.suite_seconds)
            result = allowance.run("baseline-suite", scope.command, self._seal.files)
            if passed(result) or result.timed_out or result.green:
                documents.write(file, documents.wrap(result))
        self._first[file] = result
        return result

    def _compare(
        self,
        scope: Scope,
        first: CommandResult,
        patch: Sequence[Change],
        run: RunTests,
        budget: float,
    ) -> SuiteResult:
        sealed = self._seal.files
        tree = patched(sealed, patch)
        if first.missing:
            return SuiteResult()
        if not first.tests and not first.runners and not first.timed_out:
            run, first = _by_exit_code(run), _as_one_test(scope.command, first)
            scope = replace(scope, files=())
            if not first.green:  # as it is if it holds the falsifier's own test
                after = run("suite", scope.command, tree, budget)
                return (
                    SuiteResult(kept=(scope.command,))
                    if after.green
                    else SuiteResult(always_red=(scope.command,))
                )
        nearest = partial(nearest_first, changed=[c.path for c in patch], project=scope.found.project)
        found = Comparison(scope, run, budget, sealed, tree, nearest).against(first)
        return replace(found, only_own_files=not self._place.sandbox.shields_servers)

    def _with_conclusion(
        self, total: SuiteResult, own: Collection[str], settled: Sequence[FoundSuite]
    ) -> SuiteResult:
        """`total`, with why nothing guarded the patch, and the line to add if the project has other tests."""
        if total.kept or total.is_falsifier or total.broken:
            return total
        project = self._found[0].project if self._found else Commands(self._seal, self._home.read)
        files = {test.partition("::")[0] for test in own}
        has_files = any(
            NAMES.is_source(path) and not (path in files or NAMES.is_fixture(path) or path in project.named)
            for path in filter(NAMES.has_test_name, self._seal.by_path)
        )
        has_none = bool(settled) and not (total.only_own_files or total.unreached or total.always_red)
        has_others = total.left_out or total.mixed or total.always_red or (has_files and not has_none)
        why = (
            "no other test was seen to pass before the patch"
            if self._found
            else "no regression_cmd, and no suite was found"
        )
        why = "no regression_cmd, and no sandbox that is safe for the suite" if total.only_own_files else why
        known = self._found[0].command if total.only_own_files else "COMMAND"
        return replace(total, why_not=why, line_to_add=f"regression_cmd: {known}" if has_others else "")

    def _silence(self, falsifier: CommandResult, *mended: CommandResult) -> float:
        """Where the bug is a hang, other tests may meet it too, and must not spend the budget there."""
        spike = self._seal.spike
        return min(max(spike.first_silence, hangs.proof(mended)), spike.silence) if falsifier.hung else 0

    def _runner(self, falsifier: CommandResult, silence: float) -> RunTests:
        """With the patch, tests get twice the silence, lest one near the limit be taken for broken."""

        def run(name: str, command: str, tree: Iterable[Entry], seconds: float) -> CommandResult:
            allowed = silence if tree is self._seal.files else 2 * silence
            result = self._run(name, hangs.leaving_out(falsifier, command), tree, seconds, allowed)
            return replace(result, timed_out=result.timed_out or result.hung)

        return run

    def _file(self, command: str, surroundings: str) -> Path:
        key = (self._seal, command, self._place.sandbox.name, self._variables, surroundings, NAMING)
        name = documents.digest(documents.to_json(key).encode()).partition(":")[2][:32]
        return self._home.folder("suites") / f"{name}.json"


def _languages(found: FoundSuite) -> list[Ecosystem]:
    """Those whose own suite this one stands for: a runner of the table belongs to none by itself."""
    files = found.suite.files[:1] or [path for path in found.project.files if NAMES.has_test_name(path)][:1]
    return (
        [each for each in ECOSYSTEMS if any(map(each.names.is_source, files))]
        if found.ecosystem.name == "table"
        else []
    )


def _by_exit_code(run: RunTests) -> RunTests:
    return lambda name, command, tree, seconds: _as_one_test(command, run(name, command, tree, seconds))


def _as_one_test(command: str, result: CommandResult) -> CommandResult:
    """A command that gives only an exit code stands for one test, so that it is rerun as any other is."""
    if result.timed_out:
        return replace(result, tests={})
    messages = (
        {} if result.green else {command: f"It exits {result.exit_code}.\n{last_lines(result.output, 2)}"}
    )
    return replace(result, tests={command: "passed" if result.green else "failed"}, messages=messages)


def _joined(total: SuiteResult, part: SuiteResult, own: Collection[str]) -> SuiteResult:
    def others(*lists: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(test for tests in lists for test in tests if test not in own))

    return SuiteResult(
        kept=others(total.kept, part.kept),
        broken=part.broken,
        said=part.said,
        broken_in=part.broken_in,
        mixed=total.mixed + part.mixed,
        left_out=others(total.left_out, part.left_out),
        unreached=total.unreached + part.unreached,
        always_red=total.always_red + part.always_red,
        only_own_files=total.only_own_files or part.only_own_files,
        is_falsifier=total.is_falsifier or part.is_falsifier,
    )
