"""What a trial runs on the host: the falsifier, and on the clock, the work."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from remote_spike.agents import prompts
from remote_spike.agents.advice import Advice
from remote_spike.agents.agent import Agent, Role
from remote_spike.agents.workspace import Workspace, described
from remote_spike.host.layout import REVIEW
from remote_spike.job.outcome import Outcome
from remote_spike.job.stage import Stage, Step
from remote_spike.model.run import Plan, Record
from remote_spike.model.seal import Seal
from remote_spike.model.steps import FALSIFIER
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.text import duration, plural
from remote_spike.probe import scripts
from remote_spike.store.run import PREPARED, Run
from remote_spike.trial import briefing, queueing, retries, rounds, slurm

WORK = "work"
_MOST_EDITABLE = 50


def work(
    run: Run, plan: Plan, workspace: Workspace, agent: Agent, spent: Callable[[], float], check: Advice | None
) -> Stage:
    """Only a stage that has yet to start needs a `check`."""
    seal, spike, red = run.seal, run.seal.spike, run.need(PREPARED).baseline.falsifier
    editable = list(islice(filter(seal.patterns(spike.allowed_paths).matches, seal.by_path), _MOST_EDITABLE))
    role = Role("", _prompt(seal, run.record), run.record.attempt or 1, writes=editable)
    stage = workspace.stage(agent, WORK, role, rounds.waits(plan, spike.max_seconds, red.seconds), check)
    # If the tests of the unfixed code hang, they may still.
    stage = rounds.repeated(
        stage, falsifier(FALSIFIER, seal, None, 2 * spike.silence * red.hung), rounds.most(plan)
    )
    sbatch = slurm.options(plan, spike.max_seconds)
    if retries.are_made_on_host(plan, run.record.rules):
        checks = (rounds.check(number + 1) for number in range(rounds.most(plan)))
        checks = (replace(step, name=REVIEW, seconds=spike.phase_limit) for step in checks)
        stage = replace(stage, retries=plan.retries, checks=list(checks))
    turn = queueing.turn(plan, run.record.rules, spent())
    return replace(stage, slurm=sbatch, spent=float if sbatch else spent, turn=turn)


def test_result(outcome: Outcome, step: str, seal: Seal) -> CommandResult | None:
    """What the falsifier showed on the host, if it got to run."""
    if not (ran := outcome.steps.get(step)):
        return None
    ending = CommandResult(
        ran.exit_code, ran.seconds, ran.timed_out, hung=ran.hung, output=outcome.tail(step)
    )
    reports = {name: text.encode("utf-8", "replace") for name, text in outcome.reports(step).items()}
    return scripts.read(seal.spike.falsify_cmd, ending, reports)


def falsifier(name: str, seal: Seal, seconds: float | None, silence: float) -> Step:
    script = scripts.wrap(seal.spike.falsify_cmd, seal.spike, seal.folders)
    return Step(
        name, script, paths={"SPIKE_PROBE": "aux/probe"}, seconds=seconds, silence=silence, serves=True
    )


def _prompt(seal: Seal, record: Record) -> str:
    spike = seal.spike
    scope = [
        f"You may change, add or delete only: {', '.join(spike.allowed_paths)}"
        if spike.allowed_paths
        else "You may change any of the project's source files.",
        spike.forbidden_paths and f"Never touch: {', '.join(spike.forbidden_paths)}",
        spike.oracle_paths
        and f"These hold expected values, and must stay as they are: {', '.join(spike.oracle_paths)}",
        spike.max_hunks
        and f"The whole change may be at most {plural(spike.max_hunks, 'hunk')} of adjacent lines.",
        spike.regression_cmd
        and f"Whatever passes now under this command must still pass: {spike.regression_cmd}",
        *described(spike),
    ]
    return prompts.render(
        "spike",
        claim=spike.claim,
        task=briefing.task(spike),
        budget=duration(spike.max_seconds),
        spike_file=seal.spike_file,
        scope="\n".join(f"- {line}" for line in scope if line),
        earlier=briefing.for_prompt(record),
    )
