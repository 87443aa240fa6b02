"""A `Read` that can also give a file in pieces, for the few steps that must see all of a huge one."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from remote_spike.portable.changes import Entry, Read


@dataclass(frozen=True)
class Reader:
    pieces: Callable[[Entry], Iterable[bytes]]

    def __call__(self, entry: Entry) -> bytes:
        return whole(self.pieces(entry))


def whole(pieces: Iterable[bytes]) -> bytes:
    content = io.BytesIO()  # unlike a join, it never holds them twice
    content.writelines(pieces)
    return content.getvalue()


def pieces_of(entry: Entry, read: Read) -> Iterable[bytes]:
    return read.pieces(entry) if isinstance(read, Reader) else [read(entry)]
