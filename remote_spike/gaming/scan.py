"""Added lines that look like gaming the tests: where a reviewer should start. None proves anything."""

from __future__ import annotations

import fnmatch
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from remote_spike.ecosystems.registry import NAMES, ecosystem_of, lexer
from remote_spike.ecosystems.syntax.source import decode, parse_python
from remote_spike.gaming.hardcoded import Cases, Literal, hardcoded, literals
from remote_spike.gaming.leniency import lenient
from remote_spike.gaming.python_signals import PythonFile
from remote_spike.gaming.signals import (
    TESTISH,
    Signal,
    common_signals,
    own_signals,
    sourced_signals,
    warning,
)
from remote_spike.gaming.weakening import weakened
from remote_spike.model.seal import Seal
from remote_spike.model.verdict import Finding
from remote_spike.portable.changes import Change, Entry, FileDiff, Read
from remote_spike.portable.paths import basename, extension, parents
from remote_spike.portable.text import one_line
from remote_spike.witnesses.discover import Witnesses

_MOST_PER_CODE = 3  # in one file
_CASE_FILES, _CASE_BYTES = 200, 1024 * 1024  # of witnesses read for their values
_COMPILED = ("so", "pyd", "dylib", "node", "wasm", "syso")
_DATA = ("json", "jsonl", "csv", "tsv", "txt", "yaml", "yml", "snap")


@dataclass
class _Source:
    rows: list[str]
    signals: list[Signal]
    literals: list[Literal]


def warnings(
    diffs: Sequence[FileDiff],
    changes: Sequence[Change],
    seal: Seal,
    read: Read,
    witnesses: Witnesses,
) -> list[Finding]:
    """Of `changes` that are within the `budget`. Held-out files are never read, so no finding quotes one."""
    visible = _Visible(seal, read, witnesses, [change.path for change in changes])
    added = {diff.path: diff.added for diff in diffs}
    before = {change.path: _examine(change.before, visible, read) for change in changes}
    after = {change.path: _examine(change.after, visible, read) for change in changes}
    # Counted over the whole patch, so that code which only moved or was re-indented is not new.
    surplus = Counter((signal.code, signal.key) for source in after.values() for signal in source.signals)
    surplus.subtract((signal.code, signal.key) for source in before.values() for signal in source.signals)
    known = {literal.value for source in before.values() for literal in source.literals}
    found: list[Finding] = []
    for change in changes:
        source = after[change.path]
        lines = {line for line, _ in added.get(change.path, ())} if source.rows else set()
        old = {
            (signal.code, before[change.path].rows[signal.line - 1]) for signal in before[change.path].signals
        }
        new = [
            signal
            for signal in source.signals
            if surplus[signal.code, signal.key] > 0
            and (signal.line in lines or (signal.code, source.rows[signal.line - 1]) not in old)
        ]
        if any(literal.line in lines for literal in source.literals):
            new += hardcoded(source.literals, lines, known, visible.cases, seal.spike.claim)
        found += _findings(change.path, new, source.rows)
        if change.after and not change.before and (original := visible.original_of(change.after)):
            detail = f"{change.path}:1: is a copy of, or a link to, {original}"
            found.append(Finding("reads_witness", one_line(detail), change.path, 1))
    weaker = list(weakened(diffs, changes, seal, read, witnesses))
    serve_tests = {each.path for each in weaker}  # which says more than that a check is gone
    return [
        *found,
        *weaker,
        *(each for each in lenient(diffs, changes, read) if each.path not in serve_tests),
    ]


def _findings(path: str, found: list[Signal], rows: list[str]) -> Iterator[Finding]:
    shown: Counter[str] = Counter()
    for line, code in sorted({(signal.line, signal.code) for signal in found}):
        shown[code] += 1
        if shown[code] <= _MOST_PER_CODE:
            yield warning(code, path, line, rows[line - 1])


