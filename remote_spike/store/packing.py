"""Seals of old runs, in pieces that they share. Two seals of one project differ in few of their files."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterable
from pathlib import Path

from remote_spike.host.objects import Damaged, Objects
from remote_spike.model.errors import SealDamaged
from remote_spike.store import documents
from remote_spike.store.home import Home

# After one file in 128, chosen by its hash, so that a new or changed file moves no other cut.
_CUT = re.compile(rb'(?<=0[01]"\])')


def pack(home: Home, content: bytes, listing: Path) -> int:
    """Store `content` and a `listing` of its pieces. Returns the bytes that this added."""
    pieces, names, added = _pieces(home), [], 0
    for piece in map(zlib.compress, _CUT.split(content)):
        names.append(name := documents.digest(piece).partition(":")[2])
        if not pieces.has(name):
            added += len(piece)
            documents.write(home.folder("seals") / name, piece, durable=True)
    documents.write(listing, documents.wrap(names), durable=True)
    return added + listing.stat().st_size


def unpack(home: Home, listing: Path) -> bytes:
    try:
        return b"".join(zlib.decompress(b"".join(_pieces(home).read(name))) for name in _names(listing))
    except Damaged:
        raise SealDamaged(f"A piece that {listing} names is missing or altered.") from None


def unused(home: Home, listings: Iterable[Path]) -> list[str]:
    """The paths of the pieces that none of these names."""
    used = {name for listing in listings for name in _names(listing)}
    return [_pieces(home).path(name) for name in set(os.listdir(home.folder("seals"))) - used]


def _pieces(home: Home) -> Objects:
    return Objects(str(home.root / "seals"))


def _names(listing: Path) -> list[str]:
    return list(documents.unwrap(listing.read_bytes(), listing))
