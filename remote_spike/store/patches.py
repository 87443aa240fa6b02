"""A run's patch as whole files: each as it was sealed, and as the patch leaves it."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, groupby
from pathlib import Path

from remote_spike.model.debug import swallow
from remote_spike.model.errors import SealDamaged, SpikeError
from remote_spike.portable import files
from remote_spike.portable.changes import Entry
from remote_spike.store.run import Run
from remote_spike.tree import applying, writing
from remote_spike.tree.copy import Copy
from remote_spike.tree.diffing import by_file
from remote_spike.tree.git import Git
from remote_spike.tree.line_endings import as_stored, to_crlf
from remote_spike.tree.merging import Edit, File
from remote_spike.tree.patch_text import Section, Text, spooled
from remote_spike.tree.reading import whole

_BATCH_BYTES = 2**23


def edits_of(run: Run, directory: Path | None = None, patch: bytes | None = None) -> dict[str, Edit]:
    """Of `patch`, or else of the one that was judged."""
    sections, sealed = by_file(patch or run.judged_patch()), run.seal.by_path
    paths = sorted(section.path for section in sections)
    before = {path: _sealed_file(run, sealed[path], directory) for path in paths if path in sealed}
    stored = as_stored(lambda entry: before[entry.path].content, run.seal.converted)
    after: dict[str, File | None] = dict.fromkeys(paths)
    with run.home.scratch() as scratch, tempfile.TemporaryFile() as spool:
        copy, text = Copy(scratch, lambda entry: [stored(entry)]), Text(spool)
        for batch in _batches(section for section in sections if not section.deletes):
            copy.reset(sealed[section.path] for section in batch if section.path in sealed)
            applying.apply(whole(chain(*batch)), scratch)
            for path, file in writing.present(scratch, (section.path for section in batch)).items():
                after[path] = file and File(file.kind, spooled(file.pieces(), spool, text).__iter__)
    for path in run.seal.converted:
        if (file := after.get(path)) and file.kind != "link":
            after[path] = File(file.kind, to_crlf(file.content))
    return {path: Edit(before.get(path), after[path]) for path in paths}


def _batches(sections: Iterable[Section]) -> Iterator[list[Section]]:
    """Git holds all of a patch that it applies, and its result."""
    return (list(batch) for _, batch in groupby(sections, lambda section: section.end // _BATCH_BYTES))


def _sealed_file(run: Run, entry: Entry, directory: Path | None) -> File:
    with swallow(SealDamaged):
        return File(entry.kind, partial(run.home.pieces, entry))
    return File(entry.kind, sealed_content(run, entry, directory))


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
