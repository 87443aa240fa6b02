"""Carry a run's changes over to a seal of today's tree. The tree itself is only read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from remote_spike.apply import today
from remote_spike.formats.spike_file import SpikeFile
from remote_spike.model.run import Evidence
from remote_spike.model.seal import Seal
from remote_spike.model.watch import Watcher
from remote_spike.portable import files
from remote_spike.portable.changes import Change, Entry, SetAside, patched
from remote_spike.store import sealing
from remote_spike.store.run import EVIDENCE, Run
from remote_spike.tree.merging import Edit, File
from remote_spike.trial import by_hand
from remote_spike.trial.collecting import sift
from remote_spike.trial.verdict import sort_changes

_REMEDY = "Start a new run"


def onto_today(earlier: Run, source: SpikeFile, watcher: Watcher) -> tuple[Seal, Evidence]:
    home, directory, evidence = earlier.home, Path(earlier.record.directory), earlier.need(EVIDENCE)
    reading, _ = sort_changes(earlier, evidence.changes, home)
    secrets = [path for path in earlier.seal.sent_secrets if (directory / path).exists()]
    seal = sealing.seal(home, directory, source, secrets, watcher)
    seal, patch = _merged(earlier, reading.sorted.patch, seal, watcher)
    # The rest was never part of the patch, and is not merged. Where its file has moved on, it is only listed.
    in_patch = {change.path for change in reading.sorted.patch}
    rest = [change for change in evidence.changes if change.path not in in_patch]
    fitting = [change for change in rest if seal.by_path.get(change.path) == change.before]
    stale = {change.path for change in rest} - {change.path for change in fitting}
    sifted = sift(sorted([*patch, *fitting], key=lambda change: change.path), seal, home.limits, {}, ())
    offered = {
        change.path for change in reading.offered
    } - stale  # the tests will say whether they are needed
    broken = (reason for reason in reading.reasons if reason.path not in offered)
    outdated = (SetAside(path, "changed in the tree since") for path in sorted(stale))
    return seal, replace(
        evidence,
        changes=sifted.changes,
        late=(),
        set_aside=(*evidence.set_aside, *sifted.set_aside, *outdated),
        # A rule that the work broke stays broken, even if today's tree has come to look the same.
        problems=(*evidence.problems, *sifted.problems, *broken),
        # The host never saw this tree.
        host_green=True if "not_reproduced" in earlier.verdict().codes else None,
    )


def _merged(run: Run, patch: Sequence[Change], seal: Seal, watcher: Watcher) -> tuple[Seal, list[Change]]:
    """The tree to seal, and the patch against it."""
    changes = _three_ways(run, patch, seal)
    if patch and not changes:  # as on the patch's own branch, after a rebase
        watcher.say("Your tree already holds the patch, so what is sealed is your tree without it.")
        undoing = _three_ways(run, _reversed(patch), seal)
        seal, changes = replace(seal, files=tuple(sorted(patched(seal.files, undoing)))), _reversed(undoing)
    paths = {entry.path for entry in patched(seal.files, changes)}
    if clashing := paths & files.parents(paths):  # a file on one side, and a folder on the other
        raise today.clash(run, sorted(clashing), _REMEDY)
    return seal, changes


def _reversed(changes: Sequence[Change]) -> list[Change]:
    return [Change(change.path, change.after, change.before) for change in changes]


def _three_ways(run: Run, patch: Sequence[Change], seal: Seal) -> list[Change]:
    def file(entry: Entry | None) -> File | None:
        return entry and File(entry.kind, run.home.read(entry) if entry.digest else b"")

    wanted = {change.path: Edit(file(change.before), file(change.after)) for change in patch}
    edits = today.merged(run, wanted, {path: file(seal.by_path.get(path)) for path in wanted}, _REMEDY)
    return by_hand.compare(seal, today.with_edits(run.home, seal.files, edits))
