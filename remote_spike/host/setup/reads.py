"""Learn which of the sent files a command reads, from the access times that the disk keeps."""

from __future__ import annotations

import contextlib
import os
from typing import Iterable, Mapping

from remote_spike.host.layout import JobFolder
from remote_spike.portable import files, repository


def watch(job: JobFolder) -> None:
    """Mark every sent file as unread."""
    redate(job, dates(job, job.load("index.json")))


def dates(job: JobFolder, paths: Iterable[str]) -> dict[str, int]:
    """When each of these was written, if it is still a plain file."""
    places = ((path, f"{root}/{path}") for root in [job.workspace] for path in paths)
    return {
        path: os.stat(at).st_mtime_ns for path, at in places if os.path.isfile(at) and not os.path.islink(at)
    }


def redate(job: JobFolder, written: Mapping[str, int]) -> None:
    """Date sent files and mark them as unread. Git and the job's index learn that they are unchanged."""
    index, root = job.load("index.json"), job.workspace

    def mark() -> None:
        for path, when in written.items():
            os.utime(f"{root}/{path}", ns=(0, when))

    mark()
    if os.path.isdir(f"{job.top}/.git"):
        with contextlib.suppress(OSError):
            repository.run(f"{job.top}/.git", "update-index", "-q", "--refresh")
        mark()
    for path in written:
        index[path][2] = files.signature(os.stat(f"{root}/{path}"))
    files.settle(job.folder)
    job.save("index.json", index)


def unread(job: JobFolder) -> set[str]:
    """Those that are surely neither read nor written since `watch`. A `noatime` disk can vouch for none."""
    found, root, probe = set(), job.workspace, job.path("read-probe")
    files.write(probe, [b"\n"])
    os.utime(probe, (0, 1))
    files.measure(files.read(probe))
    for path, (kind, _, signature) in job.load("index.json").items() if os.stat(probe).st_atime else ():
        with contextlib.suppress(OSError):
            status = os.lstat(f"{root}/{path}")
            if kind != "link" and not status.st_atime and files.signature(status) == signature:
                found.add(path)
    return found
