"""Before the clock: the falsifier must be red at home and, after set-up, on the host."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace

from remote_spike.agents.agent import Agent
from remote_spike.agents.workspace import Workspace
from remote_spike.diagnosis import control
from remote_spike.diagnosis.baseline import HOST, Examiner
from remote_spike.diagnosis.surroundings import skipped_by
from remote_spike.job import setup
from remote_spike.job.job import StopPolicy
from remote_spike.job.outcome import Outcome
from remote_spike.measure.self_check import self_check
from remote_spike.model.errors import HostLost, SpikeError
from remote_spike.model.run import Plan, Prepared
from remote_spike.model.verdict import Span
from remote_spike.model.watch import Watcher
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.text import one_line, plural, some
from remote_spike.replay.awaited import awaiting
from remote_spike.replay.session import Session
from remote_spike.store import drafted
from remote_spike.store.run import CANCELLED, Run
from remote_spike.trial import continuing, slurm, stages, upgrades
from remote_spike.trial.background import Background
from remote_spike.witnesses.discover import Witnesses


def off_limits(witnesses: Witnesses) -> str | None:
    """A word of caution about files that look like the thing to fix, but which the agent may not touch."""
    if paths := [one_line(path) for path in witnesses.doubtful]:
        return (
            f"A change to {some(paths)} is a kill, as the test commands name it. "
            "If it is the code to fix, list it by name under allowed_paths."
        )
    return None


def describe_red(result: CommandResult) -> str:
    if result.green:
        return "measure_cmd green"
    if result.hung:
        return f"red: {some(result.red, 3) or 'the command'} hangs"
    if not result.red:
        return f"red: exit {result.exit_code}"
    return f"{plural(len(result.red), 'test')} red: {some(result.red, 3)}"


def at_home(session: Session, watcher: Watcher) -> Prepared:
    watcher.begin("home baseline")
    for caution in filter(None, (off_limits(session.witnesses), upgrades.caution(session))):
        watcher.say(caution)
    began = time.time()
    found = control.examine(session, watcher, own_code=True)
    if found.problem:
        raise found.problem
    watcher.end("home baseline", describe_red(found.baseline.falsifier))
    self_check(session, found.baseline, watcher)
    return Prepared(found.baseline, (Span("home baseline", began, time.time() - began),), notes=found.notes)


def on_host(
    run: Run, plan: Plan, session: Session, workspace: Workspace, home: Background[Prepared]
) -> Prepared:
    """Ready the workspace and see the falsifier fail there as it does at `home`, which is under way."""
    agent, job, policy, examiner = (
        Agent(plan.agent),
        workspace.job,
        _Policy(run, home),
        Examiner.of(session, HOST),
    )
    spike, began = run.seal.spike, time.time()

    def verify(outcome: Outcome) -> tuple[Outcome, CommandResult, str | None, float]:
        ended, result = time.time(), _host_baseline(outcome, examiner, home)
        job.watcher.end("host baseline", describe_red(result))
        found = agent.ready(outcome, job.connection.hello)
        if unfair := examiner.same_red(home.result().baseline.falsifier, result):
            raise unfair
        return outcome, result, found, ended

    try:
        last = [
            *agent.checks(),
            stages.falsifier("baseline", run.seal, spike.phase_limit, spike.first_silence),
        ]
        outcome, result, found, ended = workspace.prepare(
            agent, policy, verify, slurm.checks(plan, spike.max_seconds), last
        )
        continuing.start_from_patch(run, job, policy)
    finally:  # after a set-up that failed, it is wanted most of all
        _mention_workspace(run, plan, workspace)
    prepared = home.result()
    for caution in _differences(prepared.baseline.falsifier, result):
        job.watcher.say(caution)
    started = max(ended - (outcome.seconds or 0), began)
    spans = [Span(f"host {name}", started + ran.at, ran.seconds) for name, ran in outcome.steps.items()]
    return replace(
        prepared,
        spans=(*prepared.spans, Span("sync", began, started - began), *spans),
        agent=found,
        notes=(
            *prepared.notes,
            *drafted.notes(run.home, job.connection.names, run.record.directory, run.seal),
        ),
        host_runtimes={"python": str(job.connection.hello.get("python"))[:20], **result.runtimes},
        host_account=job.connection.account,
        left_by_setup=dict(workspace.left_by_setup),
    )


def _mention_workspace(run: Run, plan: Plan, workspace: Workspace) -> None:
    if plan.keep and any(run.logs.glob("*.journal")):
        path = f"{workspace.job.connection.hello.get('folder')}/tree/{workspace.tree.name.replace(':', '_')}"
        workspace.job.watcher.say(f"workspace: {one_line(path)} stays on {plan.route.target}")


def _differences(home: CommandResult, host: CommandResult) -> Iterator[str]:
    """What the agent cannot see, though the replay will want it green, and what no replay will check."""
    if tests := skipped_by(host, home):
        yield f"Skipped on the host, and run at home: {some(tests, 3)}. Does setup_cmd leave something out?"
    if tests := skipped_by(home, host):
        yield f"Skipped at home, and run on the host: {some(tests, 3)}. The verdict will not rest on them."


class _Policy(StopPolicy):
    def __init__(self, run: Run, home: Background[Prepared]) -> None:
        self._run = run
        self._home = home

    def should_stop(self) -> bool:
        self._home.check()
        check_not_cancelled(self._run)
        return False


def check_not_cancelled(run: Run) -> None:
    if run.has(CANCELLED):
        raise SpikeError("cancelled", f"Run {run.id} was cancelled before its clock started.")


def _host_baseline(outcome: Outcome, examiner: Examiner, home: Background[Prepared]) -> CommandResult:
    slurm.check_accepted(outcome)
    setup.check(outcome)
    setup.check_ports(outcome, "baseline")
    result = stages.test_result(outcome, "baseline", examiner.seal)
    if result is None or outcome.how not in ("finished", "timeout"):
        raise HostLost(f"The host lost the job while preparing it ({outcome.how}). {outcome.detail}".strip())
    if unfair := examiner.falsifier(result):
        home.result()  # a fault in the spike shows on both machines, and home's account is the surer
        raise unfair
    return awaiting(result, examiner.seal.spike.falsify_cmd, examiner.seal)  # as home's is, to compare them
