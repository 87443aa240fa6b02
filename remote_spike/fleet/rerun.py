"""A second trial of a seal: a new run and a new clock, on a clean workspace or from the earlier patch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from remote_spike.fleet.hosts import check_plan
from remote_spike.judge.gates import BY_NAME
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import FollowUp, Plan, Rules
from remote_spike.model.seal import Seal
from remote_spike.model.verdict import Finding, Try, Verdict
from remote_spike.portable import files
from remote_spike.portable.changes import Change, Entry
from remote_spike.portable.text import one_line, some
from remote_spike.replay.environment import inherited
from remote_spike.store.evidence_file import check_evidence_path
from remote_spike.store.run import EVIDENCE, FREED, SHELL_OPENED, Run, new_id
from remote_spike.trial import by_hand, new_run, retries
from remote_spike.trial.briefing import MOST_CHARACTERS
from remote_spike.trial.verdict import sort_changes

_MOST_REASONS = 20
_QUOTING = (*BY_NAME["red_to_green"].reasons, "regression", "output_changed")
_LASTING = ("cancelled", "host_lost", "agent_unavailable", "token_limit")  # a try at once would fare alike
_NEVER_TOLD = frozenset({"holdout_failed", "seal_damaged"})
# The details of these can quote home's paths or a login's output, and say nothing about the work.
_PLAINLY = {
    "host_lost": "The host was lost before the work could be collected.",
    "agent_unavailable": "The agent could not get to work.",
    "agent_interrupted": "The agent was interrupted before it had finished.",
}


def check_repeatable(earlier: Run) -> None:
    if not earlier.decided:
        remedy = f"Get one first: remote-spike attach {earlier.id}, or remote-spike cancel {earlier.id}"
        raise SpikeError("no_verdict", f"Run {earlier.id} has no verdict yet.", remedy)
    if earlier.has(FREED):
        detail = f"gc has freed the sealed tree of run {earlier.id}."
        raise SpikeError("seal_freed", detail, "Start a new run from the spike directory.")
    earlier.sealed_bytes()


def following(earlier: Run, hints: Sequence[str] = (), *, continued: bool = False) -> FollowUp:
    """The earlier tries' hints and time always carry over."""
    before, hints = earlier.record.follow_up, [hint.strip() for hint in hints]
    if not all(hints):
        raise SpikeError("usage", "--hint is given as empty text.", "Write one, or leave the flag out.")
    every = tuple(dict.fromkeys([*before.hints, *hints]))
    if (length := sum(map(len, every))) > MOST_CHARACTERS:
        detail = (
            f"The hints of these tries come to {length:,} characters, and the limit is {MOST_CHARACTERS:,}."
        )
        raise SpikeError("usage", detail, "Shorten this one, or put it in a file and start a new run.")
    return FollowUp(
        (*before.tries, Try(earlier.id, earlier.verdict().elapsed_seconds)),
        every,
        earlier.id if continued else None,
        _patch_to_continue(earlier) if continued else (),
    )


def _patch_to_continue(earlier: Run) -> tuple[Change, ...]:
    """The patch, less each file that a reason names: starting with one would only be killed again."""
    verdict, evidence = earlier.verdict(), earlier.get(EVIDENCE)
    paths, work = (
        set(verdict.changed) - {reason.path for reason in verdict.reasons},
        evidence and evidence.changes,
    )
    if evidence and evidence.late and verdict.verdict != "ship":
        reading, work = sort_changes(earlier, evidence.late, earlier.home)[0], evidence.late
        paths = {change.path for change in reading.sorted.patch} - {reason.path for reason in reading.reasons}
    changes = tuple(change for change in work or () if change.path in paths)
    if not changes:
        source = earlier.record.follow_up.continued_from
        remedy = f"Continue the run before it: remote-spike rerun {source} --continue"
        detail = f"Run {earlier.id} left no patch within the rules to continue from."
        raise SpikeError("no_patch", detail, remedy if source else "Drop --continue.")
    return changes


