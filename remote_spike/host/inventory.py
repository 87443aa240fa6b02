"""The jobs under a root, whichever home started them."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any

from remote_spike.host import queue
from remote_spike.host.layout import PREPARING, JobFolder, Refusal, job_folders, locked


def jobs(root: str, owner: str) -> list[dict[str, Any]]:
    found, waiting = [], [ticket.job.id for ticket in queue.tickets(root) if ticket.is_waiting]
    for job in job_folders(root):
        with contextlib.suppress(OSError, Refusal, LookupError, TypeError):  # it is no job, or has just gone
            found.append(
                {
                    "run": job.id,
                    "state": state(job),
                    "ours": job.load("job.json")["owner"] == owner,
                    "age": max(time.time() - os.stat(job.path("job.json")).st_mtime, 0),
                    "workspace": job.workspace,
                    "place": waiting.index(job.id) + 1 if job.id in waiting else None,
                }
            )
    return found


def state(job: JobFolder) -> str:
    if (ticket := queue.of_job(job)) and ticket.is_waiting:
        return "queued"
    stages = os.listdir(job.path("stages"))
    busy = [name for name in stages if job.running(name) or (job.is_submitted(name) and not job.ended(name))]
    if set(stages).issubset(PREPARING):
        return "preparing" if busy or locked(job.path("attended")) else "abandoned"
    return "running" if busy else "ended"
