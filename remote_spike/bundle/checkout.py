"""Match a reviewer's checkout to a bundle's manifest. It may be the base, or the base with the patch."""

from __future__ import annotations

import filecmp
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from remote_spike.bundle.contents import Bundle
from remote_spike.ecosystems.registry import DEPENDENCIES, NAMES
from remote_spike.model.errors import SpikeError
from remote_spike.model.seal import Seal, Withheld
from remote_spike.model.spike import Spike
from remote_spike.model.verdict import Finding
from remote_spike.portable import files
from remote_spike.portable.changes import Change, Entry
from remote_spike.portable.paths import extension
from remote_spike.portable.text import one_line
from remote_spike.store.home import Home
from remote_spike.store.intake import take_in
from remote_spike.tree import applying
from remote_spike.tree.choose import choose
from remote_spike.tree.copy import Copy
from remote_spike.tree.disk import Disk
from remote_spike.tree.git import stays_inside
from remote_spike.tree.line_endings import rewritten, to_crlf, to_lf
from remote_spike.tree.repository import repository_of
from remote_spike.trial.by_hand import changes_of_patch

_MOST_NAMED, _MOST_TRIES = 200, 100
_BORROWED = {name for kind in DEPENDENCIES for name in (kind.names[0], kind.marker) if name}


class Mismatch(Exception):
    """The bundle is not what it claims to be, or not of this checkout."""

    def __init__(self, *reasons: Finding) -> None:
        super().__init__()
        self.reasons = reasons


@dataclass(frozen=True)
class Checkout:
    state: Literal["base", "patched"]
    seal: Seal  # the manifest's files, under the checkout's own spike file and secrets
    changes: tuple[Change, ...]  # what the patch really does
    extra: tuple[Entry, ...]  # what the checkout holds beyond the seal and the patch


def without_itself(bundle: Bundle, file: Path, directory: Path) -> Bundle:
    """A bundle that is committed takes the place of the last one, which was sealed with the rest."""
    manifest, disk, size = bundle.manifest, Disk(directory), file.stat().st_size

    def is_replaced(path: str) -> bool:
        status = disk.lstat(path)
        is_alike = status and status.st_size == size and not NAMES.is_hand_written(path)
        return bool(is_alike) and filecmp.cmp(file, directory / path, shallow=False)

    kept = tuple(entry for entry in manifest.files if not is_replaced(entry.path))
    return replace(bundle, manifest=replace(manifest, files=kept))


def match(
    home: Home,
    bundle: Bundle,
    directory: Path,
    spike: Spike,
    send_secrets: Sequence[str],
    skip: Sequence[Path],
) -> Checkout:
    """Afterwards `home` holds the content of both trees. `skip` are our own files. Raises Mismatch."""
    manifest, claimed = bundle.manifest, set(bundle.verdict.changed)
    seal = Seal(
        spike, manifest.spike_file, manifest.files, folders=tuple(filter(stays_inside, manifest.folders))
    )
    found = _take(home, directory, seal.by_path.keys() | claimed)
    with_crlf = _to_repository_form(home, found, bundle)
    unlike_base = {p for p in seal.by_path.keys() | claimed if found.get(p) != seal.by_path.get(p)}
    if unlike_base & claimed:
        _take_back(home, bundle.patch, [found[path] for path in claimed & found.keys()])
    # What the patch touches is sound if its sealed content is at hand, from either side of the patch.
    sound = {p for p in claimed if p not in seal.by_path or _is_stored(home, seal.by_path[p])}
    if unlike_base - sound:
        raise _differs(unlike_base - sound, seal, found, claimed)
    changes = _changes(home, seal, bundle)
    if unlike_base and (unlike := {c.path for c in changes if found.get(c.path) != c.after}):
        raise _differs((unlike & unlike_base) or unlike, seal, found, claimed)

    # The checkout need not have the held-out files, and if it does they stay out of the replay.
    rules = replace(spike, holdout_paths=(), exclude_paths=spike.exclude_paths + spike.holdout_paths)
    own = choose(
        directory, rules, spike_file=seal.spike_file, send_secrets=send_secrets, skip=skip, limits=home.limits
    )
    released = _take(home, directory, set(own.sent_secrets) - found.keys())
    # Only the checkout's own rules make a secret, or a bundle could have a failing test pass for one.
    hidden = {each.path: each for each in own.withheld} | {
        path: Withheld(path, "secret") for path in manifest.sent_secrets if path not in own.files
    }
    known = found.keys() | released.keys() | claimed
    seal = replace(
        seal,
        files=(*seal.files, *released.values()),
        withheld=tuple(each for path, each in hidden.items() if path not in known),
        repository=repository_of(directory, own.ignore.prefix),
    )
    extra = [path for path in own.files if path not in known]
    # The replay borrows installed dependencies, so ones that came with a pull request would decide it.
    if planted := [path for path in extra if not _BORROWED.isdisjoint(path.split("/"))][:_MOST_NAMED]:
        why = "is not sealed, but is committed among the dependencies that the replay would borrow"
        raise Mismatch(*(Finding("tree_differs", one_line(f"{path} {why}"), path) for path in planted))
    unsealed = tuple(_take(home, directory, extra).values())
    return _in_own_form(
        home, Checkout("patched" if unlike_base else "base", seal, changes, unsealed), with_crlf
    )


