"""Tasks on hosts, some at a time: each host has a few threads, and each takes the next task that it may."""

from __future__ import annotations

import contextlib
import queue
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from remote_spike.model.errors import interruption
from remote_spike.model.route import Route
from remote_spike.transport.stream import Ask

_TICK_SECONDS = 0.05


class Work(ABC):
    routes: list[Route]  # the hosts that may still take it up; empty once it is over

    def rank(self, route: Route, others: Sequence[Work]) -> float | None:
        """A host takes the lowest first. None while it must wait for the `others` that the host may take."""
        return 0

    @abstractmethod
    def perform(self, route: Route) -> None:
        """Take it as far as this host can, and leave in `routes` who may take it further. It never raises."""

    @abstractmethod
    def interrupt(self) -> None:
        """From another thread, again and again until `perform` returns."""


@dataclass(eq=False)
class Call(Work):
    """One call of `action`, which leaves what it raises in `error`. `stop` asks it to end."""

    routes: list[Route]
    action: Callable[[], object]
    stop: Callable[[], None]
    error: BaseException | None = None

    def perform(self, route: Route) -> None:
        self.routes = []
        try:
            self.action()
        except BaseException as error:
            self.error = error

    def interrupt(self) -> None:
        self.stop()


class Pool:
    """It keeps the main thread free for the terminal: for Ctrl-C, and for the tasks' questions."""

    def __init__(self, ask: Ask | None = None) -> None:
        self.ask: Ask | None = ask and self._ask_in_main_thread
        self.interrupted = False
        self._ask = ask
        self._changed = threading.Condition()
        self._busy: set[Work] = set()
        self._questions: queue.Queue[tuple[str, bool, Future[str]]] = queue.Queue()
        self._unanswered: list[Future[str]] = []

    def run(
        self,
        tasks: Sequence[Work],
        at_once: int,
        on_interrupt: Callable[[], object],
        greet: Callable[[Route], object] = id,
    ) -> None:
        """Return when every task is over, or after Ctrl-C, when those at work have let go.

        Each thread calls `greet` before it takes a task, so that a silent host holds none of them up.
        """
        self.interrupted = False
        workers = [
            threading.Thread(target=self._work, args=(route, tasks, greet), daemon=True)
            for route, count in Counter(route for task in tasks for route in task.routes).items()
            for _ in range(min(at_once, count))
        ]
        try:
            for worker in workers:
                worker.start()
            while any(worker.is_alive() for worker in workers):
                self._answer_a_question()
        except KeyboardInterrupt:
            with self._changed:
                self.interrupted = True
                self._changed.notify_all()
            on_interrupt()
            self._wind_down()

    def _work(self, route: Route, tasks: Sequence[Work], greet: Callable[[Route], object]) -> None:
        greet(route)
        while task := self._take(route, tasks):
            try:
                task.perform(route)
            finally:
                with self._changed:
                    self._busy.remove(task)
                    self._changed.notify_all()

    def _take(self, route: Route, tasks: Sequence[Work]) -> Work | None:
        """The next task for this host. It waits while one is with another host, which may yet pass it on."""
        with self._changed:
            while not self.interrupted and (ours := [task for task in tasks if route in task.routes]):
                ranks = {task: task.rank(route, ours) for task in ours if task not in self._busy}
                if free := {task: rank for task, rank in ranks.items() if rank is not None}:
                    task = min(free, key=free.__getitem__)
                    self._busy.add(task)
                    return task
                self._changed.wait()
        return None

    def _ask_in_main_thread(self, question: str, secret: bool) -> str:
        answer: Future[str] = Future()
        self._unanswered.append(answer)
        self._questions.put((question, secret, answer))
        return answer.result()

    def _answer_a_question(self) -> None:
        with contextlib.suppress(queue.Empty):
            question, secret, answer = self._questions.get(timeout=_TICK_SECONDS)
            try:
                answer.set_result(self._ask(question, secret) if self._ask else "")
            except EOFError:
                raise KeyboardInterrupt from None

    def _wind_down(self) -> None:
        """Wait for the tasks at work to let go, or for a second Ctrl-C."""
        with contextlib.suppress(KeyboardInterrupt):
            while busy := self._busy.copy():
                for task in busy:
                    task.interrupt()
                for answer in self._unanswered:
                    if not answer.done():
                        answer.set_exception(interruption())
                time.sleep(_TICK_SECONDS)
