"""After the clock: keep the changes, have them evaluated, and put the run's verdict together."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from remote_spike.judge.clock import timing
from remote_spike.judge.decide import decide
from remote_spike.judge.gates import EXPECTATIONS_CHANGED, Facts
from remote_spike.model.debug import swallow
from remote_spike.model.errors import NotCollected, SpikeError
from remote_spike.model.run import Baseline, Evidence, Prepared
from remote_spike.model.verdict import Finding, Span, Verdict
from remote_spike.model.watch import Watcher
from remote_spike.portable.changes import Change, FileDiff, Read
from remote_spike.portable.results.failures import assertion
from remote_spike.portable.text import one_line, some
from remote_spike.replay.session import Session
from remote_spike.store import documents
from remote_spike.store.home import Home
from remote_spike.store.run import CANCELLED, CLOCK, EVIDENCE, PREPARED, SHELL_OPENED, WORK_END, Run
from remote_spike.tree.diffing import diff, joined
from remote_spike.tree.line_endings import as_stored, evened
from remote_spike.tree.reading import Reader
from remote_spike.trial import expectations, overrun, upgrades
from remote_spike.trial.evaluate import Reading, caveats, evaluate, read_changes, turned_green
from remote_spike.witnesses.discover import Witnesses

_SHELL = Finding(
    "shell_opened",
    "A shell was opened in the workspace during the run, so some edits may not be the agent's.",
)


def keep_changes(run: Run, evidence: Evidence, witnesses: Witnesses | None = None) -> Reading:
    """Store the diffs, whatever the verdict will be."""
    reading, diffs = sort_changes(run, evidence.changes, run.home, witnesses)
    if evidence.late:
        shown = {each.path: documents.digest(each.pieces) for each in diffs["set-aside"]}
        every = (
            each
            for files in sort_changes(run, evidence.late, run.home, witnesses)[1].values()
            for each in files
        )
        diffs["late"] = [each for each in every if shown.get(each.path) != documents.digest(each.pieces)]
    _save(run, diffs)
    return reading


def _save(run: Run, diffs: Mapping[str, Sequence[FileDiff]]) -> None:
    for name, files in diffs.items():
        if any(each.pieces for each in files):
            run.save_diff(name, joined(files))
        elif stale := run.diff_file(name):
            stale.unlink()


def _diffs(reading: Reading, read: Read) -> dict[str, Sequence[FileDiff]]:
    found = reading.sorted
    return {
        "patch": reading.diffs,
        "rejected": diff(found.rejected, read),
        "set-aside": diff(found.stored + found.scratch, read),
    }


def sort_changes(
    run: Run, changes: Sequence[Change], store: Home, witnesses: Witnesses | None = None
) -> tuple[Reading, dict[str, Sequence[FileDiff]]]:
    """What the changes show under this run's seal, and their diffs by name. `store` has their content."""
    read = Reader(lambda entry: (store if store.content.has(entry.digest) else run.home).pieces(entry))
    seal, stored = run.seal, as_stored(read, run.seal.converted)
    witnesses = (witnesses or Witnesses(seal, stored)).knowing(run.need(PREPARED).baseline.built)
    reading = read_changes(evened(changes, seal.converted, read, store.content.add), seal, stored, witnesses)
    return reading, _diffs(reading, stored)


def judge(run: Run, session: Session, repeated: Callable[[], Baseline], watcher: Watcher) -> Verdict:
    """`repeated` gives the baseline with all of its runs, and may take as long as they do."""
    run.check_files()
    record, prepared, evidence = run.record, run.need(PREPARED), run.need(EVIDENCE)
    if not run.seal.spike.has_falsifier:  # the command in its place was green all along
        evidence = replace(evidence, host_green=None)
    reading = keep_changes(run, evidence, session.witnesses)
    time_kept = timing(
        record.budget_seconds,
        run.get(WORK_END),
        evidence,
        cancelled=run.has(CANCELLED),
        strict=session.rules.strict_clock,
    )
    given = Facts(
        reasons=evidence.problems,
        clock=time_kept.result,
        had_host=bool(record.plan),
        collected=True,
        # Where nothing came back, the gates on the changes have had nothing to look at.
        changes_read=bool(evidence.changes or not evidence.problems),
        accepted=record.accepted,
        gave_up=None if evidence.host_green and reading.sorted.patch else evidence.gave_up,
        interrupted=evidence.interrupted,
        host_green=bool(evidence.host_green),
        strict=session.rules.strict,
    )
    began = time.time()
    judged = partial(evaluate, reading=reading, session=session, baseline=repeated, watcher=watcher)
    facts, late = _unless_postponed(run, session, given, judged), []

    def replay_late(in_time: Facts, work: Reading) -> Facts:
        seconds = overrun.time_to_replay(run.seal.spike, prepared.baseline)
        return evaluate(in_time, work, session, repeated, watcher, seconds)

    # Work that came too late is replayed only for a note, which no verdict is to wait for.
    with swallow(SpikeError):
        if overrun.is_only_late(facts):
            green, note = overrun.replayed(given, partial(replay_late, work=reading), run.undecided())
            facts, late = green or facts, [note]
        elif evidence.late and decide(run.undecided(), facts).verdict != "ship":
            work = sort_changes(run, evidence.late, run.home, session.witnesses)[0]
            found = replay_late(replace(given, host_green=False, gave_up=None), work)
            late = [overrun.note_on(f"The work of round {evidence.rounds or 0}", found, run.undecided())]
    if facts.replayed and facts.replayed.updates:
        read = as_stored(run.home.read, run.seal.converted)
        reading = reading.after(facts, read)
        _save(run, _diffs(reading, read))
    elapsed = time_kept.elapsed and round(time_kept.elapsed, 2)
    replay = Span("replay", max(began - run.need(CLOCK).wall, elapsed or 0), time.time() - began)
    draft = _draft(run, prepared, evidence, reading)
    notes = [*late, *prepared.notes, *evidence.notes, *caveats(prepared.baseline, facts, reading, session)]
    place, before = session.place, facts.baseline or prepared.baseline
    notes += [_SHELL] * run.has(SHELL_OPENED)
    draft = replace(
        draft,
        elapsed_seconds=elapsed,
        total_seconds=_total(run, elapsed),
        clock=time_kept.clock,
        sandbox=place.known_sandbox.name if place.known_sandbox else None,
        replayed_on=place.name,
        lent=before.lent,
        runtimes={"home": before.falsifier.runtimes, "host": prepared.host_runtimes},
        notes=(*notes, *_notes(prepared, evidence, reading, facts)),
        timeline=(*draft.timeline, replay) if facts.replayed else draft.timeline,
        red_to_green=turned_green(facts),
    )
    return overrun.with_next_step(decide(draft, facts))


