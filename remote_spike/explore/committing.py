"""Commit what an exploration wrote, as the user and with their hooks, leaving the rest of the index alone."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Collection
from pathlib import Path

from remote_spike.explore.hypothesis import TOP
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError
from remote_spike.portable.paths import parents
from remote_spike.portable.text import last_lines, plain_output
from remote_spike.tree.git import Git

# These would point git at another repository or index, as they do inside a hook.
_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


def in_repository(project: Path) -> bool:
    return Git(project, user_config=True).word("rev-parse", "--is-inside-work-tree", ok=(0, 128)) == "true"


def commit(project: Path, paths: Collection[str], message: str) -> tuple[str, int] | None:
    """The commit and its number of files, or None if git ignores all these paths or has them already."""
    git = Git(project, user_config=True)

    def ours(*command: str) -> list[str]:
        listed = git.records(*command, "-z", "--", TOP)
        return [path for path in listed if any(name in paths for name in (path, *parents(path)))]

    new = ours("ls-files", "--others", "--exclude-standard")
    staged = ours("diff", "--cached", "--name-only", "--no-renames", "--relative")
    chosen = {*new, *staged, *ours("ls-files", "--modified")}
    if not chosen:
        return None
    try:
        _as_user(project, new, "add", "--intent-to-add")
        _as_user(project, chosen, "commit", "--quiet", "--only", "--message", message)
    except BaseException:
        with swallow(SpikeError):
            _as_user(project, new, "rm", "--cached", "--quiet", "--force", "--ignore-unmatch")
        raise
    return git.word("rev-parse", "--short", "HEAD"), len(chosen)


def _as_user(project: Path, paths: Collection[str], *command: str) -> None:
    if not paths:
        return
    done = subprocess.run(
        ["git", *command, "--pathspec-from-file=-", "--pathspec-file-nul"],
        cwd=project,
        env={name: value for name, value in os.environ.items() if name not in _REDIRECTING},
        input=b"\0".join(b":(literal)" + os.fsencode(path) for path in paths),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if done.returncode:
        detail = f"git {command[0]} failed:\n{last_lines(plain_output(done.stdout), 12)}".strip()
        raise SpikeError("commit_failed", detail, f"The results are in {TOP}/. Mend that, and commit them.")
