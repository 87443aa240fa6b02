"""The binary patch of an edit to a huge file. Git would take six times the file's size to find it."""

from __future__ import annotations

import base64
import os
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO

from remote_spike.tree.patch_text import ROW_LENGTHS
from remote_spike.tree.reading import opened

_BLOCK_BYTES, _MOST_INSERTED, _ROW_BYTES = 2**14, 127, 52


def blocks(before: Iterable[bytes], after: Iterable[bytes]) -> Iterator[bytes]:
    """Yields the delta that leads forward, and then the one that leads back."""
    with opened(before) as old, opened(after) as new:
        for source, target in ((old, new), (new, old)):
            with opened(_delta(source, target)) as delta, opened(_deflated(delta)) as packed:
                yield b"delta %d\n" % delta.tell()
                for row in iter(partial(packed.read, _ROW_BYTES), b""):
                    yield b"%c%s\n" % (ROW_LENGTHS[len(row)], base64.b85encode(row, pad=True))
            yield b"\n"


def _delta(source: IO[bytes], target: IO[bytes]) -> Iterator[bytes]:
    """A block is copied if it is as far from the file's start as it was, or as far from its end."""
    had, has = (file.seek(0, os.SEEK_END) for file in (source, target))
    for size in (had, has):  # seven bits a byte, the lowest first
        yield bytes(
            size >> at & 0x7F | 0x80 * (size >> at > 0x7F) for at in range(0, size.bit_length() or 1, 7)
        )
    for at in range(0, has, _BLOCK_BYTES):
        block = os.pread(target.fileno(), _BLOCK_BYTES, at)
        for was in (at, at + had - has):
            if 0 <= was < 2**32 and os.pread(source.fileno(), len(block), was) == block:
                yield b"\xff" + was.to_bytes(4, "little") + len(block).to_bytes(3, "little")
                break
        else:
            parts = (block[start : start + _MOST_INSERTED] for start in range(0, len(block), _MOST_INSERTED))
            yield b"".join(b"%c%s" % (len(part), part) for part in parts)


def _deflated(file: IO[bytes]) -> Iterator[bytes]:
    stream = zlib.compressobj(zlib.Z_BEST_SPEED)
    yield from map(stream.compress, iter(partial(file.read, _BLOCK_BYTES), b""))
    yield stream.flush()
