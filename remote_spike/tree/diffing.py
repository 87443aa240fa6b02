"""Changes as git patches, made in a private repository so that no attribute or setting can hide a line."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from remote_spike.model.limits import MB
from remote_spike.portable.changes import Change, Entry, FileDiff, Read
from remote_spike.tree import long_delta, long_diff
from remote_spike.tree.git import MODES, SMALL_WINDOWS, Git, private_git
from remote_spike.tree.patch_text import Section, Spool, Text, Whole, measure, sections, text_of
from remote_spike.tree.reading import Content, opened, pieces_of

_BINARY = b"\nGIT binary patch\n"
# Nothing is synced, unpacked or compressed, and a large file passes through without being held.
_IMPORT = ("fastimport.unpackLimit=0", "core.fsync=none", "pack.compression=0", "core.bigFileThreshold=1m")
_BULK_BYTES, _HUGE_BYTES = 4 * MB, 32 * MB
_SNIFFED_BYTES = 8000  # git calls a file binary if these hold a NUL
_TO_NOTHING = _BINARY + b"literal 0\nHcmV?d00001\n\n"


def diff(changes: Sequence[Change], read: Read) -> list[FileDiff]:
    """One FileDiff a change, in the order given. What git cannot hold, such as a socket, counts as absent."""
    spool = Spool()
    huge = {c.path: found for c in changes if (found := _deletion(c, read) or _long_edit(c, read, spool))}
    real = [c for c in changes if _stored(c.before) != _stored(c.after) and c.path not in huge]
    patches: dict[str, Section] = {}
    as_text: dict[str, Iterable[bytes]] = {}
    if real:
        with private_git() as git:
            _import(git, real, read)
            patches = _patches(git, real)
            binary = [c for c in real if c.path in patches and _BINARY in patches[c.path].head]
            # A new file is written as binary also where its folder has the name of a deleted bulk file.
            as_text = {c.path: Whole(c, read) for c in binary if _is_bulk(c) or not c.before}
            # One NUL in a comment must not turn a source file's many hunks into one.
            was_text = (c for c in binary if c.before and c.after and b"\0" not in read(c.before))
            for path in (change.path for change in was_text):
                as_text[path] = [b"".join(_sections(git, "--text", "--", f":(literal){path}")[path])]
    return [
        huge.get(c.path) or measure(c.path, patches.get(c.path, ()), as_text.get(c.path)) for c in changes
    ]


def _deletion(change: Change, read: Read) -> FileDiff | None:
    """Of a huge file, which git would copy into the patch. This gives its hash, and cannot be reversed."""
    if not (entry := _stored(change.before)) or entry.size <= _HUGE_BYTES or _stored(change.after):
        return None
    lines, is_text = 0, True
    for piece in pieces_of(entry, read):
        lines, is_text = lines + piece.count(b"\n"), is_text and b"\0" not in piece
    patch = _head(change).replace(_object_name([b"a"]), _object_name(Content(entry, read)))
    return FileDiff(entry.path, [patch.partition(b"\n--- ")[0] + _TO_NOTHING], 1, (), 0, lines * is_text)


def _long_edit(change: Change, read: Read, spool: Spool) -> FileDiff | None:
    """Of a large text file, or of a huge one that git takes for binary."""
    entries = [entry for entry in (change.before, change.after) if entry and entry.kind in ("file", "exec")]
    if len(entries) < 2 or max(entry.size for entry in entries) <= _BULK_BYTES:
        return None
    before, after = (Content(entry, read) for entry in entries)
    is_huge = max(entry.size for entry in entries) > _HUGE_BYTES
    is_binary = is_huge and b"\0" in next(iter(before), b"")[:_SNIFFED_BYTES]
    if not is_binary and any(b"\0" in piece for piece in chain(before, after)):
        return None
    head, old, new = _head(change), _object_name(before), _object_name(after)
    if old == new:
        head = head.partition(b"\nindex ")[0] + b"\n" if entries[0].kind != entries[1].kind else b""
    head = head.replace(_object_name([b"a"]), old).replace(_object_name([b"b"]), new)
    if is_binary and old != new:
        patch = chain([head.partition(b"\n--- ")[0], _BINARY], long_delta.blocks(before, after))
        return FileDiff(change.path, spool.keep(patch), 1, (), 0, 0)
    return measure(
        change.path, spool.keep(chain([head], long_diff.hunks(before, after) if old != new else ()))
    )


def _head(change: Change) -> bytes:
    """The lines above the hunks, if the file went from `a` to `b`. Only git knows how it spells a name."""
    before, after = (
        entry and entry._replace(size=1, digest=text)
        for entry, text in ((change.before, "a"), (_stored(change.after), "b"))
    )
    with private_git() as git:
        _import(git, [Change(change.path, before, after)], lambda entry: entry.digest.encode())
        return _sections(git, "--full-index")[change.path].head.partition(b"\n@@ ")[0] + b"\n"


def _object_name(content: Iterable[bytes]) -> bytes:
    blob = hashlib.sha1(b"blob %d\0" % sum(map(len, content)), usedforsecurity=False)
    for piece in content:
        blob.update(piece)
    return blob.hexdigest().encode()


def _import(git: Git, changes: Sequence[Change], read: Read) -> None:
    """Through fast-import, no name ever meets this machine's file system."""
    with opened(_commits(changes, read)) as stream:
        git.run("fast-import", settings=_IMPORT, stdin=stream)


