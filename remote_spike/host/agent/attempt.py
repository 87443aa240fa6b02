"""One start of an agent: pass its output on, and see when there is no more to wait for."""

from __future__ import annotations

import contextlib
import math
import os
import select
import subprocess
import time
from typing import Any

from remote_spike.host.agent.events import IDLE, LIMITED, LINGERED, UNAVAILABLE, Lines, Reader
from remote_spike.host.agent.rate_limits import Limit
from remote_spike.host.layout import CHECKING, JobFolder, locked
from remote_spike.portable import files

_FAILING_SECONDS = 60.0
_GRACE_SECONDS = 10.0
_WATCH_SECONDS = 0.25


class Attempt:
    """`limit` outlives it, and a limit that holds past `last_chance` is not waited for."""

    def __init__(self, plan: dict[str, Any], limit: Limit, last_chance: float) -> None:
        self.reader = Reader(plan["rules"])
        self._idle = plan["idle"]
        self._limit = limit
        self._last_chance = last_chance
        self._complaints: list[float] = []
        self._heard = time.time()
        self._finished: float | None = None

    @property
    def is_limited(self) -> bool:
        """An agent that is content may have had a side call refused, such as one for a title."""
        content = self.reader.working and not self.reader.failing
        return bool(self._limit.said) and self._limit.answered and not content

    def watch(self, child: subprocess.Popen[bytes]) -> str | None:
        """Until it exits. Or say why it should be ended, as the name of a report in `events`."""
        pipes = {pipe.fileno(): (Lines(), fd) for pipe, fd in ((child.stdout, 1), (child.stderr, 2)) if pipe}
        exited_at = None
        while pipes or not _has_exited(child):
            exited_at = exited_at or (None if child.poll() is None else time.monotonic())
            ready = select.select(list(pipes), [], [], _WATCH_SECONDS)[0] if pipes else []
            # What it left running may hold the pipes open, and even keep writing.
            over = exited_at is not None and (not ready or time.monotonic() - exited_at > 1)
            for pipe in list(pipes) if over else ready:
                data = b"" if over else os.read(pipe, 2**18)
                self._pass_on(data, *(pipes[pipe] if data else pipes.pop(pipe)))
            why = self._hopeless() or (None if exited_at else self._overdue())
            if why:
                for splitter, out in pipes.values():
                    self._pass_on(b"", splitter, out)
                return why
        return None

    def _pass_on(self, data: bytes, splitter: Lines, out: int) -> None:
        """Output that rules read goes in whole lines, lest its two streams tear them."""
        self._heard, reader = time.time(), self.reader
        if not reader.has_rules:
            files.write_all(out, data)
            return
        lines = splitter.feed(data)
        files.write_all(out, b"\n".join([*lines, b""]))
        for line in lines:
            answers = reader.answers
            reader.read(line)
            if reader.answers > answers:
                self._limit.answer()
            if reader.complaints > len(self._complaints):
                self._complaints += [time.monotonic()] * (reader.complaints - len(self._complaints))
                self._limit.complaint(reader.failing)
            self._finished = (self._finished or time.monotonic()) if reader.finished else None

    def _hopeless(self) -> str | None:
        reader, complaints = self.reader, self._complaints
        if self._limit.answered or not reader.failing:
            return None
        # Silence after a complaint may be a model that is thinking, so only another complaint counts.
        is_lasting = self._limit.lifts == math.inf or complaints[-1] - complaints[0] > _FAILING_SECONDS
        return UNAVAILABLE if reader.hopeless or is_lasting else None

    def _overdue(self) -> str | None:
        if self._finished and time.monotonic() - self._finished > _GRACE_SECONDS:
            return LINGERED
        now = time.time()
        if self.is_limited:
            self._heard = now
            # Its last words tell more than its first complaint, so they get a moment to come.
            settled = not self._complaints or time.monotonic() - self._complaints[-1] > 1
            return LIMITED if settled and max(now, self._limit.lifts or 0) > self._last_chance else None
        if self._idle and now - self._heard > self._idle:
            self._heard = max(self._heard, _last_stir(now))
            return IDLE if now - self._heard > self._idle else None
        return None


def _has_exited(child: subprocess.Popen[bytes]) -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(_WATCH_SECONDS)
    return child.returncode is not None


def _last_stir(now: float) -> float:
    """The latest model traffic or file change. A request or a check that is under way counts as now."""
    spool = os.environ["SPIKE_RELAY_SPOOL"]
    times = [0.0]
    with contextlib.suppress(OSError):
        is_asking = any("." not in name for name in os.listdir(spool))
        times.append(now if is_asking else os.stat(spool).st_ctime)
    if locked(JobFolder.of_step().path(CHECKING)):
        return now
    for root in (os.getcwd(), os.environ["SPIKE_SCRATCH"]):
        # A folder's time shows a deletion.
        paths = (os.path.join(top, name) for top, _, names in os.walk(root) for name in ("", *names))
        times.append(max(map(_changed_at, paths), default=0))
    return min(max(times), now)


def _changed_at(path: str) -> float:
    try:
        return os.lstat(path).st_ctime
    except OSError:
        return 0
