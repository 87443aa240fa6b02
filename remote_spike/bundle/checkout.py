"""Match a reviewer's checkout to a bundle's manifest. It may be the base, or the base with the patch."""

from __future__ import annotations

import filecmp
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from remote_spike.bundle.archive import too_big
from remote_spike.bundle.contents import PATCH, Bundle
from remote_spike.ecosystems.registry import DEPENDENCIES, NAMES
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError
from remote_spike.model.seal import Seal, Withheld
from remote_spike.model.spike import Spike
from remote_spike.model.verdict import Finding
from remote_spike.portable.changes import Change, Entry
from remote_spike.portable.paths import extension
from remote_spike.portable.text import one_line
from remote_spike.store.home import Home
from remote_spike.store.intake import take_in
from remote_spike.tree.choose import choose
from remote_spike.tree.disk import Disk
from remote_spike.tree.git import stays_inside
from remote_spike.tree.line_endings import rewritten, to_crlf, to_lf
from remote_spike.tree.merging import File
from remote_spike.tree.patch_text import Section, Spool, parts
from remote_spike.tree.patching import patched
from remote_spike.tree.repository import repository_of

_MOST_NAMED = 200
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
    patch = _Patch(home, bundle)
    for path in unlike_base & claimed & seal.by_path.keys():
        with swallow(SpikeError):  # a file that does not fit is named below
            patch.follow(path, found.get(path), reverse=True)
    # What the patch touches is sound if its sealed content is at hand, from either side of the patch.
    sound = {p for p in claimed if p not in seal.by_path or _is_stored(home, seal.by_path[p])}
    if unlike_base - sound:
        raise _differs(unlike_base - sound, seal, found, claimed)
    changes = _changes(patch, seal, claimed)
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


class _Patch:
    """A bundle's patch, file by file."""

    def __init__(self, home: Home, bundle: Bundle) -> None:
        self._home, self._spool, self._written = home, Spool(), 0
        self.by_path: dict[str, list[Section]] = {}
        for part in parts(bundle.patch):
            self.by_path.setdefault(part.path, []).append(part)

    def follow(self, path: str, entry: Entry | None, *, reverse: bool = False) -> Entry | None:
        """What the patch makes of a file, or what it made it from. That is stored."""
        file = entry and File(entry.kind, partial(self._home.pieces, entry))
        for part in self.by_path.get(path, [])[:: -1 if reverse else 1]:
            file = patched(part, file, lambda pieces: self._spool.keep(self._capped(pieces)), reverse=reverse)
        return Entry(path, file.kind, *self._home.content.add(file.pieces())) if file else None

    def _capped(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        """Refuses too much, since a few bytes of a binary patch can ask for any number of copies."""
        limit = 4 * self._home.limits.fetch_bytes  # the new files, and the old ones with what they lost
        for piece in pieces:
            self._written += len(piece)
            if self._written > limit:
                raise too_big(f"What the bundle's {PATCH} unpacks to", limit)
            yield piece


def _changes(patch: _Patch, seal: Seal, claimed: set[str]) -> tuple[Change, ...]:
    if outside := [path for path in patch.by_path if not stays_inside(path)]:
        detail = f"The patch is malformed, or reaches outside the spike directory: {outside[0][:200]}"
        raise Mismatch(Finding("bad_patch", one_line(detail)))
    sealed = {path: seal.by_path.get(path) for path in sorted(claimed)}
    try:
        every = [Change(path, entry, patch.follow(path, entry)) for path, entry in sealed.items()]
    except SpikeError as error:
        if error.code != "bad_patch":
            raise
        raise Mismatch(Finding("bad_patch", error.detail)) from error
    if unlisted := sorted({c.path for c in every if c.before == c.after} | (patch.by_path.keys() - claimed)):
        detail = "patch.diff and verdict.json disagree on whether this is changed: "
        raise Mismatch(*(Finding("inconsistent", one_line(detail + p), p) for p in unlisted[:_MOST_NAMED]))
    return tuple(every)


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
