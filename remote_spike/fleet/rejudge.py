"""Judge a run's stored changes again, as a new run with no agent and no host."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from dataclasses import fields, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from remote_spike.attempts.rejudging import attempt_in, work_to_rejudge
from remote_spike.fleet import rebasing
from remote_spike.fleet.rerun import check_repeatable, moved_since
from remote_spike.formats import spike_file
from remote_spike.formats.spike_file import SpikeFile
from remote_spike.judge.gates import BY_NAME, EXPECTATIONS_CHANGED, LUCK_CODES
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError
from remote_spike.model.measured import Goal
from remote_spike.model.route import HOME
from remote_spike.model.run import Evidence, Prepared, Record, Rules
from remote_spike.model.seal import Seal
from remote_spike.model.spike import Spike
from remote_spike.model.verdict import Finding
from remote_spike.model.watch import Watcher
from remote_spike.places.opening import open_session, reach_of
from remote_spike.places.reach import Reach
from remote_spike.portable.changes import Entry
from remote_spike.portable.rules import SPIKE_DEFAULTS
from remote_spike.portable.text import some
from remote_spike.replay.environment import inherited
from remote_spike.store import documents
from remote_spike.store.run import (
    CANCELLED,
    CLOCK,
    EVIDENCE,
    PREPARED,
    RELEASED,
    SHELL_OPENED,
    WORK_END,
    Run,
    RunFile,
    new_id,
    seal_bytes,
)
from remote_spike.store.runs import all_runs
from remote_spike.trial import clock, preparing

_MAY_DIFFER = ("setup_cmd", "build_cmd", "service_cmd", "test_env", "measure_goal", "measure_budget")
# These gates are about how the work went, which nothing that is mended afterwards can change.
_STANDING = {code for gate in ("clock", "host", "evidence") for code in BY_NAME[gate].reasons}
_STANDING -= {"agent_interrupted"}  # which kills only a patch that is still red


def open_rejudge(
    earlier: Run,
    rules: Rules,
    watcher: Watcher,
    reach: Reach | None = None,
    *,
    current: bool = False,
    accept: bool = False,
    attempt: int | None = None,
) -> Run:
    """A run that lacks only its verdict. With `current`, its seal is of today's tree.

    With `accept`, the user agrees to the updates to expectations that the earlier verdict showed.
    """
    check_repeatable(earlier)
    home, earlier = earlier.home, work_to_rejudge(earlier, attempt, _family(earlier))
    with home.holding_content(), home.scratch() as scratch:
        standing = _standing_reasons(earlier)
        accepted = (*earlier.record.accepted, *(_shown_updates(earlier) if accept else ()))
        evidence = earlier.need(EVIDENCE)
        if current:
            source = _todays_file(earlier) or _no_spike_file(earlier)
            seal, evidence = rebasing.onto_today(earlier, source, watcher)
        else:
            seal, evidence = _mended(earlier, evidence, watcher)
        content = earlier.sealed_bytes() if seal == earlier.seal else seal_bytes(seal)
        record = replace(_record(earlier, seal, documents.digest(content), rules), accepted=accepted)
        _check_not_missed(earlier, seal.spike.measure_goal, rules.replay_on or HOME)
        logs = shutil.copytree(earlier.logs, scratch / "logs", ignore=shutil.ignore_patterns("home-*"))
        reach = reach_of(earlier, reach)
        with open_session(
            home, seal, Path(record.directory), rules, logs, None, reach, is_own=True
        ) as session:
            prepared = preparing.at_home(session, watcher)
        problems = tuple(dict.fromkeys([*evidence.problems, *standing]))
        return Run.create(
            home, record, seal, content, _files(earlier, prepared, replace(evidence, problems=problems)), logs
        )


def _shown_updates(earlier: Run) -> list[str]:
    reasons = earlier.verdict().reasons
    if paths := [each.path for each in reasons if each.code == EXPECTATIONS_CHANGED and each.path]:
        return paths
    detail = f"Run {earlier.id} has no updates to accept: its reasons do not include {EXPECTATIONS_CHANGED}."
    raise SpikeError("nothing_to_accept", detail, "Name the run that showed them, or drop --accept.")


def _standing_reasons(earlier: Run) -> list[Finding]:
    """What kills this work however it is judged. Raises if it may not be judged again at all."""
    earlier.check_files()
    afresh = f"For a new try: remote-spike rerun {earlier.whole_id}"
    verdicts = [run.verdict() for run in _same_work(earlier)]
    for verdict in verdicts:
        if code := min(verdict.codes & LUCK_CODES, default=None):
            detail = f"Run {verdict.run} killed this patch for {code}: judged again, it might pass by luck."
            raise SpikeError("not_rejudgeable", detail, afresh)
    evidence = earlier.get(EVIDENCE)
    if not evidence or not evidence.changes:
        raise SpikeError("no_patch", f"Run {earlier.id} stored no changes to judge.", afresh)
    return [reason for verdict in verdicts for reason in verdict.reasons if reason.code in _STANDING]


def _check_not_missed(earlier: Run, goal: Goal | None, place: str) -> None:
    """Refuse to measure again against a goal that this work has missed in the same place."""
    for run in _same_work(earlier):
        verdict = run.verdict()
        missed = verdict.measured if "goal_missed" in verdict.codes else None
        if missed and goal == Goal(missed.kind, missed.goal) and place == verdict.replayed_on:
            raise SpikeError(
                "not_rejudgeable",
                f"Run {run.id} found this patch {missed.gain}, short of {goal} (goal_missed): "
                "measured again, it might pass by luck.",
                f"Change measure_goal or --replay-on, or: remote-spike rerun {earlier.id} --continue",
            )


def _same_work(run: Run) -> list[Run]:
    """Those of its family that judged this attempt's work."""
    return [run, *(each for each in _family(run) if attempt_in(each) == attempt_in(run))]


