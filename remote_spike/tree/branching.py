"""Commit a patch on a new branch, leaving whatever else the user has staged or changed as it is."""

from __future__ import annotations

import contextlib
import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from remote_spike.model.errors import SpikeError
from remote_spike.model.text import some
from remote_spike.tree.applying import apply
from remote_spike.tree.disk import Disk
from remote_spike.tree.git import Git, complaint, private_git

_ANY_EXIT = range(256)
_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
_USERS_OWN = ("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_")


@dataclass(frozen=True)
class Committed:
    commit: str
    uncommitted: tuple[str, ...]  # what else differs from the commit, relative to the directory


@dataclass(frozen=True)
class _Committer(Git):
    """Git under the user's own name, and perhaps on an index that is not theirs."""

    index: Path | None = None

    def _variables(self) -> dict[str, str]:
        own = {name: value for name, value in os.environ.items() if name.startswith(_USERS_OWN)}
        return super()._variables() | own | ({"GIT_INDEX_FILE": str(self.index)} if self.index else {})

    def word(self, *args: str, stdin: bytes = b"", may_fail: bool = False) -> str:
        done = self.run(*args, stdin=stdin, ok=_ANY_EXIT if may_fail else (0,))
        return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")


def commit_on_branch(patch: bytes, directory: Path, branch: str, message: str) -> Committed:
    """As `git switch -c` and `git commit` would, but all or nothing, and with no hook to alter the patch."""
    git, prefix = _repository(directory)
    ref, head = _new_ref(git, branch), _head(git)
    was_on = git.word("symbolic-ref", "-q", "HEAD", may_fail=True)
    with private_git() as neutral:
        records = neutral.records("apply", "--numstat", "-z", stdin=patch)
    paths = sorted({prefix + record.split("\t", 2)[2] for record in records})
    unsaved = _unsaved(git, prefix)
    tracked, disk = set(git.records("ls-files", "-z", "--", f":(literal){prefix or '.'}")), Disk(git.cwd)
    edited = [p for p in paths if p in unsaved or (p not in tracked and _is_file(disk, p))]
    stager = _Stager(patch, prefix, paths, edited)

    with contextlib.ExitStack() as undo, tempfile.TemporaryDirectory(prefix="remote-spike-") as scratch:
        try:
            apply(patch, directory)
            undo.callback(apply, patch, directory, reverse=True)
        except SpikeError as error:
            if error.code != "already_applied" or not edited:  # a plain `apply` may have come first
                raise
        apart = replace(git, index=Path(scratch, "index"))
        apart.run("-c", "core.splitIndex=false", "read-tree", head)
        stager.stage(apart)
        signing = ["-S"] if git.word("config", "--bool", "commit.gpgSign", may_fail=True) == "true" else []
        text = message.encode(errors="replace")
        commit = git.word("commit-tree", *signing, "-p", head, apart.word("write-tree"), stdin=text)
        git.run("update-ref", "-m", "remote-spike apply", ref, commit, "")
        undo.callback(git.run, "update-ref", "-d", ref)
        moved = f"checkout: moving from {was_on.removeprefix('refs/heads/') or head} to {branch}"
        git.run("symbolic-ref", "-m", moved, "HEAD", ref)  # in these words, so that `git switch -` goes back
        back = ("symbolic-ref", "HEAD", was_on) if was_on else ("update-ref", "--no-deref", "HEAD", head)
        undo.callback(git.run, *back)
        stager.stage(git, unless_there=True)
        undo.pop_all()
    return Committed(commit, tuple(sorted(path.removeprefix(prefix) for path in _unsaved(git, prefix))))


@dataclass(frozen=True)
class _Stager:
    patch: bytes
    prefix: str
    paths: list[str]
    edited: list[str]  # those of `paths` that hold work of the user's

    def stage(self, git: Git, *, unless_there: bool = False) -> None:
        if not self.edited:
            # From the working files, so that line endings and filters are converted as on any commit.
            disk = Disk(git.cwd)
            deleted_first = sorted(self.paths, key=lambda path: _is_file(disk, path))
            names = b"".join(os.fsencode(path) + b"\0" for path in deleted_first)
            git.run("update-index", "--add", "--remove", "-z", "--stdin", stdin=names)
            return
        command = ("apply", "--cached", "--whitespace=nowarn", f"--directory={self.prefix}")
        if unless_there and not git.run(*command, "-R", "--check", stdin=self.patch, ok=_ANY_EXIT).returncode:
            return
        if (done := git.run(*command, stdin=self.patch, ok=_ANY_EXIT)).returncode:
            detail = f"The patch cannot be committed apart from your work on {some(self.edited)}."
            remedy = "Nothing was changed. Commit that work first."
            raise SpikeError("uncommitted_work", f"{detail}\n{complaint(done)}", remedy)


def _is_file(disk: Disk, path: str) -> bool:
    return disk.lstat(path) is not None and not disk.is_folder(path)


def _repository(directory: Path) -> tuple[_Committer, str]:
    """Git at the top of the repository, and the directory's place in it."""
    git = _Committer(directory, user_config=True)
    done = git.run("rev-parse", "--show-toplevel", ok=_ANY_EXIT)
    if done.returncode:
        detail = f"git finds no repository at {directory}: {complaint(done)}"
        raise SpikeError("no_repository", detail, "Apply the patch without --branch.")
    top = Path(os.fsdecode(done.stdout).removesuffix("\n"))
    return replace(git, cwd=top), git.word("rev-parse", "--show-prefix")


def _new_ref(git: _Committer, branch: str) -> str:
    # For a shorthand such as @{-1}, git answers with the branch that it stands for.
    if not branch or git.word("check-ref-format", "--branch", branch, may_fail=True) != branch:
        raise SpikeError("bad_branch", f"{branch!r} cannot name a branch.", "Try one such as spike/fix.")
    ref = f"refs/heads/{branch}"
    if git.word("rev-parse", "-q", "--verify", ref, may_fail=True):
        raise SpikeError("branch_exists", f"There is a branch {branch} already.", "Give a new name.")
    return ref


def _head(git: _Committer) -> str:
    """The commit to build on, if the repository is ready for another."""
    if not (head := git.word("rev-parse", "-q", "--verify", "HEAD", may_fail=True)):
        raise SpikeError("no_commit", f"{git.cwd} has no commit to branch from.", "Commit the project first.")
    folder = Path(git.word("rev-parse", "--absolute-git-dir"))
    if any((folder / name).exists() for name in _UNDER_WAY):
        detail = f"A merge, rebase or the like is under way in {git.cwd}."
        raise SpikeError("repository_busy", detail, "Finish it or abort it first.")
    if not all(git.word("var", f"GIT_{who}_IDENT", may_fail=True) for who in ("AUTHOR", "COMMITTER")):
        remedy = "Set user.name and user.email with `git config`."
        raise SpikeError("no_identity", "git does not know who is committing.", remedy)
    return head


def _unsaved(git: Git, prefix: str) -> set[str]:
    flags = ("--porcelain", "-z", "--no-renames", "--untracked-files=all")
    return {record[3:] for record in git.records("status", *flags, "--", f":(literal){prefix or '.'}")}
