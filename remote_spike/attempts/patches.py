"""A judged run's work, as `choosing` takes it."""

from __future__ import annotations

from remote_spike.choosing.trees import Patch
from remote_spike.store.run import EVIDENCE, Run
from remote_spike.trial.verdict import sort_changes


def patch_of(run: Run) -> Patch:
    """Its patch as it was judged, and the tests that were set aside."""
    if not (evidence := run.get(EVIDENCE)):
        return Patch()
    found, paths = sort_changes(run, evidence.changes, run.home)[0].sorted, set(run.verdict().changed)
    changes = (change for change in (*found.patch, *found.stored, *found.rejected) if change.path in paths)
    return Patch(tuple(changes), tuple(change for change in found.stored if change.path not in paths))
