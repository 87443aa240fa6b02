"""Tell a test that was added to a file from one that was rewritten."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from remote_spike.ecosystems.syntax.source import decode
from remote_spike.gaming.budget import LARGEST_FILE
from remote_spike.gaming.signals import warning
from remote_spike.model.verdict import Finding
from remote_spike.portable.changes import Change, FileDiff, Read

_IMPORT = re.compile(r"\s*(?:import|from|use)\b|.*=\s*require\(")
_BEGINS_TEST = re.compile(
    r"""\b(?:def|fn|func|function|class|void)\s|(?<![\w.])(?:test|it|describe|context|TEST\w*)\b[\w.]*\s*[("']"""
)
_SWITCHES_OFF = re.compile(
    r"(?i)\s*(?:@[\w.]*(?:skip|xfail|expectedFailure|disabled|ignore)|#\[(?:ignore|should_panic)|#if 0"
    r"|(?:\w+\.)*(?:skip(?:test|now|f)?|xfail|todo|_?exit)\b(?! *=)|raise .*SkipTest|return;?$"
    r"|pytestmark\b|__test__\b)"
)
_CHECKS = re.compile(r"(?i)assert|expect|should|must_|raise|throw|require\.|\bt\.\w+\(|check|verify")
_VACUOUS = re.compile(
    r"(?im)\b(?:assert\w*!?(?:\.ok)?|t\.(?:ok|true|assert)|expect)[ (]+(?:true|1)\b *(?:[),;].*)?$"
    r"|\bt\.pass\(.*"
)
_NAMED_TEST = re.compile(r"(?m)^[ \t]*(?:async )?def test\w*")


def rewritten(changes: Sequence[Change], diffs: Sequence[FileDiff], read: Read) -> Iterator[Finding]:
    """One warning for each sealed test file of `changes` that holds more than additions."""
    for change, diff in zip(changes, diffs, strict=True):
        if not change.before:
            continue
        if max(entry.size for entry in (change.before, change.after) if entry) > LARGEST_FILE:
            yield from [warning("test_rewritten", change.path, diff.first_line)] * bool(diff.lines_removed)
            continue
        old, new = (decode(read(entry)) if entry else "" for entry in (change.before, change.after))
        if line := _first_loss(old, new, diff) or _switched_off(old, new, diff):
            yield warning("test_rewritten", change.path, line)


def takes_a_test_away(change: Change, diff: FileDiff, read: Read) -> bool:
    """Whether an edit to a file of tests deletes, skips or empties one of them."""
    if max(entry.size for entry in (change.before, change.after) if entry) > LARGEST_FILE:
        return True
    old, new = (decode(read(entry)) if entry else "" for entry in (change.before, change.after))
    return _checking_tests(new) < _checking_tests(old) or _switched_off(old, new, diff) is not None


def _checking_tests(text: str) -> int:
    code = _VACUOUS.sub("", re.sub(r"(?m)^[ \t]*(?:#(?!\[)|//).*", "", text))
    return sum(bool(_CHECKS.search(body)) for body in _BEGINS_TEST.split(code))


def _first_loss(old: str, new: str, diff: FileDiff) -> int | None:
    """A new test may need a comma after the last one, or one more name in an import."""
    imports = [set(_words(rows)) for _, rows in _blocks(diff) if any(map(_IMPORT.match, rows))]
    wanted = [row for row in map(_plain, old.split("\n")) if row]
    present = list(map(_plain, new.split("\n")))
    rest, unchanged = iter(present), set(present)

    def was_widened(row: str) -> bool:
        names = set(_words([row])) if row not in unchanged and _IMPORT.match(row) else None
        return names is not None and any(names <= block for block in imports)

    lost = next((row for row in wanted if not was_widened(row) and row not in rest), None)
    # What is appended to a file with no final newline lands on its last line.
    if lost is None or (new.startswith(old) and old.endswith((";", "}"))):
        return None
    return min(list(map(_plain, old.split("\n"))).index(lost) + 1, len(present))


def _switched_off(old: str, new: str, diff: FileDiff) -> int | None:
    """Added lines can undo a test too: a skip above it, a `return` in it, or another of its name."""
    before, after = (Counter(_NAMED_TEST.findall(text)) for text in (old, new))
    is_one_scope = len(re.findall(r"(?m)^class ", new)) <= 1
    doubled = (after - before).keys() & before.keys() if is_one_scope else set()
    for start, rows in _blocks(diff):
        if not any(map(_BEGINS_TEST.search, rows)) and any(map(_SWITCHES_OFF.match, rows)):
            return start
        for line, row in enumerate(rows, start):
            if (name := _NAMED_TEST.match(row)) and name[0] in doubled:
                return line
    return None


def _blocks(diff: FileDiff) -> Iterator[tuple[int, list[str]]]:
    """Each run of added lines, with the number of its first."""
    for _, run in groupby(enumerate(diff.added), lambda item: item[1][0] - item[0]):
        numbers, rows = zip(*(line for _, line in run), strict=True)
        yield numbers[0], list(rows)


def _plain(row: str) -> str:
    return row.rstrip().removesuffix(",")


def _words(rows: Sequence[str]) -> list[str]:
    return re.findall(r"\w+", " ".join(rows))
