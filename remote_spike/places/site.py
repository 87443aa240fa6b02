"""The machine on which a fresh place builds its environments."""

from __future__ import annotations

import threading
from pathlib import Path

from remote_spike.job.job import Job, StopPolicy
from remote_spike.job.link import Link
from remote_spike.job.stage import StageHooks
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import Rules
from remote_spike.model.watch import Watcher
from remote_spike.places.reach import Reach
from remote_spike.store.home import Home
from remote_spike.store.run import new_id
from remote_spike.transport.dial import Dialer


class Site(StageHooks, StopPolicy):
    """`origin` is the user's directory, and `logs` where the tests' logs go."""

    def __init__(
        self, home: Home, origin: Path, rules: Rules, reach: Reach, scratch: Path, logs: Path
    ) -> None:
        self.home, self.origin, self.rules, self.reach = home, origin, rules, reach
        self.scratch, self.logs = scratch, logs
        own = rules.replay_route
        self.route = own if own and own.target == rules.replay_on else reach.route_to(rules.replay_on or "")
        self.where = "in the fresh environment" if self.route.is_local else f"on {self.route.target}"
        self.is_beside_agent = False
        self._dialer = Dialer(self.route, reach.ask)
        self._stopped = threading.Event()
        self._link: Link | None = None
        self._has_answered = False

    def new_job(self) -> Job:
        """One from which nothing will be collected, in an account that is not the agent's."""
        name, withheld = new_id(), (*self.rules.setup_env, *self.reach.released)
        (self.scratch / name).mkdir()
        job = Job(self.home, self._dialer, name, self.scratch / name, Watcher(), withheld)
        job.connection.patience, job.connection.reached = self.reach.patience, self._has_answered
        job.connection.interrupted = self.should_stop
        try:
            self.is_beside_agent = self.reach.check_apart(self.route, job.connection.account)
        except BaseException:
            job.close()
            raise
        self._has_answered = True
        return job

    def connected(self, link: Link) -> None:
        self._link = link

    def should_stop(self) -> bool:
        return self._stopped.is_set()

    def stop(self) -> None:
        """From any thread. The answer to this wakes whoever waits on the link."""
        self._stopped.set()
        if self._link:
            with swallow(SpikeError):
                self._link.request({"op": "stop"})
