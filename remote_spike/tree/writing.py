"""Write edits into the user's own directory: all of them, or none.

Every file is written in full under DRAFTS first, and then renamed into place. So even after a hard kill
each file is whole, either as it was or as it should be, and the same merge, made again, finishes the work.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import signal
import stat
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import cast

from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError
from remote_spike.portable import files
from remote_spike.portable.changes import Kind
from remote_spike.portable.text import some
from remote_spike.tree.disk import Disk
from remote_spike.tree.merging import Edit, File

DRAFTS = ".remote-spike-drafts"
_MOST_HELD_BYTES = 2**23  # further files are read again when they are needed, and must then be unchanged
_HELD_OFF = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGCHLD}


def present(directory: Path, paths: Iterable[str]) -> dict[str, File | None]:
    """What is at each path now. A folder is no file, a link is never followed, and letter case counts."""
    disk, room = Disk(directory), _MOST_HELD_BYTES
    found: dict[str, File | None] = dict.fromkeys(paths)
    for path in found:
        if not disk.is_misspelled(path) and (status := disk.lstat(path)) and not stat.S_ISDIR(status.st_mode):
            kind = cast("Kind", files.kind_of(status))
            read = partial(files.read, disk.root + path) if kind != "special" else list[bytes]
            room -= status.st_size
            try:
                found[path] = File(kind, read if room < 0 else b"".join(read()))
            except OSError as error:
                detail = f"Cannot read {path}: {error.strerror}."
                raise SpikeError("unreadable_file", detail, "Make it readable and try again.") from error
    return found


@contextlib.contextmanager
def alone_in(directory: Path) -> Iterator[None]:
    """Wait for any other writer in this directory or its repository, and clear what a killed one left."""
    top = next(
        (each for each in (directory, *directory.parents) if os.path.lexists(each / ".git")), directory
    )
    with locked(top):
        files.remove(directory / DRAFTS)
        yield


@contextlib.contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[bool]:
    """False if another holds it. The folder itself is the lock: every user sees it, and it leaves no file."""
    fd, taken = os.open(folder, os.O_RDONLY), True
    try:
        with swallow(OSError):  # some network disks cannot lock a folder
            if wait:
                fcntl.flock(fd, fcntl.LOCK_EX)
            taken = files.try_lock(fd)
        yield taken
    finally:
        os.close(fd)


@contextlib.contextmanager
def written(directory: Path, edits: Mapping[str, Edit]) -> Iterator[None]:
    """Make the edits, and take them back if the block fails. No signal is heeded until it has ended."""
    drafts = directory / DRAFTS
    # Deletions come first, since a file may give way to a folder, or a folder to a file.
    paths = sorted(edits, key=lambda path: edits[path].after is not None)
    with _no_signals(), contextlib.ExitStack() as tidy, contextlib.ExitStack() as undo:
        tidy.callback(files.remove, drafts)
        path = DRAFTS
        try:
            files.write(str(drafts / ".gitignore"), [b"*\n"])
            for number, path in enumerate(paths):
                before, after = edits[path]
                mode = stat.S_IMODE((directory / path).lstat().st_mode) if before else None
                _draft(drafts / f"{number}.old", before, mode)
                _draft(drafts / f"{number}.new", after, mode if before and before.kind != "link" else None)
            _check_unchanged(directory, edits)
            doubtful = set(filter(Disk(directory).is_misspelled, paths))
            for number, path in enumerate(paths):
                if path in doubtful and Disk(directory).opens_namesake(path):
                    raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
                _move(drafts / f"{number}.new", directory, path)
                undo.callback(_move, drafts / f"{number}.old", directory, path)
        except OSError as error:
            detail = f"The patch could not be written: {path}: {error.strerror}."
            remedy = "Nothing was changed. Clear the obstacle and try again."
            raise SpikeError("patch_conflict", detail, remedy) from error
        yield
        undo.pop_all()


def _draft(path: Path, file: File | None, mode: int | None) -> None:
    """`mode` is that of the file which this replaces: a private one stays private."""
    if file is None:
        return
    if file.kind == "link":
        os.symlink(file.content, path)
        return
    if mode is not None and (file.kind == "exec") != bool(mode & stat.S_IXUSR):
        mode = mode | (mode & 0o444) >> 2 if file.kind == "exec" else mode & ~0o111
    usual = 0o777 if file.kind == "exec" else 0o666
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode or usual), "wb") as stream:
        stream.writelines(file.pieces())
        stream.flush()
        if mode is not None:
            os.fchmod(stream.fileno(), mode)
        os.fsync(stream.fileno())


def _check_unchanged(directory: Path, edits: Mapping[str, Edit]) -> None:
    """Minutes of tests may lie between the merge and the writing."""
    now = present(directory, edits)
    if saved := [path for path, edit in edits.items() if now[path] != edit.before]:
        detail = f"{some(saved)} changed while the patch was being applied."
        raise SpikeError("patch_conflict", detail, "Nothing was changed. Try again.")


def _move(draft: Path, directory: Path, path: str) -> None:
    """Put a draft in its place or, where there is none, delete what is there."""
    if not os.path.lexists(draft):
        delete(directory, path)
        return
    for folder in (directory / name for name in reversed(Path(path).parents[:-1])):
        if folder.is_symlink() or not folder.is_dir():  # a link fails here, and is never written through
            os.mkdir(folder)
    os.replace(draft, directory / path)


def delete(directory: Path, path: str) -> None:
    """As git does, with the folders that this leaves empty."""
    (directory / path).unlink()
    with swallow(OSError):
        for folder in Path(path).parents[:-1]:
            (directory / folder).rmdir()


@contextlib.contextmanager
def _no_signals() -> Iterator[None]:
    """Ignoring them covers every thread. Blocking them covers git too, which sets handlers of its own."""
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in _HELD_OFF}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _HELD_OFF)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)
