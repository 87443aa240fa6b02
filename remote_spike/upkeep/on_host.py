"""What a host holds, whether or not this home knows of it: after a cancelled CI job, no home does."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass, replace
from typing import Literal

from remote_spike.job.job import Job
from remote_spike.model.errors import BadEvidence, SpikeError
from remote_spike.model.route import Route
from remote_spike.model.watch import Watcher
from remote_spike.portable.text import some
from remote_spike.store import documents
from remote_spike.store.home import Home
from remote_spike.store.run import Run, new_id
from remote_spike.transport.dial import Dialer
from remote_spike.transport.stream import Ask

_ID = re.compile(r"[0-9a-f]{1,40}")


@dataclass(frozen=True)
class Held:
    run: str
    state: Literal["preparing", "abandoned", "queued", "running", "ended"]
    ours: bool  # this home started it
    age: float  # in seconds
    workspace: str
    place: int | None = None  # in the queue, from 1
    claim: str | None = None  # if this home has the run


class HostJobs:
    def __init__(self, home: Home, route: Route, ask: Ask | None, watcher: Watcher) -> None:
        self.dialer = Dialer(route, ask)
        self._home = home
        self._watcher = watcher

    def listing(self) -> list[Held]:
        """Newest first."""
        with self._job(new_id()) as job:
            answer = job.ask({"op": "jobs"}).head.get("jobs")
        try:
            found = [each for each in documents.validate(list[Held], answer) if _ID.fullmatch(each.run)]
        except ValueError as error:
            raise BadEvidence("The host's list of jobs is malformed.") from error
        if not all(0 <= each.age < 1e10 for each in found):
            raise BadEvidence("The host's list of jobs is malformed.")
        known = (replace(each, claim=Run(self._home, each.run).record.claim or None) for each in found)
        return sorted(known, key=lambda each: each.age)

    def find(self, reference: str) -> Held:
        matches = [each for each in self.listing() if each.run.startswith(reference)]
        target = self.dialer.route.target
        if not matches:
            detail = f"{target} holds no run that starts with {reference!r}."
            raise SpikeError("no_such_run", detail, f"See `remote-spike list --on {target}`.")
        if len(matches) > 1:
            detail = f"{reference!r} could be {some([each.run for each in matches])}."
            raise SpikeError("ambiguous_run", detail, "Give more of the id.")
        return matches[0]

    def free(self, held: Held) -> None:
        """End its processes, and remove its workspace."""
        with self._job(held.run) as job:
            job.remove()

    def _job(self, job_id: str) -> contextlib.closing[Job]:
        return contextlib.closing(Job(self._home, self.dialer, job_id, self._home.root, self._watcher))
