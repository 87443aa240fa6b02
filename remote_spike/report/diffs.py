"""A git patch as files of numbered, highlighted lines, with each warning at its line."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.token import Token
from pygments.util import ClassNotFound

from remote_spike.model.verdict import Finding
from remote_spike.report.facts import clipped
from remote_spike.tree.diffing import by_file
from remote_spike.tree.patch_text import measure

_MOST_PIECES = 8  # of one file's part of the patch: 2 MB
_MOST_FILES, _MOST_LINES, _MOST_LINES_IN_FILE, _LONGEST_LINE = 300, 6_000, 1_500, 1_000
_LONGEST_LEXED = 20_000  # a lexer can take quadratic time, and an agent wrote its input
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_KINDS = {"+": "added", "-": "removed", " ": "same"}
_REMARKS = re.compile(r"(?m)^(?:new file|deleted file|new mode \d+|GIT (?=binary)(binary))")
_STYLES = (
    (Token.Comment, "comment"),
    (Token.Keyword, "keyword"),
    (Token.Operator.Word, "keyword"),
    (Token.String, "string"),
    (Token.Number, "number"),
    (Token.Name.Function, "name"),
    (Token.Name.Class, "name"),
    (Token.Name.Tag, "name"),
)


@dataclass
class Line:
    kind: str  # added, removed, same or hunk
    old: int | None
    new: int | None
    pieces: list[tuple[str, str]]  # style and text
    warnings: list[tuple[int, Finding]] = field(default_factory=list)


@dataclass
class File:
    path: str
    remark: str
    added: int = 0
    removed: int = 0
    lines: list[Line] = field(default_factory=list)
    left_out: int = 0
    warnings: list[tuple[int, Finding]] = field(default_factory=list)  # those at no line that is shown


def read(
    patch: Path, warnings: Sequence[Finding], secret_files: Sequence[str], masked: Callable[[str], str]
) -> tuple[list[File], int]:
    """The files that are shown, and how many are not. Warnings keep their number in `warnings`."""
    sections, files, room = by_file(patch), [], _MOST_LINES
    for section in sections[:_MOST_FILES]:
        path, start = section.path, b"".join(islice(section, _MOST_PIECES))
        rest = start[start.find(b"\n") + 1 : start.rfind(b"\n") + 1]
        if path in secret_files:
            files.append(File(path, "a secret, so not shown"))
            continue
        header, *hunks = re.split(r"(?m)^(?=@@ )", masked(rest.decode("utf-8", "surrogateescape")))
        file = File(masked(path), ", ".join(m[1] or m[0] for m in _REMARKS.finditer(header)))
        own = [(number, warning) for number, warning in enumerate(warnings) if warning.path == file.path]
        _fill(file, hunks, own, max(min(room, _MOST_LINES_IN_FILE), 0))
        if hunks and len(start) < section.end - section.start:
            whole = measure(path, section)
            file.left_out += whole.lines_added + whole.lines_removed - file.added - file.removed
            file.added, file.removed = whole.lines_added, whole.lines_removed
        room -= len(file.lines)
        files.append(file)
    return files, len(sections) - len(files)


def _fill(file: File, hunks: list[str], warnings: list[tuple[int, Finding]], room: int) -> None:
    """Past `room`, only the lines that a warning names are kept."""
    lexer, named = _lexer(file.path), {warning.line for _, warning in warnings}
    for hunk in hunks:
        lines = list(_lines(hunk))
        file.added += sum(line.kind == "added" for line in lines)
        file.removed += sum(line.kind == "removed" for line in lines)
        left = max(room - len(file.lines), 0)
        shown = lines[:left] + [line for line in lines[left:] if line.new and line.new in named]
        file.left_out += len(lines) - len(shown)
        file.lines += shown
        if lexer:
            _highlight([line for line in shown if line.old], lexer)
            _highlight([line for line in shown if line.new], lexer)
    by_number = {line.new: line for line in file.lines if line.new}
    for number, warning in warnings:
        by_number.get(warning.line or 0, file).warnings.append((number, warning))


def _lines(hunk: str) -> Iterator[Line]:
    head, *rows = hunk.removesuffix("\n").split("\n")
    start = _HUNK.match(head)
    old, new = (int(start[1]), int(start[2])) if start else (1, 1)
    yield Line("hunk", None, None, [("", clipped(head, _LONGEST_LINE))])
    for row in rows:
        kind = _KINDS.get(row[:1], "hunk")
        in_old, in_new = kind in ("same", "removed"), kind in ("same", "added")
        text = clipped(row[1:].removesuffix("\r"), _LONGEST_LINE)
        yield Line(kind, old if in_old else None, new if in_new else None, [("", text)])
        old, new = old + in_old, new + in_new


def _lexer(path: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(path, stripnl=False)
    except ClassNotFound:
        return None


def _highlight(lines: list[Line], lexer: Lexer) -> None:
    """One side of a hunk is lexed whole, for the strings and comments that span lines."""
    texts = ["".join(text for _, text in line.pieces) for line in lines]
    if sum(map(len, texts)) > _LONGEST_LEXED:
        return
    rows: list[list[tuple[str, str]]] = [[]]
    for token, value in lexer.get_tokens("\n".join(texts) + "\n"):
        style = next((name for parent, name in _STYLES if token in parent), "")
        first, *others = value.split("\n")
        rows[-1].append((style, first))
        rows += [[(style, text)] for text in others]
    for line, text, pieces in zip(lines, texts, rows, strict=False):
        if "".join(piece for _, piece in pieces) == text:  # colour must never change what a line says
            line.pieces = [piece for piece in pieces if piece[1]]
