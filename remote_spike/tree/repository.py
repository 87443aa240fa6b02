"""What a copy needs to know of the repository around a spike directory."""

from __future__ import annotations

from pathlib import Path

from remote_spike.model.seal import Repository
from remote_spike.tree.git import Git


def repository_of(directory: Path, prefix: str) -> Repository | None:
    """The directory's place in its repository, and the latest tag there; None if it is in none.

    `prefix` is that of the directory's ignore rules, so a repository that ignores it does not count.
    """
    top = directory.resolve().joinpath(".git").parents[prefix.count("/")]
    if not (top / ".git").is_file() and not (top / ".git" / "HEAD").exists():
        return None
    git = Git(top, top / ".git")
    # Tools that take a version from git pass over a tag such as `latest`.
    for pattern in ("*[0-9]*", "*"):
        if tag := git.word("describe", "--tags", "--abbrev=0", "--match", pattern, ok=(0, 128)):
            return Repository(prefix, tag)
    return Repository(prefix)
