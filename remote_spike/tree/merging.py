"""Merge a patch's files three ways: the sealed file, the patched one, and the one that is there now."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from remote_spike.portable.changes import Kind
from remote_spike.tree.git import ANY_EXIT, private_git


class File(NamedTuple):
    kind: Kind
    content: bytes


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
    if ours.content == sealed.content:
        return File(kind, patched.content)
    if patched.content in (sealed.content, ours.content):
        return File(kind, ours.content)
    with private_git() as git:
        for name, file in (("ours", ours), ("sealed", sealed), ("patched", patched)):
            (git.cwd / name).write_bytes(file.content)
        done = git.run("merge-file", "--stdout", "ours", "sealed", "patched", ok=ANY_EXIT)
    return None if done.returncode else File(kind, done.stdout)
