"""Make the workspace a git repository. This runs as a step of its own: see `job.programs`."""

from __future__ import annotations

import contextlib
import os
from typing import Any, Iterator, Sequence

from remote_spike.host.layout import JobFolder
from remote_spike.portable import files, repository


def main(plan: dict[str, Any]) -> int:
    """Many projects never ask git anything, so a host that cannot make one is no failure."""
    if why := create(JobFolder.of_step(), plan["tag"], plan["ignored"]):
        print(f"The workspace is no git repository: {why}")
    return 0


def create(job: JobFolder, tag: str | None, ignored: Sequence[str]) -> str | None:
    """Unless there is one already. Returns why it could not be made."""
    if os.path.lexists(f"{job.top}/.git"):
        return None
    return repository.create(
        f"{job.top}/.git",
        _sources(job),
        prefix=f"{job.workspace}/"[len(job.top) + 1 :],
        tag=tag,
        private=job.private,
        ignored=ignored,
    )


def _sources(job: JobFolder) -> Iterator[repository.Source]:
    root = job.workspace
    for path, (_, digest, signature) in job.load("index.json").items():
        with contextlib.suppress(OSError):  # set-up may have changed or removed it
            status = os.lstat(f"{root}/{path}")
            if (kind := files.kind_of(status)) != "special":
                content = f"{root}/{path}"
                now = (
                    digest if files.signature(status) == signature else files.measure(files.read(content))[1]
                )
                yield repository.Source(path, kind, status.st_size, now, files.read(content))
