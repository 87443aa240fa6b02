"""Spread a batch's or a night's tasks over hosts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from remote_spike.fleet.hosts import Host
from remote_spike.fleet.tasks import Cancel, Task
from remote_spike.job.pool import Pool
from remote_spike.model.errors import interruption
from remote_spike.model.route import Route
from remote_spike.model.watch import Watcher
from remote_spike.store.home import Home
from remote_spike.transport.stream import Ask


class Fleet:
    """`jobs` tasks at a time on each host. `patience` is for a host that does not answer at first."""

    def __init__(
        self,
        home: Home,
        jobs: int,
        watcher: Watcher,
        announce: Callable[[Task], None],
        ask: Ask | None = None,
        patience: float = 0,
    ) -> None:
        self.hosts: dict[Route, Host] = {}
        self.interrupted = False
        self._jobs, self._watcher, self._announce, self._pool = jobs, watcher, announce, Pool(ask)
        self._new_host = partial(Host, home, ask=self._pool.ask, patience=patience, watcher=watcher)

    def run(self, tasks: Sequence[Task]) -> None:
        """Return when every task is over. On Ctrl-C, runs on the clock go on and the others are forgotten."""
        for task in tasks:
            task.announce, task.hosts = self._announce, self.hosts
            self.hosts |= {route: self._new_host(route) for route in task.routes if route not in self.hosts}
        stopping = "Stopping. Runs that a host has queued or started go on; Ctrl-C again skips the clean-up."
        self._pool.run(
            tasks, self._jobs, lambda: self._watcher.say(stopping), lambda route: self.hosts[route].is_up()
        )
        self.interrupted |= self._pool.interrupted
        for task in tasks:
            if task.routes:
                task.give_up(interruption())

    def cancel(self, tasks: list[Task]) -> None:
        """After an interruption: stop every run that is still open, all at once."""
        for at, task in enumerate(tasks):
            if (run := task.run) and (plan := run.record.plan) and not run.decided:
                tasks[at] = Cancel(task, run, plan)
        self._jobs = len(tasks)
        self.run(tasks)
