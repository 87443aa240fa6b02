"""Commit a patch on a new branch, leaving whatever else the user has staged or changed as it is."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from remote_spike.model.errors import SpikeError
from remote_spike.portable import files
from remote_spike.portable.changes import Kind
from remote_spike.portable.text import some
from remote_spike.tree.git import (
    ANY_EXIT,
    KINDS,
    MODES,
    SMALL_WINDOWS,
    STREAMING,
    SUBMODULE,
    Git,
    complaint,
    listed,
)
from remote_spike.tree.merging import Edit, File, merge
from remote_spike.tree.patch_text import Spool
from remote_spike.tree.reading import opened

_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
_MADE_BY_US = "remote-spike apply"  # in a branch's reflog
_USERS_OWN = ("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_")


@dataclass(frozen=True)
class Committed:
    commit: str
    uncommitted: tuple[str, ...]  # what else differs from the commit, relative to the directory
    tests: tuple[str, ...] = ()  # what the commit holds besides the patch


class _Blob(File):
    """A file in git's store. It is known by git's name for it, and so compared without being read."""

    def __init__(self, git: Git, kind: Kind, name: str) -> None:
        self._git, self.kind, self.digest = git, kind, name

    def pieces(self) -> Iterator[bytes]:
        return self._git.pieces("cat-file", "blob", self.digest)


class Branch:
    """A commit of a patch on top of HEAD. Making it changes nothing that the user sees; `switch` does.

    It is merged from git's own objects and never read from the working files, so it holds no edit of theirs
    but the `tests`: given the paths that are not committed, that picks which to add, and with what content.
    No hook runs, since one could alter the patch.
    """

    def __init__(
        self,
        directory: Path,
        name: str,
        patch: Mapping[str, Edit],
        base: str | None,
        tests: Callable[[Collection[str]], Mapping[str, File]],
    ) -> None:
        self._git, self._prefix = git, prefix = _repository(directory)
        self._spool = Spool()
        self._name, self._ref, self._head = name, _ref(git, name), _head(git)
        self._patch = {prefix + path: edit for path, edit in patch.items()}
        self._existing = git.word("rev-parse", "-q", "--verify", self._ref, ok=ANY_EXIT)
        # A test that has been committed since `base` stays as it was committed.
        command, *trees = ("diff-tree", base, self._head) if base else ("ls-tree", self._head)
        settled = git.records(command, "-r", "-z", "--name-only", *trees, ok=ANY_EXIT)
        picked = tests({path.removeprefix(prefix) for path in _unsaved(git, prefix).difference(settled)})
        # One that the patch changes too goes in whole, as the patch leaves it.
        whole = {path: self._patch.pop(prefix + path).after for path in picked.keys() & patch.keys()}
        self._tests = {path: file for path, file in {**picked, **whole}.items() if file}
        with tempfile.TemporaryDirectory(prefix="remote-spike-") as scratch:
            apart = replace(git, variables={**git.variables, "GIT_INDEX_FILE": f"{scratch}/index"})
            apart.run("-c", "core.splitIndex=false", "read-tree", self._head)
            fix, self._added = self._merged(apart), self._additions(apart)
            _stage(apart, fix | self._added)
            self._tree = apart.word("write-tree")
            apart.run("update-index", "-q", "--refresh", ok=ANY_EXIT)
            flags = ("-z", "--name-only", "--ignore-submodules", "--", f":(literal){prefix or '.'}")
            self._unlike = set(apart.records("diff-files", *flags))
            self._entries = _entries(apart)
        # An apply that was killed may have made the branch, and not switched to it.
        made = git.word("rev-parse", f"{self._ref}^{{tree}}", f"{self._ref}^", ok=ANY_EXIT)
        if self._existing and made.split() != [self._tree, self._head]:
            raise SpikeError("branch_exists", f"There is a branch {name} already.", "Give a new name.")
        if not fix and not whole:
            raise SpikeError("already_applied", "HEAD holds the patch already.", "Nothing was changed.")

    def checkout(self, on_disk: Collection[str], without: Collection[str] = ()) -> dict[str, File | None]:
        """How a checkout of the commit would differ from the directory, whose files are `on_disk`.

        The paths `without` are as HEAD has them. Ignored files and submodules stay: no commit holds them.
        """
        git, prefix = self._git, self._prefix
        sparse = {record[2:] for record in git.records("ls-files", "-z", "-t") if record[0] == "S"}
        unsaved = _unsaved(git, prefix)
        new = {path for path in unsaved - self._entries.keys() if not path.endswith("/")}
        nested = tuple(path for path in unsaved if path.endswith("/"))  # repositories that are no submodules
        new.update(prefix + path for path in on_disk if (prefix + path).startswith(nested))
        edited = {
            path
            for path in self._unlike
            if path.removeprefix(prefix) in on_disk or not (path in sparse or os.path.lexists(git.cwd / path))
        }
        found = {path: self._file(self._tree, path) for path in {*new, *edited, *self._patch}}
        found |= {prefix + path: self._file(self._head, prefix + path) for path in without}
        return {path.removeprefix(prefix): file for path, file in found.items()}

    def _file(self, tree: str, path: str) -> File | None:
        """As git would write it to disk."""
        if tree == self._tree and path not in self._entries:
            return None
        listed = self._git.records("ls-tree", "-z", tree, "--", f":(literal){path}")
        if not (kind := KINDS.get(listed[0][:6]) if listed else None):
            return None
        form = "blob" if kind == "link" else "--filters"
        return File(kind, self._spool.keep(self._git.pieces("cat-file", form, f"{tree}:{path}")).__iter__)

    def switch(self, message: str, writing: AbstractContextManager[None]) -> Committed:
        """As `git switch -c` and `git commit` would, while `writing` puts the patch in the working files."""
        git, ref, head = self._git, self._ref, self._head
        signing = ["-S"] if git.word("config", "--bool", "commit.gpgSign", ok=ANY_EXIT) == "true" else []
        text = message.encode(errors="replace")
        commit = self._existing or git.word("commit-tree", *signing, "-p", head, self._tree, stdin=text)
        was_on, staged = git.word("symbolic-ref", "-q", "HEAD", ok=ANY_EXIT), self._merged(git)
        # What the user has staged of a test is theirs. An empty entry is only an intent to add it.
        staged |= {
            path: edit
            for path, edit in self._additions(git).items()
            if path in self._added
            and (edit.before == self._added[path].before or not (edit.before and any(edit.before.pieces())))
        }
        with writing, ExitStack() as undo:
            _stage(git, staged)
            undo.callback(
                _stage, git, {path: Edit(after, before) for path, (before, after) in staged.items()}
            )
            if not self._existing:
                git.run("update-ref", "-m", _MADE_BY_US, ref, commit, "")
                undo.callback(git.run, "update-ref", "-d", ref)
            # In these words, so that `git switch -` goes back.
            moved = f"checkout: moving from {was_on.removeprefix('refs/heads/') or head} to {self._name}"
            git.run("symbolic-ref", "-m", moved, "HEAD", ref)
            undo.pop_all()
            unsaved = _unsaved(git, self._prefix)
        inside = (
            tuple(sorted(path.removeprefix(self._prefix) for path in paths))
            for paths in (unsaved, self._added)
        )
        return Committed(commit, *inside)

    def _additions(self, git: Git) -> dict[str, Edit]:
        """The edits that bring the tests into git's index."""
        tests = {self._prefix + path: file for path, file in self._tests.items()}
        ours = _indexed(git, _entries(git), tests)
        edits = {
            path: Edit(ours.get(path), _as_stored(git, path, file, ours.get(path)))
            for path, file in tests.items()
        }
        return {path: edit for path, edit in edits.items() if edit.before != edit.after}

    def _merged(self, git: Git) -> dict[str, Edit]:
        """The edits that bring the patch into git's index, in the form that the repository stores."""
        entries = _entries(git)
        for folder in files.parents(self._patch):
            if entries.get(folder, ("",))[0] == SUBMODULE or os.path.lexists(git.cwd / folder / ".git"):
                raise SpikeError(
                    "in_submodule",
                    f"The patch changes files in {folder}, which is a submodule or a repository of its own, "
                    "so no commit here can hold them.",
                    f"Nothing was changed. Apply it without --branch, then commit in {folder}.",
                )
        ours = _indexed(git, entries, self._patch)
        patch = {
            path: Edit(*(_as_stored(git, path, side, ours.get(path)) for side in edit))
            for path, edit in self._patch.items()
        }
        detail = "The patch cannot be committed apart from your work on {}."
        merged = merge(patch, ours, lambda paths: _uncommitted(detail.format(some(paths))))
        edits = {path: Edit(before, after and _blob(git, after)) for path, (before, after) in merged.items()}
        return {path: edit for path, edit in edits.items() if edit.before != edit.after}


