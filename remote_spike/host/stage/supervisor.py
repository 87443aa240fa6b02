"""Run a stage, a list of steps under one deadline, detached from the connection that started it.

Two processes hold the stage's lock. The supervisor runs the steps. Its parent, the guardian, inherits
whatever the supervisor leaves if it is killed, ends those processes and saves the changes. For the
case that both are killed, see `reaper`.

The journal's last event gives the outcome: finished, failed (a required step did), timeout, stopped,
wiped or lost.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import math
import os
import signal
import time
from dataclasses import dataclass
from typing import Any

from remote_spike.host import gc, processes, snapshot
from remote_spike.host.layout import JobFolder, Refusal
from remote_spike.host.logs import WAITING
from remote_spike.host.setup import toolchains
from remote_spike.host.stage import environment, reaper
from remote_spike.host.stage.command import Command
from remote_spike.portable import files
from remote_spike.portable.clock import steady
from remote_spike.portable.ports import Turns


@dataclass
class Memory:
    """What a stage needs that is never written to the host's disk."""

    login: dict[str, str]
    env: dict[str, str]
    secrets: dict[str, str]


def main(plan: dict[str, str]) -> None:
    """The body of a Slurm job. Its clock starts here, as it leaves the queue."""
    processes.drop_pythons_name()
    job, name = JobFolder(plan["root"], plan["job"]), plan["stage"]
    os.mkdir(job.path(f"{name}.left-queue"))  # fails for a job that the cluster starts a second time
    memory = Memory(dict(os.environ), {}, {})
    Supervisor(job, job.load(f"stages/{name}"), memory, steady(), Turns("host")).guard()


class Supervisor:
    """A stage has `steps`, and may have `seconds` in all, which count from `origin` by the steady clock.

    A step may have `seconds` of its own. Only steps with `forward` see `memory.env`.
    """

    def __init__(
        self, job: JobFolder, stage: dict[str, Any], memory: Memory, origin: float, turns: Turns
    ) -> None:
        self._job = job
        self._stage = stage
        self._name = stage["name"]
        self._variables = environment.for_job(job, stage, memory.login)
        self._memory = memory
        self._turns = turns
        self._next_look = 0.0
        self._origin = origin

    def guard(self) -> None:
        """Run the stage in a child, and be its guardian until it has ended."""
        processes.adopt_orphans()
        stand_down = reaper.stand_by(self._job, self._name)
        child = os.fork()
        if not child:
            try:
                self._run()
            finally:
                os._exit(0)
        usual = signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a shutdown's grace is for saving the changes
        while os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]):
            os.kill(child, signal.SIGCONT)
        salvage(self._job, self._name, self._memory.secrets, os.getpid())
        stand_down()
        signal.signal(signal.SIGTERM, usual)

    def _run(self) -> None:
        processes.adopt_orphans()
        self._job.record(self._name, "started", pids=[os.getppid(), os.getpid()], at=self._origin)
        outcome = None
        try:
            for step in self._stage["steps"]:
                if not _is_due(self._job, step):
                    continue
                if "command" not in step:
                    _snapshot(self._job, self._name, step, self._memory.secrets)
                elif not outcome:
                    outcome = self._command(step)
        except Refusal:
            outcome = "wiped"
        self._job.record(self._name, "ended", outcome=outcome or "finished", seconds=self._elapsed())

    def _elapsed(self) -> float:
        return float(steady() - self._origin)

    def _command(self, step: dict[str, Any]) -> str | None:
        self._next_look = 0.0
        if step["serves"]:
            self._wait_for_ports(step)
        began = self._elapsed()
        limit = self._stage["seconds"] - step["spare"] if step["seconds"] is None else began + step["seconds"]
        interrupted = functools.partial(self._interrupted, limit)
        why = interrupted()
        if why:
            return why
        self._job.take_ballast()
        self._job.record(self._name, "began", step=step["name"], at=began)
        variables = {
            **toolchains.with_tools(self._job, self._variables, for_agent=step["forward"]),
            **(self._memory.env if step["forward"] or step.get("installs") else {}),
            "SPIKE_DEADLINE": str(int(time.time() + limit - began)),
        }
        code, why = Command(self._job, step, self._memory.secrets).run(variables, interrupted)
        seconds = self._elapsed() - began
        self._job.record(self._name, "ran", step=step["name"], at=began, seconds=seconds, exit=code, cut=why)
        return (None if why == "hang" else why) or ("failed" if code and step["required"] else None)

    def _interrupted(self, limit: float) -> str | None:
        """Why the step must end, if it must. It is asked often, so it also keeps room on the disk."""
        if steady() >= self._next_look:
            gc.make_room(self._job.root)
            self._next_look = steady() + 1
        if self._elapsed() >= limit:
            return "timeout"
        if os.path.exists(self._job.path("stop")):
            return "stopped"
        return None if self._job.exists() else "wiped"

    def _wait_for_ports(self, step: dict[str, Any]) -> None:
        """A step's own limit begins after the wait, and a stage's deadline does not."""
        limit = self._stage["seconds"] - step["spare"] if step["seconds"] is None else math.inf
        log = self._job.path("logs", f"{step['name']}.log")

        def give_up() -> str | None:
            with contextlib.suppress(OSError):
                files.write(log, [WAITING], flags=os.O_EXCL)
            return self._interrupted(limit)

        self._turns.take(self._stage["ports"], give_up)


def _is_due(job: JobFolder, step: dict[str, Any]) -> bool:
    """An older stage, which may still need salvaging, has no step that waits for a file."""
    return not step.get("needs") or os.path.exists(job.path(step["needs"]))


def _snapshot(job: JobFolder, stage: str, step: dict[str, Any], secrets: dict[str, str]) -> None:
    job.drop_ballast()
    if not os.path.exists(job.path("logs", step["name"] + ".changes")):
        redacted = snapshot.take(job, step, secrets)
        job.record(stage, "snapshot", step=step["name"], redacted=redacted)


def salvage(job: JobFolder, name: str, secrets: dict[str, str], parent: int | None = None) -> None:
    """End a stage whose supervisor is gone without a last word. Harmless after one that ended well."""
    if job.ended(name):
        return
    processes.end_all(job.id, parent)
    with contextlib.suppress(OSError, Refusal), open(job.path("job.json"), "rb+") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if job.ended(name):
            return
        outcome = "stopped" if os.path.exists(job.path("stop")) else "lost"
        detail = "Its supervisor is gone: it was killed, or the host was restarted."
        if job.is_submitted(name):
            detail = (
                "The cluster ended the job: it was cancelled or preempted, hit a limit, or its node failed."
            )
        try:
            for step in job.load(f"stages/{name}")["steps"]:
                if "command" not in step and _is_due(job, step):
                    _snapshot(job, name, step, secrets)
        except Refusal:
            outcome = "wiped"
        except OSError as error:
            detail = f"The changes could not be saved: {error.strerror}."
        job.record(name, "ended", outcome=outcome, detail=detail)


def kill(job: JobFolder, name: str) -> None:
    """For a supervisor that holds its lock but does not answer a stop."""
    for event in job.events(name):
        for pid in event.get("pids", ()):
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
