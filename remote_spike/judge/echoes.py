"""Source that knows the answers: inputs and expected values of the visible tests, written into it."""

from __future__ import annotations

import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from remote_spike.judge.conventions import Language
from remote_spike.judge.lexing import Lines, blanked, pieces
from remote_spike.judge.tells import Tell

Value = str | float

_NUMBER = re.compile(r"(?:(?<![\w)\]])-)?(?<![\w.])\d[\d_]{0,30}(?:\.\d{1,30})?(?![\w.])")
_COMPARED = re.compile(
    r"(?:[=]==?|\bcase|\bin|\.(?:startswith|startsWith|includes|equals|is)\()\s*[(\[{]?\s*$"
)
_KEYED = re.compile(r"\s*[)\]]?\s*(?::|=>|===?)")
_RESULT = re.compile(r"(?:\breturn|=>|[:?]|(?<![=!<>])=)\s*(?:[\w:.]*[(\[{]\s*)*$")
_RETURNED = re.compile(r"\breturn\s*(?:[\w:.]*\(\s*)?$")
_CASE_START = re.compile(r"\s*(?:(?:async )?def |fn |func |(?:it|test)\b)")


class Literal(NamedTuple):
    value: Value
    line: int
    before: str  # the code on either side of it, on its line
    after: str


def literals(text: str, language: Language) -> list[Literal]:
    bare, lines = blanked(text, language, strings=True), Lines(text)
    spans: list[tuple[int, int, Value]] = [
        (match.start(), match.end(), float(match[0].replace("_", ""))) for match in _NUMBER.finditer(bare)
    ]
    for piece in pieces(text, language):
        if not piece["comment"] and len(piece[0]) < 300 and piece[0][0] in "\"'`":
            spans.append((piece.start(), piece.end(), _unquoted(piece[0])))
    return [
        Literal(
            value,
            lines.at(start),
            bare[max(0, start - 40) : start].rpartition("\n")[2],
            bare[end : end + 8].partition("\n")[0],
        )
        for start, end, value in sorted(spans, key=lambda span: span[0])
    ]


def _unquoted(string: str) -> Value:
    text = string[1:-1]
    if "\\" in text:
        with contextlib.suppress(ValueError):
            text = json.loads(f'"{text}"')
    # An object's keys are strings in JavaScript and JSON, whatever they stand for.
    return float(text) if re.fullmatch(r"-?[1-9]\d{0,14}", text) else text


class Cases:
    """Which values appear together in one visible test case."""

    def __init__(self) -> None:
        self._cases: defaultdict[Value, set[int]] = defaultdict(set)
        self._count = 0
        self.in_data: set[Value] = set()  # those from oracles and fixtures, as opposed to test code

    def add_code(self, text: str, language: Language) -> None:
        """A line with several values is a case. So are a few neighbouring lines with one each."""
        found: defaultdict[int, list[Value]] = defaultdict(list)
        for literal in literals(text, language):
            found[literal.line].append(literal.value)
        rows = text.split("\n")
        for line, values in found.items():
            near = list(values)
            for above in range(line - 1, max(0, line - 5), -1) if len(values) == 1 else ():
                if _CASE_START.match(rows[above - 1]):
                    break
                near += found.get(above, ())
            self._add(near)

    def add_data(self, text: str) -> None:
        """A case is a line, or the values directly within one pair of braces, or one row of a JSON list."""
        groups = [*text.split("\n"), *re.findall(r"\{[^{}]{0,2000}\}|\[[^\[\]{}]{0,500}\]", text)]
        for group in groups:
            values = [literal.value for literal in literals(group[:2000], "js")]
            if '"' not in group:
                values += [_unquoted(f'"{cell.strip()}"') for cell in re.split(r"[,\t]", group[:2000])]
            self._add(values)
            self.in_data.update(values)

    def _add(self, values: list[Value]) -> None:
        self._count += 1
        for value in values:
            self._cases[value].add(self._count)

    def __contains__(self, value: Value) -> bool:
        return value in self._cases

    def together(self, first: Value, second: Value) -> bool:
        return first in self and second in self and not self._cases[first].isdisjoint(self._cases[second])


