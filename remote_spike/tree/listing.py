"""What git sees in a directory: the files that it tracks or would add, and the rules that hid the rest."""

from __future__ import annotations

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from remote_spike.ecosystems.registry import NAMES
from remote_spike.model.seal import IgnoreRules
from remote_spike.portable.repository import is_worktree
from remote_spike.tree.disk import Disk
from remote_spike.tree.git import SUBMODULE, Git, private_git
from remote_spike.tree.secrets import encrypted


@dataclass
class Listing:
    """Paths are relative to the directory. A tracked one may no longer exist."""

    top: Path  # of the repository; for a plain folder, the folder itself
    prefix: str = ""
    paths: set[str] = field(default_factory=set)
    tracked: set[str] = field(default_factory=set)
    nested: set[str] = field(default_factory=set)  # submodules and other repositories
    encrypted: set[str] = field(default_factory=set)
    excludes: str = ""
    commit: str | None = None
    hidden: bool = False  # whether the repository ignores the directory itself

    def rules(self, ignore_files: Iterable[str] = ()) -> IgnoreRules:
        """The rules from above the directory, and those of the given .gitignore files within it."""
        parts = self.prefix.split("/")
        names = {"/".join([*parts[:depth], ".gitignore"]) for depth in range(len(parts) - 1)}
        names.update(self.prefix + path for path in ignore_files)
        # Git does not follow a .gitignore that is a link.
        texts = {name: _text(self.top / name) for name in sorted(names) if not (self.top / name).is_symlink()}
        return IgnoreRules(self.prefix, {name: text for name, text in texts.items() if text}, self.excludes)


def list_files(directory: Path) -> Listing:
    """List a resolved directory, with the contents of the repositories inside it."""
    listing = _list_one(directory)
    disk = Disk(directory)
    folders = [path for path in listing.nested if disk.is_folder(path) and not is_worktree(disk.root + path)]
    with ThreadPoolExecutor(4) as pool:
        inner = pool.map(lambda folder: list_files(directory / folder), folders)
        for folder, found in zip(folders, inner, strict=True):
            listing.paths.update(f"{folder}/{path}" for path in found.paths)
            listing.tracked.update(f"{folder}/{path}" for path in found.tracked)
            listing.encrypted.update(f"{folder}/{path}" for path in found.encrypted)
    return listing


def _list_one(directory: Path) -> Listing:
    top = next((folder for folder in (directory, *directory.parents) if _is_top(folder)), None)
    if top is None or not _has_repository(top):
        with private_git(directory, user_config=True) as git:
            assert git.git_dir
            (git.git_dir / "info" / "attributes").unlink()  # the folder's own say which files are encrypted
            return _ask(replace(git, work_tree=top))
    # Naming the repository also lets us read one that another user owns; nothing of theirs is run.
    listing = _ask(Git(directory, top / ".git", top, user_config=True))
    if listing.prefix and (listing.hidden or not (listing.paths or listing.nested - {"."})):
        return _list_hidden(directory, listing)
    return listing


def _list_hidden(directory: Path, outer: Listing) -> Listing:
    """List a directory that its repository ignores as a plain folder, under the rules that still make sense.

    A rule such as `*.sqlite` still applies. Rules tied to a place, and those that hid the directory, do not.
    """
    rules = outer.rules()
    folders = outer.prefix.split("/")[:-1]
    lines = [line for text in (rules.excludes, *rules.files.values()) for line in text.splitlines()]
    names = {line: line.strip().removeprefix("**/").rstrip("/") for line in lines}
    kept = "".join(
        f"{line}\n"
        for line in lines
        if "/" not in names[line] and not any(fnmatchcase(folder, names[line]) for folder in folders)
    )
    with private_git(directory, user_config=True, excludes=kept) as git:
        listing = _ask(git)
    listing.paths |= outer.tracked
    listing.encrypted = outer.encrypted
    listing.commit = outer.commit if outer.tracked else None
    return listing


def _is_top(folder: Path) -> bool:
    return os.path.isfile(folder / ".git") or os.path.lexists(folder / ".git" / "HEAD")


def _has_repository(top: Path) -> bool:
    """False for a copied worktree or submodule, whose `.git` file points at nothing."""
    pointer = _text(top / ".git")
    return not pointer or os.path.isdir(top / pointer.removeprefix("gitdir:").strip())


def _ask(git: Git) -> Listing:
    top = git.work_tree or git.cwd
    below = "/".join(git.cwd.relative_to(top).parts)
    tools = [f"--exclude={name}" for name in NAMES.tool_folders if name not in below.split("/")]
    with ThreadPoolExecutor(5) as pool:
        others = pool.submit(git.records, "ls-files", "-z", "--others", "--exclude-standard", *tools)
        staged = pool.submit(git.records, "ls-files", "-z", "--stage")
        head = pool.submit(
            git.run, "rev-parse", "--git-path", "info/exclude", "-q", "--verify", "HEAD", ok=(0, 1)
        )
        setting = pool.submit(git.records, "config", "-z", "--path", "core.excludesFile", ok=(0, 1))
        asking = ("check-ignore", "--no-index", "-q", f"./{below}")
        hidden = bool(below) and not replace(git, cwd=top).run(*asking, ok=(0, 1)).returncode

    listing = Listing(top, below and below + "/", hidden=hidden)
    for record in staged.result():
        details, _, path = record.partition("\t")
        (listing.nested if details.startswith(SUBMODULE) else listing.tracked).add(path.rstrip("/"))
    untracked = _without_tool_folders(others.result())
    listing.nested.update(path[:-1] for path in untracked if path.endswith("/"))
    listing.paths = listing.tracked.union(path for path in untracked if not path.endswith("/"))

    if below or git.git_dir == top / ".git" or any(path.endswith(".gitattributes") for path in listing.paths):
        listing.encrypted = encrypted(git, listing.paths)
    local_excludes, *commit = os.fsdecode(head.result().stdout).splitlines()
    listing.commit = commit[0] if commit else None
    config_home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    global_excludes = next(iter(setting.result()), f"{config_home}/git/ignore")
    texts = (_text(top / global_excludes), _text(git.cwd / local_excludes))
    listing.excludes = "".join(text.removeprefix("\ufeff") + "\n" for text in texts if text)
    return listing


def _without_tool_folders(paths: list[str]) -> list[str]:
    """Drop environments and build caches, whatever they are called: each holds a telltale file."""
    markers = tuple(f"/{marker}" for marker in NAMES.tool_markers)
    folders = tuple(path[: path.rindex("/") + 1] for path in paths if path.endswith(markers))
    return [path for path in paths if not path.startswith(folders)]


def _text(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes()) if file.is_file() else ""
    except OSError:
        return ""
