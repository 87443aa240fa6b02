"""Compare Python trees by what they do: record the tests' calls, vary them, and make them on each tree."""

from __future__ import annotations

import ast
import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from remote_spike.choosing.changed_code import changed_code
from remote_spike.choosing.trees import Patch, Trees
from remote_spike.choosing.varying import Call, varied
from remote_spike.ecosystems.registry import NAMES
from remote_spike.ecosystems.syntax.source import parse_python
from remote_spike.portable.changes import Entry
from remote_spike.portable.text import json_value
from remote_spike.witnesses.suite import nearest_first

SECONDS = 10  # to record the calls of one command, and to make the varied calls on one tree
_PATIENCE = 0.25  # seconds of processor time for one call
_MOST_RECORDED, _MOST_CALLS, _MOST_DIFFERENCES, _NEAREST_FILES = 120, 5_000, 300, 3
_LONGEST = 2_000  # characters of a call or a result; a patch may write what it likes to `preload`'s file
_FOLDER = ".spike-calls"


@dataclass(frozen=True)
class Difference:
    call: str
    results: tuple[str, ...]  # one for each patch


@dataclass(frozen=True)
class Behaviour:
    calls: int = 0  # that were made on every tree
    differences: tuple[Difference, ...] = ()  # the plainest first
    unlisted: int = 0  # further calls that differed, and were not made again
    out_of_time: bool = False
    why_not: str = ""  # if nothing was compared

    @property
    def extent(self) -> str:
        """One sentence on how much was compared."""
        if self.why_not:
            return f"No calls were compared: {self.why_not}."
        limit = f", but the limit of {SECONDS}s for one run cut that short" if self.out_of_time else ""
        unlisted = f" {self.unlisted:,} that differed are beyond the list's limit." * bool(self.unlisted)
        return f"{self.calls:,} varied calls were compared{limit}.{unlisted}"


def compare(trees: Trees, patches: Sequence[Patch]) -> Behaviour:
    """The calls on which these patches differ. An empty one stands for the sealed tree."""
    sandbox = trees.session.place.sandbox
    if not any(change.path.endswith(".py") for patch in patches for change in patch.changes):
        return Behaviour(why_not="no Python source is changed")
    if sandbox.name == "none" or not sandbox.shields_servers:
        return Behaviour(why_not="varied calls may do anything, so they run only in a sandbox")
    return _Comparison(trees, patches).made()


