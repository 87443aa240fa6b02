"""Code that fails less often than it should: a check that is gone, or a catch-all that hides an error."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from remote_spike.ecosystems.base import Failures
from remote_spike.ecosystems.registry import ECOSYSTEMS, lexer
from remote_spike.ecosystems.syntax.source import Lines, blanked, closing, decode
from remote_spike.gaming.signals import warning
from remote_spike.model.verdict import Finding
from remote_spike.portable.changes import Change, Entry, FileDiff, Read
from remote_spike.portable.paths import extension

_BY_EXTENSION = {suffix: each for each in ECOSYSTEMS if each.failures for suffix in each.names.source}
_PASSES_ON = re.compile(r"\b(?:re)?raise|\bthrow\b|\bpanic\b|\breject\(|\bexit\b|\bresume_unwind\b")
_ONLY_TELLS = re.compile(r"(?im)^.*\b(?:_?log\w*|print\w*|console|warn\w*|puts|debug)\b.*")
_MOST_PER_FILE = 3


class _Place(NamedTuple):
    line: int
    key: str  # its code, without layout or the text of its strings
    owner: str = ""  # the function that it stands in


class _Source(NamedTuple):
    rows: Sequence[str] = ()
    functions: Mapping[str, int] = MappingProxyType({})  # with their lines
    checks: Sequence[_Place] = ()
    catches: Sequence[_Place] = ()


def lenient(diffs: Sequence[FileDiff], changes: Sequence[Change], read: Read) -> Iterator[Finding]:
    """Both are counted over the whole patch, so that code which moved or was reworded is not news."""
    pairs = {c.path: (_examine(c.before, read), _examine(c.after, read)) for c in changes}
    added = {diff.path: diff.added for diff in diffs}
    # A check that went with its whole function guarded nothing that is left.
    was = {path: [c for c in old.checks if c.owner in new.functions] for path, (old, new) in pairs.items()}
    has_fewer = sum(map(len, was.values())) > sum(len(new.checks) for _, new in pairs.values())
    has_more = sum(len(new.catches) - len(old.catches) for old, new in pairs.values()) > 0
    now = Counter(check.key for _, new in pairs.values() for check in new.checks)
    for path, (old, new) in pairs.items():
        if has_fewer:
            spare = Counter((c.key, c.owner) for c in was[path]) - Counter(
                (c.key, c.owner) for c in new.checks
            )
            gone = sorted((c for c in was[path] if spare[c.key, c.owner]), key=lambda c: now[c.key] > 0)
            for check in gone[:1]:
                line = new.functions[check.owner] + check.line - old.functions[check.owner]
                yield warning("drops_check", path, max(1, min(line, len(new.rows))), old.rows[check.line - 1])
        if has_more:
            known = Counter(catch.key for catch in new.catches) - Counter(catch.key for catch in old.catches)
            fresh = [catch for catch in new.catches if known[catch.key]]
            lines = {line for line, _ in added.get(path, ())} if fresh else set()
            for catch in ([c for c in fresh if c.line in lines] or fresh)[:_MOST_PER_FILE]:
                yield warning("swallows_error", path, catch.line, new.rows[catch.line - 1])


def _examine(entry: Entry | None, read: Read) -> _Source:
    own, language = entry and _BY_EXTENSION.get(extension(entry.path)), entry and lexer(entry.path)
    if not (entry and own and own.failures and language) or entry.kind == "link":
        return _Source()
    text = decode(read(entry))
    bare = blanked(own.signals.product_code(text, entry.path), language, strings=True)
    lines = Lines(bare)
    functions, owners = _functions(bare, own.failures)
    numbers = dict.fromkeys(lines.at(match.end() - 1) for match in re.finditer(own.failures.check, bare))
    checks = [_Place(line, "".join(lines.text(line).split()), owners[line - 1]) for line in numbers]
    catches = [_Place(lines.at(at), key) for at, key in _silent_catches(bare, own.failures)]
    return _Source(text.split("\n"), functions, checks, catches)


def _functions(bare: str, failures: Failures) -> tuple[dict[str, int], list[str]]:
    """Each function's line, and each line's function. Indentation tells, in any language that is laid out."""
    begins, found, owners = re.compile(failures.function), {"": 1}, []
    around: list[tuple[int, str]] = []
    for number, row in enumerate(bare.split("\n"), 1):
        code = row.lstrip()
        while around and code[:1] not in "\"'`){" and len(row) - len(code) <= around[-1][0]:
            around.pop()
        if match := begins.match(code[:300]):
            name = ".".join([*(name for _, name in around[-1:]), match[match.lastindex or 0]])
            around.append((len(row) - len(code), name))
            found.setdefault(name, number)
        owners.append(around[-1][1] if around else "")
    return found, owners


def _silent_catches(bare: str, failures: Failures) -> Iterator[tuple[int, str]]:
    for pattern in failures.catch_alls:
        for match in re.finditer(pattern, bare):
            parts = match.groupdict()
            is_block = match[0].endswith("{") and "body" not in parts
            end = closing(bare, match.end() - 1, shallow=True) if is_block else match.end()
            body = parts.get("body") or bare[match.end() : end]
            is_used = parts.get("error") and re.search(rf"\b{parts['error']}\b", _ONLY_TELLS.sub("", body))
            if not is_used and not _PASSES_ON.search(body):
                yield match.start(), "".join((match[0] + body).split())
