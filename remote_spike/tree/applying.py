"""Apply a patch, as git or people write one, to a private copy of a tree."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path

from remote_spike.model.errors import SpikeError
from remote_spike.portable import files
from remote_spike.portable.text import some
from remote_spike.tree.disk import Disk
from remote_spike.tree.git import ANY_EXIT, Git, complaint, listed, private_git, stays_inside
from remote_spike.tree.writing import delete, present

_REMAKE = "Make it with `git diff` or `diff -u` in the spike directory."


def apply(patch: bytes, directory: Path, *, prefix: str = "") -> None:
    """Patch the files in `directory`, or refuse.

    `prefix` is the directory's place in its repository, for a patch whose paths may start from the top.
    """
    if not patch or patch.isspace():
        return
    patch += b"" if patch.endswith(b"\n") else b"\n"
    with private_git(directory, hashing=_hashing(patch)) as git:
        disk = Disk(git.cwd)
        strip, paths = _locate(git, disk, patch, prefix)
        # In the index, since on some disks git could not rename a file to another letter case.
        found = [path for path, file in present(git.cwd, {*paths, *files.parents(paths)}).items() if file]
        git.run("update-index", "--add", "-z", "--stdin", stdin=listed(found))
        forward = ("apply", "--cached", "--whitespace=nowarn", f"-p{strip}")

        trial = git.run(*forward, "--check", stdin=patch, ok=ANY_EXIT)
        doubtful = trial.returncode or _holds_result(patch, git.cwd, paths)
        if doubtful and not git.run(*forward, "-R", "--check", stdin=patch, ok=ANY_EXIT).returncode:
            detail = f"The patch is already applied in {directory}."
            raise SpikeError("already_applied", detail, "Nothing was changed.")
        if trial.returncode:
            raise _refusal(os.fsdecode(trial.stderr), paths)
        done = git.run(*forward, stdin=patch, ok=ANY_EXIT)
        if not done.returncode:
            for path in found:
                delete(git.cwd, path)
            done = git.run("checkout-index", "--all", ok=ANY_EXIT)
        if done.returncode:
            detail = f"The patch could not be written: {complaint(done)}"
            raise SpikeError("patch_conflict", detail, _REMAKE)


def _hashing(patch: bytes) -> str:
    """A binary diff names its files by their whole hashes, of the kind that its repository uses."""
    return "sha256" if re.search(rb"(?m)^index [0-9a-f]{64}\.\.", patch) else "sha1"


def _locate(git: Git, disk: Disk, patch: bytes, prefix: str) -> tuple[int, list[str]]:
    """How many leading folders to strip from the patch's names, and the paths that this leaves."""
    if re.search(rb"(?m)^diff --git ", patch):
        strip = 0 if re.search(rb"(?m)^diff --git (.+) \1\r?$", patch) else 1
        paths = _paths(git, patch, strip)
    else:
        strip, paths = _locate_plain(git, disk, patch)
    if not paths:
        raise SpikeError("bad_patch", "This is not a patch that git can read.", _REMAKE)
    outside = [path for path in paths if not stays_inside(path)]
    within = [path.removeprefix(prefix) for path in paths if prefix and path.startswith(prefix)]
    # The directory app/ may hold a folder app/ of its own: then the files that exist decide.
    if within and (not disk.is_folder(prefix[:-1]) or _fit(disk, within)[0] > _fit(disk, paths)[0]):
        outside += [path for path in paths if not path.startswith(prefix)]
        strip, paths = strip + prefix.count("/"), within
    if outside:
        raise _escapes(outside)
    return strip, paths


def _locate_plain(git: Git, disk: Disk, patch: bytes) -> tuple[int, list[str]]:
    """`diff -u` names files as it was given them, so take the reading that fits the directory."""
    whole = _paths(git, patch, 0)
    if outside := [path for path in whole if path.startswith("/") or ".." in path.split("/")]:
        raise _escapes(outside)
    stripped = _paths(git, patch, 1) if all("/" in path for path in whole) else []
    if stripped and (not all(map(stays_inside, whole)) or _fit(disk, stripped) >= _fit(disk, whole)):
        return 1, stripped
    return 0, whole


def _paths(git: Git, patch: bytes, strip: int) -> list[str]:
    """Every path that the patch touches. Only its reverse names the source of a rename."""
    records = git.records("apply", "--numstat", "-z", f"-p{strip}", stdin=patch, ok=ANY_EXIT)
    if re.search(rb"(?m)^(?:rename|copy) from ", patch):
        records += git.records("apply", "--numstat", "-z", f"-p{strip}", "-R", stdin=patch, ok=ANY_EXIT)
    return sorted({record.split("\t", 2)[2] for record in records})


def _fit(disk: Disk, paths: list[str]) -> tuple[int, int]:
    """How many of the files exist, and how many of their folders."""
    folders = [path.rpartition("/")[0] for path in paths if "/" in path]
    return sum(disk.lstat(path) is not None for path in paths), sum(map(disk.is_folder, folders))


def _holds_result(patch: bytes, directory: Path, paths: list[str]) -> bool:
    """Whether the files hash as the patch leaves them: git might apply it again, to similar lines nearby."""
    ids = re.findall(rb"(?m)^index (\w+)\.\.(\w+)", patch)
    hashes = [
        hashlib.new(kind, b"blob %d\0%s" % (len(content), content), usedforsecurity=False)
        .hexdigest()
        .encode()
        for content in (file.content for file in present(directory, paths).values() if file)
        for kind in ("sha1", "sha256")
    ]

    def is_there(side: int) -> bool:
        return all(any(h.startswith(pair[side]) for h in hashes) for pair in ids if pair[side].strip(b"0"))

    return is_there(1) and not is_there(0)


def _escapes(paths: list[str]) -> SpikeError:
    detail = f"The patch reaches outside the spike directory, or into .git: {some(paths)}."
    return SpikeError("bad_patch", detail, "Make it with `git diff --relative` in the spike directory.")


def _refusal(errors: str, paths: list[str]) -> SpikeError:
    errors = "\n".join(line for line in errors.split("\n") if not line.startswith("warning:"))
    named = [path for path in paths if f" {path}:" in errors or f"'{path}'" in errors] or paths
    if "beyond a symbolic link" in errors or "invalid path" in errors:
        return _escapes(named)
    return SpikeError(
        "patch_conflict",
        f"The patch does not fit {some(named)}, which changed after it was made.",
        "Nothing was changed. Undo those edits, or merge the patch by hand.",
    )
