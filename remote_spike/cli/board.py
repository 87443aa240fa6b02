"""Many tasks as the rows of a table, and as JSON."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from remote_spike.cli import output
from remote_spike.fleet.digest import tally
from remote_spike.fleet.hosts import Host
from remote_spike.fleet.tasks import Task
from remote_spike.host.clock import steady
from remote_spike.model.errors import SpikeError
from remote_spike.model.text import duration, one_line

_WIDEST = 32
_STYLES = {**output.COLOURS, "not started": "red", "not collected": "yellow", "waiting": "dim"}


def table(tasks: Sequence[Task]) -> list[list[output.Part]]:
    """A heading, then a row for each task."""
    cells = [("SPIKE", "HOST", "RUN"), *((one_line(t.spike), _target(t), _run(t)) for t in tasks)]
    widths = [min(max(map(len, column)), _WIDEST) for column in zip(*cells, strict=True)]
    heading, *starts = ("  ".join(map(str.ljust, row, widths)) + "  " for row in cells)
    rows: list[list[output.Part]] = [
        [start, (task.state, _STYLES.get(task.state, "cyan")), (_detail(task), "dim")]
        for start, task in zip(starts, tasks, strict=True)
    ]
    return [[(f"{heading}STATE", "dim")], *rows]


def event(task: Task) -> str:
    where = f" (run {_run(task)} on {_target(task)})" if task.run else ""
    return f"{one_line(task.spike)}: {task.state}{where}"


def summarise(tasks: Sequence[Task], hosts: Iterable[Host]) -> None:
    output.line()
    for row in table(tasks):
        output.line(*row)
    for task in tasks:
        _explain(task)
    for host in hosts:
        if host.error:
            output.line((f"\n{host.route.target} takes no work", "bold"))
            _error("error", host.error)
    output.line((f"\n{tally(tasks)}.", "bold"))
    if any(task.run and task.run.decided for task in tasks):
        output.line("For any of them: remote-spike show RUN")


def task_json(task: Task) -> dict[str, object]:
    return {
        "spike": task.spike,
        "directory": task.directory,
        "state": task.state,
        "verdict": task.verdict,
        "error": task.error and output.error_json(task.error),
        "refusals": [{"target": r.target, "error": output.error_json(r.error)} for r in task.refusals],
        "remarks": task.remarks,
    }


def hosts_json(hosts: Iterable[Host], tasks: Sequence[Task]) -> list[dict[str, object]]:
    plans = [(task.run.id, task.run.record.plan) for task in tasks if task.run]
    return [
        {
            "target": host.route.target,
            "runs": [run for run, plan in plans if plan and plan.route == host.route],
            "error": host.error and output.error_json(host.error),
        }
        for host in hosts
    ]


def _explain(task: Task) -> None:
    error = task.error if task.error and task.error.code != "interrupted" else None
    is_open = task.run and not task.run.decided
    if error or is_open or task.refusals or task.remarks:
        output.line((f"\n{one_line(task.spike)}", "bold"), (f"  {one_line(task.directory)}", "dim"))
    for refusal in task.refusals:
        output.field("refused", f"by {refusal.target}: {refusal.error.code}")
    if error:
        _error("error", error)
    for remark in task.remarks:
        output.field("note", remark)
    if is_open:
        output.field("next", f"remote-spike attach {_run(task)}")


def _error(label: str, error: SpikeError) -> None:
    output.field(label, (error.code, "red"), f": {error.detail}\n{error.remedy}".rstrip())


def _run(task: Task) -> str:
    return task.run.id if task.run else ""


def _target(task: Task) -> str:
    return one_line(task.run.record.plan.route.target) if task.run and task.run.record.plan else ""


def _detail(task: Task) -> str:
    if (deadline := task.deadline) is not None:
        return f"  {duration(deadline - steady())} left"
    codes = [task.error.code] if task.error else task.codes
    return f"  {', '.join(codes)}" if codes else ""