def _patches(git: Git, changes: Sequence[Change]) -> dict[str, Section]:
    """Git would take 100 bytes for each line of a bulk file, so that is written as if it were binary."""
    bulk = [change.path for change in changes if _is_bulk(change)]
    found = _sections(git, "--binary", "--", *(f":(exclude,literal){path}" for path in bulk))
    if bulk and git.git_dir:
        (git.git_dir / "info/attributes").write_text("* binary\n")
        found |= _sections(git, "--binary", "--", *(f":(literal){path}" for path in bulk))
    return found


def _is_bulk(change: Change) -> bool:
    """Whether it adds or deletes a file that nobody will read line by line."""
    entries = list(filter(None, map(_stored, (change.before, change.after))))
    return len(entries) == 1 and entries[0].size > _BULK_BYTES


def split(patch: bytes | Path) -> list[FileDiff]:
    """A patch that `diff` made, taken apart again."""
    return [measure(section.path, section) for section in by_file(patch)]


def by_file(patch: bytes | Path) -> list[Section]:
    return sections(text_of(patch))


def joined(diffs: Iterable[FileDiff]) -> Iterator[bytes]:
    return (piece for each in diffs for piece in each.pieces)


def _stored(entry: Entry | None) -> Entry | None:
    return entry if entry and entry.kind in MODES else None


def _commits(changes: Sequence[Change], read: Read) -> Iterator[bytes]:
    for branch in ("before", "after"):
        yield b"commit refs/heads/%s\ncommitter - <-> 0 +0000\ndata 0\n" % branch.encode()
        for change in changes:
            if entry := _stored(change.before if branch == "before" else change.after):
                content = Content(entry, read)
                size = sum(map(len, content))
                name = b"".join(b"\\%03o" % byte for byte in os.fsencode(change.path))
                yield b'M %s inline "%s"\ndata %d\n' % (MODES[entry.kind].encode(), name, size)
                yield from content
                yield b"\n"
        yield b"\n"


def _sections(git: Git, *options: str) -> dict[str, Section]:
    words = ("diff-tree", "-r", "-p", "--no-renames", "before", "after", *options)
    with tempfile.TemporaryFile() as output:
        git.run(*words, settings=SMALL_WINDOWS, stdout=output)
        return {section.path: section for section in sections(Text(output))}
