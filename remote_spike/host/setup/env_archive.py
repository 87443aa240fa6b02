"""What a set-up made, as one piece of content in the cache, to be laid out again in another job's folder."""

from __future__ import annotations

import mmap
import os
import stat
from typing import Any, BinaryIO, Iterator, Mapping, Sequence

from remote_spike.host.layout import JobFolder
from remote_spike.portable import files


def pack(job: JobFolder, made: Mapping[str, os.stat_result]) -> dict[str, Any]:
    """`made` is by path in the job's folder. A row is path, mode, size, mtime, and if it names the job."""
    rows: list[Any] = []

    def pieces() -> Iterator[bytes]:
        for path, status in made.items():
            size, names_job = 0, False
            if not stat.S_ISDIR(status.st_mode):
                edge = b""
                for piece in files.read(job.path(path)):
                    names_job = names_job or _mark(job.id) in edge + piece
                    size, edge = size + len(piece), piece[-len(_mark(job.id)) :]
                    yield piece
            rows.append((path, status.st_mode, size, status.st_mtime_ns, names_job))

    return {"content": job.cache.add(pieces())[1], "rows": rows, "job": job.id}


def unpack(job: JobFolder, packed: Mapping[str, Any], content: BinaryIO, in_the_way: Sequence[str]) -> None:
    """Every file is a copy of its own. Job ids are of one length, so even a program's paths can be mended."""
    for path in in_the_way:
        files.remove(job.path(path))
    old, new = _mark(packed["job"]), _mark(job.id)
    for path, mode, size, _, names_job in packed["rows"]:
        place = f"{job.folder}/{path}"
        if stat.S_ISDIR(mode):
            os.makedirs(place, exist_ok=True)
        elif stat.S_ISLNK(mode):
            os.symlink(content.read(size).replace(old, new), place)
        else:
            whole = size <= files.CHUNK_BYTES
            pieces = [content.read(size).replace(old, new)] if whole else _next(content, size)
            files.write(place, pieces, 0o600, os.O_EXCL)
            if names_job and not whole:
                _replace_in(place, old, new)
    # Last, and from the inside out: a folder may be closed to writing, and each new file changes its date.
    for path, mode, _, written, _ in reversed(packed["rows"]):
        if not stat.S_ISLNK(mode):
            os.chmod(f"{job.folder}/{path}", stat.S_IMODE(mode))
            os.utime(f"{job.folder}/{path}", ns=(written, written))  # bytecode and make go by it


def _mark(job: str) -> bytes:
    return f"/jobs/{job}".encode()


def _next(content: BinaryIO, size: int) -> Iterator[bytes]:
    for start in range(0, size, files.CHUNK_BYTES):
        yield content.read(min(files.CHUNK_BYTES, size - start))


def _replace_in(path: str, old: bytes, new: bytes) -> None:
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        at = 0
        while (at := content.find(old, at)) >= 0:
            content[at : at + len(old)] = new
            at += len(old)
