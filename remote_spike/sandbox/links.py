"""Where nothing can be mounted, the copy lies elsewhere and links to what it borrows."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from remote_spike.portable.files import remove
from remote_spike.sandbox import keeper
from remote_spike.sandbox.base import Borrowed, Launch, Layout
from remote_spike.sandbox.policy import Access, Policy


@contextmanager
def linked(layout: Layout) -> Iterator[Launch]:
    places = [_counterpart(each.path, layout) for each in layout.borrowed]
    # A socket's path may have about 100 bytes, and macOS's own TMPDIR takes half of them.
    temporary = Path(tempfile.mkdtemp(prefix="spike-", dir="/tmp" if os.access("/tmp", os.W_OK) else None))
    try:
        for borrowed, place in zip(layout.borrowed, places, strict=True):
            remove(place)
            if borrowed.has_links:
                _mirror(borrowed.path, place, borrowed, layout)
            else:
                place.symlink_to(borrowed.path)
        variables = {"TMPDIR": str(temporary), "SPIKE_ORIGIN": str(layout.origin)}
        yield Launch(keeper.prefix(), layout.copy, layout.work, variables, temporary=[temporary])
    finally:
        for path in (temporary, *places):
            if path == temporary or path.parent.resolve() == path.parent:  # a test may have left a link
                remove(path)


@contextmanager
def linked_with_own_home(layout: Layout, policy: Policy) -> Iterator[tuple[Launch, Access]]:
    """For a sandbox that closes the user's home, where tools expect to find themselves and to write."""
    with linked(layout) as launch:
        temporary = Path(launch.variables["TMPDIR"]).resolve()
        home, scratch = temporary / "home", temporary / "t"
        home.mkdir()
        scratch.mkdir()
        _furnish(home, layout, policy.shown)
        harmless = [
            path for path, text in layout.stand_ins.items() if path.read_text(errors="replace") == text
        ]
        shown = [*policy.shown, *harmless, *(each.path for each in layout.borrowed)]
        own = [layout.copy, layout.work / "out", layout.work / "cache", temporary, *layout.writable]
        own += [_counterpart(each.path, layout) for each in layout.borrowed if each.has_links]  # for caches
        own += [Path(os.path.normpath(layout.copy / layout.git_dir))] if layout.git_dir else []
        access = Access(
            shown=[Path(os.path.realpath(path)) for path in shown],
            readable=[layout.work / "tree", layout.work / "probe", *layout.given],
            writable=own,
        )
        variables = {**launch.variables, "HOME": str(home), "TMPDIR": str(scratch)}
        yield replace(launch, variables=variables), access


def _furnish(home: Path, layout: Layout, shown: list[Path]) -> None:
    whole = Path(layout.home).iterdir() if Path(layout.home) in shown else ()
    for path in sorted({*shown, *whole, *layout.stand_ins} - {Path(layout.home)}):
        if not path.is_relative_to(layout.home):
            continue
        place = home / path.relative_to(layout.home)
        if place.resolve() == place:  # or else a link above it leads there already
            place.parent.mkdir(parents=True, exist_ok=True)
            if path in layout.stand_ins:
                place.write_text(layout.stand_ins[path])
            else:
                place.symlink_to(path)


def _counterpart(path: Path, layout: Layout) -> Path:
    return Path(os.path.normpath(layout.copy / os.path.relpath(path, layout.origin)))


def _mirror(source: Path, place: Path, borrowed: Borrowed, layout: Layout) -> None:
    """Link each package apart, so that workspace packages lead into the copy and caches stay out of home."""
    place.mkdir()
    for entry in os.scandir(source):
        target = Path(entry.path)
        if entry.name in borrowed.caches:
            continue
        if entry.name in borrowed.copied and not entry.is_symlink():
            shutil.copytree(target, place / entry.name, symlinks=True)
            continue
        if entry.is_symlink():
            real = Path(os.path.realpath(target))
            if real.is_relative_to(layout.origin) and not any(
                real.is_relative_to(each.path) for each in layout.borrowed
            ):
                target = _counterpart(real, layout)
        elif entry.is_dir() and (entry.name.startswith("@") or entry.name == ".bin"):
            _mirror(target, place / entry.name, borrowed, layout)
            continue
        (place / entry.name).symlink_to(target)
