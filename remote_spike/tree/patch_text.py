"""Take apart a patch that git wrote, a piece at a time."""

from __future__ import annotations

import os
import re
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import IO

from remote_spike.portable.changes import Change, FileDiff, Read
from remote_spike.portable.files import CHUNK_BYTES
from remote_spike.tree.reading import pieces_of

NO_NEWLINE = b"\\ No newline at end of file\n"
ROW_LENGTHS = b" ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"  # as a binary patch spells 1 to 52
_HEADER = b"\ndiff --git "
_HUNK = re.compile(rb"@@ -\S+ \+(\d+)")
_GOES_ON = b">"  # stands for the sign of a line's later parts
_LONGEST_HEAD = 2**16  # two quoted paths, and the lines about their modes


class Text:
    """A file that is read at offsets, by any thread. It is closed when nothing refers to it any more."""

    def __init__(self, file: IO[bytes]) -> None:
        self._fd = os.dup(file.fileno())
        self.size = os.fstat(self._fd).st_size
        weakref.finalize(self, os.close, self._fd)

    def read(self, start: int, count: int) -> bytes:
        return os.pread(self._fd, count, start)

    def find(self, pattern: bytes) -> Iterator[tuple[int, re.Match[bytes]]]:
        """Each match of a pattern that spans at most 64 bytes, and where it starts."""
        for at in range(0, self.size, CHUNK_BYTES):
            found = re.finditer(pattern, self.read(at, CHUNK_BYTES + 64))
            yield from ((at + match.start(), match) for match in found if match.start() < CHUNK_BYTES)


class Spool(Text):
    """A temporary file that keeps what is too large to hold."""

    def __init__(self) -> None:
        with tempfile.TemporaryFile() as file:
            super().__init__(file)

    def keep(self, pieces: Iterable[bytes]) -> Section:
        with open(self._fd, "ab", closefd=False) as file:
            start = file.tell()
            file.writelines(pieces)
            self.size = file.tell()
        return Section(self, start, self.size)


@dataclass(frozen=True)
class Section:
    """One file's part of a patch. A loop over it gives its bytes, in pieces."""

    text: Text
    start: int
    end: int

    def __iter__(self) -> Iterator[bytes]:
        for at in range(self.start, self.end, CHUNK_BYTES):
            yield self.text.read(at, min(CHUNK_BYTES, self.end - at))

    @property
    def head(self) -> bytes:
        return self.text.read(self.start, min(_LONGEST_HEAD, self.end - self.start))

    @property
    def path(self) -> str:
        """From `diff --git a/NAME b/NAME`, where git has quoted both or neither."""
        names = self.head.partition(b"\n")[0][len(_HEADER) - 1 :]
        name = names[: len(names) // 2]
        if name.startswith(b'"'):
            name = name[1:-1].decode("unicode_escape", "replace").encode("latin-1", "replace")
        return os.fsdecode(name[2:])


@dataclass(frozen=True)
class Whole:
    """A loop over it gives the one hunk of a new or deleted file, unless that is binary."""

    change: Change
    read: Read

    def __iter__(self) -> Iterator[bytes]:
        sign, entry = (b"+", self.change.after) if self.change.after else (b"-", self.change.before)
        if entry and not any(b"\0" in piece for piece in pieces_of(entry, self.read)):
            ahead = b"@@ -1 +1 @@\n" + sign  # a line's sign waits for its first byte
            for piece in pieces_of(entry, self.read):
                for part in (piece[at : at + CHUNK_BYTES] for at in range(0, len(piece), CHUNK_BYTES)):
                    yield ahead + part.removesuffix(b"\n").replace(b"\n", b"\n" + sign)
                    ahead = b"\n" + sign if part.endswith(b"\n") else b""
            yield b"\n"


def parts(text: Text) -> list[Section]:
    """One for each header. A file that became a link has two: it is deleted, and then added."""
    starts = [0] * bool(text.size) + [at + 1 for at, _ in text.find(_HEADER)]
    return [Section(text, *span) for span in pairwise([*starts, text.size])]


def sections(text: Text) -> list[Section]:
    """One for each file."""
    groups = (list(group) for _, group in groupby(parts(text), lambda section: section.path))
    return [Section(text, group[0].start, group[-1].end) for group in groups]


def text_of(patch: bytes | Path) -> Text:
    if isinstance(patch, bytes):
        return Spool().keep([patch]).text
    with patch.open("rb") as file:
        return Text(file)


def measure(path: str, patch: Iterable[bytes], as_text: Iterable[bytes] | None = None) -> FileDiff:
    """Each unbroken run of added and removed lines is what git, given no context, calls a hunk."""
    hunks, counts, in_run = 0, {b"+": 0, b"-": 0}, False
    for sign, _, _, goes_on in _rows(as_text or patch):
        if sign in counts and not goes_on:
            hunks += not in_run
            counts[sign] += 1
        in_run = sign in counts
    return FileDiff(path, patch, max(hunks, 1), _Added(as_text or patch), counts[b"+"], counts[b"-"])


@dataclass(frozen=True)
class _Added:
    patch: Iterable[bytes]

    def __iter__(self) -> Iterator[tuple[int, str]]:
        for sign, number, row, _ in _rows(self.patch):
            if sign == b"+":
                yield number, row[1:].removesuffix(b"\r").decode("utf-8", "replace")


def _rows(patch: Iterable[bytes]) -> Iterator[tuple[bytes, int, bytes, bool]]:
    """The hunks' lines: each with its sign, its number in the new file, and whether it is a later part."""
    number, sign = 0, b""  # no sign within a header
    for row in _lines(patch):
        first = row[:1]
        if first == b"@" and (start := _HUNK.match(row)):
            number, sign = int(start[1]) - 1, first
        elif not sign or first == b"\\":
            continue
        elif first in (b"+", b" ", b"-"):
            number, sign = number + (first != b"-"), first
        elif first != _GOES_ON:
            sign = b""
        yield sign, number, row, first == _GOES_ON


def _lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for piece in pieces:
        *whole, rest = (rest + piece).split(b"\n")
        yield from whole
        if len(rest) > CHUNK_BYTES:
            yield rest
            rest = _GOES_ON
