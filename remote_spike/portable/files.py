"""Reading, writing and walking plain files, the same way at home and on the host."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import hashlib
import itertools
import json
import os
import stat
import subprocess
from typing import Any, Callable, Iterable, Iterator

CHUNK_BYTES = 2**18

_WORTH_WAITING_FILES = 500
_RM = 'rm -rf "$0" || { chmod -R u+rwX "$0"; rm -rf "$0"; }'


def kind_of(status: os.stat_result) -> str:
    if stat.S_ISREG(status.st_mode):
        return "exec" if status.st_mode & stat.S_IXUSR else "file"
    return "link" if stat.S_ISLNK(status.st_mode) else "special"


def signature(status: os.stat_result) -> str:
    """Changes with every write: a program can put a file's mtime back, but not its ctime."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}:{status.st_mode}"


def is_same(status: os.stat_result, other: os.stat_result | None) -> bool:
    """Whether both are of one unchanged file, or both are of folders."""
    if other and stat.S_ISDIR(status.st_mode):
        return stat.S_ISDIR(other.st_mode)
    return other is not None and signature(status) == signature(other)


def read(path: str, offset: int = 0) -> Iterator[bytes]:
    """A file's content in pieces, or a link's target. Never follows a link or waits on a pipe."""
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        if error.errno not in (errno.ELOOP, errno.EMLINK):
            raise
        yield os.fsencode(os.readlink(path))[offset:]
        return
    try:
        while True:
            piece = os.pread(fd, CHUNK_BYTES, offset)
            if not piece:
                return
            offset += len(piece)
            yield piece
    finally:
        os.close(fd)


def read_or_empty(path: str | os.PathLike[str], most: int = -1) -> bytes:
    """A file's content, or its start. Unlike `read`, this follows a link."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read(most)
    return b""


def read_json(path: str) -> dict[str, Any]:
    """The JSON object in a file, or an empty one if the file is missing or damaged."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        return dict(json.loads(b"".join(read(path))))
    return {}


def measure(pieces: Iterable[bytes]) -> tuple[int, str]:
    """Size and SHA-256."""
    size, digest = 0, hashlib.sha256()
    for piece in pieces:
        size += len(piece)
        digest.update(piece)
    return size, digest.hexdigest()


def write(path: str, pieces: Iterable[bytes], mode: int = 0o666, flags: int = os.O_TRUNC) -> None:
    """Write a file, making its folder if need be."""
    flags |= os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW
    try:
        fd = os.open(path, flags, mode)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        fd = os.open(path, flags, mode)
    try:
        for piece in pieces:
            write_all(fd, piece)
    finally:
        os.close(fd)


def write_all(fd: int, data: bytes) -> None:
    while data:
        data = data[os.write(fd, data) :]


def try_lock(fd: int, *, shared: bool = False, wait: bool = False) -> bool:
    """Take a lock that the system releases when its holder dies. False if another is in the way."""
    with contextlib.suppress(BlockingIOError):
        fcntl.flock(fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        return True
    return False


@contextlib.contextmanager
def lock(path: str | os.PathLike[str], *, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    """Hold a file's lock meanwhile. Yields whether it was taken, which it always is with `wait`."""
    with open(path, "ab") as file:
        yield try_lock(file.fileno(), shared=shared, wait=wait)


def place(path: str, kind: str, pieces: Iterable[bytes], written_ns: int | None = None) -> str:
    """Create one file of a tree, dated `written_ns` if that is given, and return its signature."""
    if kind == "link":
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.symlink(b"".join(pieces), path)
    else:
        write(path, pieces, 0o777 if kind == "exec" else 0o666, os.O_EXCL)
        if written_ns:
            os.utime(path, ns=(written_ns, written_ns))
    return signature(os.lstat(path))


def settle(folder: str) -> None:
    """Wait for the disk's coarse clock to tick, so that any later write changes a signature."""
    os.utime(folder)
    before = os.stat(folder).st_ctime_ns
    for _ in range(200_000):
        os.utime(folder)
        if os.stat(folder).st_ctime_ns != before:
            return


def walk(
    root: str | os.PathLike[str], enter: Callable[[str], bool] = lambda _: True, *, with_folders: bool = False
) -> Iterator[tuple[str, os.stat_result]]:
    """Every file under `root`, and each folder that cannot be listed or that `enter` declines.

    `with_folders`, the other folders come too, each before what it holds.
    """
    folders = [""]
    while folders:
        folder = folders.pop()
        try:
            children = _list(os.path.join(root, folder))
        except OSError:
            if not folder:
                raise
            yield folder.rstrip("/"), os.stat(root)
            continue
        for name, status in children:
            if entered := stat.S_ISDIR(status.st_mode) and enter(folder + name):
                folders.append(folder + name + "/")
            if with_folders or not entered:
                yield folder + name, status


def size_of(path: str | os.PathLike[str]) -> int:
    """The bytes in a file or a whole tree. What has just gone, or cannot be reached, has none."""
    with contextlib.suppress(OSError):
        return sum(each.st_size for _, each in walk(path)) if os.path.isdir(path) else os.lstat(path).st_size
    return 0


def _list(folder: str) -> list[tuple[str, os.stat_result]]:
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        os.chmod(folder, 0o700)
    with os.scandir(folder) as children:
        return [(child.name, child.stat(follow_symlinks=False)) for child in children]


def remove(target: str | os.PathLike[str]) -> None:
    """Delete a file or a whole tree, read-only folders included, as far as that is possible."""
    path = os.fspath(target)
    with contextlib.suppress(OSError):
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            os.unlink(path)
            return
        folders = [""]
        for name, status in walk(path, with_folders=True):
            if stat.S_ISDIR(status.st_mode):
                folders.append(name)
                continue
            with contextlib.suppress(OSError):
                os.unlink(f"{path}/{name}")
        for folder in reversed(folders):
            with contextlib.suppress(OSError):
                os.rmdir(os.path.join(path, folder))
        if os.path.lexists(path):  # `rm` also reaches what lies deeper than a path can name
            _shell(_RM, path)


def discard(path: str) -> None:
    """As `remove`, but nobody waits for a large tree: `rm` takes it in the background."""
    with contextlib.suppress(OSError):
        if any(itertools.islice(walk(path), _WORTH_WAITING_FILES, None)):
            _shell(f"{{ {_RM}; }} &", path)
            return
    remove(path)


def _shell(script: str, path: str) -> None:
    subprocess.run(
        ["/bin/sh", "-c", script, os.path.abspath(path)],
        cwd="/",
        env={"PATH": os.defpath},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def parents(paths: Iterable[str]) -> set[str]:
    """Every folder that holds one of these paths, at any depth."""
    found: set[str] = set()
    for path in paths:
        folder = path.rpartition("/")[0]
        while folder and folder not in found:
            found.add(folder)
            folder = folder.rpartition("/")[0]
    return found