def _to_repository_form(home: Home, found: dict[str, Entry], bundle: Bundle) -> set[str]:
    """Give LF to those of `found` that the sender converts, or that are new. Returns those it changed."""
    manifest = bundle.manifest
    kinds, sealed = set(map(extension, manifest.converted)), {entry.path for entry in manifest.files}
    paths = {*manifest.converted, *(path for path in found.keys() - sealed if extension(path) in kinds)}
    stored = {
        path: rewritten(found[path], to_lf, home.read, home.content.add) for path in paths & found.keys()
    }
    changed = {path for path, entry in stored.items() if entry != found[path]}
    found.update(stored)
    return changed


def _in_own_form(home: Home, tree: Checkout, with_crlf: set[str]) -> Checkout:
    """The replay is of the reviewer's own line endings, whatever the sender's were."""

    def own(entry: Entry) -> Entry:
        return rewritten(entry, to_crlf, home.read, home.content.add) if entry.path in with_crlf else entry

    seal = replace(tree.seal, files=tuple(map(own, tree.seal.files)), converted=tuple(sorted(with_crlf)))
    changes = (Change(c.path, c.before and own(c.before), c.after and own(c.after)) for c in tree.changes)
    return replace(tree, seal=seal, changes=tuple(changes))


def _take(home: Home, directory: Path, paths: Iterable[str]) -> dict[str, Entry]:
    return {entry.path: entry for entry in take_in(home, directory, Disk(directory).with_content(paths))}


def _is_stored(home: Home, entry: Entry) -> bool:
    return home.content.has(entry.digest) and os.path.getsize(home.content.path(entry.digest)) == entry.size


def _take_back(home: Home, content: bytes, entries: list[Entry]) -> None:
    """Store what these files were before the patch, as far as it can be taken back from them."""
    with home.scratch() as scratch:
        copy = Copy(scratch / "tree", home.pieces)
        copy.reset(entries)
        # A part that does not fit is halved, so that one stray file is not blamed on all the others.
        parts, tries = [re.split(rb"(?m)^(?=diff --git )", content)], _MOST_TRIES
        while parts and (tries := tries - 1):
            part = parts.pop()
            try:
                applying.apply(b"".join(part), copy.root, reverse=True)
            except SpikeError:
                parts += [part[: len(part) // 2], part[len(part) // 2 :]] if len(part) > 1 else []
        for path, _ in files.walk(str(copy.root), lambda _: True):
            home.content.add(files.read(f"{copy.root}/{path}"))


def _changes(home: Home, seal: Seal, bundle: Bundle) -> tuple[Change, ...]:
    try:
        changes = changes_of_patch(home, seal, bundle.patch)
    except SpikeError as error:
        if error.code not in ("bad_patch", "patch_conflict", "already_applied"):
            raise
        why = error.detail if error.code == "bad_patch" else "The patch does not fit the sealed tree."
        raise Mismatch(Finding("bad_patch", one_line(why))) from error
    if unlisted := sorted({change.path for change in changes} ^ set(bundle.verdict.changed)):
        detail = "patch.diff and verdict.json disagree on whether this is changed: "
        raise Mismatch(*(Finding("inconsistent", one_line(detail + p), p) for p in unlisted[:_MOST_NAMED]))
    return tuple(changes)


def _differs(paths: set[str], seal: Seal, found: dict[str, Entry], claimed: set[str]) -> Mismatch:
    def how(path: str) -> str:
        sealed = seal.by_path.get(path)
        if path not in found:
            return "is missing"
        if path in claimed and found[path] == sealed:
            return "lacks the patch, which other files have"
        if path in claimed:
            return "fits neither the base nor the patched tree"
        same = sealed and sealed.digest == found[path].digest and sealed.kind != found[path].kind
        return "has another mode than was sealed" if same else "differs from the seal"

    named = [Finding("tree_differs", one_line(f"{p} {how(p)}"), p) for p in sorted(paths)[:_MOST_NAMED]]
    if len(paths) > _MOST_NAMED:
        named.append(Finding("tree_differs", f"and {len(paths) - _MOST_NAMED:,} more"))
    return Mismatch(*named)
