"""Start a stage apart from the connection that asks for it: at once, when its turn comes, or in Slurm."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import time
from dataclasses import asdict, replace
from typing import Any, Callable

from remote_spike.host import processes, queue, snapshot
from remote_spike.host.agent import rate_limits
from remote_spike.host.layout import REVIEW, JobFolder, Refusal
from remote_spike.host.queue import Ticket
from remote_spike.host.stage import environment, retrying, supervisor, waiting
from remote_spike.host.stage.supervisor import Memory, Supervisor
from remote_spike.portable import files
from remote_spike.portable.clock import steady
from remote_spike.portable.ports import Turns

Variables = Callable[[], "dict[str, str]"]
_LAST_WORDS_BYTES = 2000
_MOST_AWAKE = 8


def start(
    job: JobFolder, request: dict[str, Any], login: Variables, turns: Turns, ticket: Ticket | None
) -> None:
    """Start `request["stage"]` unless it was ever started. `ticket` is the one that home has waited with."""
    stage, origin = request["stage"], steady() - request["stage"]["spent"]
    if not os.path.exists(job.path("index.json")):
        raise job.wiped()
    if os.path.exists(job.path("stages", stage["name"])):
        wake(job.root, login, job.id, request)
        return
    for name, text in request["files"].items():
        mode = 0o700 if text.startswith("#!") else 0o600
        files.write(job.path("aux", name), [text.encode("utf-8", "replace")], mode)
    if request["secrets"]:
        snapshot.note_own_values(job, request["secrets"])
    memory = Memory(login(), request["env"], request["secrets"])
    environment.write_fallbacks(job)
    if (lock := job.claim(stage)) is None:
        return
    with open(lock, "rb"):
        if stage["slurm"] is not None:
            from remote_spike.host import slurm

            slurm.submit(job, stage, memory.login)
        elif not stage["turn"]:
            turns.open(stage["ports"])
            _apart(
                [lock, *turns.locks.values()], lambda: Supervisor(job, stage, memory, origin, turns).guard()
            )
        else:
            with contextlib.closing(_enter(job, stage, memory, ticket)) as ticket:
                if ticket.terms["waited"]:
                    _queue(ticket, lock, memory)
                    return
                turns.open(stage["ports"])
                keep = [lock, ticket.held, *turns.locks.values()]
                _apart(keep, lambda: _work(ticket, lock, memory, origin, turns))


def _enter(job: JobFolder, stage: dict[str, Any], memory: Memory, ticket: Ticket | None) -> Ticket:
    """The stage's ticket, with its slot if one is free now."""
    terms = stage["turn"]
    try:
        ticket = ticket or queue.join(job, {**terms, "env": list(memory.env), "program": job.program})
        if terms["granted"]:
            ticket.force()
        if (terms["late"] or not ticket.take_slot(lone=terms["lone"])) and not job.is_stopped():
            ticket.save(waited=True)
    except OSError:  # as on a full disk, after which home can give the go again
        files.remove(job.path("stages", stage["name"]))
        raise
    return ticket


def wake(root: str, login: Variables, job_id: str = "", request: dict[str, Any] | None = None) -> None:
    """Give a process to each waiting job that lacks one, as after a restart. `request` has one's `env`."""
    awake = 0
    for ticket in (each for each in queue.tickets(root) if each.is_waiting):
        given = request if request and ticket.job.id == job_id else {"env": {}, "secrets": {}}
        with contextlib.suppress(OSError, Refusal, LookupError), contextlib.closing(ticket):
            if not (ticket.is_held or all(map(given["env"].get, ticket.terms["env"]))):
                continue
            awake += 1
            if ticket.is_held or (awake > _MOST_AWAKE and not ticket.terms["env"]):
                continue
            memory = Memory(login(), given["env"], given["secrets"])
            with open(ticket.job.path("stages", ticket.terms["stage"]), "rb+") as lock:
                with queue.alone(root):
                    if not ticket.is_waiting or ticket.is_held:  # another connection was first
                        continue
                    ticket.job.program = ticket.terms["program"]
                    if not ticket.terms["waited"]:  # the restart came as it joined
                        ticket.save(waited=True)
                    ticket.hold()
                    fcntl.flock(lock, fcntl.LOCK_EX)
                _queue(ticket, lock.fileno(), memory)


def _queue(ticket: Ticket, lock: int, memory: Memory) -> None:
    """Leave a process to wait for the ticket's turn. Far back it needs none, unless to keep its `env`."""
    if not memory.env and sum(each.is_held for each in ticket.ahead()) >= _MOST_AWAKE:
        return
    descriptors = [lock, ticket.held, *(pipe := waiting.open_pipe(ticket))]
    _apart(descriptors, lambda: _wait_and_work(ticket, descriptors, memory))
    for fd in pipe:
        os.close(fd)