def _family(run: Run) -> list[Run]:
    """The run in which the work was done, and then every rejudge of it."""
    runs = {each.id: each for each in all_runs(run.home, Path(run.record.directory))}

    def first(name: str) -> str:
        while name in runs and (before := runs[name].record.rejudge_of):
            name = before
        return name

    return [each for name, each in runs.items() if first(name) == first(run.whole_id)]


def _todays_file(earlier: Run) -> SpikeFile | None:
    """The spike file as it is now, if it is still there. Raises if it sets other rules."""
    seal, directory = earlier.seal, Path(earlier.record.directory)
    if not (directory / seal.spike_file).is_file():
        return None
    today = spike_file.load(directory, earlier.home.limits.spike_file_bytes, seal.spike_file)
    sealed, entry = seal.spike, seal.by_path[seal.spike_file]
    has_defaults = SPIKE_DEFAULTS in map(str.lower, seal.by_path)
    if entry.kind != "link" and not has_defaults:  # an earlier release may have read it a little differently
        with swallow(SpikeError):
            sealed = spike_file.parse(earlier.home.read(entry), entry.path, seal.spike.id).spike
    if changed := _differing_keys(sealed, today.spike):
        raise SpikeError(
            "rules_changed",
            f"Since run {earlier.id}, {today.name} has changed {some(changed)}. "
            f"A rejudge lets only {', '.join(_MAY_DIFFER)} differ.",
            "Undo that edit, or start a new run under the new rules.",
        )
    return today


def _differing_keys(sealed: Spike, today: Spike) -> list[str]:
    names = (field.name for field in fields(Spike) if field.name not in _MAY_DIFFER)
    differing = (name for name in names if getattr(sealed, name) != getattr(today, name))
    return [name.replace("max_seconds", "max_minutes") for name in differing]


def _no_spike_file(earlier: Run) -> SpikeFile:
    detail = f"{Path(earlier.record.directory, earlier.seal.spike_file)} is gone."
    raise SpikeError("no_spike_file", detail, "Put it back, or drop --current to judge the sealed tree.")


def _mended(earlier: Run, evidence: Evidence, watcher: Watcher) -> tuple[Seal, Evidence]:
    """The sealed tree with today's spike file in it, which is the one that `verify` will find."""
    seal, name = earlier.seal, earlier.seal.spike_file
    with swallow(SpikeError, OSError):
        if moved := [path for path in moved_since(earlier) if path not in (name, SPIKE_DEFAULTS)]:
            watcher.say(
                f"Your tree has changed since the seal: {some(moved)}. This judges the sealed tree; "
                "--current would judge yours."
            )
    if not (today := _todays_file(earlier)):
        return seal, evidence
    entries = {path: each for path, each in seal.by_path.items() if path.lower() != SPIKE_DEFAULTS}
    for path, content in today.texts.items():
        entry = seal.by_path.get(path, Entry(path, "file", 0, ""))
        is_link = entry.kind == "link"
        entries[path] = entry if is_link else Entry(path, entry.kind, *earlier.home.content.add([content]))
    seal = replace(
        seal,
        spike=replace(seal.spike, **{key: getattr(today.spike, key) for key in _MAY_DIFFER}),
        files=tuple(entries.values()),
    )
    changes, late = (
        tuple(replace(change, before=seal.by_path.get(change.path)) for change in work)
        for work in (evidence.changes, evidence.late)
    )
    return seal, replace(evidence, changes=changes, late=late)


def _record(earlier: Run, seal: Seal, digest: str, rules: Rules) -> Record:
    record = earlier.record
    # `attach --strict` is remembered only by the verdict.
    strict = any(gate.name == "strict" and gate.state != "not_run" for gate in earlier.verdict().gates)
    return replace(
        record,
        id=new_id(),
        created=datetime.now(UTC).isoformat(timespec="microseconds"),
        seal=digest,
        spike_file=seal.spike_file,
        plan=record.plan and replace(record.plan, keep=False),
        rules=replace(rules, strict=rules.strict or strict),
        rejudge_of=earlier.whole_id,
        environment=inherited(),
    )


def _files(earlier: Run, at_home: Prepared, evidence: Evidence) -> dict[RunFile[Any], object]:
    """Who did the work, and how long it took, are as they were. The timeline moves up to end now."""
    now, before = clock.now(), earlier.need(PREPARED)
    start = replace(now, wall=now.wall - (earlier.verdict().elapsed_seconds or 0))
    shift = start.wall - earlier.need(CLOCK).wall
    prepared = replace(
        at_home,
        spans=tuple(replace(span, start=span.start + shift) for span in before.spans),
        agent=before.agent,
        host_runtimes=before.host_runtimes,
        host_account=before.host_account,
        left_by_setup=before.left_by_setup,
    )
    kept: Iterable[RunFile[Any]] = (WORK_END, CANCELLED, SHELL_OPENED)
    files: dict[RunFile[Any], object] = {PREPARED: prepared, CLOCK: start, EVIDENCE: evidence, RELEASED: now}
    return files | {file: earlier.need(file) for file in kept if earlier.has(file)}
