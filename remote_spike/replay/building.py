"""Learn what a spike's build and services make, by watching them work on the user's own files."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from remote_spike.model.debug import swallow
from remote_spike.portable import files
from remote_spike.portable.changes import Entry
from remote_spike.portable.results.result import CommandResult


def watch(
    tree: Sequence[Entry],
    root: Path,
    reset: Callable[[Sequence[Entry]], None],
    first_build: Callable[[], CommandResult],
    build: Callable[[], CommandResult],
    is_included: Callable[[str], bool],
) -> tuple[tuple[str, ...], CommandResult]:
    """The paths that `build` writes under `root`, where a new folder ends in `/`, and how it first ended."""
    paths = [entry.path for entry in tree if entry.kind != "link"]
    reset(tree)
    times = _date(root, paths)
    first = first_build()
    known, folders = {entry.path for entry in tree}, files.parents(entry.path for entry in tree)
    new = [
        path + "/" * stat.S_ISDIR(status.st_mode)
        for path, status in files.walk(str(root), folders.__contains__)
        if path not in known
    ]
    if not first.green:
        return tuple(sorted(new)), first
    # make leaves alone what is newer than its source, but in one of two opposite orders it is older.
    written = _written(root, times)
    times = _date(root, paths[::-1])
    build()
    written |= _written(root, times)
    # Output comes back once it is removed. A source that the build only edits, as a formatter does, does not.
    included = set(filter(is_included, paths)) - written
    for suspects in filter(None, [written | included, included and written]):
        reset([entry for entry in tree if entry.path not in suspects])
        if build().green:
            new += [path for path in suspects if os.path.lexists(root / path)]
            break
    return tuple(sorted(new)), first


def _date(root: Path, paths: Sequence[str]) -> dict[str, int]:
    """Give the files times in the past, each later than the one before."""
    start = int(time.time()) - len(paths) - 60
    times = {path: start + number for number, path in enumerate(paths)}
    for path, seconds in times.items():
        with swallow(OSError):  # the build has removed it
            os.utime(root / path, (seconds, seconds), follow_symlinks=False)
    return times


def _written(root: Path, times: dict[str, int]) -> set[str]:
    found = set()
    for path, seconds in times.items():
        with swallow(OSError):
            if abs(os.lstat(root / path).st_mtime - seconds) > 2:  # some disks round to two seconds
                found.add(path)
    return found