def open_rerun(
    earlier: Run,
    plan: Plan,
    rules: Rules,
    follow_up: FollowUp,
    environment: Mapping[str, str] | None = None,
    run_id: str | None = None,
) -> Run:
    """`environment` is what tests at home inherit, if not this process's own."""
    check_plan(plan, rules)
    with earlier.home.holding_content():
        check_repeatable(earlier)
        check_evidence_path(Path(earlier.record.directory), earlier.seal.spike.evidence_path)
        run = new_run.open_run(
            earlier.home,
            run_id or new_id(),
            Path(earlier.record.directory),
            earlier.seal,
            plan,
            rules,
            rerun_of=earlier.id,
            earlier_reasons=tuple(what_to_tell(earlier.verdict(), earlier.seal)),
            content=earlier.sealed_bytes(),
            environment=environment or inherited(),
            follow_up=follow_up,
        )
    # The patch that it starts from may hold what was typed into that shell.
    if follow_up.continued_from and (opened := Run(run.home, follow_up.continued_from).get(SHELL_OPENED)):
        run.put(SHELL_OPENED, opened)
    return run


def again(earlier: Run, plan: Plan, rules: Rules, run_id: str | None = None) -> Run:
    """A void try once more as it was asked for, from the same start."""
    record = earlier.record
    follow_up = replace(record.follow_up, tries=following(earlier).tries)
    return open_rerun(earlier, plan, rules, follow_up, record.environment, run_id)


def next_try(run: Run, *, may_open: bool) -> Run | None:
    """The try that --retries has put after this decided one. With `may_open`, home makes any that is due."""
    plan, later = run.record.plan, retries.after(run)
    if not plan or not plan.retries or later.folder.exists():
        return later if later.folder.exists() else None
    verdict = run.verdict()
    is_due = verdict.verdict == "kill" and verdict.codes.isdisjoint({*retries.FINAL, *_LASTING})
    if not (may_open and is_due) or retries.are_made_on_host(plan, run.record.rules):
        return None
    with run.turn():
        fewer = replace(plan, retries=plan.retries - 1)
        return later if later.folder.exists() else again(run, fewer, run.rules, later.id)


def what_to_tell(verdict: Verdict, seal: Seal) -> list[Finding]:
    """Why the last try was killed, less anything that would show that tests are held out, or which."""
    held_out = [one_line(entry.path) for entry in seal.holdout]
    # What was lent from outside the checkout stays home, and a test may have printed any of it.
    is_lent = any(not Path(path).is_relative_to(verdict.directory) for path in verdict.lent)
    plainly = _PLAINLY | dict.fromkeys(
        _QUOTING * is_lent, "The tests at home showed it. Their output stays there."
    )
    told = dict.fromkeys(
        Finding(reason.code, plainly.get(reason.code, reason.detail))
        for reason in verdict.reasons
        if verdict.verdict == "kill"
        and reason.code not in _NEVER_TOLD
        and not any(path in reason.detail for path in held_out)
    )
    return list(told)[:_MOST_REASONS]


def drift(earlier: Run) -> str | None:
    """A sentence on how the user's tree has moved since the seal, if it has."""
    directory = Path(earlier.record.directory)
    consequence = "The rerun tries the sealed tree; `remote-spike run` would seal afresh."
    if not directory.is_dir():
        return f"The spike directory {directory} is gone. The rerun tries the sealed tree."
    try:
        changed = moved_since(earlier)
    except (SpikeError, OSError) as error:
        return f"Your tree could not be compared with the seal ({error}). {consequence}"
    if not changed:
        return None
    return f"Your tree has changed since the seal: {some(changed)}. {consequence}"


def moved_since(earlier: Run) -> list[str]:
    directory = Path(earlier.record.directory)
    changed = [change.path for change in by_hand.changes_in_tree(earlier.home, earlier.seal, directory)]
    changed += [entry.path for entry in earlier.seal.holdout if not _is_as_sealed(entry, directory)]
    return [one_line(path) for path in changed]


def _is_as_sealed(entry: Entry, directory: Path) -> bool:
    try:
        return files.measure(files.read(str(directory / entry.path))) == (entry.size, entry.digest)
    except OSError:
        return False
