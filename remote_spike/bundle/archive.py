"""A bundle's container: a zip of a few named members, never unpacked under their names."""

from __future__ import annotations

import struct
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

from remote_spike.model.errors import SpikeError
from remote_spike.model.limits import KB
from remote_spike.portable.files import CHUNK_BYTES
from remote_spike.portable.text import one_line, size
from remote_spike.tree.patch_text import Section, Spool, Text
from remote_spike.tree.reading import opened

RAISE_LIMITS = "If that is expected, raise the [limits] in config.toml."
_END = struct.Struct("<4s8xL6x")  # the record that ends a zip: its mark, and the size of the members' table
_END_MARK, _ZIP64_MARK = b"PK\x05\x06", b"PK\x06\x07"
# zipfile puts no bound on what the other methods unpack to.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError, struct.error)


def malformed(detail: str) -> SpikeError:
    return SpikeError("bad_bundle", one_line(detail), "Ask for a new one, made by `remote-spike bundle`.")


def too_big(what: str, limit: int) -> SpikeError:
    return SpikeError("bundle_too_big", f"{what} is larger than {size(limit)}.", RAISE_LIMITS)


def pack(members: Mapping[str, Iterable[bytes]]) -> Section:
    """A zip in a temporary file. The same members always give the same bytes."""
    with tempfile.TemporaryFile() as file:
        with zipfile.ZipFile(file, "w") as archive:
            for name, pieces in members.items():
                member = zipfile.ZipInfo(name)
                member.external_attr, member.compress_type = 0o100644 << 16, zipfile.ZIP_DEFLATED
                with archive.open(member, "w") as stream:
                    stream.writelines(pieces)
        file.flush()
        return Section(Text(file), 0, file.tell())


def unpack(path: Path, limit: int, member_limits: Mapping[str, int]) -> dict[str, Section]:
    """Only the members that have a limit may be there, each once. Each is the whole of its text."""
    members: dict[str, Section] = {}
    name = "table of contents"
    try:
        with opened(_read(path, limit)) as file, zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                name = member.orig_filename
                if name not in member_limits or name in members or member.compress_type not in _METHODS:
                    raise malformed(f"The bundle holds a member that does not belong in one: {name[:200]}")
                if member.file_size > member_limits[name]:
                    raise too_big(f"The bundle's {name}", member_limits[name])
                with archive.open(member) as stream:
                    members[name] = Spool().keep(iter(partial(stream.read, CHUNK_BYTES), b""))
    except (*_DAMAGE, OSError) as error:
        raise malformed(f"The bundle's {name} is damaged: {str(error)[:200]}") from error
    return members


def _read(path: Path, limit: int) -> Iterator[bytes]:
    end, room = b"", limit
    try:
        with path.open("rb") as stream:
            while room >= 0 and (piece := stream.read(CHUNK_BYTES)):
                end, room = end[-42:] + piece, room - len(piece)
                yield piece
    except OSError as error:
        raise SpikeError(
            "bad_bundle", f"{path} cannot be read: {error.strerror}.", "Check the path."
        ) from error
    if room < 0:
        raise too_big(str(path), limit)
    # zipfile would load a table of millions of members before we could count them.
    mark, table = _END.unpack(end[-_END.size :].rjust(_END.size))
    if mark != _END_MARK or table > 64 * KB or end[-42:-38] == _ZIP64_MARK:
        raise malformed(f"{path} is not a bundle, or was cut short.")
