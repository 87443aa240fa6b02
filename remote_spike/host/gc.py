"""Free space on the host."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import time
from typing import Collection

from remote_spike.host import inventory, leases, processes, slurm
from remote_spike.host.layout import SEALED, JobFolder, Refusal, job_folders, locked
from remote_spike.portable import files

# The root may be a folder that the user has other uses for, so only what bears our names is removed.
_CACHED = re.compile(r"[0-9a-f]{64}|[0-9a-f]{16}\.draft")
_HALF_REMOVED = re.compile(r"[0-9a-f]+(?:\.gone)+")
_KEPT_FREE = 2 * 2**30
_LARGEST_SOURCE = 2**20  # a check needs only the files that an agent edits
_WRITING_SECONDS = 3600  # a younger draft may be a live job's


def remove_job(job: JobFolder) -> None:
    slurm.cancel_all(job)
    # Without its job.json the job counts as wiped, so a supervisor that still runs gives up.
    files.remove(job.path("job.json"))
    # Under another name, a supervisor's last words cannot race the removal. gc takes what a restart leaves.
    with contextlib.suppress(OSError):
        os.rename(job.folder, f"{job.folder}.gone")
    processes.end_all(job.id, grace=0.5)
    files.discard(f"{job.folder}.gone")
    files.remove(job.folder)


def make_room(root: str, more: int = 0) -> None:
    """The cache only saves time, so it gives way when the disk runs low, or would once `more` is written."""
    with contextlib.suppress(OSError):
        if (short := _KEPT_FREE + more - shutil.disk_usage(root).free) > 0:
            trim_cache(root, 0, short)


def trim_cache(root: str, limit: int, short: int = 0) -> int:
    """Drop the content and idle toolchains used longest ago until `limit` holds. Returns the bytes freed.

    If the disk is `short` of some bytes, only as many go, but live jobs lose their larger files too.
    """
    if not os.path.isdir(root):
        return 0
    with files.lock(f"{root}/cache.lock"):
        found: list[tuple[float, int, str | leases.Toolchain]] = []
        with contextlib.suppress(OSError):
            cached = files.walk(f"{root}/cache", lambda _: False)
            found += [
                (status.st_mtime, status.st_size, name) for name, status in cached if _CACHED.fullmatch(name)
            ]
        found += [(used, toolchain.size(), toolchain) for used, toolchain in leases.idle(root)]
        total = left = sum(size for _, size, _ in found)
        limit = max(total - short, 0) if short else limit
        needed = _needed(root) if total > limit else set()
        for used, size, each in sorted(found, key=lambda item: item[0]):
            if limit and left <= limit:
                break
            if not isinstance(each, str):
                leases.remove_if_idle(root, each)
            elif (each in needed and not (short and size > _LARGEST_SOURCE)) or (
                needed and each.endswith(".draft") and used > time.time() - _WRITING_SECONDS
            ):
                continue
            else:
                files.remove(f"{root}/cache/{each}")
            left -= size
    return total - left


def _needed(root: str) -> set[str]:
    """The content of every job whose work has not ended: its check rebuilds the sealed tree from it."""
    found: set[str] = set()
    for job in job_folders(root):
        with contextlib.suppress(OSError, Refusal, TypeError):  # it is no job, or has just gone
            if inventory.state(job) != "ended":
                found.update(job.load_or(SEALED, None) or (row[1] for row in job.load("index.json").values()))
    return found


def collect(root: str, owner: str, collected: Collection[str]) -> tuple[list[str], list[str], int]:
    """Remove the cache, and those of this owner's jobs that are `collected` and idle.

    Returns the ids of the jobs that went, those of the owner's that stay, and the bytes freed.
    """
    removed, kept, freed = [], [], 0
    for job in job_folders(root):
        if not _HALF_REMOVED.fullmatch(name := job.id):
            if not _belongs_to(job, owner):
                continue
            if name not in collected or _is_busy(job):
                kept.append(name)
                continue
        freed += files.size_of(job.folder)
        remove_job(job)
        removed.append(name)
    return removed, kept, freed + trim_cache(root, 0)


def _belongs_to(job: JobFolder, owner: str) -> bool:
    try:
        return bool(job.load("job.json")["owner"] == owner)
    except (OSError, Refusal, LookupError, TypeError):
        return False


def _is_busy(job: JobFolder) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return locked(job.path("attended")) or any(map(job.running, os.listdir(job.path("stages"))))
    return False
