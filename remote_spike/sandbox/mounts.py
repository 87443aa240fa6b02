"""The file system as a sandboxed command sees it: empty, but for what is listed here."""

from __future__ import annotations

import functools
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from remote_spike.model.debug import swallow
from remote_spike.portable.files import remove
from remote_spike.sandbox.base import Borrowed, Layout
from remote_spike.sandbox.policy import SYSTEM, TEMPORARY, policy_for

WORK = Path("/run/spike")
MAX_READ_ONLY = 200  # bubblewrap rereads the mount table for every mount, so the cost is quadratic
_SHOWING = ("read", "overlay")
_FEW_ENTRIES = 100
_MOST_ENTRIES = 2_500  # bubblewrap takes 9,000 arguments, three to a mount


class Mount(NamedTuple):
    kind: Literal["read", "overlay", "write", "empty"]  # an overlay takes writes, and throws them away
    place: Path
    source: Path = Path(os.devnull)


def mounts(layout: Layout) -> list[Mount]:
    """In the order to make them: a deeper mount overrides the one that it lies in."""
    policy = policy_for(layout)
    plan = {Path(path): Mount("read", Path(path), Path(path)) for path in SYSTEM if os.path.exists(path)}
    plan.update((path, _lent(path, path, layout)) for path in policy.shown if path in layout.lent)
    for path in sorted(policy.private):
        if path in policy.homes or path in TEMPORARY or _shows(plan, path):
            plan[path] = Mount("empty", path)
    plan[layout.origin] = Mount("write", layout.origin, layout.copy)
    plan.update({mount.place: mount for mount in (*_repository(layout), *_borrowed(layout, plan))})
    for path in policy.shown:
        if path not in plan and not _shows(plan, path):
            plan[path] = Mount("read", path, path)
    for mount in _masks({*policy.hidden, *(_sockets() if layout.lent else ())}, list(plan.values())):
        plan[mount.place] = mount
    plan.update((path, _lent(path, path, layout)) for path in layout.given)
    plan.update((path, Mount("write", path, path)) for path in layout.writable)
    plan.update((mount.place, mount) for mount in (*_stand_ins(layout), *_witnesses(layout)))
    plan[WORK / "probe"] = Mount("read", WORK / "probe", layout.work / "probe")
    plan.update((WORK / name, Mount("write", WORK / name, layout.work / name)) for name in ("out", "cache"))
    if layout.is_control and layout.overlays:
        plan[WORK / "cache"] = Mount("overlay", WORK / "cache", layout.work / "cache")
    return sorted(plan.values(), key=lambda mount: len(mount.place.parts))


def _shows(plan: dict[Path, Mount], path: Path) -> bool:
    nearest = next((plan[place] for place in (path, *path.parents) if place in plan), None)
    return nearest is not None and nearest.kind in _SHOWING


def _lent(place: Path, source: Path, layout: Layout) -> Mount:
    """The kernel lays no overlay on a folder that has other disks mounted within it."""
    inside = f" {os.path.realpath(source)}/".replace(" ", "\\040").replace("\\040", " ", 1)
    fits = layout.overlays and source.is_dir() and os.access(source, os.W_OK) and inside not in _mount_table()
    return Mount("overlay" if fits else "read", place, source)


@functools.cache
def _mount_table() -> str:
    return Path("/proc/self/mounts").read_text(errors="replace")


def _sockets() -> Iterator[Path]:
    """The user's Unix sockets: a read-only mount does not close one."""
    with swallow(OSError):
        for path in re.findall(r"(?m) (/.*)$", Path("/proc/net/unix").read_text(errors="replace")):
            yield Path(os.path.realpath(path))


def _repository(layout: Layout) -> Iterator[Mount]:
    """For a subfolder of a repository, the copy's own `.git` takes the place of the user's."""
    if layout.git_dir and layout.git_dir.startswith("../") and (layout.copy / layout.git_dir).is_dir():
        place = Path(os.path.normpath(layout.origin / layout.git_dir))
        if place.is_file():  # as in a linked worktree; only a file can be mounted on a file
            (layout.work / "gitfile").write_text(f"gitdir: {WORK}/git\n")
            yield Mount("write", place, layout.work / "gitfile")
            place = WORK / "git"
        yield Mount("write", place, layout.copy / layout.git_dir)


