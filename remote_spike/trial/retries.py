"""`--retries`: each further try that the host makes becomes a run at home, and is judged in its turn."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from remote_spike.agents.workspace import PREPARE
from remote_spike.host.layout import next_try
from remote_spike.job.job import Job
from remote_spike.job.outcome import Outcome
from remote_spike.job.stage import Snapshot, Stage
from remote_spike.judge.gates import GATES, LUCK_CODES
from remote_spike.model.run import Plan, Rules
from remote_spike.model.verdict import STATUS, Finding, Gate, Try, Verdict
from remote_spike.portable.changes import Entry
from remote_spike.portable.clock import pause, steady
from remote_spike.store import standing
from remote_spike.store.run import CANCELLED, CLOCK, PREPARED, Run, RunFile
from remote_spike.trial import clock, queueing

# The kills after which a claim is not tried again, and why.
FINAL = {
    **dict.fromkeys(LUCK_CODES, "trying until one passes could ship a wrong patch by luck"),
    "seal_damaged": "its seal cannot be used again",
    "surroundings_changed": "its falsifier is no longer red at home",
}
_ASK_SECONDS = 0.2


def are_made_on_host(plan: Plan, rules: Rules) -> bool:
    """If not, home makes them. A set-up's variables are gone from the host once an agent has started."""
    needs_home = queueing.needs_home(plan, rules) or plan.slurm is not None or rules.setup_env
    return bool(plan.retries) and not needs_home


def after(run: Run) -> Run:
    """The try that follows this one. It is stored only if there is such a try."""
    return Run(run.home, next_try(run.id))


def before(run: Run) -> Iterator[Run]:
    """The tries that led to this one, the latest first."""
    while run.record.rerun_of and next_try(run.record.rerun_of) == run.id:
        yield (run := Run(run.home, run.record.rerun_of))


def adopt_next(run: Run, plan: Plan, job: Job, seconds: float | None) -> None:
    """Wait until the host has reviewed this ended try, and store the one that it made next, if any."""
    later, give_up = after(run), steady() + 2 * run.seal.spike.phase_limit
    while not (said := job.ask({"op": "next_try"}).head).get("known") and steady() < give_up:
        if run.has(CANCELLED):
            job.stop()
        pause(_ASK_SECONDS)
    if not said.get("standing"):
        return
    record = replace(
        run.record,
        id=later.id,
        created=datetime.now(UTC).isoformat(timespec="microseconds"),
        plan=replace(run.record.plan or plan, queued=True, retries=plan.retries - 1),
        rerun_of=run.id,
        follow_up=replace(run.record.follow_up, tries=(*run.record.follow_up.tries, Try(run.id, seconds))),
    )
    stored: dict[RunFile[Any], object] = {PREPARED: replace(run.need(PREPARED), spans=()), CLOCK: clock.now()}
    with run.turn(), run.home.scratch(to_keep=True) as scratch:
        (logs := scratch / "logs").mkdir()
        (logs / "work.journal").touch()
        standing.save(logs, "work", standing.parse(said["standing"]))
        if not later.folder.exists():
            Run.create(run.home, record, run.seal, run.sealed_bytes(), stored, logs)


def left_by_setup(run: Run, job: Job) -> Mapping[str, Entry | None]:
    """What the set-up left in the workspace. For a try that the host made, home has yet to ask."""
    earlier = next(before(run), None)
    if not (earlier and (plan := earlier.record.plan) and are_made_on_host(plan, earlier.record.rules)):
        return run.need(PREPARED).left_by_setup
    job.peek(stage := Stage(PREPARE, [Snapshot("prepared")]))
    changes = Outcome(run.logs, stage.journal).changes("prepared", run.seal.by_path)
    return {change.path: change.after for change in changes}


def barred(run: Run, verdict: Verdict) -> Verdict:
    """`verdict`, as a kill if an earlier try's was `FINAL`, which no host can know. A convert stays."""
    found = {code: earlier.id for earlier in before(run) for code in earlier.verdict().codes & FINAL.keys()}
    if not found or verdict.verdict == "convert" or found.keys() & verdict.codes:
        return verdict
    code = min(found)
    rule = next(rule for rule in GATES if code in rule.reasons)
    reason = Finding(code, f"The earlier try {found[code]} was killed for this, and {FINAL[code]}.")
    return replace(
        verdict,
        verdict="kill",
        status=STATUS["kill"],
        reasons=(*verdict.reasons, reason),
        gates=tuple(Gate(gate.name, "broken") if gate.name == rule.name else gate for gate in verdict.gates),
        next_step=rule.reasons[code].format(run=found[code]),
        strength="",
    )
