"""Many spikes, as tasks for a pool."""

from __future__ import annotations

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from remote_spike.fleet.start import Start
from remote_spike.fleet.tasks import Task
from remote_spike.formats import named_spikes
from remote_spike.model.errors import SpikeError, as_refusal
from remote_spike.model.run import Plan, Rules
from remote_spike.model.verdict import EXIT_CODES
from remote_spike.model.watch import Watcher
from remote_spike.portable.text import one_line, some
from remote_spike.store import sealing
from remote_spike.store.home import Home
from remote_spike.store.run import Run, new_id
from remote_spike.trial import new_run

_NOT_STARTED = 2
_WORST_FIRST = (_NOT_STARTED, EXIT_CODES[None], EXIT_CODES["kill"], EXIT_CODES["convert"], EXIT_CODES["ship"])


def secrets_by_spike(spikes: Sequence[Path], names: Sequence[str]) -> dict[Path, list[str]]:
    """A name is released from each spike that has it, and one that none has is refused."""

    def has(spike: Path, name: str) -> bool:
        try:
            directory = named_spikes.tree_of(spike)
        except SpikeError:  # its task says so
            return False
        found = (
            [name]
            if os.path.lexists(directory / name)
            else glob.glob(name, root_dir=directory, include_hidden=True)
        )
        return any((directory / path).parent.resolve().is_relative_to(directory) for path in found)

    released = {spike: [name for name in names if has(spike, name)] for spike in spikes}
    if unknown := [name for name in names if not any(name in each for each in released.values())]:
        detail = f"--send-secret {some(unknown)} is in none of these spike directories."
        raise SpikeError(
            "no_such_secret", detail, "Give its path within a spike directory, or its full path."
        )
    return released


def sealed_task(
    home: Home,
    spike: Path,
    plans: Sequence[Plan],
    rules: Rules,
    send_secrets: Sequence[str],
    *,
    detach: bool = False,
) -> Task:
    """Seal now, however long it then waits for a host. Hold home's content until the task is over."""
    try:
        place = named_spikes.locate(spike, home.limits.spike_file_bytes)
        directory, source = place.directory, place.load(home.limits.spike_file_bytes)
        seal = sealing.seal(home, directory, source, send_secrets, Watcher())
    except Exception as error:
        refused = Task(spike.name.removesuffix(".md"), str(spike), [])
        refused.give_up(as_refusal(error))
        return refused

    def open_run(plan: Plan) -> Run:
        return new_run.open_run(home, new_id(), directory, seal, plan, rules)

    task = Start(seal.spike.id, str(directory), plans, open_run, detach=detach)
    if secrets := [one_line(each.path) for each in seal.withheld if each.reason == "secret"]:
        task.say(f"Secrets that stay home: {some(secrets)}")
    return task


def exit_code(tasks: Sequence[Task], *, detached: bool = False) -> int:
    """The worst of the codes that `run` would have given each spike."""

    def code(task: Task) -> int:
        if not (verdict := task.verdict):
            return _NOT_STARTED
        return 0 if detached and not task.error else EXIT_CODES[verdict.verdict]

    return min(map(code, tasks), key=_WORST_FIRST.index, default=0)
