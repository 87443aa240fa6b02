"""The attempts of a run in the state directory. Each is stored as a run is, inside its run's folder."""

from __future__ import annotations

import shutil
from dataclasses import replace
from typing import Any

from remote_spike.model.attempts import Choice
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import Plan
from remote_spike.portable import files
from remote_spike.portable.text import plural
from remote_spike.store.run import CLOCK, EVIDENCE, PREPARED, SHELL_OPENED, WORK_END, Run, RunFile

CHOICE = RunFile("choice", Choice, durable=True)
_ADOPTED: tuple[RunFile[Any], ...] = (PREPARED, CLOCK, WORK_END, SHELL_OPENED, EVIDENCE)


def plans(plan: Plan) -> list[Plan]:
    """One for each attempt. They take the agents in turn, and each keeps the others for a rerun."""
    agents = (plan.agent, *plan.other_agents)
    turns = (number % len(agents) for number in range(plan.attempts))
    return [replace(plan, agent=agents[at], other_agents=(*agents[at + 1 :], *agents[:at])) for at in turns]


def create(run: Run, plan: Plan) -> None:
    """Store those of the run's attempts that are not stored yet."""
    for number, own in enumerate(plans(plan), 1):
        if not (attempt := run.attempt(number)).folder.exists():
            record = replace(run.record, id=attempt.id, plan=own, attempt=number)
            Run.create(run.home, record, run.seal, run.sealed_bytes())
            if opened := run.get(SHELL_OPENED):  # in the run whose patch they all start from
                attempt.put(SHELL_OPENED, opened)


def adopt(run: Run, attempt: Run) -> None:
    """Make the attempt's work the run's own, so that every command finds it where it would for any run."""
    shutil.copytree(attempt.logs, run.logs, dirs_exist_ok=True)
    for diff in attempt.folder.glob("*.diff"):
        run.save_diff(diff.stem, files.read(str(diff)))
    for file in filter(attempt.has, _ADOPTED):
        run.put(file, attempt.need(file))


def numbered(run: Run, number: int | None) -> Run:
    """The attempt that `--attempt` names, or else the run. A run with no others is its own first."""
    stored = {each.record.attempt: each for each in run.attempts} or {run.record.attempt or 1: run}
    if number is None or number in stored:
        return stored.get(number, run)
    if run.record.attempt:
        detail = f"Run {run.id} is a rejudge of attempt {run.record.attempt} alone."
        raise SpikeError("no_such_attempt", detail, f"Name the run that it judged: {run.record.rejudge_of}")
    detail = f"Run {run.id} has {plural(len(stored), 'attempt')}, and none with the number {number}."
    raise SpikeError("no_such_attempt", detail, f"See `remote-spike show {run.id}`.")


def in_view(run: Run, number: int | None = None) -> Run:
    """Whose workspace to look at: the attempt that is named, or chosen, or the first that is still open."""
    if number or not (attempts := run.attempts):
        return numbered(run, number)
    if choice := run.get(CHOICE):
        return run.attempt(choice.attempt)
    return next((each for each in attempts if not each.decided), attempts[-1])


def own_or_attempt(run: Run, number: int | None) -> Run:
    """Whose changes and logs to read: as `in_view`, but the run's own once it has the chosen one's."""
    return run if run.has(EVIDENCE) and not number else in_view(run, number)
