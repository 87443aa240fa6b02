"""No confinement: the command runs in the copy, which links to what it borrows."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from remote_spike.host.files import remove
from remote_spike.replay.borrowing import NODE_CACHES
from remote_spike.replay.sandboxes.base import Launch, Layout


@dataclass(frozen=True)
class NoSandbox:
    why_none: str
    name: str = "none"

    @contextmanager
    def enter(self, layout: Layout) -> Iterator[Launch]:
        places = {source: _counterpart(source, layout) for source in layout.borrowed}
        temporary = Path(tempfile.mkdtemp(prefix="spike-"))  # short, since a socket's path has a limit
        try:
            for source, place in places.items():
                remove(place)
                if source.name == "node_modules":
                    _mirror(source, place, layout)
                else:
                    place.symlink_to(source)
            variables = {"TMPDIR": str(temporary), "SPIKE_ORIGIN": str(layout.origin)}
            yield Launch((), layout.copy, layout.work, variables)
        finally:
            for path in (temporary, *places.values()):
                if path == temporary or path.parent.resolve() == path.parent:  # a test may have left a link
                    remove(path)


def _counterpart(path: Path, layout: Layout) -> Path:
    return Path(os.path.normpath(layout.copy / os.path.relpath(path, layout.origin)))


def _mirror(source: Path, place: Path, layout: Layout) -> None:
    """Link each package apart, so that workspace packages lead into the copy and caches stay out of home."""
    place.mkdir()
    for entry in os.scandir(source):
        target = Path(entry.path)
        if entry.name in NODE_CACHES:
            continue
        if entry.is_symlink():
            real = Path(os.path.realpath(target))
            if real.is_relative_to(layout.origin) and not any(map(real.is_relative_to, layout.borrowed)):
                target = _counterpart(real, layout)
        elif entry.is_dir() and (entry.name.startswith("@") or entry.name == ".bin"):
            _mirror(target, place / entry.name, layout)
            continue
        (place / entry.name).symlink_to(target)
