"""The two stages of a trial on the host: prepare, before the clock, and work, on it."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path

from remote_spike.agents import prompts
from remote_spike.agents.agent import Agent, Patience
from remote_spike.job import setup
from remote_spike.job.outcome import Outcome
from remote_spike.job.stage import Snapshot, Stage, Step, Tree
from remote_spike.model.run import Plan, Record
from remote_spike.model.seal import Seal
from remote_spike.model.steps import FALSIFIER, RESULT
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.text import duration, plural
from remote_spike.probe import scripts
from remote_spike.replay import service_ports
from remote_spike.store.run import Run
from remote_spike.trial import briefing, rounds, slurm

PREPARE, WORK = "prepare", "work"
_MOST_EDITABLE = 50


def tree(record: Record, seal: Seal) -> Tree:
    return setup.tree(Path(record.directory).name or "spike", seal)


def prepare(run: Run, plan: Plan, agent: Agent, *, cold: bool) -> Stage:
    record, seal = run.record, run.seal
    spike, limit = seal.spike, seal.spike.phase_limit
    steps: list[Step | Snapshot] = [*slurm.checks(plan, spike.max_seconds)]
    steps += setup.steps(
        seal, spike.setup_cmd, limit, Path(record.directory), agent.own_programs(), cold=cold
    )
    steps += [
        *agent.checks(),
        _falsifier("baseline", seal, limit, spike.patience),
        Snapshot("prepared", keep=False),
    ]
    return Stage(PREPARE, steps, files=_probe_files(), ports=service_ports.of_seal(seal, run.home.read))


def work(
    record: Record,
    seal: Seal,
    agent: Agent,
    spent: Callable[[], float],
    patience: Patience,
    *,
    hangs: bool = False,
) -> Stage:
    """`hangs`: the tests of the unfixed code do, so they may still."""
    allowed = seal.patterns(seal.spike.allowed_paths)
    stage = agent.stage(
        WORK,
        _prompt(seal, record),
        seconds=seal.spike.max_seconds,
        then=[Snapshot(RESULT), _falsifier(FALSIFIER, seal, None, 2 * seal.spike.patience * hangs)],
        spent=spent,
        editable=list(islice(filter(allowed.matches, seal.by_path), _MOST_EDITABLE)),
        patience=patience,
    )
    stage = rounds.repeated(_with_services(stage, seal), rounds.most(record.plan))
    sbatch = record.plan and slurm.options(record.plan, seal.spike.max_seconds)
    return replace(stage, slurm=sbatch, spent=float) if sbatch else stage


def test_result(outcome: Outcome, step: str, seal: Seal) -> CommandResult | None:
    """What the falsifier showed on the host, if it got to run."""
    if not (ran := outcome.steps.get(step)):
        return None
    return scripts.read(
        seal.spike.falsify_cmd,
        exit_code=ran.exit_code,
        output=outcome.tail(step),
        reports={name: text.encode("utf-8", "replace") for name, text in outcome.reports(step).items()},
        seconds=ran.seconds,
        timed_out=ran.timed_out,
        hung=ran.hung,
    )


def _falsifier(name: str, seal: Seal, seconds: float | None, patience: float) -> Step:
    script = scripts.wrap(seal.spike.falsify_cmd, seal.spike)
    return Step(
        name, script, paths={"SPIKE_PROBE": "aux/probe"}, seconds=seconds, patience=patience, serves=True
    )


def _with_services(stage: Stage, seal: Seal) -> Stage:
    """They start with the agent, whose steps are those that get forwarded variables, and end with it."""
    steps = [
        replace(step, command=scripts.serving(step.command, seal.spike, list(stage.forwarded)), serves=True)
        if isinstance(step, Step) and step.forward
        else step
        for step in stage.steps
    ]
    return replace(stage, steps=steps)


def _probe_files() -> dict[str, str]:
    return {f"probe/{name}": text for name, text in scripts.files().items()}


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
        spike.test_env and f"The tests run with variables that you lack: {shlex.join(spike.test_env)}",
        spike.build_cmd
        and f"This build runs before the tests. Fix its sources, as its output is dropped: {spike.build_cmd}",
        spike.service_cmd
        and "The tests' services are running, and log to $SPIKE_SCRATCH/service.log. They were started "
        f"before your edits, and will be started afresh after them, with: {spike.service_cmd}",
    ]
    return prompts.render(
        "spike",
        claim=spike.claim,
        falsify_cmd=spike.falsify_cmd.replace("\n", "\n    "),
        budget=duration(spike.max_seconds),
        spike_file=seal.spike_file,
        scope="\n".join(f"- {line}" for line in scope if line),
        earlier=briefing.for_prompt(record),
    )
