"""Add a measurement to the facts of a patch that has passed every other gate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from remote_spike.gaming.benchmark import fitted, shared_folders
from remote_spike.gaming.budget import within_budget
from remote_spike.judge.decide import has_reasons
from remote_spike.judge.gates import Facts
from remote_spike.judge.goal import moved_work
from remote_spike.measure.pairs import compare
from remote_spike.model.watch import Watcher
from remote_spike.portable.changes import Change, FileDiff, patched
from remote_spike.portable.results.printed import steady_lines
from remote_spike.replay.session import Session


def with_measurement(
    facts: Facts, patch: Sequence[Change], diffs: Sequence[FileDiff], session: Session, watcher: Watcher
) -> Facts:
    seal, read, baseline, replayed = session.seal, session.home.read, facts.baseline, facts.replayed
    if not (seal.spike.measure_goal and baseline and replayed) or has_reasons(facts):
        return facts
    witnesses = [path for path in session.witnesses.read_only if path not in baseline.rewritten]
    watcher.begin("measure")
    with session.after(baseline):
        found = compare(session, seal.files, patched(seal.files, patch), witnesses)
    watcher.end("measure", found.measured.gain if found.measured else "")
    steady = steady_lines(found.outputs) if found.outputs else []
    known = {(each.code, each.path) for each in facts.warnings}
    suspicious = fitted(steady, diffs, within_budget(patch, read)[0], seal, read)
    warnings = [each for each in suspicious if (each.code, each.path) not in known]
    warnings += moved_work(found) if seal.spike.support_commands else ()
    warnings += () if session.place.sandbox.own_network else shared_folders(diffs)  # it has no namespaces
    return replace(
        facts,
        compared=found,
        warnings=(*facts.warnings, *warnings),
        replayed=replace(replayed, rewritten=tuple(sorted(found.written))),
    )
