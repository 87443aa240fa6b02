"""Put an approved draft into the user's tree: all of it, or nothing."""

from __future__ import annotations

from pathlib import Path

from remote_spike.draft.checking import Checked
from remote_spike.model.errors import SpikeError
from remote_spike.portable.changes import Entry
from remote_spike.portable.text import one_line, some
from remote_spike.store.home import Home
from remote_spike.tree import writing
from remote_spike.tree.merging import Edit, File, merge


def write(
    home: Home, directory: Path, name: str, replaced: File | None, checked: Checked, copy: Path
) -> None:
    """`replaced` is the spike file that was there at the start, and `copy` is where the draft is kept."""

    def file(entry: Entry | None) -> File | None:
        return File(entry.kind, home.read(entry)) if entry else None

    def clash(paths: list[str]) -> SpikeError:
        detail = f"The draft would overwrite {one_line(some(paths))}."
        return SpikeError("patch_conflict", detail, f"Nothing was written. Its tests are in {copy}")

    changes = (*checked.draft.tests, *checked.draft.held_out)
    wanted = {change.path: Edit(file(change.before), file(change.after)) for change in changes}
    for path, text in checked.files.items():
        wanted[path] = Edit(replaced if path == name else None, File("file", text.encode()))
    with writing.alone_in(directory):
        edits = merge(wanted, writing.present(directory, wanted), clash)
        with writing.written(directory, edits):
            pass
