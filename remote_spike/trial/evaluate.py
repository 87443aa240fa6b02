"""Take changes through the gates. A run, `judge` and `verify` all do it here, and nothing is stored."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from remote_spike.diagnosis.baseline import RED_ACCEPTED, problem
from remote_spike.diagnosis.needs import shown_path
from remote_spike.gaming.budget import within_budget
from remote_spike.gaming.rewriting import rewritten
from remote_spike.gaming.scan import warnings
from remote_spike.gaming.unparsed import unparsed
from remote_spike.judge import outcomes, sorting
from remote_spike.judge.decide import is_killed
from remote_spike.judge.evidence import unsafe_tree
from remote_spike.judge.gates import EXPECTATIONS_CHANGED, Facts
from remote_spike.measure.judging import with_measurement
from remote_spike.model.run import Baseline
from remote_spike.model.seal import Seal
from remote_spike.model.verdict import Finding
from remote_spike.model.watch import Watcher
from remote_spike.portable.changes import Change, FileDiff, Read
from remote_spike.portable.results import comparing
from remote_spike.portable.scope import Sorted
from remote_spike.portable.text import one_line, some
from remote_spike.replay.patched import Replay
from remote_spike.replay.session import Session
from remote_spike.secrets import leaks
from remote_spike.tree.diffing import diff
from remote_spike.tree.line_endings import as_stored
from remote_spike.trial import expectations, upgrades
from remote_spike.witnesses.discover import Witnesses

_MOST_REPLAYS = 2


@dataclass(frozen=True)
class Reading:
    """What the changes show without running any of them."""

    sorted: Sorted
    diffs: tuple[FileDiff, ...]
    reasons: tuple[Finding, ...]
    warnings: tuple[Finding, ...]
    notes: tuple[Finding, ...]
    offered: tuple[Change, ...]  # the edits to witnesses that may be updates to what other tests expect

    def after(self, facts: Facts, read: Read) -> Reading:
        """With the updates that tests needed: in the patch if they are agreed to, and else set aside."""
        needed, found = _needed(facts, self), self.sorted
        if not needed:
            return self
        stored, rejected = (tuple(c for c in cs if c not in needed) for cs in (found.stored, found.rejected))
        if any(reason.code == EXPECTATIONS_CHANGED for reason in facts.reasons):
            return replace(self, sorted=replace(found, stored=(*stored, *needed), rejected=rejected))
        patch = tuple(sorted((*found.patch, *needed), key=lambda change: change.path))
        found = replace(found, patch=patch, stored=stored, rejected=rejected)
        return replace(self, sorted=found, diffs=tuple(diff(patch, read)))

    @property
    def updated(self) -> tuple[str, ...]:
        return tuple(change.path for change in self.sorted.patch if change in self.offered)


def read_changes(
    changes: Sequence[Change],
    seal: Seal,
    read: Read,
    witnesses: Witnesses | None = None,
    *,
    tidy: bool = True,
) -> Reading:
    """Unless `tidy`, scratch stays in the patch."""
    unsafe = unsafe_tree(changes, seal, read)
    bad = {finding.path for finding in unsafe}
    witnesses = witnesses or Witnesses(seal, read)
    safe = [change for change in changes if one_line(change.path[:300]) not in bad]
    found = sorting.sort(safe, witnesses, read, tidy=tidy)
    diffs = diff(found.patch, read)
    reasons = [*unsafe, *sorting.reasons(found), *sorting.too_many_hunks(diffs, seal.spike)]
    searched, too_large = within_budget(found.patch, read)
    suspicious = warnings(diffs, searched, seal, read, witnesses) + too_large
    suspicious += [leak.warning for leak in leaks.in_diffs(diffs, leaks.Sent(seal, read))]
    edited = [change for change in found.stored if change.before]
    suspicious += rewritten(edited, diff(edited, read), read)
    notes, offered = tuple(unparsed(searched, read)), expectations.offered(found, witnesses.rules, read)
    return Reading(found, tuple(diffs), tuple(reasons), tuple(suspicious), notes, offered)


def evaluate(
    facts: Facts,
    reading: Reading,
    session: Session,
    baseline: Callable[[], Baseline],
    watcher: Watcher,
    seconds: float = 0,
) -> Facts:
    """Add to `facts` what the changes show. `baseline` is called, and tests run, only if no gate kills.

    The replay has `seconds`, or else the spike's limit.
    """
    facts = replace(
        facts,
        reasons=(*facts.reasons, *reading.reasons),
        warnings=reading.warnings,
        has_patch=bool(reading.sorted.patch),
        test_edits=bool(reading.sorted.stored),
        measures=bool(session.seal.spike.measure_goal),
        has_falsifier=session.seal.spike.has_falsifier,
    )
    # An update to an expectation is a changed witness, until a test turns out to need it.
    hopeful = expectations.excused(facts, reading.offered) if facts.has_patch else facts
    if is_killed(hopeful):
        return facts
    found = _replayed(hopeful, reading, session, baseline, watcher, seconds)
    if not (needed := _needed(found, reading)) and is_killed(facts):
        return facts
    reasons = (*facts.reasons, *found.reasons[len(hopeful.reasons) :])
    found, seal = replace(found, reasons=reasons, warnings=facts.warnings), session.seal
    found = upgrades.with_packages(found, session, reading.sorted.patch)
    read = as_stored(session.home.read, seal.converted)
    found = expectations.settled(found, needed, seal, session.witnesses.rules, read)
    return with_measurement(found, reading.sorted.patch, reading.diffs, session, watcher)


def _needed(facts: Facts, reading: Reading) -> list[Change]:
    return [change for change in reading.offered if facts.replayed and change.path in facts.replayed.updates]


def _replayed(
    facts: Facts,
    reading: Reading,
    session: Session,
    baseline: Callable[[], Baseline],
    watcher: Watcher,
    seconds: float,
) -> Facts:
    patch = reading.sorted.patch
    if facts.gave_up is None:
        upgrades.check(session, patch)
    facts = replace(facts, baseline=baseline())
    if not session.replays:  # one that is already made needs only the check that follows it
        facts = _in_todays_surroundings(facts, session, watcher)
    # What the tests borrow may change during the replay too. The last check still shows red after green.
    for _ in range(_MOST_REPLAYS):
        if is_killed(facts) or facts.gave_up is not None or not patch or not (before := facts.baseline):
            return facts
        watcher.begin("replay")
        with session.after(before):
            replay = Replay(session, patch, before, seconds or session.seal.spike.phase_limit)
            replayed = replay.run(facts.host_green, reading.offered)
        watcher.end("replay")
        facts = _in_todays_surroundings(facts, session, watcher)
        if facts.baseline is before:
            return replace(facts, baseline=session.with_longer_wait(before, replayed), replayed=replayed)
    return facts if is_killed(facts) else replace(facts, replayed=replayed)


def _in_todays_surroundings(facts: Facts, session: Session, watcher: Watcher) -> Facts:
    """`facts`, with a new baseline if what the tests borrow has changed since the one that they have."""
    if not (old := facts.baseline) or not (new := session.renewed(old)):
        return facts
    unfair = problem(session, new)
    if not session.rules.replay_on:
        watcher.say("The tests' environment has changed since the baseline, so that was run again.")
    elif unfair and not new.falsifier.green:  # a place that cannot run the tests says nothing of the patch
        raise unfair
    reasons = outcomes.no_longer_red(old.falsifier, new.falsifier, unfair.detail if unfair else None)
    return replace(facts, baseline=new, reasons=(*facts.reasons, *reasons))


def turned_green(facts: Facts) -> tuple[str, ...]:
    if not (facts.baseline and facts.replayed and facts.replayed.falsifier):
        return ()
    return tuple(comparing.turned_green(facts.baseline.falsifier, facts.replayed.falsifier[-1]))


def caveats(baseline: Baseline, facts: Facts, reading: Reading, session: Session) -> list[Finding]:
    """Notes on how far the replay can be trusted."""
    notes, witnesses = [*session.place.notes, *upgrades.notes(facts)], session.witnesses
    if baseline.lent and not session.place.is_fresh:
        paths = some([shown_path(Path(path)) for path in baseline.lent], 20)
        notes.append(Finding("lent", f"The tests at home could also read: {paths}"))
    if not baseline.falsifier.tests and session.seal.spike.has_falsifier:
        detail = "The falsifier gave no per-test results, so it is judged by its exit code alone."
        if own := [one_line(c.path) for c in reading.sorted.patch if c.path in witnesses.commands.deciding]:
            detail += f" The patch changes {some(own)}, which may set that code."
        notes.append(Finding("exit_code_only", detail))
    return [*notes, *reading.notes, *[RED_ACCEPTED] * session.rules.accept_red]
