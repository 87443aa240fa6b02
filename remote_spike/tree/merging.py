"""Merge a patch's files three ways: the sealed file, the patched one, and the one that is there now."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from remote_spike.model.errors import SpikeError
from remote_spike.portable import files
from remote_spike.portable.changes import Kind
from remote_spike.tree.git import ANY_EXIT, private_git
from remote_spike.tree.reading import whole


@dataclass(init=False)
class File:
    """Two are equal if their kinds and contents are. A large one's content need not be in memory."""

    kind: Kind
    digest: str

    def __init__(self, kind: Kind, content: bytes | Callable[[], Iterable[bytes]]) -> None:
        self._read = (lambda: [content]) if isinstance(content, bytes) else content
        self.kind, self.digest = kind, files.measure(self._read())[1]

    def pieces(self) -> Iterator[bytes]:
        """Raises after the last one if they are no longer what they were."""
        found = hashlib.sha256()
        for piece in self._read():
            found.update(piece)
            yield piece
        if found.hexdigest() != self.digest:
            detail = "A file changed while the patch was being applied."
            raise SpikeError("patch_conflict", detail, "Nothing was changed. Try again.")

    @property
    def content(self) -> bytes:
        return whole(self.pieces())


class Edit(NamedTuple):
    """What becomes of one path. None stands for no file."""

    before: File | None
    after: File | None


def merge(
    patch: Mapping[str, Edit], present: Mapping[str, File | None], clash: Callable[[list[str]], Exception]
) -> dict[str, Edit]:
    """The edits that the `present` files still need to hold the patch. Conflicts raise their `clash`."""
    edits, conflicts = {}, []
    for path, (sealed, patched) in patch.items():
        ours = present.get(path)
        if ours in (sealed, patched):
            merged = patched
        elif not (sealed and ours and patched and (merged := _merge_file(sealed, ours, patched))):
            conflicts.append(path)
            continue
        if merged != ours:
            edits[path] = Edit(ours, merged)
    if conflicts:
        raise clash(sorted(conflicts))
    return edits


def _merge_file(sealed: File, ours: File, patched: File) -> File | None:
    if any(file.kind not in ("file", "exec") for file in (sealed, ours, patched)):
        return None
    kind = ours.kind if patched.kind == sealed.kind else patched.kind
    if ours.digest == sealed.digest:
        return File(kind, patched.pieces)
    if patched.digest in (sealed.digest, ours.digest):
        return File(kind, ours.pieces)
    with private_git() as git:
        for name, file in (("ours", ours), ("sealed", sealed), ("patched", patched)):
            files.write(str(git.cwd / name), file.pieces())
        done = git.run("merge-file", "--stdout", "ours", "sealed", "patched", ok=ANY_EXIT)
    return None if done.returncode else File(kind, done.stdout)
