"""Installed toolchains, each lent to one job at a time and checked before it is lent again.

A toolchain names its own path, so it cannot be copied, and an agent may have written to it.

ROOT/toolchains/KEY-N/prefix/     the installation
                      job         who has it, or had it last
                      files.json  every file's signature; written last, so it marks a whole installation
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
from typing import Iterator

from remote_spike.host.layout import JobFolder
from remote_spike.portable import files

_NAME = re.compile(r"[0-9a-f]{16}-\d+")


class Toolchain:
    def __init__(self, root: str, name: str) -> None:
        self._root = root
        self.folder = f"{root}/toolchains/{name}"
        self.prefix = f"{self.folder}/prefix"

    def is_lent(self) -> bool:
        with contextlib.suppress(OSError), open(f"{self.folder}/job") as file:
            return JobFolder(self._root, file.read()).exists()
        return False

    def record(self) -> None:
        files.settle(self.folder)
        files.write(f"{self.folder}/files.json", [json.dumps(self._now()).encode()])

    def recorded(self) -> dict[str, str]:
        return files.read_json(f"{self.folder}/files.json")

    def size(self) -> int:
        return sum(int(signature.partition(":")[0]) for signature in self.recorded().values())

    def changed(self) -> list[str]:
        then, now = self.recorded(), self._now()
        return [path for path in {*then, *now} if then.get(path) != now.get(path)]

    def mend(self, disposable: str) -> bool:
        """Remove what was added, and changed files that match `disposable`. True if it is then as new."""
        recorded = self.recorded()
        for path in self.changed() if recorded else ():
            if path in recorded and not re.search(disposable, path):
                return False
            files.remove(f"{self.prefix}/{path}")
        return bool(recorded)

    def empty(self) -> None:
        for name in ("files.json", "prefix"):
            files.remove(f"{self.folder}/{name}")

    def _now(self) -> dict[str, str]:
        found = files.walk(self.prefix) if os.path.isdir(self.prefix) else ()
        return {path: files.signature(status) for path, status in found}


def lease(job: JobFolder, key: str) -> Toolchain:
    """It is this job's until the job is removed. It may be empty."""
    os.makedirs(f"{job.root}/toolchains", exist_ok=True)
    with files.lock(f"{job.root}/toolchains/lock"):
        candidates = (Toolchain(job.root, f"{key}-{number}") for number in itertools.count())
        free = next(each for each in candidates if not each.is_lent())
        files.write(f"{free.folder}/job", [job.id.encode()])
    return free


def idle(root: str) -> Iterator[tuple[float, Toolchain]]:
    """Those that no job has, each with the time of its last lease."""
    with contextlib.suppress(OSError):
        for name in filter(_NAME.fullmatch, os.listdir(f"{root}/toolchains")):
            if not (each := Toolchain(root, name)).is_lent():
                with contextlib.suppress(OSError):
                    yield os.stat(f"{each.folder}/job").st_mtime, each


def remove_if_idle(root: str, toolchain: Toolchain) -> None:
    with files.lock(f"{root}/toolchains/lock"):
        if not toolchain.is_lent():
            toolchain.empty()
            files.remove(toolchain.folder)