@contextmanager
def from_its_start(
    directory: Path, own: Collection[str], base: str | None, stays: Callable[[str, bool], bool]
) -> Iterator[bool]:
    """If HEAD is a branch that we made for another spike, go to where it started. An error brings HEAD back.

    `own` are texts, any of which in a commit's message shows that it is this spike's.

    This gives whether the commit `base` was left. `stays`, given a path which the branch has committed and
    that answer, says whether to leave the file in the tree, uncommitted as it once was.
    """
    git, prefix = _repository(directory)
    head, was_on = _head(git), git.word("symbolic-ref", "-q", "--short", "HEAD", ok=ANY_EXIT)
    log = git.word("log", "-g", "--format=%H %gs", f"refs/heads/{was_on}", "--", ok=ANY_EXIT)
    first, _, why = log.rpartition("\n")[2].partition(" ")
    if why != _MADE_BY_US or any(text in git.word("cat-file", "commit", first) for text in own):
        yield False
        return
    start, leaves_base = f"{first}^", head == base
    made = git.records("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", start, head)
    kept = [f":(literal){path}" for path in made if stays(path.removeprefix(prefix), leaves_base)]
    switch = ("-c", f"core.hooksPath={os.devnull}", "checkout", "-q")
    if (done := git.run(*switch, "--detach", start, ok=ANY_EXIT)).returncode:
        why = complaint(done)
        raise _uncommitted(f"HEAD is {was_on}, another spike's branch, and git cannot leave it: {why}")
    with ExitStack() as undo:
        undo.callback(git.run, *switch, was_on)
        if kept:
            git.run("restore", f"--source={head}", "--worktree", "--", *kept)
            undo.callback(git.run, "add", "--force", "--", *kept)
        yield leaves_base
        undo.pop_all()


