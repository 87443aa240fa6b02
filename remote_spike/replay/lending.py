"""Paths of the user's that tests see beyond the usual: how they see them, and which a project needs."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from remote_spike.ecosystems.registry import NAMES
from remote_spike.model.debug import swallow
from remote_spike.model.limits import MB
from remote_spike.store import documents
from remote_spike.store.home import Home, project_key

_MOST_COPIED_FILES, _MOST_COPIED_BYTES = 2000, 64 * MB


@dataclass(frozen=True)
class _Remembered:
    paths: tuple[str, ...]


def remembered(home: Home, origin: Path) -> list[Path]:
    """What a search has found that this project's tests need."""
    found = documents.load(_Remembered, home.root / "lent" / f"{project_key(origin)}.json")
    return list(map(Path, found.paths if found else ()))


def remember(home: Home, origin: Path, paths: Iterable[Path]) -> None:
    every = _Remembered(tuple(sorted(set(map(str, (*remembered(home, origin), *paths))))))
    documents.write(home.folder("lent") / f"{project_key(origin)}.json", documents.wrap(every))


def put_in_copy(paths: Iterable[Path], origin: Path, copy: Path, *, small_folders: bool) -> list[Path]:
    """Copy those of the checkout's `paths` that are files, or `small_folders`. Returns the rest."""
    left = []
    for path in paths:
        place = copy / path.relative_to(origin)
        is_free = not os.path.lexists(place) or (
            place.is_dir() and not place.is_symlink() and not os.listdir(place)
        )
        if not is_free or place.parent.resolve() != place.parent or not os.path.exists(path):
            continue
        with swallow(OSError):
            place.parent.mkdir(parents=True, exist_ok=True)
            if path.is_file():
                shutil.copy2(path, place) if path.stat().st_size <= _MOST_COPIED_BYTES else left.append(path)
            elif small_folders and is_small(path):
                shutil.copytree(path, place, symlinks=True, dirs_exist_ok=True)
            elif path.is_dir():
                left.append(path)
    return left


@contextlib.contextmanager
def linked_beside(paths: Iterable[Path], origin: Path, copy: Path) -> Iterator[None]:
    """Link each path in the folders above `copy`, so that a relative path from there reaches it too."""
    root = copy.parents[len(origin.parts) - 2]
    waiting, made = list(paths), []
    while waiting:
        path = waiting.pop()
        place = root.joinpath(*path.parts[1:])
        with swallow(OSError):
            if path.is_relative_to(origin) or place.resolve() != place:
                continue
            if place.is_dir():
                waiting += path.iterdir()
            else:
                place.parent.mkdir(parents=True, exist_ok=True)
                place.symlink_to(path)
                made.append(place)
    try:
        yield
    finally:
        for place in filter(os.path.islink, made):
            place.unlink()


def is_small(folder: Path) -> bool:
    """Whether a copy of it is cheap, and works: an environment knows its own place."""
    entries = (Path(top, name) for top, _, names in os.walk(folder) for name in names)
    found = list(islice(entries, _MOST_COPIED_FILES + 1))
    is_environment = any(path.name in NAMES.tool_markers for path in found)
    return (
        len(found) <= _MOST_COPIED_FILES
        and not is_environment
        and sum(p.lstat().st_size for p in found) <= _MOST_COPIED_BYTES
    )