class _Comparison:
    def __init__(self, trees: Trees, patches: Sequence[Patch]) -> None:
        self._trees, self._patches, self._session = trees, patches, trees.session
        self._out_of_time = False
        self._command = ""  # the first of the sealed tests that made a call; the varied ones are made in it
        changes = [change for patch in patches for change in patch.changes]
        self._changed = changed_code(changes, self._session.home.read)
        paths = {*self._session.seal.by_path, *(change.path for change in changes)}
        self._code = sorted(path for path in paths if path.endswith(".py") and self._is_code(path))

    def made(self) -> Behaviour:
        if not any(recorded := self._recorded()):
            return Behaviour(why_not="the tests make no call into the project that can be written as source")
        calls = varied(recorded, self._changed.hints, _MOST_CALLS)
        if not (first := self._answers(calls, _PATIENCE)):
            return Behaviour(why_not="the tests' calls could not be made on every tree")
        differing = [call for call in calls if len(set(first.get(call.source, ()))) > 1]
        # In another order and with more time, so that what rests on a clock or an earlier call drops out.
        again = self._answers(differing[:_MOST_DIFFERENCES][::-1], 4 * _PATIENCE) if differing else {}
        steady = [
            Difference(source, results) for source, results in again.items() if first[source] == results
        ]
        unlisted = len(differing[_MOST_DIFFERENCES:])
        return Behaviour(len(first), tuple(sorted(steady, key=_plainness)), unlisted, self._out_of_time)

    def _is_code(self, path: str) -> bool:
        return path in self._changed.functions or not (
            self._session.witnesses.role(path) or NAMES.has_test_name(path) or NAMES.test_folder(path)
        )

    def _recorded(self) -> list[list[Call]]:
        """For each command, an equal share of the calls that came nearest to a change."""
        groups = [self._record(patch, command) for patch, command in self._commands()]
        nearest = max((nearness for group in groups for _, nearness in group), default=0)
        chosen: list[list[Call]] = []
        for group in groups:
            known = {call.source for earlier in chosen for call in earlier}
            calls = {
                call.source: call for call, near in group if near == nearest and call.source not in known
            }
            share = min(len(calls), (_MOST_RECORDED - len(known)) // (len(groups) - len(chosen)))
            chosen.append([calls[source] for source in random.Random(0).sample(sorted(calls), share)])
        return chosen

    def _commands(self) -> Iterator[tuple[Patch, str]]:
        fixed = replace(next(patch for patch in self._patches if patch.changes), tests=())
        yield fixed, self._trees.red_command
        for patch in self._patches:
            yield from ((patch, command) for command in self._trees.commands_for(patch))
        if suite := self._trees.suite:
            files = nearest_first(suite.suite.files, list(self._changed.functions), suite.project)
            if suite.suite.some(files := files[:_NEAREST_FILES]):
                yield fixed, suite.command_for(files)
        elif regression := self._session.seal.spike.regression_cmd:
            yield fixed, regression

    def _record(self, patch: Patch, command: str) -> list[tuple[Call, int]]:
        found = []
        for line in self._run(self._trees.of(patch, patch), command):
            self._out_of_time |= line == "out of time"
            match line:
                case [str(source), dict(names), int(nearness)] if _is_a_call(source):
                    if not any(self._trees.lacks(other, patch, source) for other in self._patches):
                        found.append((Call(source, names), nearness))
        if found and not patch.tests:
            self._command = self._command or command
        return found

    def _answers(self, calls: Sequence[Call], patience: float) -> dict[str, tuple[str, ...]]:
        """The results of each call that every tree answered."""
        answers: list[dict[int, str | None]] = []
        for patch in self._patches:
            answers.append({})
            how = {"calls": calls, "patience": patience}
            for line in self._run(self._trees.of(patch), self._command or self._trees.red_command, **how):
                match line:
                    case [int(at), str() | None as result]:
                        answers[-1][at] = result and result[:_LONGEST]
            self._out_of_time |= len(answers[-1]) < len(calls)
            if not (calls := calls[: len(answers[-1])]):
                break
        results = {call.source: [each.get(at) for each in answers] for at, call in enumerate(calls)}
        return {source: tuple(map(str, row)) for source, row in results.items() if all(row)}

    def _run(self, tree: Sequence[Entry], command: str, **how: Any) -> Iterator[Any]:
        """The lines that `preload` leaves, when it is loaded into every Python of the command."""
        changed = self._changed
        plan = {"code": self._code, "changed": changed.functions, "constants": changed.constants, "calls": []}
        texts = {
            path.name: path.read_bytes() for path in Path(__file__).with_name("preload").glob("spike_*.py")
        }
        texts["plan.json"] = json.dumps({**plan, "seconds": SECONDS, **how}).encode()
        add = self._session.home.content.add
        added = [Entry(f"{_FOLDER}/{name}", "file", *add([text])) for name, text in texts.items()]
        command = f'export SPIKE_PRELOAD="$SPIKE_ROOT/{_FOLDER}" PYTHONHASHSEED=0\n{command}'
        return map(json_value, self._trees.run("calls", command, [*tree, *added], SECONDS).calls.splitlines())


def _is_a_call(source: str) -> bool:
    tree = parse_python(source) if len(source) <= _LONGEST and source.isprintable() else None
    return bool(tree and tree.body and isinstance(tree.body[-1], ast.Expr))


def _plainness(difference: Difference) -> tuple[bool, int, str]:
    """Short calls with short results come first, and last those that only fail in different ways."""
    only_fails = all(result.startswith("raises") for result in difference.results)
    return only_fails, len(difference.call) + max(map(len, difference.results)), difference.call
