"""Logs of bounded size that only ever grow, so that a reader can resume at an offset."""

from __future__ import annotations

import contextlib
import json
import os
import re
from typing import BinaryIO, Iterable, Iterator, Mapping

DISK_FULL = "\n[the disk was full as this step ended]\n"
WAITING = b"[waiting for the services' port, which another run has]\n"

_COPY_BYTES = 2**20


class CappedLog:
    """Keeps the first and last half of `limit` bytes. A full disk loses log text, never the run.

    The tail waits in a ring on disk, and is appended on `close`.
    """

    def __init__(self, path: str, limit: int) -> None:
        self._path = path
        self._half = max(limit // 2, 1)
        self._file = open(path, "ab", buffering=0)  # noqa: SIM115
        self._room = self._half
        self._ring: BinaryIO | None = None
        self._overflow = 0

    def write(self, data: bytes) -> None:
        head, rest = data[: self._room], data[self._room :]
        self._room -= len(head)
        with contextlib.suppress(OSError):
            if head:
                self._file.write(head)
            while rest:
                at = self._overflow % self._half
                written = os.pwrite(self._open_ring().fileno(), rest[: self._half - at], at)
                self._overflow += written
                rest = rest[written:]

    def close(self) -> None:
        with contextlib.suppress(OSError), self._file:
            if self._ring:
                with self._ring:
                    self._append_tail(self._ring.fileno())

    def _open_ring(self) -> BinaryIO:
        if not self._ring:
            self._ring = open(self._path + ".tail", "w+b", buffering=0)  # noqa: SIM115
            os.unlink(self._path + ".tail")
        return self._ring

    def _append_tail(self, ring: int) -> None:
        omitted = max(self._overflow - self._half, 0)
        if omitted:
            self._file.write(f"\n[{omitted:,} bytes left out]\n".encode())
        oldest = self._overflow % self._half if omitted else 0
        for start, end in ((oldest, self._half), (0, oldest)):
            for at in range(start, end, _COPY_BYTES):
                self._file.write(os.pread(ring, min(_COPY_BYTES, end - at), at))


class Redactor:
    """Replaces secret values with their names, also where one straddles two reads."""

    def __init__(self, secrets: Mapping[str, str]) -> None:
        # Agents log in JSON, where a quote, a backslash or a line break is spelled differently.
        names = {
            os.fsencode(form): f"[{name}]".encode()
            for name, value in secrets.items()
            for form in (value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1])
            if form
        }
        self._names = names
        self._any = re.compile(b"|".join(map(re.escape, sorted(names, key=len, reverse=True))))
        self._held = b""

    def whole(self, data: bytes) -> bytes:
        return self._any.sub(lambda found: self._names[found[0]], data) if self._names else data

    def feed(self, data: bytes) -> bytes:
        """The next piece of a stream; an empty piece ends it. What may yet become a secret is held back."""
        text = self._held + data
        cut = len(text) - (max((_overlap(text, value) for value in self._names), default=0) if data else 0)
        if cut < len(text):
            cut = next(
                (each.start() for each in self._any.finditer(text) if each.start() < cut < each.end()), cut
            )
        self._held = text[cut:]
        return self.whole(text[:cut])

    def stream(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        yield from map(self.feed, pieces)
        yield self.feed(b"")


def _overlap(text: bytes, value: bytes) -> int:
    """How much of the start of `value` ends `text`."""
    return next((n for n in range(len(value) - 1, 0, -1) if text.endswith(value[:n])), 0)
