"""Content stored under its SHA-256: home's sealed files, and the host's cache."""

from __future__ import annotations

import hashlib
import json
import os
from typing import Iterable, Iterator

from remote_spike.portable import files


class Damaged(Exception):
    """Content is missing, or is not what its hash says."""


def key_of(value: object) -> str:
    """A name under which a note about a JSON value can lie among the content."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


class Objects:
    """Anything may have written here, so content is checked against its hash whenever it is used."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def path(self, digest: str) -> str:
        return f"{self.folder}/{digest}"

    def has(self, digest: str) -> bool:
        return os.access(self.path(digest), os.F_OK)

    def add(self, pieces: Iterable[bytes]) -> tuple[int, str]:
        """Store content, and return its size and hash."""
        draft = f"{self.folder}/{os.urandom(8).hex()}.draft"
        digest, sizes = hashlib.sha256(), []

        def counted() -> Iterator[bytes]:
            for piece in pieces:
                digest.update(piece)
                sizes.append(len(piece))
                yield piece

        try:
            files.write(draft, counted(), 0o600)
            os.replace(draft, self.path(digest.hexdigest()))
        except BaseException:
            files.remove(draft)
            raise
        return sum(sizes), digest.hexdigest()

    def adopt(self, path: str, digest: str) -> None:
        """Move in a file that is known to have this hash."""
        os.makedirs(self.folder, exist_ok=True)
        os.replace(path, self.path(digest))

    def read(self, digest: str) -> Iterator[bytes]:
        """The content in pieces. Raises Damaged after the last one if it was wrong, and forgets it."""
        found = hashlib.sha256()
        try:
            for piece in files.read(self.path(digest)):
                found.update(piece)
                yield piece
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError):
            pass  # any other error, such as too many open files, says nothing of the content
        if found.hexdigest() != digest:
            files.remove(self.path(digest))
            raise Damaged(digest)
