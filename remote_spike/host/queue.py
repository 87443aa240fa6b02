"""Whose turn it is to work on this host. No process keeps the queue: it is the tickets in the jobs' folders.

ROOT/queue.lock         held by whoever joins the queue or takes a slot
ROOT/paused             until when a usage limit holds the queue back
ROOT/jobs/ID/ticket     its number, and the terms of `job.stage.Turn`
             ticket.lock  held while the job waits or works, so a restart frees every slot
             slot/      made as its turn comes
             limited    made if its agent meets a usage limit
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import math
import os
import shutil
import time
from typing import Any, ContextManager

from remote_spike.host.layout import JobFolder, Refusal, job_folders, locked
from remote_spike.portable import files
from remote_spike.portable.clock import steady

_TICKET, _LOCK, _SLOT, _LIMITED = "ticket", "ticket.lock", "slot", "limited"
_LEAST_FREE_BYTES = 4 * 2**20
_SHORTEST_PAUSE, _FIRST_GUESS, _LONGEST_PAUSE = 5, 60, 3600  # seconds; the guess is where no end is named


class Ticket:
    """One job's place in the queue, and then its slot. `lock` is the descriptor, if this process holds it."""

    def __init__(self, job: JobFolder, terms: dict[str, Any], lock: int | None = None) -> None:
        self.job, self.terms, self.lock = job, terms, lock

    @property
    def has_slot(self) -> bool:
        return os.path.exists(self.job.path(_SLOT))

    @property
    def held(self) -> int:
        assert self.lock is not None
        return self.lock

    @property
    def is_held(self) -> bool:
        return locked(self.job.path(_LOCK))

    @property
    def is_waiting(self) -> bool:
        """Also after a restart, when no process waits for it."""
        if self.has_slot or self.job.is_stopped():
            return False
        return os.path.exists(self.job.path("stages", self.terms["stage"])) or self.is_held

    def ahead(self) -> list[Ticket]:
        """Those that wait before this one, in order."""
        earlier = (each for each in tickets(self.job.root) if each.terms["number"] < self.terms["number"])
        return [each for each in earlier if each.is_waiting]

    def take_slot(self, *, lone: bool = False) -> bool:
        """Whether its turn has come. A `lone` run waits only behind others that do."""
        with alone(self.job.root):
            if self.has_slot or not self.is_waiting or any(each.is_held for each in self.ahead()):
                return self.has_slot
            if lone or (has_room(self.job.root, self.terms["jobs"]) and not _is_short_of_space(self.job)):
                with contextlib.suppress(OSError):
                    self.force()
            return self.has_slot

    def force(self) -> None:
        """Take a slot, whether or not one is free."""
        with contextlib.suppress(FileExistsError):
            os.mkdir(self.job.path(_SLOT))

    def hold(self) -> None:
        """On a new file, since a connection that has been cut off may hold the old one for a while."""
        files.remove(self.job.path(_LOCK))
        self.lock = os.open(self.job.path(_LOCK), os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(self.lock, fcntl.LOCK_EX)

    def close(self) -> None:
        if self.lock is not None:
            os.close(self.lock)
        self.lock = None

    def save(self, **terms: Any) -> None:
        self.terms.update(terms)
        self.job.save(_TICKET, self.terms)

    def standing(self) -> dict[str, Any]:
        """The fields of `model.run.Standing`."""
        if not self.is_waiting:
            events = self.job.events(self.terms["stage"])
            began = [event.get("at", 0) for event in events if event.get("event") == "started"]
            is_at_work = began and events[-1].get("event") != "ended" and self.is_held
            return {"spent": max(steady() - began[-1], 0) if is_at_work else None}
        return {
            "place": len(self.ahead()) + 1,
            "paused_seconds": paused_for(self.job.root),
            "disk_full": _is_short_of_space(self.job),
            "lacks_env": bool(self.terms["env"]) and not self.is_held,
        }


def alone(root: str) -> ContextManager[bool]:
    os.makedirs(root, exist_ok=True)
    return files.lock(f"{root}/queue.lock")


def of_job(job: JobFolder) -> Ticket | None:
    with contextlib.suppress(OSError, Refusal, LookupError, TypeError):
        terms = job.load(_TICKET)
        if isinstance(terms["number"], int) and isinstance(terms["stage"], str):
            return Ticket(job, terms)
    return None


def waited_for(job: JobFolder, stage: str) -> Ticket | None:
    """The stage's ticket, if it has had to wait: its clock is then the host's."""
    ticket = of_job(job)
    return ticket if ticket and ticket.terms["stage"] == stage and ticket.terms.get("waited") else None


def tickets(root: str) -> list[Ticket]:
    return sorted(filter(None, map(of_job, job_folders(root))), key=lambda each: each.terms["number"])


def has_room(root: str, jobs: int) -> bool:
    """Whether fewer than `jobs` are at work, and no usage limit holds."""
    return sum(each.has_slot and each.is_held for each in tickets(root)) < jobs and not paused_for(root)


def join(job: JobFolder, terms: dict[str, Any]) -> Ticket:
    """A ticket at the back of the queue. With no `jobs` of its own, it takes that of the one before it."""
    with alone(job.root):
        files.remove(job.path(_SLOT))
        others = [each for each in tickets(job.root) if each.job.id != job.id]
        slots = [each.terms["jobs"] for each in others if each.is_held or each.is_waiting]
        # With nobody left to hold back, one agent's limit says nothing about another's.
        if _pause(job.root).get("agent") != terms["agent"] and not any(each.is_waiting for each in others):
            files.remove(f"{job.root}/paused")
        ticket = Ticket(job, {"env": [], "waited": False, **terms, "jobs": terms["jobs"] or [1, *slots][-1]})
        ticket.hold()
        ticket.save(number=max((each.terms["number"] for each in others), default=0) + 1)
    return ticket


def withdraw(job: JobFolder) -> bool:
    """Stop the job if it still waits. False if its turn has come."""
    with alone(job.root):
        if (ticket := of_job(job)) and not ticket.has_slot:
            files.write(job.path("stop"), [])
            return True
    return False


def pause(job: JobFolder, lifts: float | None) -> None:
    """Start nothing until the limit that this job's agent has met `lifts`.

    A limit may name no end, or a wrong one. So each that is met straight after a pause doubles the next.
    """
    if not (ticket := of_job(job)):
        return
    with contextlib.suppress(OSError), alone(job.root):
        files.write(job.path(_LIMITED), [])
        last, now, lifts = _pause(job.root), time.time(), 0 if lifts == math.inf else lifts or 0
        until = last.get("until", 0)
        before = last.get("least", 0) if now < until + _LONGEST_PAUSE else 0
        least = max(before if now < until else 2 * before, _SHORTEST_PAUSE if lifts else _FIRST_GUESS)
        least = min(least, _LONGEST_PAUSE)
        until = max(until, lifts + 1, now + least)
        found = {"met": now, "until": until, "least": least, "agent": ticket.terms["agent"]}
        job.replace(f"{job.root}/paused", json.dumps(found))


def met_limit(job: JobFolder) -> bool:
    return os.path.exists(job.path(_LIMITED))


def lift(job: JobFolder, began: float) -> None:
    """End a pause for this job's agent, if that has worked unhindered since it `began`."""
    last, ticket = _pause(job.root), of_job(job)
    if ticket and last.get("agent") == ticket.terms["agent"] and last["met"] < began:
        files.remove(f"{job.root}/paused")


def paused_for(root: str) -> float:
    return float(max(_pause(root).get("until", 0) - time.time(), 0))


def _is_short_of_space(job: JobFolder) -> bool:
    """The little that one run frees as it ends would otherwise let each of the others start, and fail."""
    return shutil.disk_usage(job.root).free < _LEAST_FREE_BYTES or job.is_full()


def _pause(root: str) -> dict[str, Any]:
    return files.read_json(f"{root}/paused")
