"""Tell whether anything that the tests borrow has changed: red and green must have the same surroundings."""

from __future__ import annotations

import glob
import os
from collections.abc import Collection, Container, Iterator, Mapping
from pathlib import Path

from remote_spike.ecosystems.base import Dependencies
from remote_spike.ecosystems.registry import DEPENDENCIES, NAMES, RUNTIMES
from remote_spike.model.debug import swallow
from remote_spike.portable import files
from remote_spike.replay import toolchains

_SYSTEM_LIBRARIES = (Path("/usr/lib"), Path("/usr/local/lib"))
# Running the tests writes these, and so changes nothing that they would notice.
_CACHES = {".git", *(name for kind in DEPENDENCIES for name in kind.caches)}


def fingerprint(
    environment: Mapping[str, str],
    origin: Path,
    borrowed: Mapping[Path, Dependencies],
    needed: Collection[Path],
    state: Path,
    lent: Collection[Path],
) -> str:
    """A digest that any edit, install or removal changes, even one that was undone. No file is read."""
    home = Path(environment["HOME"])
    on_path = [Path(entry) for entry in environment["PATH"].split(os.pathsep) if Path(entry) in needed]
    markers = [kind.marker for kind in DEPENDENCIES if kind.marker]
    active = {each.parent for each in on_path if any(os.path.exists(each.parent / name) for name in markers)}
    others = (*active, *toolchains.projects(environment, origin, borrowed))
    outside = {
        path
        for path in map(Path, map(os.path.normpath, others))
        if path.is_absolute() and not path.is_relative_to(origin) and not home.is_relative_to(path)
    }
    # A toolchain is too large to walk. Installing a package changes the folder that holds them all.
    installed = {
        found
        for root in (*needed, *_SYSTEM_LIBRARIES)
        for runtime in RUNTIMES
        for pattern in runtime.package_folders
        for found in glob.glob(f"{glob.escape(str(root))}/{pattern}")
    }
    skipped = {str(origin), str(state)}
    rows = [
        *(
            row
            for path in {*borrowed, *outside, *lent}
            for row in _signatures(os.path.realpath(path), skipped)
        ),
        *(row for folder in on_path if not folder.is_relative_to(origin) for row in _programs(folder)),
        *map(_signature, installed),
    ]
    return files.measure(map(os.fsencode, sorted(rows)))[1]


def _signatures(top: str, skipped: Container[str]) -> Iterator[str]:
    """Of each file at or beneath `top`. Unlike `files.walk`, this never changes a folder's mode."""
    if os.path.isfile(top):
        yield _signature(top)
    for folder, folders, names in os.walk(top):
        links = [name for name in folders if os.path.islink(f"{folder}/{name}")]
        folders[:] = [
            name
            for name in folders
            if name not in _CACHES
            and not NAMES.is_tool_cache(f"{name}/")
            and f"{folder}/{name}" not in skipped
        ]
        yield from (_signature(f"{folder}/{name}") for name in (*names, *links))


def _programs(folder: Path) -> list[str]:
    return [_signature(f"{folder}/{name}") for name in next(os.walk(folder), ("", [], []))[2]]


def _signature(path: str) -> str:
    with swallow(OSError):
        return f"{path}\0{files.signature(os.lstat(path))}\0"
    return ""
