"""A run's patch as whole files: each as it was sealed, and as the patch leaves it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from remote_spike.host.objects import Damaged
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SealDamaged, SpikeError
from remote_spike.portable import files
from remote_spike.portable.changes import Entry
from remote_spike.store.run import Run
from remote_spike.tree.git import Git
from remote_spike.tree.line_endings import to_crlf, to_lf
from remote_spike.tree.merging import Edit, File
from remote_spike.tree.patch_text import Spool, parts, text_of
from remote_spike.tree.patching import patched


def edits_of(run: Run, directory: Path | None = None, patch: bytes | None = None) -> dict[str, Edit]:
    """Of `patch`, or else of the one that was judged."""
    sections, sealed, spool = parts(text_of(patch or run.judged_patch())), run.seal.by_path, Spool()
    paths = sorted({section.path for section in sections})
    before = {path: _sealed_file(run, sealed[path], directory, spool) for path in paths if path in sealed}
    after: dict[str, File | None] = {path: before.get(path) for path in paths}

    def convert(form: Callable[[bytes], bytes]) -> None:
        for path in run.seal.converted:
            if (file := after.get(path)) and file.kind != "link":
                after[path] = File(file.kind, spool.keep([form(file.content)]).__iter__)

    convert(to_lf)
    for section in sections:
        after[section.path] = patched(section, after[section.path], spool.keep)
    convert(to_crlf)
    return {path: Edit(before.get(path), after[path]) for path in paths}


def sealed_content(run: Run, entry: Entry, directory: Path | None = None) -> bytes:
    with swallow(SealDamaged):
        return run.read(entry)
    return _sealed_file(run, entry, directory, Spool()).content


def _sealed_file(run: Run, entry: Entry, directory: Path | None, spool: Spool) -> File:
    """Where gc has freed it, the user's own file or its last commit serves, if that has the sealed hash."""
    for stored in (partial(run.home.pieces, entry), partial(run.kept.read, entry.digest)):
        with swallow(SealDamaged, Damaged):
            return File(entry.kind, stored)
    directory = directory or Path(run.record.directory)
    copies: list[Iterable[bytes]] = [files.read(str(directory / entry.path))]
    if commit := run.seal.base_commit:
        git = Git(directory, user_config=True)
        copies.append(git.pieces("cat-file", "--filters", f"{commit}:./{entry.path}"))
    for pieces in copies:
        with swallow(OSError, SpikeError):
            if (file := File(entry.kind, spool.keep(pieces).__iter__)).digest == entry.digest:
                return file
    raise SealDamaged(f"Home has no copy of {entry.path} as it was sealed, and yours has changed since.")
