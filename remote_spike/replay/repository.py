"""The `.git` of a copy at home. Git makes it once, out of the tests' reach, and never runs in the copy."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path

from remote_spike.ecosystems.registry import NAMES
from remote_spike.model.seal import Repository, Seal
from remote_spike.portable import files, repository
from remote_spike.portable.changes import Entry
from remote_spike.store.home import Home
from remote_spike.tree.copy import Copy


class GitFolder:
    def __init__(self, home: Home, seal: Seal, wanted: Repository, copy: Path, scratch: Path) -> None:
        self._home = home
        self._seal = seal
        self._wanted = wanted
        self._original = scratch.resolve() / "repository" / ".git"
        self.place = "../" * wanted.prefix.count("/") + ".git"  # from the copy
        root = Path(os.path.normpath(copy / self.place))
        self._copy = Copy(root, lambda entry: files.read(f"{self._original}/{entry.path}"))

    def reset(self) -> None:
        """Undo whatever the last command did to it. What nobody touched is not written again."""
        if self._entries:
            self._copy.reset(self._entries)
        else:
            files.remove(self._copy.root)

    @cached_property
    def _entries(self) -> list[Entry]:
        failed = repository.create(
            str(self._original),
            (repository.Source(*entry, self._home.pieces(entry)) for entry in self._seal.files),
            prefix=self._wanted.prefix,
            tag=self._wanted.tag,
            private=self._seal.sent_secrets,
            ignored=NAMES.tool_folders,
        )
        made = () if failed else files.walk(self._original)
        return [Entry(path, "file", status.st_size, "") for path, status in made]