def _borrowed(layout: Layout, plan: dict[Path, Mount]) -> Iterator[Mount]:
    apart = {} if layout.overlays else _mounted_apart(layout.borrowed)
    for number, borrowed in enumerate(layout.borrowed):
        path = borrowed.path
        if path.is_relative_to(layout.origin):
            remove(layout.copy / path.relative_to(layout.origin))  # a link there would redirect the mount
        # Where it is a link, its scripts name their interpreter by the real path.
        if not path.resolve().is_relative_to(layout.origin) and not _shows(plan, path.resolve()):
            yield Mount("read", path.resolve(), path)
        if path in apart:
            yield from _in_frame(borrowed, apart[path], layout.work / f"frame-{number}")
            continue
        if layout.overlays or not _shows(plan, path):
            yield _lent(path, path, layout)
        for cache in (path / name for name in borrowed.caches):
            if cache.is_dir() and not cache.is_symlink():
                yield Mount("empty", cache)


def _mounted_apart(folders: Sequence[Borrowed]) -> dict[Path, list[Path]]:
    """The folders to mount entry by entry, since a read-only one has no room for a new cache.

    That is slow for a large one, so it is done there only for a tool that cannot do without.
    """
    found, spent = {}, 0
    for folder in (each for each in folders if each.caches and os.access(each.path, os.R_OK)):
        entries = [entry for entry in folder.path.iterdir() if entry.name not in folder.caches]
        missing = (name for name in folder.caches if not (folder.path / name).is_dir())
        writers = (each.path / tool for name in missing for tool in folder.caches[name] for each in folders)
        cost = sum(not entry.is_symlink() for entry in entries)
        if spent + cost <= (
            _MOST_ENTRIES if folder.copied or any(map(os.path.exists, writers)) else _FEW_ENTRIES
        ):
            found[folder.path], spent = entries, spent + cost
    return found


def _in_frame(folder: Borrowed, entries: list[Path], frame: Path) -> Iterator[Mount]:
    """Each package keeps its real path and is read-only, in a writable folder that lasts for one run."""
    remove(frame)
    frame.mkdir()
    yield Mount("write", folder.path, frame)
    for entry in entries:
        if entry.is_symlink():
            (frame / entry.name).symlink_to(os.readlink(entry))
        elif entry.name in folder.copied:
            shutil.copytree(entry, frame / entry.name, symlinks=True)
        else:
            yield Mount("read", entry, entry)


def _masks(hidden: Iterable[Path], plan: list[Mount]) -> Iterator[Mount]:
    """Cover each hidden path wherever a mount would show it, under whatever name."""
    by_place = {mount.place: mount for mount in plan}
    by_source: dict[Path, list[Mount]] = {}
    for mount in plan:
        if mount.kind in _SHOWING:
            by_source.setdefault(mount.source.resolve(), []).append(mount)
    existing = set(filter(os.path.exists, hidden))
    for path in existing:
        if existing.isdisjoint(path.parents):
            for source in (path, *path.parents):
                for mount in by_source.get(source, ()):
                    place = mount.place / path.relative_to(source)
                    if _shows(by_place, place):
                        yield Mount("empty" if path.is_dir() else "read", place)


def _stand_ins(layout: Layout) -> Iterator[Mount]:
    for number, (place, text) in enumerate(layout.stand_ins.items()):
        (layout.work / f"stand-in-{number}").write_text(text)
        yield Mount("read", place, layout.work / f"stand-in-{number}")


def _witnesses(layout: Layout) -> Iterator[Mount]:
    for name in layout.read_only[:MAX_READ_ONLY]:
        file = layout.copy / name
        if file.is_file() and file.resolve() == file:  # a link would mount what it points to
            yield Mount("read", layout.origin / name, file)
