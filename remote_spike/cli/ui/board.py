"""Many tasks as the rows of a table, and as JSON."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from remote_spike.cli.ui import output
from remote_spike.cli.ui.display import Display
from remote_spike.fleet.digest import tally
from remote_spike.fleet.hosts import Host
from remote_spike.fleet.tasks import Task
from remote_spike.model.errors import SpikeError
from remote_spike.portable.clock import steady
from remote_spike.portable.text import duration, one_line, some

_WIDEST, _SPARE_LINES = 32, 4
_STYLES = {**output.COLOURS, "not started": "red", "not collected": "yellow", "waiting": "dim"}


@contextlib.contextmanager
def showing(
    tasks: Callable[[], Sequence[Task]], stderr: bool
) -> Iterator[tuple[Display, Callable[[Task], None]]]:
    """A live table on a terminal, and elsewhere a line whenever a task gets further."""
    if output.is_terminal(stderr):
        from remote_spike.cli.ui.live import LiveDisplay

        with LiveDisplay(stderr, lambda: _drawn(tasks(), output.console(stderr).height)) as live:
            yield live, lambda _: None
    else:
        plain = Display(stderr)
        yield plain, lambda task: plain.say(_event(task))


def _drawn(tasks: Sequence[Task], height: int) -> list[output.Row]:
    # Where the screen cannot hold them all, those under way come first.
    room = max(height - _SPARE_LINES, 1)
    shown = set(sorted(tasks, key=lambda task: (not task.routes, task.state == "waiting"))[:room])
    rows = _table([task for task in tasks if task in shown])
    rows.append([(tally(tasks), "bold"), ("  Ctrl-C detaches", "dim")])
    return rows if tasks else []


def _table(tasks: Sequence[Task]) -> list[output.Row]:
    """A heading, then a row for each task."""
    cells = [("SPIKE", "HOST", "RUN"), *((one_line(t.spike), _target(t), _run(t)) for t in tasks)]
    widths = [min(max(map(len, column)), _WIDEST) for column in zip(*cells, strict=True)]
    heading, *starts = ("  ".join(map(str.ljust, row, widths)) + "  " for row in cells)
    rows: list[output.Row] = [
        [start, (task.state, _STYLES.get(task.state, "cyan")), (_detail(task), "dim")]
        for start, task in zip(starts, tasks, strict=True)
    ]
    return [[(f"{heading}STATE", "dim")], *rows]


def _event(task: Task) -> str:
    where = f" (run {_run(task)} on {_target(task)})" if task.run else ""
    return f"{one_line(task.spike)}: {task.state}{where}"


def summarise(tasks: Sequence[Task], hosts: Iterable[Host]) -> None:
    output.line()
    for row in _table(tasks):
        output.line(*row)
    _explain(tasks)
    for host in hosts:
        if host.error:
            output.line((f"\n{host.route.target} takes no work", "bold"))
            output.field("error", _in_full(host.error))
    output.line((f"\n{tally(tasks)}.", "bold"))
    if any(task.run and task.run.decided for task in tasks):
        output.line("Read a verdict: remote-spike show RUN")
        output.line("Or all that await you: remote-spike report --all")
    if any(task.run and not task.run.decided for task in tasks):
        output.line("Collect the open runs: remote-spike attach --all")


def task_json(task: Task) -> dict[str, object]:
    return {
        "spike": task.spike,
        "directory": task.directory,
        "state": task.state,
        "verdict": task.verdict,
        "tries": [run.verdict() for run in task.tries],
        "error": task.error and output.error_json(task.error),
        "refusals": [{"target": host, "error": output.error_json(e)} for host, e in task.refusals.items()],
        "remarks": task.remarks,
    }


def hosts_json(hosts: Iterable[Host], tasks: Sequence[Task]) -> list[dict[str, object]]:
    plans = [(run.id, run.record.plan) for task in tasks for run in (*task.tries, task.run) if run]
    return [
        {
            "target": host.route.target,
            "runs": [run for run, plan in plans if plan and plan.route == host.route],
            "error": host.error and output.error_json(host.error),
        }
        for host in hosts
    ]


def _explain(tasks: Sequence[Task]) -> None:
    """What a row has no room for. Spikes with the same story share one telling of it."""
    stories: dict[tuple[tuple[str, str], ...], list[Task]] = defaultdict(list)
    for task in tasks:
        story = [("refused", f"by {target}: {error.code}") for target, error in task.refusals.items()]
        if task.error and task.error.code != "interrupted":
            story.append(("error", _in_full(task.error)))
        story += [("note", remark) for remark in task.remarks]
        if story:
            stories[tuple(story)].append(task)
    for fields, sharing in stories.items():
        place = f"  {one_line(sharing[0].directory)}" if len(sharing) == 1 else ""
        output.line((f"\n{some([one_line(task.spike) for task in sharing])}", "bold"), (place, "dim"))
        for label, text in fields:
            output.field(label, text)


def _in_full(error: SpikeError) -> str:
    return f"{error.code}: {error.detail}\n{error.remedy}".rstrip()


def _run(task: Task) -> str:
    return task.run.id if task.run else ""


def _target(task: Task) -> str:
    return one_line(task.run.record.plan.route.target) if task.run and task.run.record.plan else ""


def _detail(task: Task) -> str:
    if (deadline := task.deadline) is not None:
        return f"  {duration(deadline - steady())} left"
    if task.state == "queued" and (task.is_followed or not task.routes):  # or else its place is old news
        return f"  {task.standing}"
    codes = [task.error.code] if task.error else task.codes
    return f"  {', '.join(codes)}" if codes else ""