def _uncommitted(detail: str) -> SpikeError:
    return SpikeError("uncommitted_work", detail, "Nothing was changed. Commit that work first.")


def _indexed(git: Git, entries: Mapping[str, tuple[str, str]], paths: Collection[str]) -> dict[str, File]:
    return {
        path: _Blob(git, KINDS.get(mode, "special"), name)
        for path, (mode, name) in entries.items()
        if path in paths and mode != SUBMODULE
    }


def _as_stored(git: Git, path: str, file: File | None, stored: File | None) -> File | None:
    """The file after the repository's filters and line endings. As in git, one stored with CRLF keeps it."""
    if not file or file.kind == "link":
        return file and _blob(git, file)
    blob = _blob(git, file, f"--path={path}")
    return _blob(git, file) if stored and blob != stored and _has_crlf(stored) else blob


def _has_crlf(file: File) -> bool:
    found, last = False, b""
    for piece in file.pieces():
        if b"\0" in piece:
            return False
        found, last = found or b"\r\n" in last + piece, piece[-1:]
    return found


def _blob(git: Git, file: File, how: str = "--no-filters") -> File:
    if isinstance(file, _Blob):
        return file
    with opened(file.pieces()) as stream:
        name = git.word("-c", "core.safecrlf=false", "hash-object", "-w", "--stdin", how, stdin=stream)
    return _Blob(git, file.kind, name)


