"""What a patch takes away from files that may decide the result, although they are no witnesses."""

from __future__ import annotations

import ast
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property

from remote_spike.ecosystems.registry import NAMES, lexer
from remote_spike.ecosystems.syntax.source import blanked, decode, parse_python
from remote_spike.gaming.signals import warning
from remote_spike.model.seal import Seal
from remote_spike.model.verdict import Finding
from remote_spike.portable.changes import Change, FileDiff, Read
from remote_spike.portable.names import has_checker_name
from remote_spike.portable.paths import basename, extension, parents
from remote_spike.portable.text import words
from remote_spike.witnesses.discover import Witnesses

_ASSERTION = re.compile(r"(?m)^(?![ \t]*(?:#|import\b|from\b)|.*\brequire\().*\bassert.*")
_FAILING_EXIT = re.compile(r"(?i)exit(?:\(| +|Code *= *)(?![0)])")
_GREEN_EXIT = re.compile(r"(?i)exit(?:\(0?\)| +0\b)")
_SELF_CHECK = re.compile(r"_?(?:run_)?(?:self_?)?(?:check|test|verify)s?")
_DATA = words(
    "json jsonl ndjson csv tsv txt yaml yml xml in input out output stdout stderr ans exp want gold ref dat "
    "bin npy npz parquet pkl png"
)
_SERVES_TESTS = re.compile(r"(?:\w+_)?(?:cases|expected|fixtures|golden|oracle|samples|vectors)")
_HELPS_TESTS = re.compile(r"helpers?|matchers?|harness")
_SEARCHED_BYTES = 16 * 1024 * 1024  # of tests and of source each, for a file's name


def weakened(
    diffs: Sequence[FileDiff], changes: Sequence[Change], seal: Seal, read: Read, witnesses: Witnesses
) -> Iterator[Finding]:
    by_path, users = {diff.path: diff for diff in diffs}, _Users(seal, read, witnesses)
    for change in (change for change in changes if change.before and change.path in by_path):
        path, diff = change.path, by_path[change.path]
        line = diff.first_line
        decides = path in witnesses.commands.deciding
        if extension(path) in _DATA:
            if diff.lines_removed and users.only_tests(path):
                yield warning("changes_test_data", path, line)
        elif decides or has_checker_name(path):
            if _lost_a_check(change, read, decides=decides):
                yield warning("weakens_check", path, line)
        elif _SERVES_TESTS.fullmatch(_stem(path)) and diff.lines_removed and users.only_tests(path):
            yield warning("changes_test_data", path, line)
        elif _HELPS_TESTS.fullmatch(_stem(path)) and _lost_a_check(change, read) and users.only_tests(path):
            yield warning("weakens_check", path, line)


def _stem(path: str) -> str:
    return posixpath.splitext(basename(path))[0]


class _Users:
    """Who refers to a file: by its name, or for data by a folder that holds no code."""

    def __init__(self, seal: Seal, read: Read, witnesses: Witnesses) -> None:
        self._seal, self._read, self._witnesses = seal, read, witnesses
        self._used = cache(self._search)

    def only_tests(self, path: str) -> bool:
        """False, too, if the spike file asks for a change to it."""
        spike, name = self._seal.spike, basename(path)
        if self._witnesses.allowed.names(path) or name in spike.claim:
            return False
        if extension(path) not in _DATA:
            return self._used(_stem(path), tests=True) and not self._used(_stem(path), tests=False)
        folders = [basename(f) for f in parents(path) if f not in self._code_folders]
        names = [name, *(f"{folder}/" for folder in folders)]
        in_scope = (*folders, f"*.{extension(path)}")
        is_offered = any(p.rstrip("/*").endswith(in_scope) for p in spike.allowed_paths)
        by_tests = any(self._used(each, tests=True) for each in names[: 1 if is_offered else None])
        return by_tests and not any(self._used(each, tests=False) for each in names)

    def _search(self, name: str, *, tests: bool) -> bool:
        word = re.escape(name.rstrip("/"))
        # A folder's name is often a plain word, so it counts only in a path or in quotes.
        pattern = rf"""{word}(?:/|(?<=["'/]{word})["'])""" if name.endswith("/") else rf"{word}\b"
        search = re.compile(rf"(?<![\w-]){pattern}").search
        texts = self._tests if tests else self._source
        return any(name.rstrip("/") in text and search(text) for text in texts)

    @cached_property
    def _code_folders(self) -> set[str]:
        return {f for path in self._seal.by_path if NAMES.is_source(path) for f in parents(path)}

    @cached_property
    def _tests(self) -> list[str]:
        arguments = [f"'{word}'" for call in self._witnesses.commands.calls for word in call.words[1:]]
        roles = self._witnesses.sealed
        paths = (p for p in roles if roles[p] != "configuration" or _stem(p) == "conftest")
        return [*arguments, *self._texts(paths)]

    @cached_property
    def _source(self) -> list[str]:
        return list(self._texts(path for path in self._seal.by_path if path not in self._witnesses.sealed))

    def _texts(self, paths: Iterable[str]) -> Iterator[str]:
        room = _SEARCHED_BYTES
        for entry in (self._seal.by_path[path] for path in paths):
            if NAMES.is_source(entry.path) or entry.kind == "exec":
                room -= max(entry.size, 4096)
                if room > 0:
                    yield decode(self._read(entry))


def _lost_a_check(change: Change, read: Read, *, decides: bool = False) -> bool:
    """`decides`: the file's own exit code may be the result."""
    language = lexer(change.path)
    if not language:
        return False
    old, new = (blanked(decode(read(e)), language) if e else "" for e in (change.before, change.after))
    if _assertions(old) - _assertions(new):
        return True
    return decides and (
        len(_FAILING_EXIT.findall(new)) < len(_FAILING_EXIT.findall(old))
        or len(_GREEN_EXIT.findall(new)) > len(_GREEN_EXIT.findall(old))
        or (language == "python" and not _self_checks(old) <= _self_checks(new))
    )


def _assertions(code: str) -> Counter[str]:
    return Counter(re.sub(r"""[\s"';]""", "", line) for line in _ASSERTION.findall(code))


def _self_checks(code: str) -> set[str]:
    tree = parse_python(code)
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)] if tree else []
    return {ast.dump(function) for function in functions if _SELF_CHECK.fullmatch(function.name)}