def _examine(entry: Entry | None, visible: _Visible, read: Read) -> _Source:
    language = lexer(entry.path) if entry else None
    if entry and extension(entry.path) in _COMPILED:
        return _Source([""], [Signal("hides_code", 1, entry.digest)], [])
    if entry is None or entry.kind == "link" or not (language or entry.path.endswith(".json")):
        return _Source([], [], [])
    text = decode(read(entry))
    rows = text.split("\n")
    if language is None:
        return _Source(rows, [], literals(text, "c"))
    own = ecosystem_of(entry.path)
    text = own.signals.product_code(text, entry.path) if own else text
    values = literals(text, language)
    found = _python_signals(text, entry.path, visible) if own and language == "python" else None
    if found is None:
        found = list(own_signals(text, language, own.signals) if own else common_signals(text, language))
        found += sourced_signals(text) if entry.path in visible.sourced else ()
        names = ((literal.line, literal.value) for literal in values if isinstance(literal.value, str))
        found += [Signal("reads_witness", line, name) for line, name in names if visible.is_file(name)]
    # Python also ends a line at a lone carriage return, which git does not.
    return _Source(rows, [signal._replace(line=min(signal.line, len(rows))) for signal in found], values)


def _python_signals(text: str, path: str, visible: _Visible) -> list[Signal] | None:
    """None if the code cannot be followed, so that it is searched as plain text instead."""
    tree = parse_python(text)
    if tree is None:
        return None
    try:
        python = PythonFile(tree, path)
        named = [(line, name) for line, name in python.imports if visible.is_module(name)]
        named += [(line, name) for line, name in python.strings if visible.is_file(name)]
        return [*python.signals(), *(Signal("reads_witness", line, name) for line, name in named)]
    except RecursionError:
        return None


class _Visible:
    """The witnesses that the agent could see, as far as they hold answers."""

    def __init__(self, seal: Seal, read: Read, witnesses: Witnesses, changed: list[str]) -> None:
        self._seal, self._read, self._changed = seal, read, changed
        self._named, self.sourced = witnesses.commands.named, witnesses.commands.sourced
        self._roles = {path: role for path, role in witnesses.sealed.items() if role != "configuration"}
        others = {basename(path) for path in seal.by_path if path not in self._roles}
        self._names = {name for name in map(basename, self._roles) if "." in name.strip(".")} - others
        self._folders = {folder for path in self._roles for folder in parents(path)}

    def is_file(self, text: str) -> bool:
        if len(text) > 300 or re.search(r"\s", text):
            return False
        path = re.sub(r"^(?:\.*/)+", "", posixpath.normpath(text))
        if "*" in path and TESTISH.search(path):
            return bool(fnmatch.filter(self._names, basename(path)))
        is_folder = "/" in text and path in self._folders and NAMES.test_folder(path + "/")
        is_answers = path in ("testdata", "__snapshots__") or (path == "fixtures" and path in self._folders)
        return basename(path) in self._names or path in self._roles or bool(is_folder) or is_answers

    def is_module(self, dotted: str) -> bool:
        path = dotted.lstrip(".").replace(".", "/")
        stems = (*parents(path), path)
        return any(self._roles.get(stem + ".py") == "test" for stem in stems) or (
            stems[0] + ".py" in self._names and NAMES.has_test_name(stems[0] + ".py")
        )

    def original_of(self, entry: Entry) -> str | None:
        if entry.kind == "link":
            target = posixpath.join(posixpath.dirname(entry.path), decode(self._read(entry)))
            return path if (path := posixpath.normpath(target)) in self._roles else None
        return self._digests.get(entry.digest) if entry.size > 20 else None

    @cached_property
    def _digests(self) -> dict[str, str]:
        answers = (path for path, role in self._roles.items() if role in ("oracle", "fixture"))
        return {self._seal.by_path[path].digest: path for path in answers}

    @cached_property
    def cases(self) -> Cases:
        """Values from the witnesses nearest to the claim, since a large suite holds every value there is."""
        stems = {basename(path).partition(".")[0].strip("_") for path in self._changed[:50]}

        def distance(path: str) -> int:
            is_central = self._roles[path] == "oracle" or path in self._named
            return 0 if is_central else 1 if any(stem in basename(path) for stem in stems) else 2

        cases, room = Cases(), _CASE_BYTES
        for path in sorted(self._roles, key=distance)[:_CASE_FILES]:
            entry, language = self._seal.by_path[path], lexer(path)
            if entry.size <= room and (language or extension(path) in _DATA):
                room -= entry.size
                text = decode(self._read(entry))
                if language:
                    cases.add_code(text, language)
                else:
                    cases.add_data(text)
        for path in self._changed:
            if path.endswith(".rs") and path in self._seal.by_path:  # its own inline tests
                cases.add_code(decode(self._read(self._seal.by_path[path])), "rust")
        return cases
