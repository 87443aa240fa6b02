"""A host that several trials share."""

from __future__ import annotations

import threading
from contextlib import closing
from functools import cached_property

from remote_spike.job.connection import Connection
from remote_spike.job.job import Job
from remote_spike.model.errors import SpikeError, as_refusal
from remote_spike.model.route import Route
from remote_spike.model.run import Plan, Rules
from remote_spike.model.watch import Watcher
from remote_spike.sandbox.choice import choose_sandbox
from remote_spike.store.home import Home
from remote_spike.store.run import new_id
from remote_spike.transport.dial import Dialer
from remote_spike.transport.stream import Ask
from remote_spike.trial import planning


class Host:
    """Its trials use one dialer, so a password or a passphrase is asked for once."""

    def __init__(self, home: Home, route: Route, ask: Ask | None, patience: float, watcher: Watcher) -> None:
        self.route = route
        self.error: SpikeError | None = None  # why it takes no more work
        self._home = home
        self._ask = ask
        self._patience = patience
        self._watcher = watcher
        self._lock = threading.Lock()
        self._answered = False

    @cached_property
    def dialer(self) -> Dialer:
        return Dialer(self.route, self._ask)

    def is_up(self, *, afresh: bool = False) -> bool:
        """Whether our program starts there. A host that was found down is not tried again."""
        with self._lock:
            if not self.error and (afresh or not self._answered):
                try:
                    self._greet_patiently()
                    self._answered = True
                except (SpikeError, OSError) as error:
                    self.error = as_refusal(error)
                    if self.error.code != "interrupted":
                        self._watcher.say(f"{self.route.target} takes no work: {self.error.detail}")
            return not self.error

    def has_room(self, jobs: int) -> bool:
        """Whether a run would start there at once."""
        if not self.is_up():
            return False
        with closing(Job(self._home, self.dialer, new_id(), self._home.root, Watcher())) as job:
            return job.ask({"op": "room", "jobs": jobs}).head.get("room") is True

    def _greet_patiently(self) -> None:
        with closing(Connection(self._home, self.dialer, new_id(), Watcher())) as link:
            # Only a host that counts as reached is waited for.
            link.reached, link.patience = bool(self._patience), self._patience
            link.attempt(link.receive)


def check_plan(plan: Plan, rules: Rules) -> None:
    """Raise what would stop a run on any host, before one is opened for it."""
    Dialer(plan.route, None)
    planning.check_plan(plan, rules)
    if not rules.is_fresh:
        choose_sandbox(rules.sandbox)
