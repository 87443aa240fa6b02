"""A `Read` that can also give a file in pieces, for the few steps that must see all of a huge one."""

from __future__ import annotations

import io
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

from remote_spike.portable.changes import Entry, Read


@dataclass(frozen=True)
class Reader:
    pieces: Callable[[Entry], Iterable[bytes]]

    def __call__(self, entry: Entry) -> bytes:
        return whole(self.pieces(entry))


@dataclass(frozen=True)
class Content:
    """A loop over it gives a file's bytes, in pieces."""

    entry: Entry
    read: Read

    def __iter__(self) -> Iterator[bytes]:
        return iter(pieces_of(self.entry, self.read))


def whole(pieces: Iterable[bytes]) -> bytes:
    content = io.BytesIO()  # unlike a join, it never holds them twice
    content.writelines(pieces)
    return content.getvalue()


@contextmanager
def opened(pieces: Iterable[bytes]) -> Iterator[IO[bytes]]:
    """The pieces as a temporary file, to be read from its start."""
    with tempfile.TemporaryFile() as file:
        file.writelines(pieces)
        file.flush()
        file.seek(0)
        yield file


def pieces_of(entry: Entry, read: Read) -> Iterable[bytes]:
    return read.pieces(entry) if isinstance(read, Reader) else [read(entry)]