def main(plan: dict[str, Any]) -> None:
    """Go on waiting, after a time as a shell: see `waiting`."""
    processes.drop_pythons_name()
    with open(plan["memory"], "rb") as pipe:
        memory = Memory(**json.load(pipe))
    if ticket := queue.of_job(JobFolder(plan["root"], plan["job"])):
        ticket.lock = plan["descriptors"][1]
        _wait_and_work(ticket, plan["descriptors"], memory)


def _wait_and_work(ticket: Ticket, descriptors: list[int], memory: Memory) -> None:
    job, name, (lock, _, *pipe) = ticket.job, ticket.terms["stage"], descriptors
    has_slot = waiting.wait(ticket, descriptors, asdict(memory))
    wake(job.root, lambda: memory.login)  # the queue has moved up
    for fd in pipe:
        os.close(fd)
    if not has_slot:
        supervisor.salvage(job, name, memory.secrets)
        return
    stage, turns = job.load(f"stages/{name}"), Turns("host")
    turns.take(stage["ports"], job.is_stopped)
    if "before" not in stage or _set_up(job, stage, memory, turns):
        _work(ticket, lock, memory, steady(), turns)


def _set_up(job: JobFolder, stage: dict[str, Any], memory: Memory, turns: Turns) -> bool:
    """Ready a further try's workspace as the first one's was, off the clock. If that fails, so does it."""
    for earlier in stage["before"]:
        with open(_claim(job, earlier), "rb"):
            Supervisor(job, earlier, Memory(memory.login, {}, {}), steady(), turns).guard()
        events = job.events(earlier["name"])
        if events[-1].get("outcome") != "finished" and not job.is_stopped():
            step = [event["step"] for event in events if event.get("event") == "began"][-1]
            detail = f"The host could not set this try up. {_last_line(job, step)}"
            job.record(stage["name"], "ended", outcome="lost", detail=detail)
            return False
    if memory.secrets:
        snapshot.note_own_values(job, memory.secrets)
    return True


def _work(ticket: Ticket, lock: int, memory: Memory, origin: float, turns: Turns) -> None:
    """Run a stage that has its slot. The slot is kept until any further try has joined the queue."""
    job, began = ticket.job, time.time()
    stage = job.load(f"stages/{ticket.terms['stage']}")
    Supervisor(job, stage, memory, origin, turns).guard()
    if ticket.terms["plain_output"]:
        _look_for_limit(job, stage, began)
    if stage["retry"]:
        with contextlib.suppress(OSError, Refusal):  # the try stands, and a night can still rerun it
            _review(ticket, stage, lock, memory, turns)
    wake(job.root, lambda: memory.login)  # an agent may have killed those that wait


def _review(ticket: Ticket, stage: dict[str, Any], lock: int, memory: Memory, turns: Turns) -> None:
    """Queue another try if this one is void. That is off the clock, so home first sees the work end."""
    job, review = ticket.job, {**stage, "name": REVIEW, "steps": []}
    _claim(job, review)  # held to this process's end, for home to wait on
    files.remove(job.path("stop"))  # home's order at the deadline is no cancel
    os.close(lock)

    def check(step: dict[str, Any]) -> None:
        Supervisor(job, {**review, "steps": [step]}, replace(memory, env={}), steady(), turns).guard()

    if (reasons := retrying.why_void(job, stage, check)) and not job.is_stopped():
        later = retrying.next_job(job, reasons, memory.secrets)
        lock = _claim(later, retrying.next_stage(job, stage))
        _queue(queue.join(later, {**ticket.terms, "waited": True, "program": later.program}), lock, memory)


def _claim(job: JobFolder, stage: dict[str, Any]) -> int:
    if (lock := job.claim(stage)) is None:
        raise FileExistsError(stage["name"])
    return lock


def _look_for_limit(job: JobFolder, stage: dict[str, Any], began: float) -> None:
    """An agent whose output no rules read has met a limit if it fails, and its last line tells of one."""
    agents, limit = retrying.agents(stage), rate_limits.Limit(answered=False)
    ends = [event for event in job.events(stage["name"]) if event.get("step") in agents and "exit" in event]
    if ends and not ends[-1]["exit"]:
        queue.lift(job, began)
    elif ends:
        limit.complaint(_last_line(job, ends[-1]["step"]))
        if limit.said:
            queue.pause(job, limit.lifts)


def _last_line(job: JobFolder, step: str) -> str:
    return job.tail(step, _LAST_WORDS_BYTES).strip().rpartition("\n")[2]


def _apart(keep: list[int], work: Callable[[], None]) -> None:
    """Do `work` in a process that outlives this one, and has only these of its descriptors."""
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        os.setsid()
        if not os.fork():
            os.chdir("/")
            null = os.open(os.devnull, os.O_RDWR)
            for fd in (0, 1, 2):
                os.dup2(null, fd)
            for last, following in zip([2, *sorted(keep)], [*sorted(keep), 1024]):
                os.closerange(last + 1, following)
            work()
    finally:
        os._exit(0)
