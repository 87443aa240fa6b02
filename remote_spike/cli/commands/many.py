"""`attach --all`, and what it shares with `batch`."""

from __future__ import annotations

from collections.abc import Sequence

from remote_spike.cli import signals
from remote_spike.cli.command import INTERRUPTED, NOT_COLLECTED
from remote_spike.cli.commands.status import policy_for
from remote_spike.cli.flags import notify as notifying
from remote_spike.cli.flags import options
from remote_spike.cli.flags.judging import RuleFlags
from remote_spike.cli.flags.options import LinkFlags
from remote_spike.cli.ui import board, output
from remote_spike.fleet import batch as batches
from remote_spike.fleet.fleet import Fleet
from remote_spike.fleet.nightly import open_runs
from remote_spike.fleet.tasks import Collect, Task
from remote_spike.model.watch import Watcher


def attach_all(
    link: LinkFlags,
    judging: RuleFlags,
    patience: float | None,
    notify: str | None,
    as_json: bool,
    cancel_on_signal: bool,
) -> int:
    """`attach --all`. It follows as many runs of a host at a time as may be at work there."""
    home, how = options.open_home(), {"patience": patience, "released": judging.released}
    found = open_runs(home)
    tasks: list[Task] = [
        Collect(run, plan, policy_for(run, link).over(plan).route, judging.rules(run.record.rules), **how)
        for run, plan in found
    ]
    if not tasks and not as_json:
        output.line("No run is open. For the claims that await you: remote-spike report --all")
        return 0
    if cancel_on_signal:
        signals.interrupt_once()
    with board.showing(lambda: tasks, as_json) as (screen, announce):
        at_once = max((plan.jobs or 1 for _, plan in found), default=1)
        work(fleet := Fleet(home, at_once, screen, announce, screen.ask), tasks, screen, cancel_on_signal)
    return conclude(fleet, tasks, notify, as_json)


def work(fleet: Fleet, tasks: list[Task], screen: Watcher, cancel_on_signal: bool) -> None:
    """Return when every task is over, or after Ctrl-C."""
    fleet.run(tasks)
    if fleet.interrupted and cancel_on_signal:
        screen.say("Cancelling those runs.")
        fleet.cancel(tasks)


def conclude(
    fleet: Fleet, tasks: Sequence[Task], notify: str | None, as_json: bool, *, detached: bool = False
) -> int:
    """Print what became of the tasks, and return the exit code."""
    if as_json:
        hosts = board.hosts_json(fleet.hosts.values(), tasks)
        output.emit({"format": 1, "spikes": list(map(board.task_json, tasks)), "hosts": hosts})
    else:
        board.summarise(tasks, fleet.hosts.values())
    if fleet.interrupted:
        return NOT_COLLECTED if any(task.run and not task.run.decided for task in tasks) else INTERRUPTED
    notifying.of_tasks(notify, tasks)
    return batches.exit_code(tasks, detached=detached)
