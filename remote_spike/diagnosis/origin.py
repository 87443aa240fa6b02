"""The user's own directory, looked at to explain a red baseline."""

from __future__ import annotations

import glob
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from remote_spike.model.seal import Seal
from remote_spike.portable.changes import Read
from remote_spike.tree.git import ANY_EXIT, Git
from remote_spike.tree.ignore import ignored


@dataclass(frozen=True)
class Origin:
    directory: Path
    seal: Seal
    read: Read

    def has(self, pattern: str) -> bool:
        """Whether a file like this is there, sealed or not."""
        escaped = "*".join(map(glob.escape, pattern.split("*")))
        return "\0" not in pattern and any(glob.iglob(escaped, root_dir=self.directory))

    def ignored(self, paths: Iterable[str]) -> set[str]:
        return ignored(self.seal.ignore, paths)

    def sparse(self) -> set[str]:
        """Tracked files that the checkout leaves out."""
        if not self.seal.base_commit or not self.directory.is_dir():
            return set()
        records = Git(self.directory, user_config=True).records("ls-files", "-z", "-t", ok=ANY_EXIT)
        return {record[2:] for record in records if record[0] == "S"} - self.seal.by_path.keys()
