"""Run the project's own suite before a patch and after it, within the regression budget."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

from remote_spike.judge.suite import Suspects, has_ended_badly, is_whole, passed
from remote_spike.model.suite import SuiteResult
from remote_spike.portable.changes import Entry
from remote_spike.portable.results.journal import ENDED_EARLY
from remote_spike.portable.results.result import CommandResult
from remote_spike.replay import clock
from remote_spike.witnesses.suite import FoundSuite

# Given a log's name, a command, a tree and the most seconds.
RunTests = Callable[[str, str, Iterable[Entry], float], CommandResult]

_QUICK_SECONDS = 30  # a command that takes longer is rerun on the suspects' files alone
# Of both trees together. After the most, a test that fails half the time looks broken once in 1,024 runs.
_FEWEST_RERUNS, _MOST_RERUNS = 4, 8
_MOST_BLANKS = 5  # runs that gave no test at all


@dataclass(frozen=True)
class Scope:
    """The part of a suite that may run here."""

    found: FoundSuite
    command: str
    files: Sequence[str]


class Allowance:
    """Seconds that several runs share. A run's `seconds` are all that it took, with any build."""

    def __init__(self, run: RunTests, seconds: float) -> None:
        self._run = run
        self.left = seconds

    def run(
        self, name: str, command: str, tree: Iterable[Entry], most: float = float("inf")
    ) -> CommandResult:
        began = clock.now()
        result = self._run(name, command, tree, min(most, self.left))
        seconds = clock.now() - began
        self.left -= seconds
        return replace(result, seconds=seconds)


