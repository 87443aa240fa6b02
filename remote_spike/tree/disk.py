"""Look at a directory on disk without ever following a link."""

from __future__ import annotations

import os
import posixpath
import re
import stat
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from remote_spike.ecosystems.registry import NAMES
from remote_spike.model.debug import log_swallowed
from remote_spike.model.errors import SpikeError
from remote_spike.portable.files import kind_of, parents
from remote_spike.portable.paths import basename, folded
from remote_spike.portable.repository import is_worktree
from remote_spike.tree.git import stays_inside

_GLANCE = 5_000  # entries looked at in folders that git lists nothing in


class Disk:
    """Paths are relative to `directory`, and the directory itself is ""."""

    def __init__(self, directory: Path) -> None:
        self.root = os.path.join(directory, "")
        # Those with no listed file and no tool's folder in them that `unlisted` has met, and their sizes.
        self.seen_folders: dict[str, int] = {}
        self._folders = {"": True}
        self._names: dict[str, tuple[set[str], dict[str, str]]] = {}

    def lstat(self, path: str) -> os.stat_result | None:
        """None if nothing is there, or if it could only be reached through a link."""
        if not self.is_folder(path.rpartition("/")[0]):
            return None
        try:
            return os.lstat(self.root + path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            remedy = "Make it readable, or list it under exclude_paths."
            raise SpikeError("unreadable_file", f"Cannot read {path}: {error.strerror}.", remedy) from error

    def with_content(self, paths: Iterable[str]) -> dict[str, os.stat_result]:
        """Those that are files or links, in order."""
        found = ((path, self.lstat(path)) for path in sorted(paths))
        return {path: status for path, status in found if status and kind_of(status) != "special"}

    def is_folder(self, path: str) -> bool:
        if path not in self._folders:
            status = self.lstat(path) if stays_inside(path) else None
            self._folders[path] = status is not None and stat.S_ISDIR(status.st_mode)
        return self._folders[path]

    def spelled(self, path: str) -> str:
        """The path itself or, if its folder lacks that, a name there that differs only in letter case."""
        folder, _, name = path.rpartition("/")
        folder = folder and self.spelled(folder)
        if folder not in self._names:
            names = [basename(each) for each, _ in self._entries(folder)]
            self._names[folder] = set(names), {folded(each): each for each in names}
        exact, alike = self._names[folder]
        return posixpath.join(folder, name if name in exact else alike.get(folded(name), name))

    def is_misspelled(self, path: str) -> bool:
        return normalize("NFC", self.spelled(path)) != normalize("NFC", path)

    def opens_namesake(self, path: str) -> bool:
        """On macOS, `readme.MD` opens `README.md`."""
        return self.is_misspelled(path) and self.lstat(path) is not None

    def search(self, patterns: Iterable[str]) -> set[str]:
        """Every file, ignored or not, that the patterns could match, and perhaps more."""
        found: set[str] = set()
        for pattern in patterns:
            name = "" if pattern == "." else pattern.strip("/")
            if not name or (stays_inside(name) and self.lstat(name)):
                found.update(self._walk(name, None) if self.is_folder(name) else [name])
            elif not pattern.startswith("!") and (wildcard := re.search(r"[*?\[]", name)):
                start = name[: wildcard.start()].rpartition("/")[0]
                found.update(self._walk(start, name.split("/")) if self.is_folder(start) else [])
        return found

    def unlisted(self, listed: Collection[str]) -> Iterator[str]:
        """Files beside the listed ones, then as many from wholly ignored folders as a glance takes in."""
        known = {""} | parents(listed)
        queue = deque(sorted(filter(self.is_folder, known)))
        left = _GLANCE
        while queue and (queue[0] in known or left > 0):
            folder = queue.popleft()
            entries = self._entries(folder, None if folder in known else _GLANCE // 10)
            if folder not in known:
                self.seen_folders[folder] = len(entries)
                left -= len(entries)
            for path, is_folder in entries:
                if not is_folder and path not in listed:
                    yield path
                elif is_folder and path not in known and self._is_tool_folder(path):
                    self.seen_folders.pop(folder, None)
                elif is_folder and path not in known:
                    queue.append(path)

    def _walk(self, start: str, named: Collection[str] | None) -> Iterator[str]:
        """With `named`, enter only the tool folders among those names: `*.so` does not mean `.venv`."""
        stack = [start]
        while stack:
            for path, is_folder in self._entries(stack.pop()):
                if not is_folder:
                    yield path
                elif named is None or basename(path) in named or not self._is_tool_folder(path):
                    stack.append(path)

    def _is_tool_folder(self, path: str) -> bool:
        return (
            basename(path) in NAMES.tool_folders
            or is_worktree(self.root + path)
            or any(os.path.lexists(f"{self.root}{path}/{marker}") for marker in NAMES.tool_markers)
        )

    def _entries(self, folder: str, most: int | None = None) -> list[tuple[str, bool]]:
        base = folder and folder + "/"
        try:
            with os.scandir(self.root + folder) as entries:
                return [
                    (base + entry.name, entry.is_dir(follow_symlinks=False))
                    for entry in islice(entries, most)
                    if entry.name.lower() != ".git"
                ]
        except OSError as error:
            log_swallowed(error)
            return []  # git, too, passes over a folder that it cannot read