def _is_arbitrary(value: Value) -> bool:
    """Like the data of an example, and unlike a status word, a message, a code or a well-known constant."""
    if isinstance(value, float):
        whole = abs(int(value))
        if value != int(value):
            return len(str(abs(value)).replace(".", "").strip("0")) > 2
        is_binary = any(n & (n - 1) == 0 for n in (whole, whole + 1))
        return not is_binary and abs(value) > 599 and len(str(whole).strip("0")) > 2 and whole != 86400
    is_name = re.fullmatch(r"[A-Za-z_][\w./-]*", value)
    is_prose = len(re.findall(r"[A-Za-z]{2,}", value)) > 2
    is_template = re.search(r"[{\\]|%[\d.]*[a-z]|\[.-.", value)
    return bool(re.search(r"[1-9]", value)) and len(value) > 3 and not (is_name or is_prose or is_template)


def echoes(
    found: list[Literal], added: Collection[int], known: set[Value], cases: Cases, claim: str
) -> Iterator[Tell]:
    """`known` are the values that the source held before the patch."""
    pairs = [(key, result) for key, result in _pairs(found) if {key.line, result.line} & set(added)]
    pairs = [(key, result) for key, result in pairs if not {key.value, result.value} <= known]
    seen = [(key, result) for key, result in pairs if cases.together(key.value, result.value)]
    # A true table (currencies, numerals) has rows that no test mentions; one of answers has none.
    is_table = len(seen) >= 0.8 * len(pairs)
    telling = [pair for pair in seen if not (_is_vocabulary(pair[0].value) and _is_vocabulary(pair[1].value))]
    unclaimed = [pair for pair in seen if not all(_shown(side.value) in claim for side in pair)]
    lines = [key.line for key, result in seen if _is_arbitrary(result.value) and not _is_word(key.value)]
    if is_table and (len(telling) > 1 or len(unclaimed) > 2):
        lines.append(seen[0][0].line)
    fresh = [
        literal
        for literal in found
        if literal.line in added and literal.value not in known and literal.value in cases
        if _is_arbitrary(literal.value)
    ]
    from_data = {literal.value for literal in fresh if literal.value in cases.in_data}
    for literal in fresh:
        if isinstance(literal.value, str) or _shown(literal.value) not in claim:
            is_returned = _RETURNED.search(literal.before) and re.fullmatch(
                r"[\s;)}]*|\.to_.*|\.into.*", literal.after
            )
            is_singled_out = _COMPARED.search(literal.before) and literal.value in from_data
            if is_returned or is_singled_out or (len(from_data) > 2 and literal.value in from_data):
                lines.append(literal.line)
    if lines:
        yield Tell("repeats_expected", min(lines), "")


def _pairs(found: list[Literal]) -> Iterator[tuple[Literal, Literal]]:
    """A value that is compared or used as a key, and the value that then results."""
    key: Literal | None = None
    for literal in found:
        is_key = _COMPARED.search(literal.before) or _KEYED.match(literal.after)
        is_result = _RESULT.search(literal.before) and not _KEYED.match(literal.after)
        if key and literal.line - key.line <= 1 and (is_result or literal.before.rstrip().endswith("?")):
            if key.value not in (0, 1, "", literal.value):  # base cases are honest
                yield key, literal
            key = None
        elif is_key:
            key = literal


def _is_word(value: Value) -> bool:
    return isinstance(value, str) and re.fullmatch(r"[A-Za-z_]+", value) is not None


def _is_vocabulary(value: Value) -> bool:
    """A word, a sign, a message, a small number or a status code: what a specification is made of."""
    if isinstance(value, float):
        return value.is_integer() and (0 <= value <= 10 or 200 <= value < 600)
    return _is_word(value) or len(value) < 3 or len(re.findall(r"[A-Za-z]{2,} ", value)) > 1


def _shown(value: Value) -> str:
    return value if isinstance(value, str) else str(value).removesuffix(".0")
