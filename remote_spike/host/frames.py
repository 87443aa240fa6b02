"""The wire format: versioned, length-prefixed frames, each a JSON head and a binary body.

A request opens a stream by choosing an id, and its replies carry that id. Stream 0 is for heartbeats and
for errors, which end the connection.
"""

from __future__ import annotations

import json
import struct
import zlib
from typing import Any, Callable, NamedTuple

VERSION = 1
# A login script may print first, so the host's frames start after this.
MARKER = b"\0remote-spike\0"
HEARTBEAT_SECONDS = 2.0

_HEADER = struct.Struct("!BBIII")  # version, flags, stream, head length, body length
_COMPRESSED = 1
_SAMPLE_BYTES = 4096
Compress = Callable[[bytes, int], bytes]  # as `zlib.compress`


class FrameError(Exception):
    """The bytes are not frames, or not of a size that we accept."""


class Frame(NamedTuple):
    stream: int
    head: dict[str, Any]
    body: bytes


def encode(
    stream: int, head: dict[str, Any], body: bytes = b"", compress: Compress | None = zlib.compress
) -> bytes:
    flags = 0
    if compress and len(body) > _SAMPLE_BYTES and _shrinks(body, compress):
        flags, body = _COMPRESSED, compress(body, 1)
    text = json.dumps(head, separators=(",", ":")).encode()
    return b"".join((_HEADER.pack(VERSION, flags, stream, len(text), len(body)), text, body))


def _shrinks(body: bytes, compress: Compress) -> bool:
    middle = (len(body) - _SAMPLE_BYTES) // 2
    return len(compress(body[middle : middle + _SAMPLE_BYTES], 1)) < 0.9 * _SAMPLE_BYTES


class Decoder:
    """Bytes in, frames out. No frame, packed or unpacked, may exceed `limit`."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._buffer = bytearray()

    def feed(self, data: bytes) -> None:
        self._buffer += data

    @property
    def unread(self) -> bytes:
        return bytes(self._buffer)

    def next(self) -> Frame | None:
        if len(self._buffer) < _HEADER.size:
            return None
        version, flags, stream, head_size, body_size = _HEADER.unpack_from(self._buffer)
        if version != VERSION or flags & ~_COMPRESSED:
            raise FrameError(f"expected a frame of version {VERSION}, found {bytes(self._buffer[:16])!r}")
        if head_size + body_size > self._limit:
            raise FrameError(f"a frame of {head_size + body_size:,} bytes is over the limit")
        split = _HEADER.size + head_size
        if len(self._buffer) < split + body_size:
            return None
        with memoryview(self._buffer) as view:
            head, body = bytes(view[_HEADER.size : split]), bytes(view[split : split + body_size])
        del self._buffer[: split + body_size]
        return Frame(stream, _parse(head), self._unpack(body) if flags else body)

    def _unpack(self, body: bytes) -> bytes:
        unpacker = zlib.decompressobj()
        try:
            data = unpacker.decompress(body, self._limit)
        except zlib.error as error:
            raise FrameError(f"a frame does not unpack: {error}") from error
        if not unpacker.eof:
            raise FrameError("a frame is cut short, or unpacks to more than the limit")
        return data


def _parse(text: bytes) -> dict[str, Any]:
    try:
        head = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FrameError("a frame's head is not JSON") from error
    if not isinstance(head, dict) or not isinstance(head.get("op"), str):
        raise FrameError("a frame's head names no operation")
    return head
