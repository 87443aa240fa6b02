"""Send a stage's logs as they grow, from wherever home has got to, and say when the stage has ended."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any, Callable

from remote_spike.host import processes, queue
from remote_spike.host.layout import JobFolder
from remote_spike.host.slurm import Submission
from remote_spike.host.stage import supervisor
from remote_spike.portable import files

_STOP_SECONDS = 8.0
_STANDING_SECONDS = 1.0


class Follower:
    """Replies are `log` pieces, `ended` as soon as nothing runs, and `done` once every log is sent.

    A stage that has had to wait in the queue also gets its `standing`, again and again.
    Without `wait`, `done` comes as soon as home has what there is.
    """

    def __init__(self, job: JobFolder, request: dict[str, Any], reply: Callable[..., None]) -> None:
        self._job = job
        self._stage = request["stage"]
        self._offsets: dict[str, int] = request["offsets"]
        self._unannounced = set(self._offsets)
        self._wait = request["wait"]
        self._secrets = request["secrets"]
        self._reply = reply
        self._ended = False
        self._stop_seen: float | None = None
        self._submission: Submission | None = None
        self._ticket: queue.Ticket | None = None
        self._next_standing = 0.0
        self.done = False
        if not job.exists():
            raise job.wiped()
        if not os.path.exists(job.path("stages", self._stage)):
            reply({"op": "done"})
            self.done = True

    def advance(self) -> bool:
        """Send what there is to send; False if there was nothing."""
        self._ticket = self._ticket or queue.waited_for(self._job, self._stage)
        if not self._ended and not self._running():
            self._ended = True
            self._reply({"op": "ended"})
            supervisor.salvage(self._job, self._stage, self._secrets)
        if self._ticket and time.monotonic() >= self._next_standing:
            self._next_standing = time.monotonic() + _STANDING_SECONDS
            self._reply({"op": "standing", "standing": self._ticket.standing()})
        sent = any(map(self._send, self._present()))  # a round's logs come before the next one's
        if not sent and (self._ended or not self._wait):
            if not self._job.exists():
                raise self._job.wiped()
            self._reply({"op": "done"})
            self.done = True
        return sent

    def _running(self) -> bool:
        job, stage = self._job, self._stage
        if self._ticket and not self._ticket.has_slot:
            if self._ticket.is_waiting:
                return True
            if job.is_stopped():
                processes.end_all(job.id)  # the shell that waits for it
        if job.running(stage):
            if not self._stop_is_overdue(_STOP_SECONDS):
                return True
            supervisor.kill(job, stage)
        if not job.is_submitted(stage) or job.ended(stage):
            return False
        self._submission = self._submission or Submission(job, stage)
        if self._stop_is_overdue(_STOP_SECONDS if job.events(stage) else 0):
            self._submission.cancel()
        return self._submission.active()

    def _stop_is_overdue(self, patience: float) -> bool:
        """True once, when a stop has gone unheeded for that long."""
        if not os.path.exists(self._job.path("stop")):
            return False
        self._stop_seen = self._stop_seen or time.monotonic()
        if time.monotonic() - self._stop_seen < patience:
            return False
        self._stop_seen = float("inf")
        return True

    def _present(self) -> list[str]:
        """In the order of the steps, many of which may never run."""
        with contextlib.suppress(OSError):
            return list(filter(set(os.listdir(self._job.path("logs"))).__contains__, self._offsets))
        return []

    def _send(self, name: str) -> bool:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
            offset, path = self._offsets[name], self._job.path("logs", name)
            piece = next(files.read(path, offset), b"")
            if piece or name in self._unannounced:
                self._unannounced.discard(name)
                age = max(round(time.time() - os.lstat(path).st_mtime), 0)
                self._reply({"op": "log", "name": name, "offset": offset, "age": age}, piece)
                self._offsets[name] += len(piece)
                return True
        return False