class Comparison:
    """`nearest` puts test files in the order in which they are worth running."""

    def __init__(
        self,
        scope: Scope,
        run: RunTests,
        budget: float,
        sealed: Sequence[Entry],
        patched: Sequence[Entry],
        nearest: Callable[[Iterable[str]], list[str]],
    ) -> None:
        self._scope, self._found, self._nearest = scope, scope.found, nearest
        self._sealed, self._patched = sealed, patched
        self._before, self._after, self._reruns = (Allowance(run, budget) for _ in range(3))
        self._quick = min(_QUICK_SECONDS, budget / _FEWEST_RERUNS)
        self._kept: list[str] = []
        self._mixed: list[str] = []
        self._left_out: list[str] = []
        self._unreached: list[str] = []

    def against(self, first: CommandResult) -> SuiteResult:
        """`first` is the scope's command on the sealed tree. It stops at the first sure break."""
        command, broken = self._scope.command, Suspects()
        pairs: Iterable[tuple[str, CommandResult]] = [(command, first)]
        if not is_whole(first) and self._scope.files:
            pairs = self._in_batches(first)
        elif first.timed_out:
            self._unreached.append("the rest of the suite")
        for command, before in pairs:
            self._left_out += [test for test in before.red if has_ended_badly(test, before)]
            if passed(before) and (broken := self._compare(command, before)).broken:
                break
        return SuiteResult(
            kept=tuple(self._kept),
            broken=tuple(broken.broken),
            said=next(map(broken.said.__getitem__, broken.broken), ""),
            broken_in=self._narrowest(broken.broken, command),
            mixed=tuple(self._mixed),
            left_out=tuple(self._left_out),
            unreached=tuple(self._unreached),
        )

    def _in_batches(self, first: CommandResult) -> Iterator[tuple[str, CommandResult]]:
        """For a suite that is too long to run whole, or that one bad file brings down.

        While others wait, a batch gets only a share of the time. A file that needs more goes to the back.
        """
        files = [file for file in self._scope.files if file not in self._found.suite.covered]
        running = (test for test, message in first.messages.items() if message == ENDED_EARLY)
        slow = [file for file in self._found.files_of(running) if file in files and first.timed_out]
        batches = deque(
            [*_growing(self._nearest(f for f in files if f not in slow)), *([file] for file in slow)]
        )
        blanks, has_run_any = 0, False
        while batches and min(self._before.left, self._after.left) > 0:
            if blanks >= _MOST_BLANKS and not has_run_any:  # it is the runner that does not start
                self._left_out += [file for batch in batches for file in batch]
                return
            batch = batches.popleft()
            command = self._found.command_for(batch)
            is_last = not batches or batch[0] in slow
            before = self._before.run(
                "baseline-suite", command, self._sealed, self._before.left / (1 if is_last else 3)
            )
            blanks, has_run_any = blanks + (not before.tests), has_run_any or bool(passed(before))
            if before.timed_out and not is_last:
                slow += batch if len(batch) == 1 else []
                batches.extend(filter(None, (batch[: len(batch) // 2], batch[len(batch) // 2 :])))
                continue
            if before.timed_out:
                self._unreached += batch
            elif not is_whole(before) and len(batch) > 1:
                batches.extendleft((batch[len(batch) // 2 :], batch[: len(batch) // 2]))
                continue
            elif not before.tests and before.exit_code:
                self._left_out += batch
            yield command, before
        self._unreached += [file for batch in batches for file in batch]

    def _compare(self, command: str, before: CommandResult) -> Suspects:
        after = self._after.run("suite", command, self._patched, 3 * before.seconds + 10)
        self._kept += [test for test in passed(before) if after.tests.get(test) == "passed"]
        suspects = Suspects.of(before, after)
        if before.seconds <= self._quick or not self._can_narrow(suspects.open):
            return self._settle(suspects, command, before)
        by_file: dict[str, list[str]] = {}
        for test in suspects.open:
            by_file.setdefault(self._found.suite.file_of(test), []).append(test)
        failing = set(self._found.files_of(filter(after.messages.__contains__, suspects.open)))
        part = Suspects()
        for batch in _growing(sorted(self._nearest(by_file), key=lambda file: file not in failing)):
            tests = [test for file in batch for test in by_file[file]]
            part = Suspects(tests, suspects.strikes, suspects.said)
            # To tell a hang, we must know how long these files take without the patch.
            needs_timing = after.timed_out and not any(has_ended_badly(test, after) for test in tests)
            if self._settle(part, self._found.command_for(batch), before, needs_timing).broken:
                break
        return part

    def _narrowest(self, tests: Sequence[str], command: str) -> str:
        if not tests or not self._can_narrow(tests):
            return command
        return self._found.command_for(self._found.files_of(tests))

    def _can_narrow(self, tests: Sequence[str]) -> bool:
        return set(map(self._found.suite.file_of, tests)) <= set(self._found.suite.files)

    def _settle(
        self, suspects: Suspects, command: str, before: CommandResult, needs_timing: bool = False
    ) -> Suspects:
        """Rerun both trees, in an order that a test which fails every other time cannot follow."""
        order = (False, True, True, False) if needs_timing else (True, False, False, True)
        began, has_timed_out = clock.now(), False
        for number, with_patch in enumerate(islice(cycle(order), _MOST_RERUNS)):
            is_enough = number >= _FEWEST_RERUNS and clock.now() - began > _QUICK_SECONDS
            if not suspects.open or is_enough or self._reruns.left <= 0:
                break
            if not with_patch:
                before = self._reruns.run("baseline-suite-again", command, self._sealed)
                suspects.unpatched(before)
            elif not has_timed_out:  # one wait for a test that hangs is patient enough
                after = self._reruns.run("suite-again", command, self._patched, 10 * before.seconds + 30)
                suspects.patched(before, after)
                has_timed_out = after.timed_out
        self._kept += suspects.cleared
        self._mixed += suspects.mixed
        self._unreached += [test for test in suspects.open if suspects.strikes[test] < 2]
        return suspects


def _growing(files: Sequence[str]) -> Iterator[Sequence[str]]:
    """The first few alone, so that a slow file further off cannot take their time."""
    done = 0
    while done < len(files):
        size = min(max(1, done // 2), 200)
        yield files[done : done + size]
        done += size
