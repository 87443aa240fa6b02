"""What a patch takes away from files that may decide the result, although they are no witnesses."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from remote_spike.judge import conventions
from remote_spike.judge.lexing import blanked, decode, lexer, parse_python
from remote_spike.judge.tells import MEANINGS
from remote_spike.judge.witnesses import Witnesses
from remote_spike.model.files import Change, FileDiff, Read
from remote_spike.model.seal import Seal
from remote_spike.model.text import one_line
from remote_spike.model.verdict import Finding

_ASSERTION = re.compile(r"(?m)^(?!\s*(?:#|import\b|from\b)|.*\brequire\().*\bassert.*")
_FAILING_EXIT = re.compile(r"(?i)exit(?:\(| +|Code *= *)(?![0)])")
_GREEN_EXIT = re.compile(r"(?i)exit(?:\(0?\)| +0\b)")
_SELF_CHECK = re.compile(r"_?(?:run_)?(?:self_?)?(?:check|test|verify)s?")
_DATA = ("json", "jsonl", "csv", "tsv", "txt", "yaml", "yml", "xml", "out")
_SEARCHED_BYTES = 16 * 1024 * 1024  # of source, for a data file's name


def weakened(
    diffs: Sequence[FileDiff],
    changes: Sequence[Change],
    seal: Seal,
    read: Read,
    witnesses: Witnesses,
    tests_mention: Callable[[str], bool],
) -> Iterator[Finding]:
    by_path = {diff.path: diff for diff in diffs}
    for change in (change for change in changes if change.before and change.path in by_path):
        path, name, diff = change.path, conventions.basename(change.path), by_path[change.path]
        line = diff.added[0][0] if diff.added else 1
        if conventions.extension(path) not in _DATA:
            if _lost_a_check(change, read, decides=path in witnesses.commands.deciding):
                yield _finding("weakens_check", path, line)
        elif diff.removed and tests_mention(name):
            is_asked_for = witnesses.allowed.names(path) or name in seal.spike.claim
            if not is_asked_for and not _source_mentions(name, seal, read, witnesses):
                yield _finding("changes_test_data", path, line)


def _finding(code: str, path: str, line: int) -> Finding:
    return Finding(code, one_line(f"{path}:{line}: {MEANINGS[code]}"), path, line)


def _lost_a_check(change: Change, read: Read, *, decides: bool) -> bool:
    """`decides`: the file's own exit code may be the result."""
    language = lexer(change.path)
    if not language or not (decides or conventions.has_checker_name(change.path)):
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


def _source_mentions(name: str, seal: Seal, read: Read, witnesses: Witnesses) -> bool:
    room = _SEARCHED_BYTES
    for entry in seal.files:
        if conventions.is_source(entry.path) and entry.path not in witnesses.sealed:
            room -= max(entry.size, 4096)
            if room > 0 and name.encode(errors="replace") in read(entry):
                return True
    return False
