"""Find the installed dependencies that a fresh copy borrows from the user's tree."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from remote_spike.ecosystems.base import Dependencies
from remote_spike.ecosystems.registry import DEPENDENCIES
from remote_spike.model.debug import swallow
from remote_spike.portable import files
from remote_spike.portable.changes import Entry

_NAMES = {name: kind for kind in DEPENDENCIES for name in kind.names}
_DEPTH = 3  # reaches packages/group/name/node_modules


def find(origin: Path, tree: Sequence[Entry]) -> dict[Path, Dependencies]:
    """Those at the top come first, then those further in, then the parents', nearest first.

    Dependencies that are part of the tree are used as they were sealed.
    """
    folders = files.parents(entry.path for entry in tree)
    taken = folders.union(entry.path for entry in tree if entry.kind != "link")
    shallow = (folder.split("/") for folder in folders if folder.count("/") < _DEPTH)
    inner = {
        origin / folder / name: kind
        for folder in (".", *map("/".join, sorted(filter(_NAMES.keys().isdisjoint, shallow))))
        for name, kind in _NAMES.items()
        if os.path.isdir(f"{origin}/{folder}/{name}")
    }
    marked = (
        (kind, file)
        for kind in DEPENDENCIES
        if kind.marker
        for file in sorted(_glob(origin, f"*/{kind.marker}"))
    )
    inner |= {file.parent: kind for kind, file in marked}
    inside = {
        path: kind
        for path, kind in inner.items()
        if _usable(path, kind) and path.relative_to(origin).as_posix() not in taken
    }
    above = {parent / kind.names[0]: kind for parent in origin.parents for kind in DEPENDENCIES}
    return inside | {path: kind for path, kind in above.items() if _usable(path, kind)}


def _glob(folder: Path, pattern: str) -> list[Path]:
    with swallow(OSError):
        return list(folder.glob(pattern))
    return []


def _usable(path: Path, kind: Dependencies) -> bool:
    return os.path.isfile(path / kind.marker) if kind.marker else os.path.isdir(path)
