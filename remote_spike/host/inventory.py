"""The jobs under a root, whichever home started them."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any

from remote_spike.host.layout import PREPARING, JobFolder, Refusal, locked


def folders(root: str) -> list[JobFolder]:
    names = os.listdir(f"{root}/jobs") if os.path.isdir(f"{root}/jobs") else ()
    return [JobFolder(root, name) for name in sorted(names)]


def jobs(root: str, owner: str) -> list[dict[str, Any]]:
    found = []
    for job in folders(root):
        with contextlib.suppress(OSError, Refusal, LookupError, TypeError):  # it is no job, or has just gone
            found.append(
                {
                    "run": job.id,
                    "state": state(job),
                    "ours": job.load("job.json")["owner"] == owner,
                    "age": max(time.time() - os.stat(job.path("job.json")).st_mtime, 0),
                    "workspace": job.workspace,
                }
            )
    return found


def state(job: JobFolder) -> str:
    stages = os.listdir(job.path("stages"))
    busy = [name for name in stages if job.running(name) or (job.is_queued(name) and not job.ended(name))]
    if set(stages).issubset(PREPARING):
        return "preparing" if busy or locked(job.path("attended")) else "abandoned"
    return "running" if busy else "ended"
