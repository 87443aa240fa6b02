"""The jobs of a draft or an exploration on one host. None leaves a workspace behind, however it ends."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from remote_spike.agents.agent import Agent
from remote_spike.agents.env import withheld
from remote_spike.agents.replies import Failure, FinalFailure
from remote_spike.agents.workspace import Stopped, Workspace
from remote_spike.job.job import Job
from remote_spike.job.pool import Call, Pool
from remote_spike.model.errors import BadEvidence, HostLost, SpikeError
from remote_spike.model.route import Route
from remote_spike.model.run import AgentChoice, Rules
from remote_spike.model.seal import Seal
from remote_spike.model.watch import Watcher
from remote_spike.places.opening import open_session
from remote_spike.places.reach import Reach
from remote_spike.portable.text import last_lines, plain_output
from remote_spike.replay.session import Session
from remote_spike.store.home import Home
from remote_spike.store.run import new_id
from remote_spike.transport.dial import Dialer
from remote_spike.transport.stream import Ask

T = TypeVar("T")
LOGS = "explorations"  # in the state directory
REPLACED = "replaced"  # among an exploration's logs: the files that it wrote over
RUNNING, DONE, DROPPED, FAILED, PENDING = "Running", "Done", "Dropped", "Failed", "Pending"


class Board(Protocol):
    """A dashboard: one row for each job. It is called from any thread."""

    def show(self, index: int, state: str, detail: str = "") -> None:
        """Rows count from 1. Any state but RUNNING is a row's last."""

    def say(self, text: str) -> None: ...


@dataclass(frozen=True)
class Terms:
    """What every job is held to."""

    seconds: float
    at_once: int = 1
    setup_cmd: str | None = None
    patience: float | None = None
    setup_env: tuple[str, ...] = ()


class AgentJobs(Watcher):
    """`trouble` is the first fault that was no job's own, such as a lost link: its work stays pending."""

    def __init__(
        self,
        home: Home,
        route: Route,
        choice: AgentChoice,
        terms: Terms,
        ask: Ask | None,
        watcher: Watcher | None = None,
    ) -> None:
        """A `watcher` is for jobs that run one at a time, and are not shown on a board."""
        self.home = home
        self.terms = terms
        self.origin = Path()  # the project's directory, once that is known
        self.logs = home.folder(LOGS) / f"{datetime.now():%Y%m%d-%H%M%S}-{new_id()[:4]}"
        self.trouble: SpikeError | None = None
        self.left_behind = self.worked = 0
        self.failures: list[str] = []
        self._route = route
        self._choice = choice
        self._found: str | None = None
        patience = Reach.patience if terms.patience is None else terms.patience
        self.reach = Reach(route, "", ask, patience, terms.setup_env)  # for the tests of their work
        # It makes one connection at a time, which also keeps us under sshd's MaxStartups.
        self._dialer = Dialer(route, ask)
        self._stopping = threading.Event()
        self._on_stop: list[Callable[[], None]] = []
        self._watcher = watcher or self
        self._board: Board | None = None  # until it has been told that the link is down

    def agent(self) -> Agent:
        return Agent(self._choice, self._found)

    def connect(self) -> set[str]:
        """Raise unless the host answers, before the user is asked anything. Returns the host's names."""
        self.agent().check_home()
        with contextlib.closing(self._job("connect")) as job:
            job.remove()
            self.reach = replace(self.reach, account=job.connection.account)
            return job.connection.names

    def check(self, seal: Seal) -> None:
        """Raise unless set-up works and the agent can start. This fills the host's cache for every job."""
        with self._opened("check", seal) as workspace:
            self.find_agent(workspace)

    def find_agent(self, workspace: Workspace) -> Agent:
        try:
            self._found = workspace.find_agent(self._choice)
        except Failure as failure:
            detail = f"On the host, {failure.reason}\n{last_lines(plain_output(failure.log))}".strip()
            raise SpikeError("setup_failed", detail, "Mend --setup-cmd, then try again.") from None
        return self.agent()

    @contextlib.contextmanager
    def workspace(self, name: str, seal: Seal) -> Iterator[Workspace]:
        """Whatever goes wrong with this one job comes out as a Failure."""
        with self._opened(name, seal) as workspace:
            try:
                yield workspace
            except HostLost as error:
                raise Failure(error.detail) from error
            except BadEvidence as error:
                raise FinalFailure(error.detail) from error

    def session(self, seal: Seal, rules: Rules) -> contextlib.AbstractContextManager[Session]:
        """For the tests of their work."""
        return open_session(self.home, seal, self.origin, rules, self.logs, reach=self.reach)

    def each(self, items: Sequence[T], work: Callable[[int, T], None], board: Board, parallel: bool) -> None:
        """Do `work` for every item. Ctrl-C stops the jobs and waits for their workspaces to go."""
        self._board, pool = board, Pool()
        rows = [
            Call([self._route], partial(self._attend, *row, work, board), self._stop)
            for row in enumerate(items, 1)
        ]
        stopping = "Stopping the jobs and removing their workspaces. Ctrl-C again leaves them to gc."
        pool.run(rows, self.terms.at_once if parallel else 1, lambda: board.say(stopping))
        if pool.interrupted:
            self._stop()
            for row in (row for row in rows if row.routes):
                row.perform(self._route)  # which only shows it as pending
            raise KeyboardInterrupt
        if bug := next((row.error for row in rows if row.error), None):
            raise bug

    def on_stop(self, action: Callable[[], None]) -> None:
        self._on_stop.append(action)
        self.check_going()

    def check_going(self) -> None:
        if self._stopping.is_set():
            raise Stopped

    def progress(self, phase: str, done: int, total: int) -> None:
        self.check_going()  # so that Ctrl-C ends a long upload

    def begin(self, phase: str) -> None:
        if phase == "reconnect" and (board := self._board):
            self._board = None
            board.say("The link to the host is down; reconnecting.")

    def _attend(self, index: int, item: T, work: Callable[[int, T], None], board: Board) -> None:
        try:
            self.check_going()
            board.show(index, RUNNING)
            work(index, item)
            self.worked += 1
        except Failure as failure:
            self.failures.append(failure.reason)
            board.show(index, FAILED, failure.reason)
        except Stopped:
            board.show(index, PENDING, "interrupted")
        except SpikeError as error:
            self.trouble = self.trouble or error
            board.show(index, PENDING, error.detail)
        except Exception:
            self._stop()
            raise

    def _stop(self) -> None:
        self._stopping.set()
        for action in self._on_stop.copy():
            action()

    def _job(self, name: str) -> Job:
        hidden = withheld(self._choice, self._route, self.terms.setup_env)
        return Job(self.home, self._dialer, new_id(), self.logs / name, self._watcher, hidden)

    @contextlib.contextmanager
    def _opened(self, name: str, seal: Seal) -> Iterator[Workspace]:
        spike = replace(seal.spike, setup_cmd=self.terms.setup_cmd, max_seconds=self.terms.seconds)
        (self.logs / name).mkdir(parents=True)
        job = self._job(name)
        # The host has answered before, so a link that is down now is worth waiting for, but only once.
        job.connection.reached, job.connection.patience = not self.trouble, self.reach.patience
        try:
            self.on_stop(job.connection.wind_down)
            with self.home.holding_job(job.id):
                yield Workspace(
                    job,
                    replace(seal, spike=spike),
                    self.origin,
                    self._stopping.is_set,
                    setup_env=self.terms.setup_env,
                )
        finally:
            if job.connection.reached and not job.discard():
                self.left_behind += 1
