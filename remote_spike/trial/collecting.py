"""On the clock: follow the work to its end, and bring the evidence home."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from remote_spike.agents.agent import Agent
from remote_spike.job import sifting
from remote_spike.job.job import Job, StopPolicy
from remote_spike.job.outcome import Outcome
from remote_spike.job.stage import Stage
from remote_spike.judge.evidence import unsafe_paths
from remote_spike.model.debug import swallow
from remote_spike.model.errors import BadEvidence, HostLost
from remote_spike.model.limits import Limits
from remote_spike.model.run import Evidence, Plan
from remote_spike.model.seal import Seal
from remote_spike.model.steps import AGENT, FALSIFIER, RESULT, in_round
from remote_spike.model.verdict import Finding, Span
from remote_spike.portable.changes import Change, Entry
from remote_spike.portable.text import one_line, some
from remote_spike.store.run import EVIDENCE, Run
from remote_spike.trial import retries, rounds, stages

_MOST_PROBLEMS = 50


def collect(run: Run, plan: Plan, job: Job, stage: Stage, policy: StopPolicy, agent: Agent) -> Evidence:
    """Whatever the host did or lost, this stores evidence. Only a host that cannot be reached gives none."""
    evidence = Evidence("unknown")
    try:
        outcome = job.run(stage, policy=policy)
        played = rounds.played(outcome, run)
        evidence = _ending(outcome, played, run.seal)
        if stage.retries:  # before the evidence is stored, after which the host is never asked again
            retries.adopt_next(run, plan, job, played.seconds)
        left_by_setup = retries.left_by_setup(run, job)
        listed = outcome.changes(played.step(RESULT), run.seal.by_path)
        sifted = sift(listed, run.seal, run.home.limits, left_by_setup, agent.droppings)
        worked = set(sifted.changes) != set(run.record.follow_up.start) or bool(sifted.problems)
        account = agent.account(outcome, worked=worked, steps=played.agent_steps, step=played.step(AGENT))
        evidence = replace(
            evidence,
            # A stop for the agent's sake is not the clock's doing.
            outcome="halted" if account.problem and played.how == "stopped" else played.how,
            problems=(*evidence.problems, *sifted.problems, *filter(None, [account.problem])),
            notes=(*evidence.notes, *account.notes),
            gave_up=account.gave_up,
            interrupted=account.interrupted,
            usage=account.usage,
            model=account.model,
            agent_said=account.last_words,
        )
        with run.home.holding_content():
            job.fetch(change.after for change in sifted.changes if change.after and change.after.digest)
            late: tuple[Change, ...] = ()
            # The judged round stands, whatever has become of one that the deadline cut off.
            with swallow(HostLost, BadEvidence):
                if played.judged < played.begun:
                    listed = outcome.changes(in_round(RESULT, played.begun), run.seal.by_path)
                    cut = sift(listed, run.seal, run.home.limits, left_by_setup, agent.droppings).changes
                    job.fetch(change.after for change in cut if change.after and change.after.digest)
                    late = () if cut == sifted.changes else cut
            found = replace(evidence, changes=sifted.changes, late=late, set_aside=sifted.set_aside)
            return run.put(EVIDENCE, found)
    except (HostLost, BadEvidence) as error:
        return run.put(
            EVIDENCE, replace(evidence, problems=(*evidence.problems, Finding(error.code, error.detail)))
        )


def has_left_something(run: Run) -> bool:
    """Whether the workspace may hold changes that home could not take."""
    if not (evidence := run.get(EVIDENCE)):
        return False
    listing = run.logs / f"{in_round(RESULT, evidence.rounds or 1)}.changes"
    unlisted = evidence.outcome == "lost" and not listing.exists()
    return unlisted or any(problem.code == "bad_evidence" for problem in evidence.problems)


def _ending(outcome: Outcome, played: rounds.Played, seal: Seal) -> Evidence:
    result = stages.test_result(outcome, played.step(FALSIFIER), seal)
    lost = {
        "lost": outcome.detail,
        "wiped": "The workspace was wiped.",
        "failed": "A step of the work failed.",
    }
    redacted = (
        f"A forwarded secret was taken out of {one_line(some(list(dict.fromkeys(outcome.redacted))))[:500]}."
    )
    return Evidence(
        played.how,
        problems=(Finding("host_lost", lost[outcome.how]),) if outcome.how in lost else (),
        notes=(*([Finding("secret_redacted", redacted)] if outcome.redacted else []), *played.notes),
        host_seconds=played.seconds,
        rounds=played.begun,
        went_on=played.went_on,
        host_green=result.green if result else None,
        spans=tuple(Span(one_line(name)[:40], ran.at, ran.seconds) for name, ran in outcome.steps.items()),
    )


def sift(
    listed: Sequence[Change],
    seal: Seal,
    limits: Limits,
    left_by_setup: Mapping[str, Entry | None],
    droppings: Sequence[str],
) -> Evidence:
    """Choose what is worth fetching, by name and size alone."""
    problems = unsafe_paths(listed)
    safe = [change for change in listed if not unsafe_paths([change])] if problems else listed
    safe = list({change.path: change for change in safe}.values())
    charged, aside = sifting.split(safe, seal, left_by_setup, droppings)
    fitting = _within(charged, limits)
    if too_much := sifting.excess(charged, limits):
        problems.insert(0, Finding("bad_evidence", too_much))
    return Evidence(changes=tuple(fitting), set_aside=tuple(aside), problems=tuple(problems[:_MOST_PROBLEMS]))


def _within(changes: list[Change], limits: Limits) -> list[Change]:
    """All of them, or else the edits to sealed files that fit, so that there is a patch to read."""
    edits = [c for c in changes if c.before and (not c.after or c.after.size <= limits.fetch_bytes)]
    return next((chosen for chosen in (changes, edits) if not sifting.excess(chosen, limits)), [])
