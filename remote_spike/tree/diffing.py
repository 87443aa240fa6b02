"""Changes as git patches, made in a private repository so that no attribute or setting can hide a line."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from remote_spike.model.limits import MB
from remote_spike.portable.changes import Change, Entry, FileDiff, Read
from remote_spike.tree.git import MODES, Git, private_git
from remote_spike.tree.patch_text import Section, Text, Whole, measure, sections
from remote_spike.tree.reading import pieces_of

_BINARY = b"\nGIT binary patch\n"
# Nothing is synced, unpacked or compressed, and a large file passes through without being held.
_IMPORT = ("fastimport.unpackLimit=0", "core.fsync=none", "pack.compression=0", "core.bigFileThreshold=1m")
_SMALL_WINDOWS = ("core.packedGitWindowSize=4m", "core.packedGitLimit=16m")
_BULK_BYTES, _HUGE_BYTES = 4 * MB, 32 * MB
_TO_NOTHING = b"..%s%sliteral 0\nHcmV?d00001\n\n" % (b"0" * 40, _BINARY)


def diff(changes: Sequence[Change], read: Read) -> list[FileDiff]:
    """One FileDiff a change, in the order given. What git cannot hold, such as a socket, counts as absent."""
    huge = {
        change.path: _deletion(entry, read)
        for change in changes
        if (entry := _stored(change.before)) and entry.size > _HUGE_BYTES and not _stored(change.after)
    }
    real = [c for c in changes if _stored(c.before) != _stored(c.after) and c.path not in huge]
    patches: dict[str, Section] = {}
    as_text: dict[str, Iterable[bytes]] = {}
    if real:
        with private_git() as git, tempfile.TemporaryFile() as stream:
            # Through fast-import, no name ever meets this machine's file system.
            stream.writelines(_commits(real, read))
            stream.seek(0)
            git.run("fast-import", settings=_IMPORT, stdin=stream)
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


def _deletion(entry: Entry, read: Read) -> FileDiff:
    """Git would hold the file, and copy it into the patch. This gives its hash, and cannot be reversed."""
    size = lines = 0
    is_text = True
    for piece in pieces_of(entry, read):
        size, lines, is_text = size + len(piece), lines + piece.count(b"\n"), is_text and b"\0" not in piece
    blob = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
    for piece in pieces_of(entry, read):
        blob.update(piece)
    # Only git knows how it would spell the name.
    (stand_in,) = diff([Change(entry.path, entry._replace(size=0), None)], lambda _: b"")
    head = stand_in.patch.rpartition(b"\nindex ")[0]
    patch = b"%s\nindex %s%s" % (head, blob.hexdigest().encode(), _TO_NOTHING)
    return FileDiff(entry.path, [patch], 1, (), 0, lines * is_text)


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
    with patch.open("rb") if isinstance(patch, Path) else tempfile.TemporaryFile() as file:
        if isinstance(patch, bytes):
            file.write(patch)
            file.flush()
        return sections(Text(file))


def joined(diffs: Iterable[FileDiff]) -> Iterator[bytes]:
    return (piece for each in diffs for piece in each.pieces)


def _stored(entry: Entry | None) -> Entry | None:
    return entry if entry and entry.kind in MODES else None


def _commits(changes: Sequence[Change], read: Read) -> Iterator[bytes]:
    for branch in ("before", "after"):
        yield b"commit refs/heads/%s\ncommitter - <-> 0 +0000\ndata 0\n" % branch.encode()
        for change in changes:
            if entry := _stored(change.before if branch == "before" else change.after):
                content = read(entry)
                name = b"".join(b"\\%03o" % byte for byte in os.fsencode(change.path))
                yield b'M %s inline "%s"\ndata %d\n' % (MODES[entry.kind].encode(), name, len(content))
                yield content
                del content  # before the next is read
                yield b"\n"
        yield b"\n"


def _sections(git: Git, *options: str) -> dict[str, Section]:
    words = ("diff-tree", "-r", "-p", "--no-renames", "before", "after", *options)
    with tempfile.TemporaryFile() as output:
        git.run(*words, settings=_SMALL_WINDOWS, stdout=output)
        return {section.path: section for section in sections(Text(output))}
