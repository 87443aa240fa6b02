"""Look into a run's workspace on its host: its changes so far, or a shell. Neither is evidence."""

from __future__ import annotations

import contextlib
import shlex
from dataclasses import replace

from remote_spike.agents.agent import Agent
from remote_spike.host.logs import Redactor
from remote_spike.job import variables
from remote_spike.job.job import Job
from remote_spike.job.outcome import parse_changes
from remote_spike.job.shell import open_shell
from remote_spike.job.stage import Snapshot, Stage
from remote_spike.model.errors import BadEvidence, HostLost, NotCollected, SpikeError
from remote_spike.model.run import Plan
from remote_spike.model.watch import Watcher
from remote_spike.portable.changes import Change
from remote_spike.probe import scripts
from remote_spike.store.home import Home
from remote_spike.store.run import CLOCK, EVIDENCE, PREPARED, RELEASED, SHELL_OPENED, Run
from remote_spike.tree.diffing import joined
from remote_spike.trial import clock, stages
from remote_spike.trial.collecting import sift
from remote_spike.trial.planning import ConnectionPolicy
from remote_spike.trial.verdict import sort_changes
from remote_spike.upkeep.status import GLANCE_PATIENCE

_LOOKS = 4  # the agent may write a file between the listing and the fetch
# Not the account's own shell, whose start-up files would put its PATH ahead of the tests'.
_INTERACTIVE = "if command -v bash >/dev/null; then exec bash --norc; fi; exec sh"


def changes_so_far(run: Run, policy: ConnectionPolicy, watcher: Watcher) -> dict[str, bytes] | None:
    """The diffs that a run stores, by name, as they would be if the work ended now. None before any work."""
    if not (plan := run.record.plan) or not run.has(CLOCK):
        return None
    with run.home.scratch() as scratch:
        fetched = Home(scratch, run.home.limits)  # a forwarded key may be in these files, so none is kept
        try:
            with _job(run, plan, policy) as job:
                job.home = fetched
                changes = () if run.has(EVIDENCE) else _fetch_changes(run, plan, job, watcher)
        except SpikeError as error:
            if not run.has(EVIDENCE):  # or else a controller has just collected it
                raise NotCollected(error.code, error.detail, error.remedy) from error
        changes = evidence.changes if (evidence := run.get(EVIDENCE)) else changes
        _, diffs = sort_changes(run, changes, fetched)
    redactor = Redactor(variables.secrets(plan.agent.env))
    return {name: redactor.whole(b"".join(joined(files))) for name, files in diffs.items()}


def _fetch_changes(run: Run, plan: Plan, job: Job, watcher: Watcher) -> tuple[Change, ...]:
    prepared, limits = run.need(PREPARED), run.home.limits
    step = Stage("look", [Snapshot("look", keep=False)]).request(limits)["stage"]["steps"][0]
    droppings = Agent(plan.agent, prepared.agent).droppings
    for _ in range(_LOOKS):
        rows = job.ask({"op": "look", "step": step}).body.splitlines()
        listed = parse_changes(rows, run.seal.by_path)
        sifted = sift(listed, run.seal, limits, prepared.left_by_setup, droppings)
        with contextlib.suppress(BadEvidence):
            job.fetch(change.after for change in sifted.changes if change.after and change.after.digest)
            for problem in sifted.problems:
                watcher.say(f"Some changes are not shown. {problem.detail}")
            return sifted.changes
    raise SpikeError("workspace_busy", "The files keep changing while they are read.", "Try again.")


def shell(run: Run, command: str | None, policy: ConnectionPolicy, watcher: Watcher) -> int:
    """Run `command`, or else a shell, and return its exit code."""
    plan, spike = _plan_with_workspace(run), run.seal.spike
    with _job(run, plan, policy) as job:
        try:
            is_live = not run.has(EVIDENCE) and not job.peek(
                Stage(stages.WORK, [], secrets=variables.secrets(plan.agent.env))
            )
            if is_live and not run.decided:
                run.put(SHELL_OPENED, clock.now())
                watcher.say(f"The clock of run {run.id} is running, so its verdict will note this shell.")
            script = "".join(f"export {shlex.quote(each)}\n" for each in spike.test_env)
            script += scripts.in_shell(command) if command else _INTERACTIVE
            # While the agent works, its services are up.
            script = script if is_live else scripts.serving(script, spike, ())
            code = open_shell(job, script, {"PS1": f"{run.id} $ "})
        except HostLost as error:
            raise SpikeError("no_workspace", error.detail, _keep(run)) from error
    if code is None:
        raise SpikeError(
            "no_workspace", f"Run {run.id} has ended, and its workspace was removed.", _keep(run)
        )
    return code


def _plan_with_workspace(run: Run) -> Plan:
    plan, first = run.record.plan, run.record.rejudge_of
    if not plan or first:
        how = f"a rejudge of {first}" if first else "work by hand"
        raise SpikeError("no_workspace", f"Run {run.id} is {how}, and has no workspace on any host.")
    if run.has(RELEASED):
        raise SpikeError("no_workspace", f"The workspace of run {run.id} has been removed.", _keep(run))
    if not run.has(CLOCK):
        detail = f"The workspace of run {run.id} is still being prepared."
        raise SpikeError("no_workspace", detail, "Try again once its clock runs.")
    return plan


def _keep(run: Run) -> str:
    return f"To have one that stays: remote-spike rerun {run.id} --keep"


def _job(run: Run, plan: Plan, policy: ConnectionPolicy) -> contextlib.closing[Job]:
    return contextlib.closing(replace(policy, patience=GLANCE_PATIENCE).job(run, plan, Watcher()))
