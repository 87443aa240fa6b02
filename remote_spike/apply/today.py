"""A run's patch on the user's tree as it is today: merge it, and run the falsifier on the result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from remote_spike.judge.outcomes import no_longer_green
from remote_spike.model.errors import SpikeError
from remote_spike.portable.changes import Entry, patched
from remote_spike.portable.results.comparing import turned_green
from remote_spike.portable.text import one_line, some
from remote_spike.replay.session import Session
from remote_spike.store.home import Home
from remote_spike.store.run import PREPARED, Run
from remote_spike.tree.merging import Edit, File, merge
from remote_spike.trial import by_hand


def merged(
    run: Run, patch: Mapping[str, Edit], present: Mapping[str, File | None], remedy: str
) -> dict[str, Edit]:
    """The edits that bring `patch` into the `present` files. `remedy` is what to do about a conflict."""
    return merge(patch, present, lambda paths: clash(run, paths, remedy))


def clash(run: Run, paths: Sequence[str], remedy: str) -> SpikeError:
    return SpikeError(
        "patch_conflict",
        f"Since the seal, {one_line(some(paths, 20))} changed where the patch changes it too.",
        f"Nothing was changed. {remedy}, or merge by hand from `remote-spike diff {run.id}`.",
    )


def files_now(run: Run, directory: Path, also: Iterable[str] = ()) -> list[Entry]:
    """What a seal of the directory would hold now, and `also` these files. Hold home's content meanwhile."""
    return list(patched(run.seal.files, by_hand.changes_in_tree(run.home, run.seal, directory, also)))


def with_edits(home: Home, tree: Iterable[Entry], edits: Mapping[str, Edit]) -> set[Entry]:
    new = {path: edit.after for path, edit in edits.items() if edit.after}
    stored = {Entry(path, file.kind, *home.content.add(file.pieces())) for path, file in new.items()}
    return {entry for entry in tree if entry.path not in edits} | stored


def why_red(run: Run, session: Session) -> str | None:
    """Run the falsifier on the session's tree, and say why that does not show the claim, if it does not."""
    result, before = session.falsify("today", session.seal.files), run.need(PREPARED).baseline.falsifier
    # A test that has only been skipped or deleted since shows no fix.
    return no_longer_green(run.verdict().red_to_green or turned_green(before, result) or before.red, result)
