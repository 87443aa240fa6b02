"""A run's patch as whole files: each as it was sealed, and as the patch leaves it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from remote_spike.model.debug import swallow
from remote_spike.model.errors import SealDamaged, SpikeError
from remote_spike.portable import files
from remote_spike.portable.changes import Entry
from remote_spike.store.run import Run
from remote_spike.tree import applying, writing
from remote_spike.tree.copy import Copy
from remote_spike.tree.git import Git
from remote_spike.tree.line_endings import as_stored, to_crlf
from remote_spike.tree.merging import Edit, File


def edits_of(run: Run, directory: Path | None = None, patch: bytes | None = None) -> dict[str, Edit]:
    """Of `patch`, or else of the one that was judged."""
    patch, sealed = patch or run.judged_patch(), run.seal.by_path
    paths = applying.paths_in(patch)
    before = {
        path: File(sealed[path].kind, sealed_content(run, sealed[path], directory))
        for path in paths
        if path in sealed
    }
    stored = as_stored(lambda entry: before[entry.path].content, run.seal.converted)
    with run.home.scratch() as scratch:
        copy = Copy(scratch, lambda entry: [stored(entry)])
        copy.reset(sealed[path] for path in before)
        applying.apply(patch, scratch)
        after = writing.present(scratch, paths)
    for path in run.seal.converted:
        if (file := after.get(path)) and file.kind != "link":
            after[path] = File(file.kind, to_crlf(file.content))
    return {path: Edit(before.get(path), after[path]) for path in paths}


def sealed_content(run: Run, entry: Entry, directory: Path | None = None) -> bytes:
    """Where gc has freed it, the user's own file or its last commit serves, if that has the sealed hash."""
    with swallow(SealDamaged):
        return run.read(entry)
    directory = directory or Path(run.record.directory)
    for content in _own_copies(directory, entry.path, run.seal.base_commit):
        if files.measure([content])[1] == entry.digest:
            return content
    raise SealDamaged(f"Home has no copy of {entry.path} as it was sealed, and yours has changed since.")


def _own_copies(directory: Path, path: str, commit: str | None) -> Iterator[bytes]:
    with swallow(OSError):
        yield b"".join(files.read(str(directory / path)))
    with swallow(SpikeError):
        if commit:
            yield Git(directory, user_config=True).run("cat-file", "--filters", f"{commit}:./{path}").stdout