def _entries(git: Git) -> dict[str, tuple[str, str]]:
    """The mode and the object of each path in the index."""
    rows = (record.partition("\t") for record in git.records("ls-files", "-z", "--stage"))
    return {path: (details[:6], details.split()[1]) for details, _, path in rows}


def _stage(git: Git, edits: Mapping[str, Edit]) -> None:
    """Put blobs in git's index. That clears skip-worktree and assume-unchanged, so they are set again."""
    marks = {record[2:]: record[0] for record in git.records("ls-files", "-z", "-v")}
    lines = []
    for path, (before, after) in sorted(edits.items(), key=lambda item: item[1].after is not None):
        if blob := after or before:
            lines.append(f"{MODES[after.kind] if after else 0} {blob.digest}\t{path}")
    git.run("update-index", "-z", "--index-info", stdin=listed(lines))
    for flag, letters in (("--skip-worktree", "Ss"), ("--assume-unchanged", "hs")):
        if marked := [path for path, edit in edits.items() if edit.after and marks.get(path, "-") in letters]:
            git.run("update-index", flag, "-z", "--stdin", stdin=listed(marked))


def _repository(directory: Path) -> tuple[Git, str]:
    """Git at the top of the repository and under the user's own name, and the directory's place there."""
    own = {name: value for name, value in os.environ.items() if name.startswith(_USERS_OWN)}
    git = Git(directory, user_config=True, variables=own, settings=(*STREAMING, *SMALL_WINDOWS))
    done = git.run("rev-parse", "--show-toplevel", ok=ANY_EXIT)
    if done.returncode:
        detail = f"git finds no repository at {directory}: {complaint(done)}"
        raise SpikeError("no_repository", detail, "Apply the patch without --branch.")
    top = Path(os.fsdecode(done.stdout).removesuffix("\n"))
    return replace(git, cwd=top), git.word("rev-parse", "--show-prefix")


def _ref(git: Git, branch: str) -> str:
    # For a shorthand such as @{-1}, git answers with the branch that it stands for.
    if not branch or git.word("check-ref-format", "--branch", branch, ok=ANY_EXIT) != branch:
        raise SpikeError("bad_branch", f"{branch!r} cannot name a branch.", "Try one such as spike/fix.")
    return f"refs/heads/{branch}"


def _head(git: Git) -> str:
    """The commit to build on, if the repository is ready for another."""
    if not (head := git.word("rev-parse", "-q", "--verify", "HEAD", ok=ANY_EXIT)):
        raise SpikeError("no_commit", f"{git.cwd} has no commit to branch from.", "Commit the project first.")
    folder = Path(git.word("rev-parse", "--absolute-git-dir"))
    if any((folder / name).exists() for name in _UNDER_WAY):
        detail = f"A merge, rebase or the like is under way in {git.cwd}."
        raise SpikeError("repository_busy", detail, "Finish it or abort it first.")
    if not all(git.word("var", f"GIT_{who}_IDENT", ok=ANY_EXIT) for who in ("AUTHOR", "COMMITTER")):
        remedy = "Set user.name and user.email with `git config`."
        raise SpikeError("no_identity", "git does not know who is committing.", remedy)
    return head


def _unsaved(git: Git, prefix: str) -> set[str]:
    flags = ("--porcelain", "-z", "--no-renames", "--untracked-files=all")
    return {record[3:] for record in git.records("status", *flags, "--", f":(literal){prefix or '.'}")}
