"""Take apart a patch that git wrote, a piece at a time."""

from __future__ import annotations

import os
import re
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import IO

from remote_spike.portable.changes import Change, FileDiff, Read
from remote_spike.portable.files import CHUNK_BYTES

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


@dataclass(frozen=True)
class Section:
    """One file's part of a patch. A loop over it gives its bytes, in pieces."""

    text: Text
    start: int
    end: int
    headers: int = 1  # a file that became a link has two

    def __iter__(self) -> Iterator[bytes]:
        for at in range(self.start, self.end, CHUNK_BYTES):
            yield self.text.read(at, min(CHUNK_BYTES, self.end - at))

    @property
    def head(self) -> bytes:
        return self.text.read(self.start, min(_LONGEST_HEAD, self.end - self.start))

    @property
    def deletes(self) -> bool:
        return self.headers == 1 and self.head.partition(b"\n")[2].startswith(b"deleted file mode ")

    @property
    def path(self) -> str:
        """From `diff --git a/NAME b/NAME`, where git has quoted both or neither."""
        names = self.head.partition(b"\n")[0][len(_HEADER) - 1 :]
        name = names[: len(names) // 2]
        if name.startswith(b'"'):
            name = name[1:-1].decode("unicode_escape").encode("latin-1")
        return os.fsdecode(name[2:])


@dataclass(frozen=True)
class Whole:
    """A loop over it gives the one hunk of a new or deleted file, unless that is binary."""

    change: Change
    read: Read

    def __iter__(self) -> Iterator[bytes]:
        sign, entry = (b"+", self.change.after) if self.change.after else (b"-", self.change.before)
        content = self.read(entry) if entry else b""
        if b"\0" not in content:
            end = len(content) - content.endswith(b"\n")
            yield b"@@ -1 +1 @@\n" + sign
            for at in range(0, end, CHUNK_BYTES):
                yield content[at : min(at + CHUNK_BYTES, end)].replace(b"\n", b"\n" + sign)
            yield b"\n"


def spooled(pieces: Iterable[bytes], file: IO[bytes], text: Text | None = None) -> Section:
    """Append `pieces` to a temporary file, whose `text` may be known, and give them back from there."""
    start = file.tell()
    file.writelines(pieces)
    file.flush()
    return Section(text or Text(file), start, file.tell())


def sections(text: Text) -> list[Section]:
    starts = [0] * bool(text.size)
    for at in range(0, text.size, CHUNK_BYTES):
        piece = text.read(at, CHUNK_BYTES + len(_HEADER) - 1)
        starts += [at + header.start() + 1 for header in re.finditer(_HEADER, piece)]
    found = (Section(text, *span) for span in pairwise([*starts, text.size]))
    groups = (list(group) for _, group in groupby(found, lambda section: section.path))
    return [Section(text, group[0].start, group[-1].end, len(group)) for group in groups]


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
