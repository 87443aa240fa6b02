"""The table of tasks, redrawn on a terminal."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from rich.console import Group, RenderableType

from remote_spike.cli import board, output
from remote_spike.cli.live import LiveDisplay
from remote_spike.fleet.digest import tally
from remote_spike.fleet.tasks import Task

_SPARE_LINES = 4


class LiveBoard(LiveDisplay):
    def __init__(self, tasks: Callable[[], Sequence[Task]], stderr: bool) -> None:
        self._tasks = tasks
        super().__init__(stderr)

    def _render(self) -> RenderableType:
        if not (tasks := self._tasks()):
            return Group()
        # Where the screen cannot hold them all, those under way come first.
        room = max(output.console(self._stderr).height - _SPARE_LINES, 1)
        shown = set(sorted(tasks, key=lambda task: (not task.routes, task.state == "waiting"))[:room])
        rows = board.table([task for task in tasks if task in shown])
        rows.append([(tally(tasks), "bold"), ("  Ctrl-C detaches", "dim")])
        lines = [output.text(*row) for row in rows]
        for line in lines:
            line.no_wrap, line.overflow = True, "ellipsis"
        return Group(*lines)
