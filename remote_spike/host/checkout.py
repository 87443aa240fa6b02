"""Build a job's workspace from the cache, and from the content that the cache lacks."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any, Iterable

from remote_spike.host import gc, transfer
from remote_spike.host.frames import Frame
from remote_spike.host.layout import SEALED, JobFolder, Refusal
from remote_spike.host.objects import Damaged
from remote_spike.portable import files

# Some tools know a file by its size and its second, so no edit may fall in the second that it was placed in.
# And git reads any file that is as young as its index, whatever it is asked.
_AGE_NS = 2 * 10**9


class Checkout:
    """`manifest` rows are path, kind, size and hash. Content in `private` never enters the cache."""

    def __init__(self, job: JobFolder, manifest: list[Any], private: Iterable[str]) -> None:
        self._job = job
        self._workspace = job.workspace
        self._private = set(private)
        self._index: dict[str, tuple[str, str, str]] = {}
        self._waiting: dict[str, list[Any]] = {}
        self.needed = bytearray(len(manifest))
        files.remove(self._workspace)
        os.makedirs(self._workspace)
        with files.lock(f"{job.root}/cache.lock"):  # whoever trims the cache after this spares them
            job.save(SEALED, [row[3] for row in manifest])
        gc.make_room(job.root, sum(row[2] for row in manifest))
        for number, row in enumerate(manifest):
            if not self._from_cache(row):
                self.needed[number] = row[3] not in self._waiting
                self._waiting.setdefault(row[3], []).append(row)
        sizes = {digest: rows[0][2] for digest, rows in self._waiting.items()}
        self.receiver = transfer.Receiver(sizes, job.path("incoming"))

    def take(self, frame: Frame) -> None:
        for digest, content in self.receiver.take(frame):
            for row in self._waiting.pop(digest):
                self._place(row, files.read(content) if isinstance(content, str) else [content])
            if digest not in self._private:
                # The cache only saves time, so a disk with no room for it is no failure.
                with contextlib.suppress(OSError):
                    transfer.keep(self._job.cache, digest, content)

    def take_from(self, folder: str) -> None:
        """Place what is still missing from another workspace's files, where they are as they were sent."""
        for digest, rows in list(self._waiting.items()):
            source = f"{folder}/{rows[0][0]}"
            if files.measure(files.read(source))[1] == digest:
                for row in self._waiting.pop(digest):
                    self._place(row, files.read(source))

    def finish(self) -> bool:
        """Write the index, if every file is in place."""
        if self._waiting:
            return False
        files.remove(self._job.path("incoming"))
        files.settle(self._job.folder)
        self._job.save("private.json", [path for path, row in self._index.items() if row[1] in self._private])
        self._job.save("index.json", self._index)
        return True

    def _from_cache(self, row: Any) -> bool:
        try:
            os.utime(self._job.cache.path(row[3]))  # the cache drops what was used longest ago
        except OSError:
            return False
        try:
            self._place(row, self._job.cache.read(row[3]))
        except Damaged:
            files.remove(f"{self._workspace}/{row[0]}")
            return False
        return True

    def _place(self, row: Any, pieces: Iterable[bytes]) -> None:
        path, kind, _, digest = row
        try:
            mark = files.place(f"{self._workspace}/{path}", kind, pieces, time.time_ns() - _AGE_NS)
        except FileExistsError as error:
            raise Refusal(
                "name_collision", f"The host's disk cannot tell {path} from another name."
            ) from error
        self._index[path] = (kind, digest, mark)