def _unless_postponed(run: Run, session: Session, given: Facts, judged: Callable[[Facts], Facts]) -> Facts:
    """A run that would have to wait for its place for tests is ended by `cancel`, with its patch kept."""
    try:
        return judged(given)
    except SpikeError as error:
        lacks_place = isinstance(error, upgrades.NeedsFreshEnvironment)
        if run.has(CANCELLED) and (lacks_place or session.place.is_fresh) and error.code != "interrupted":
            reason = Finding("cancelled", f"The run was cancelled while it waited ({error.code}).")
            return judged(replace(given, reasons=(*given.reasons, reason)))
        if not lacks_place:
            raise
        remedy = f"To judge it in a fresh environment: remote-spike attach {run.id} {upgrades.FLAG}"
        raise NotCollected(error.code, error.detail, remedy) from error


def void(run: Run, reason: Finding) -> Verdict:
    """The verdict of a run that gave no evidence to judge."""
    reasons = [reason, *([Finding("cancelled", "The run was cancelled.")] if run.has(CANCELLED) else [])]
    return decide(run.undecided(), Facts(tuple(reasons)))


def _total(run: Run, elapsed: float | None) -> float | None:
    known = [
        time for time in (*(each.seconds for each in run.record.follow_up.tries), elapsed) if time is not None
    ]
    return round(sum(known), 2) if known else None


def _draft(run: Run, prepared: Prepared, evidence: Evidence, reading: Reading) -> Verdict:
    found, plan, zero = reading.sorted, run.record.plan, run.need(CLOCK).wall
    before = [replace(span, start=span.start - zero) for span in prepared.spans]
    return replace(
        run.undecided(),
        changed=tuple(change.path for change in found.patch),
        updated=reading.updated,
        rejected=tuple(change.path for change in found.rejected),
        set_aside=tuple(
            sorted(
                [
                    *(each.path for each in evidence.set_aside),
                    *(c.path for c in found.stored + found.scratch + found.generated),
                ]
            )
        ),
        hunks=sum(each.hunks for each in reading.diffs),
        lines_added=sum(each.lines_added for each in reading.diffs),
        lines_removed=sum(each.lines_removed for each in reading.diffs),
        patch=documents.digest(joined(reading.diffs)),
        baseline_red=tuple(prepared.baseline.falsifier.red),
        base_commit=run.seal.base_commit,
        agent=prepared.agent or (plan.agent.command if plan else None),
        model=(plan and plan.agent.model) or evidence.model,
        rounds=evidence.rounds,
        agent_said=evidence.agent_said,
        timeline=(*before, *evidence.spans),
        usage=evidence.usage,
    )


def _notes(prepared: Prepared, evidence: Evidence, reading: Reading, facts: Facts) -> list[Finding]:
    notes, before = expectations.notes(reading.updated, facts.accepted), prepared.baseline.falsifier
    if evidence.gave_up is not None and facts.gave_up is None:
        said = evidence.gave_up or "It gave no reason."
        notes.append(Finding("gave_up_green", f"The agent gave up, though the falsifier was green: {said}"))
    asked = {reason.path for reason in facts.reasons if reason.code == EXPECTATIONS_CHANGED}
    if (
        evidence.host_green is False
        and facts.replayed
        and any(r.green for r in facts.replayed.falsifier[-1:])
    ):
        notes.append(Finding("host_red", "The falsifier was red on the host. The replay at home decides."))
    is_unfixed = facts.baseline and facts.has_falsifier and not facts.has_patch and not evidence.host_green
    if is_unfixed and (why := assertion(before)):
        notes.append(Finding("still_failing", why))
    if stored := [one_line(change.path) for change in reading.sorted.stored if change.path not in asked]:
        detail = f"Not replayed, and kept for `diff --set-aside` and `apply --with-tests`: {some(stored)}"
        notes.append(Finding("test_edits_set_aside", detail))
    if scratch := [one_line(change.path) for change in reading.sorted.scratch]:
        notes.append(
            Finding(
                "scratch_set_aside", f"These look like leftovers, and are not in the patch: {some(scratch)}"
            )
        )
    kinds = ((c.path, c.before.kind, c.after.kind) for c in reading.sorted.patch if c.before and c.after)
    if scripts := [one_line(path) for path, old, new in kinds if (old, new) == ("exec", "file")]:
        detail = (
            f"No longer executable after the patch: {some(scripts)}. If that is a slip, chmod +x after apply."
        )
        notes.append(Finding("not_executable", detail))
    for name, version in before.runtimes.items():
        other = prepared.host_runtimes.get(name, version)
        if other.split(".")[:2] != version.split(".")[:2]:
            notes.append(Finding("runtimes_differ", f"{name} is {version} at home and {other} on the host."))
    return notes
