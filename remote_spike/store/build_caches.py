"""Compilers' caches, kept from one run of a project to the next. A run only ever works on a copy."""

from __future__ import annotations

import os
import re
import shutil
import stat
from pathlib import Path

from remote_spike.ecosystems.registry import RUNTIMES
from remote_spike.model.debug import swallow
from remote_spike.portable import files
from remote_spike.portable.files import lock
from remote_spike.store.home import Home, project_key

_FOLDER = "builds"
_KEPT = {name: left_out for runtime in RUNTIMES for name, left_out in runtime.warm_caches.items()}
_WHOLE = "whole"  # absent while the files are being changed; its time is that of the last use


class BuildCache:
    """For a run's own `cache`. It only saves time, so a full disk or a busy store is no failure."""

    def __init__(self, home: Home, project: Path, cache: Path) -> None:
        self._home = home
        self._cache = cache
        self._folder = home.root / _FOLDER / project_key(project)
        self.is_filled = False

    def fill(self) -> None:
        """Call this before sources are written: to be built, they must be newer than all that it brings."""
        if self.is_filled:
            return
        self.is_filled = True
        if not (self._folder / _WHOLE).exists():
            return
        try:
            with lock(self._folder.with_suffix(".lock"), shared=True):
                os.utime(self._folder / _WHOLE)
                _mirror(self._folder, self._cache)
        except OSError:
            files.remove(self._cache)

    def keep(self) -> None:
        """Only for a cache that nothing but the user's own code has written to."""
        if not any((self._cache / name).is_dir() for name in _KEPT):
            return
        self._home.folder(_FOLDER)
        with swallow(OSError), lock(self._folder.with_suffix(".lock"), wait=False) as alone:
            if (
                alone
                and sum(status.st_size for status in _files(self._cache).values())
                <= self._home.limits.host_cache_bytes
            ):
                files.remove(self._folder / _WHOLE)
                _mirror(self._cache, self._folder)
                files.write(str(self._folder / _WHOLE), [])
        trim(self._home, self._home.limits.host_cache_bytes)


def _files(top: Path) -> dict[str, os.stat_result]:
    return {
        f"{name}/{path}": status
        for name, left_out in _KEPT.items()
        if (top / name).is_dir() and not (top / name).is_symlink()
        for path, status in files.walk(top / name)
        if stat.S_ISREG(status.st_mode) and not (left_out and re.match(left_out, path))
    }


def _mirror(source: Path, target: Path) -> None:
    """With their times, by which Cargo tells what is fresh."""
    wanted, present = _files(source), _files(target)
    for path in present.keys() - wanted.keys():
        files.remove(target / path)
    for path, status in wanted.items():
        old = present.get(path)
        if not old or (old.st_size, old.st_mtime_ns) != (status.st_size, status.st_mtime_ns):
            files.remove(target / path)
            os.makedirs(os.path.dirname(f"{target}/{path}"), exist_ok=True)
            shutil.copy2(f"{source}/{path}", f"{target}/{path}")


def trim(home: Home, limit: int) -> int:
    """Drop the caches that were used longest ago until `limit` holds. Returns the bytes freed."""
    found = []
    for folder in filter(Path.is_dir, home.folder(_FOLDER).iterdir()):
        with swallow(OSError):
            used = (folder / _WHOLE).stat().st_mtime if (folder / _WHOLE).exists() else 0
            found.append((used, files.size_of(folder), folder))
    total = left = sum(size for _, size, _ in found)
    for _, size, folder in sorted(found):
        if limit and left <= limit:
            break
        with lock(folder.with_suffix(".lock"), wait=False) as alone:
            if alone:
                files.remove(folder / _WHOLE)
                files.remove(folder)
                left -= size
    return total - left
