"""What a measured command prints, with a patch and without. Only what is steady without it is compared."""

from __future__ import annotations

import re
from itertools import zip_longest
from typing import Sequence

from remote_spike.portable.text import one_line

_ANY = "…"
_NUMBER = r"\d+(?:[.,:]\d+)*(?:e[-+]?\d+)?"
# A benchmark's own account of its cost is meant to change, even where rounding makes it look steady.
_UNIT = r" ?(?:[nuµm]?s|secs?|(?:milli)?seconds?|[kmg]i?b|\w+/s(?:ec)?)\b"
_LABEL = r"""\b(?:time|elapsed|took|duration|seconds|peak|rss|memory)(?:_\w+)?["' :=]+"""
_OWN_COST = re.compile(rf"(?i)({_LABEL}){_NUMBER}(?:{_UNIT})?|(?<![\w.]){_NUMBER}{_UNIT}")
_WORD = re.compile(r"[-+]?\w+(?:[.:-]\w+)*|\S")
_SHOWN = 160  # characters of a line


def first_difference(sealed: Sequence[str], patched: str) -> str | None:
    """The first line at which `patched` departs from what all of the `sealed` outputs share, if any."""
    outputs, after = [_lines(each) for each in sealed], _lines(patched)
    varies = any(lines != outputs[0] for lines in outputs) or _ANY in "".join(outputs[0])
    if varies and any(len(lines) != len(after) for lines in outputs):  # so no line has a place of its own
        kept = set(after)
        lost = [line for line in steady_lines(sealed) if line not in kept]
        return f"This line is gone: {_shown(lost[0], 0)}" if lost else None
    for number, (versions, line) in enumerate(zip_longest(zip(*outputs), after), 1):
        if versions is None or line is None or not _fits(versions, line):
            old = versions[0] if versions else None
            at = next((at for at, (a, b) in enumerate(zip(old or "", line or "")) if a != b), 0)
            return (
                f"Line {number} of its output differs.\nbefore: {_shown(old, at)}\nafter:  {_shown(line, at)}"
            )
    return None


def steady_lines(sealed: Sequence[str]) -> list[str]:
    """The lines that every output has, but for blank ones and those that tell of a cost."""
    first, *others = map(_lines, sealed)
    shared = set(first).intersection(*others)
    return [line for line in first if line in shared and line.strip() and _ANY not in line]


def is_guarded(sealed: Sequence[str]) -> bool:
    """Whether the steady part could hold a result. A heading above a line that varies does not."""
    steady = steady_lines(sealed)
    is_whole = all([line for line in _lines(each) if line.strip()] == steady for each in sealed)
    return bool(steady) and (is_whole or any(re.search(r"\d", line) for line in steady))


def _lines(output: str) -> list[str]:
    return _OWN_COST.sub(rf"\1{_ANY}", output.replace(_ANY, "...")).splitlines()


def _fits(versions: Sequence[str], line: str) -> bool:
    """Of a line that varies, the words that never do must still be there."""
    if len(set(versions)) == 1:
        return line == versions[0] or (_ANY in line and line.split() == versions[0].split())
    rows, words = [_WORD.findall(each) for each in versions], _WORD.findall(line)
    if any(len(row) != len(words) for row in rows):
        return set(rows[0]).intersection(*rows) <= set(words)
    return all(len(set(column)) > 1 or word == column[0] for column, word in zip(zip(*rows), words))


def _shown(line: str | None, at: int) -> str:
    if line is None:
        return "(no such line)"
    start = max(at - _SHOWN // 2, 0)
    return "…" * bool(start) + one_line(line[start : start + _SHOWN])
