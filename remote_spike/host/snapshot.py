"""List what differs from the files that were sent, by content, and keep it safe from later steps."""

from __future__ import annotations

import contextlib
import glob
import json
import mmap
import os
import stat
from collections import Counter
from typing import Any, Iterable

from remote_spike.host.layout import JobFolder
from remote_spike.host.logs import Redactor
from remote_spike.portable import files
from remote_spike.portable.repository import is_worktree

_OWN_VALUES = "own-values.json"
_ROW_BYTES = 100
_DEEPEST = 64  # no source lies deeper, but a runaway copy of a folder into itself does


def take(job: JobFolder, step: dict[str, Any], secrets: dict[str, str]) -> list[str]:
    """Write `logs/STEP.changes`, a JSON row for each path; return those from which a secret was taken.

    A row is path, kind, size and hash, or the path alone if it was deleted. The step's `keep_files` and
    `keep_bytes` bound what is copied; the rest can still be fetched while it stays as it is.
    """
    index = job.load("index.json")
    rows, suspects = _walk(job, step, index)
    drop_bytecode(job.workspace, suspects)
    # On a full disk the copies must leave room for the list, without which nothing can be fetched.
    draft = job.path("changes.draft")
    with contextlib.suppress(OSError):
        files.write(draft, [bytes(sum(len(path) + _ROW_BYTES for path in suspects))])
    reader = _Reader(job, step, secrets)
    rows += reader.rows(suspects, index)
    files.write(draft, ["".join(json.dumps(row) + "\n" for row in rows).encode()])
    os.replace(draft, job.path("logs", step["name"] + ".changes"))
    return reader.redacted


def look(job: JobFolder, step: dict[str, Any], index: dict[str, Any]) -> list[tuple[Any, ...]]:
    """The rows that `take` would write, with nothing kept."""
    rows, suspects = _walk(job, step, index)
    return rows + _Reader(job, {**step, "keep_files": 0}, {}).rows(suspects, index)


def drop_bytecode(root: str, edited: Iterable[str]) -> None:
    """Python knows a source by its size and its second, so it misses an edit that follows a run closely."""
    for folder, name in (os.path.split(path) for path in edited if path.endswith(".py")):
        for stale in glob.glob(glob.escape(os.path.join(root, folder, "__pycache__", name[:-2])) + "*.pyc"):
            files.remove(stale)


def _walk(
    job: JobFolder, step: dict[str, Any], index: dict[str, Any]
) -> tuple[list[tuple[Any, ...]], dict[str, os.stat_result]]:
    """The rows that need no content, and the files that may have changed."""
    root = job.workspace
    if not os.path.isdir(root):
        raise job.wiped()
    folders = files.parents(index)
    rows: list[tuple[Any, ...]] = []
    suspects, present = {}, set()
    for path, status in files.walk(
        root, lambda folder: folder in folders or not _is_output(root, folder, step)
    ):
        if stat.S_ISDIR(status.st_mode):
            rows += [] if path == ".git" else [(path, "cache", 0, "")]
            continue
        present.add(path)
        if path not in index or index[path][2] != files.signature(status):
            suspects[path] = status
    rows += [(path,) for path in index if path not in present]
    return rows, suspects


def note_own_values(job: JobFolder, secrets: dict[str, str]) -> None:
    """Before the agent starts, list the sent files that spell out a secret's value.

    A value that a file came with, as a password `postgres` may, is part of the user's code, and stays in it.
    """
    found, root = {}, job.workspace
    for path in job.load("index.json"):
        with contextlib.suppress(OSError, ValueError):  # set-up removed it, or it is a link, or empty
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            with open(os.open(f"{root}/{path}", flags), "rb") as file:
                content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            with content:
                if names := [name for name in secrets if content.find(os.fsencode(secrets[name])) >= 0]:
                    found[path] = names
    job.save(_OWN_VALUES, found)


def _is_output(root: str, folder: str, step: dict[str, Any]) -> bool:
    """Whether a new folder is a tool's work, to be listed by its name alone. An older stage names none."""
    return (
        os.path.basename(folder) in (".git", *step.get("tool_folders", ()))
        or folder.count("/") >= _DEEPEST
        or is_worktree(f"{root}/{folder}")
        or any(os.path.exists(f"{root}/{folder}/{sign}") for sign in step.get("tool_markers", ()))
    )


def _likeliest_first(paths: Iterable[str], index: dict[str, Any], folders: set[str]) -> list[str]:
    """Sent files, then new ones by how few share their new folder, so that build output comes last."""

    def new_folder(path: str) -> str:
        while "/" in path and os.path.dirname(path) not in folders:
            path = os.path.dirname(path)
        return path

    groups = {path: new_folder(path) for path in paths}
    sizes = Counter(groups.values())
    return sorted(groups, key=lambda path: (path not in index, sizes[groups[path]], path))


class _Reader:
    def __init__(self, job: JobFolder, step: dict[str, Any], secrets: dict[str, str]) -> None:
        self._job = job
        self._root = job.workspace
        self._secrets = secrets
        self._own = job.load_or(_OWN_VALUES, {})
        self._largest = step["largest"]
        self._files_left = step["keep_files"]
        self._bytes_left = step["keep_bytes"]
        self.redacted: list[str] = []

    def rows(self, suspects: dict[str, os.stat_result], index: dict[str, Any]) -> list[tuple[Any, ...]]:
        paths = _likeliest_first(suspects, index, files.parents(index) if suspects else set())
        return list(filter(None, (self._row(path, suspects[path], index.get(path)) for path in paths)))

    def _row(self, path: str, status: os.stat_result, sent: Any) -> tuple[Any, ...] | None:
        kind, full = files.kind_of(status), f"{self._root}/{path}"
        if kind == "special":
            return (path, kind, 0, "")
        if status.st_size > self._largest and not (sent and sent[2].startswith(f"{status.st_size}:")):
            # Too large to fetch, so not worth reading; the stand-in still tells two snapshots apart.
            return (path, kind, status.st_size, files.measure([files.signature(status).encode()])[1])
        try:
            if kind != "link" and not status.st_mode & stat.S_IRUSR:
                os.chmod(full, status.st_mode | stat.S_IRUSR)
            size, digest = files.measure(files.read(full))
        except OSError:
            return (path, "special", 0, "")
        if sent and sent[:2] == [kind, digest]:
            return None
        saved = self._save(full, size, self._new_secrets(path)) or (size, digest)
        if saved[1] != digest:
            self.redacted.append(path)
        return (path, kind, *saved)

    def _save(self, full: str, size: int, secrets: dict[str, str]) -> tuple[int, str] | None:
        """Keep a copy without the secrets. With no room for one, take them out of the file itself."""
        if self._files_left > 0 and size <= self._bytes_left:
            self._files_left -= 1
            self._bytes_left -= size
            with contextlib.suppress(OSError):
                return self._job.kept.add(Redactor(secrets).stream(files.read(full)))
        if secrets:
            with contextlib.suppress(OSError), open(os.open(full, os.O_RDWR | os.O_NOFOLLOW), "r+b") as file:
                content = file.read()
                clean = Redactor(secrets).whole(content)
                if clean != content:
                    file.seek(0)
                    file.truncate(file.write(clean))
                    return files.measure([clean])
        return None

    def _new_secrets(self, path: str) -> dict[str, str]:
        return {name: value for name, value in self._secrets.items() if name not in self._own.get(path, ())}
