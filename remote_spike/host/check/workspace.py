"""The workspace as a check sees it: what the agent has changed, and the same tree without some of that."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import stat
from typing import Any, Iterable, Iterator, Sequence

from remote_spike.host import snapshot
from remote_spike.host.layout import JobFolder
from remote_spike.host.objects import Damaged
from remote_spike.portable import files, scope
from remote_spike.portable.aside import Aside
from remote_spike.portable.changes import Change, Entry
from remote_spike.portable.ignore import Ignored
from remote_spike.portable.patterns import Matcher
from remote_spike.portable.rules import Rules

_LARGEST_COPIED = 2**22  # a larger dependency or build product is shared with a copy


class Workspace:
    def __init__(self, job: JobFolder, plan: dict[str, Any]) -> None:
        self._job = job
        self._snapshot = plan["snapshot"]
        self._index = job.load("index.json")
        self.root = job.workspace
        self.rules = Rules(plan["rules"], self._index)
        prepared = {change.path: change.after for change in self.listed("prepared")}
        droppings, unsent = Matcher(plan["droppings"]), Matcher(plan["unsent"])
        self._aside = Aside(self.rules, Ignored(plan["ignored"]), prepared, droppings, unsent.matches)

    def listed(self, step: str) -> list[Change]:
        """What an earlier snapshot found."""
        with open(self._job.path("logs", f"{step}.changes"), "rb") as listing:
            return self._as_changes(map(json.loads, listing))

    def changes(self) -> list[Change]:
        """Those that are charged to the agent, as things are now."""
        charged, _ = self._aside.split(
            self._as_changes(snapshot.look(self._job, self._snapshot, self._index))
        )
        generated = set(self.sort(charged).generated)
        return [change for change in charged if change not in generated]

    def sort(self, changes: Sequence[Change]) -> scope.Sorted:
        return scope.sort(changes, self.rules, self.read, {})

    def read(self, entry: Entry) -> bytes:
        """A sealed file's content, unless the cache has dropped it, or a changed one's."""
        with contextlib.suppress(OSError, Damaged):
            if self._sealed(entry.path) == entry:
                return b"".join(self._job.cache.read(entry.digest))
            if entry.size <= self._snapshot["largest"] and entry.digest:
                return b"".join(files.read(f"{self.root}/{entry.path}"))
        return b""

    def undo(self, changes: Iterable[Change], root: str) -> None:
        """Raises OSError or Damaged if a sealed file is not to be had."""
        for change in sorted(changes, key=lambda change: bool(change.before)):  # new files make room first
            path, before = f"{root}/{change.path}", change.before
            content = list(self._job.cache.read(before.digest)) if before else []
            files.remove(path)
            if before:
                files.place(path, before.kind, content)
            snapshot.drop_bytecode(root, [change.path])

    @property
    def itself(self) -> Place:
        return Place(self._job, "tree")

    @contextlib.contextmanager
    def without(self, changes: Sequence[Change]) -> Iterator[Place]:
        """A copy with these changes undone: the agent may be at work in the original. Raises as `undo`."""
        place, folder = Place(self._job, "copy"), self._job.path("copy")
        try:
            files.remove(folder)
            self._copy(place)
            self.undo(changes, place.root)
            yield place
        finally:
            files.remove(folder)

    def _copy(self, place: Place) -> None:
        for folder, folders, names in os.walk(self._job.path("tree")):
            os.makedirs(place.moved(folder), stat.S_IMODE(os.stat(folder).st_mode) | stat.S_IRWXU)
            for path in (os.path.join(folder, name) for name in (*folders, *names)):
                with contextlib.suppress(FileNotFoundError, PermissionError):
                    self._copy_file(path, place)

    def _copy_file(self, path: str, place: Place) -> None:
        status, target = os.lstat(path), place.moved(path)
        if stat.S_ISLNK(status.st_mode):
            os.symlink(place.moved(os.readlink(path)), target)
        elif not stat.S_ISREG(status.st_mode):
            return
        elif status.st_size <= _LARGEST_COPIED:
            files.write(target, [os.fsencode(place.moved(os.fsdecode(b"".join(files.read(path)))))])
            shutil.copystat(path, target)
        elif path[len(self.root) + 1 :] in self._index:
            shutil.copy2(path, target)
        else:
            os.link(path, target)

    def _as_changes(self, rows: Iterable[Any]) -> list[Change]:
        found = (Change(row[0], self._sealed(row[0]), Entry(*row) if row[1:] else None) for row in rows)
        return sorted((each for each in found if each.before != each.after), key=lambda each: each.path)

    def _sealed(self, path: str) -> Entry | None:
        if path not in self._index:
            return None
        kind, digest, signature = self._index[path]
        return Entry(path, kind, int(signature.partition(":")[0]), digest)


class Place:
    """The workspace or its copy. Their paths are of one length, so any file can name one for the other."""

    def __init__(self, job: JobFolder, name: str) -> None:
        self._old, self._new = f"/{job.id}/tree", f"/{job.id}/{name}"
        self.root = self.moved(job.workspace)

    def moved(self, text: str) -> str:
        """An editable install or a build that led to the workspace then leads here."""
        return text.replace(self._old, self._new)
