"""Evidence from a patch file or a directory, for a fix that was made by hand or in another tool."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import cast

from remote_spike.job import sifting
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import Evidence
from remote_spike.model.seal import Seal
from remote_spike.portable import files
from remote_spike.portable.changes import Change, Entry, Kind
from remote_spike.store.home import Home
from remote_spike.store.intake import take_in
from remote_spike.tree import applying
from remote_spike.tree.choose import choose
from remote_spike.tree.copy import Copy
from remote_spike.tree.disk import Disk
from remote_spike.tree.ignore import ignored
from remote_spike.tree.line_endings import as_stored, evened
from remote_spike.trial.collecting import sift


def from_patch(home: Home, seal: Seal, content: bytes) -> Evidence:
    try:
        return _evidence(home, seal, _changes_of_patch(home, seal, content))
    except SpikeError as error:
        if error.code != "patch_conflict":
            raise
        remedy = "Make it against the tree as it was sealed, line endings included, or use --tree."
        raise SpikeError(error.code, error.detail, remedy) from error


def _changes_of_patch(home: Home, seal: Seal, content: bytes) -> list[Change]:
    """What a patch does to the sealed tree. It may have the line endings of the tree or of its repository."""
    if not seal.converted:
        return _patched(home, seal, content, home.pieces)
    stored = as_stored(home.read, seal.converted)
    try:
        changes = _patched(home, seal, content, lambda entry: [stored(entry)])
    except SpikeError:
        changes = _patched(home, seal, content, home.pieces)
    return evened(changes, seal.converted, home.read, home.content.add)


def _patched(
    home: Home, seal: Seal, content: bytes, pieces: Callable[[Entry], Iterable[bytes]]
) -> list[Change]:
    with home.scratch() as scratch:
        copy = Copy(scratch / "tree", pieces)
        copy.reset(seal.files)
        applying.apply(content, copy.root, prefix=seal.ignore.prefix)
        touched = set(copy.touched(seal.by_path))
        entries = [
            Entry(
                path,
                cast("Kind", files.kind_of(status)),
                *home.content.add(files.read(f"{copy.root}/{path}")),
            )
            if path in touched or path not in seal.by_path
            else seal.by_path[path]
            for path, status in files.walk(str(copy.root), lambda _: True)
        ]
    return compare(seal, entries)


def from_tree(home: Home, seal: Seal, directory: Path, since: float) -> Evidence:
    """`since` is when the work began."""
    # A seal is judged once, so a slip in the path must not use it up.
    if not any(os.path.lexists(directory / path) for path in seal.by_path):
        detail = f"{directory} holds none of the sealed files."
        raise SpikeError("usage", detail, f"Give --tree the folder that holds {seal.spike_file}.")
    disk = Disk(directory)
    # Git lists no new file under a rule that is too broad, and an older one there is none of the work.
    written = (
        p for p in disk.unlisted(seal.by_path) if (status := disk.lstat(p)) and status.st_mtime >= since
    )
    unlisted = [Change(path, None, Entry(path, "file", 0, "")) for path in ignored(seal.ignore, written)]
    own = [change.path for change in sifting.split(unlisted, seal, {}, ())[0]]
    return _evidence(home, seal, changes_in_tree(home, seal, directory, also=own))


def changes_in_tree(home: Home, seal: Seal, directory: Path, also: Iterable[str] = ()) -> list[Change]:
    """How a directory differs from the seal. Held-out files and secrets count only if in `also`."""
    spike = replace(
        seal.spike, holdout_paths=(), exclude_paths=seal.spike.exclude_paths + seal.spike.holdout_paths
    )
    chosen = choose(directory, spike, spike_file=seal.spike_file, skip=[home.root], limits=home.limits).files
    for withheld in seal.withheld:
        if withheld.reason == "holdout":  # with their copies
            chosen.pop(withheld.path, None)
    # A sealed file counts as long as it is there, even if the directory's own rules now hide it.
    for path in {*seal.by_path, *also} - chosen.keys():
        full = directory / path
        if os.path.lexists(full) and full.parent.resolve() == full.parent:
            status = full.lstat()
            if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                chosen[path] = status
    return compare(seal, take_in(home, directory, chosen))


def compare(seal: Seal, entries: Iterable[Entry]) -> list[Change]:
    now = {entry.path: entry for entry in entries}
    paths = sorted(now.keys() | seal.by_path.keys())
    return [Change(p, seal.by_path.get(p), now.get(p)) for p in paths if seal.by_path.get(p) != now.get(p)]


def _evidence(home: Home, seal: Seal, changes: list[Change]) -> Evidence:
    return replace(sift(changes, seal, home.limits, {}, ()), outcome="by_hand")
