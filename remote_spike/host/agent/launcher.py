"""Start an agent, end it if there is no more to wait for, and start it again once it can go on.

This runs as a step of its own, whether or not home is watching: see `job.programs`.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import time
from typing import TYPE_CHECKING, Any

from remote_spike.host import processes, queue
from remote_spike.host.agent.attempt import Attempt
from remote_spike.host.agent.conversation import Conversation
from remote_spike.host.agent.events import AWAY, IDLE, LIMITED, LINGERED, LONGEST_LINE, UNAVAILABLE
from remote_spike.host.agent.rate_limits import Limit
from remote_spike.host.layout import JobFolder
from remote_spike.host.setup import repository
from remote_spike.host.tunnel import BACK, HEARD
from remote_spike.portable import files
from remote_spike.portable.clock import pause
from remote_spike.portable.text import duration

if TYPE_CHECKING:
    from remote_spike.host.agent.listener import Listener

_SHORTEST_WAIT, _LONGEST_WAIT = 3.0, 120.0
_CARRY_ON = b"\nYou lost your model for a while, part of the way. Your changes are still there: carry on.\n"


def main(plan: dict[str, Any]) -> int:
    processes.drop_pythons_name()
    if plan["git"]:
        repository.create(JobFolder.of_step(), None, plan["ignored"])
    code, why, detail = _Launcher(plan).run()
    if why:
        files.write(os.path.join(os.environ["SPIKE_OUT"], why), [detail.encode("utf-8", "replace")])
        return 0 if why in (IDLE, LINGERED) else 1
    return code if code >= 0 else 128 - code


class _Launcher:
    """The plan's `reserve` is the time that later steps need. Its `is_done` passes if the work is."""

    def __init__(self, plan: dict[str, Any]) -> None:
        self._plan = plan
        self._environment = dict(os.environ)
        self._last_chance = float(os.environ["SPIKE_DEADLINE"]) - plan["reserve"]
        self._conversation = Conversation(os.environ["SPIKE_CONVERSATION"], plan["transcripts"])
        self._limit = Limit(answered=self._conversation.begun)
        self._waits = 0
        self._told_to_end = False
        # The agent gets its own TERM, and its last words are worth passing on.
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_told_to_end", True))
        self._listener: Listener | None = None
        if plan["relay"]:
            from remote_spike.host.agent import listener

            self._listener = listener.Listener(os.environ["SPIKE_RELAY_SPOOL"], self._limit)
            self._environment.update(self._listener.variables(plan["relay"]))

    def run(self) -> tuple[int, str | None, str]:
        """The agent's exit code, and the name and text of a report on why it was not waited for."""
        while True:
            resumed, began = self._conversation.id, time.time()
            attempt = Attempt(self._plan, self._limit, self._last_chance)
            code, why = self._start(attempt)
            reader = attempt.reader
            is_content = reader.finished and not reader.failing
            if self._listener and self._listener.unanswered and not (is_content or self._told_to_end):
                was_away = self._wait_for_home(self._listener)
                if was_away is None:
                    return code, AWAY, ""
                if was_away:
                    continue
            if self._limit.said and (attempt.is_limited or not self._limit.answered):
                queue.pause(JobFolder.of_step(), self._limit.lifts)
            elif attempt.reader.working and not self._limit.said:
                queue.lift(JobFolder.of_step(), began)
            if self._told_to_end or why in (UNAVAILABLE, IDLE):
                return code, why, reader.failing
            if attempt.is_limited:
                if why != LIMITED and self._is_done():
                    return code, None, ""
                if why == LIMITED or not self._wait():
                    return code, LIMITED, self._limit.said
            elif not resumed or reader.conversation or reader.working:
                return code, why, ""
            # Otherwise it could not find its conversation, and the prompt is enough for a new one.

    def _start(self, attempt: Attempt) -> tuple[int, str | None]:
        plan = self._plan
        pipe = subprocess.PIPE if plan["rules"] or plan["idle"] else None
        self._limit.forget()
        self._conversation.bring_out()
        with open(os.environ["SPIKE_PROMPT_FILE"] if plan["stdin"] else os.devnull, "rb") as stdin:
            child = subprocess.Popen(
                ["/bin/sh", "-c", plan["command"], "sh", *plan["arguments"]],
                env={**self._environment, "SPIKE_RESUME": self._conversation.id},
                stdin=stdin,
                stdout=pipe,
                stderr=subprocess.STDOUT if not plan["rules"] and os.path.sameopenfile(1, 2) else pipe,
                preexec_fn=os.setpgrp,  # in the step's session, by which its processes are found
            )
        why = attempt.watch(child)
        if why:
            _end(child)
        self._conversation.put_away(attempt.reader.conversation, self._limit.answered)
        if plan["summary"]:
            _print_summary(os.path.join(os.environ["SPIKE_SCRATCH"], plan["summary"]))
        return child.wait(), why

    def _is_done(self) -> bool:
        command, seconds = self._plan["is_done"], self._last_chance - time.time()
        quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            return bool(command) and not subprocess.call(command, shell=True, timeout=seconds, **quiet)
        return False

    def _wait_for_home(self, listener: Listener) -> bool | None:
        """Whether the agent gave up on a request while home was away, and should be started again now.

        None if home did not come back in time.
        """
        asked, ended, listener.unanswered = listener.unanswered[0], time.time(), []
        if self._is_done():
            return False
        while listener.last(HEARD) < ended:
            if self._told_to_end or time.time() > self._last_chance:
                return None
            pause(0.1)
        if was_away := listener.last(BACK) > asked:
            _tell_to_carry_on()
            print("[home is back: the agent starts again]", flush=True)
        return was_away

    def _wait(self) -> bool:
        """False if the limit outlasts the time. One that names no end is tried less and less often."""
        now = time.time()
        guess = min(_SHORTEST_WAIT * 2 ** min(self._waits, 10), _LONGEST_WAIT, (self._last_chance - now) / 2)
        until = max(now + guess, (self._limit.lifts or 0) + 1)
        if guess < _SHORTEST_WAIT or until > self._last_chance:
            return False
        _tell_to_carry_on()
        self._waits += 1
        print(f"[waiting out a limit: the agent starts again in {duration(until - now)}]", flush=True)
        while time.time() < until and not self._told_to_end:
            pause(0.1)
        return not self._told_to_end


def _tell_to_carry_on() -> None:
    with contextlib.suppress(OSError), open(os.environ["SPIKE_PROMPT_FILE"], "r+b") as prompt:
        if not prompt.read().endswith(_CARRY_ON):
            prompt.write(_CARRY_ON)


def _end(child: subprocess.Popen[bytes]) -> None:
    """What it has detached is ended with the step."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(child.pid, number)
            child.wait(processes.GRACE_SECONDS)


def _print_summary(path: str) -> None:
    """A file that the agent wrote becomes its last line of output, so that rules can read it."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        summary: object = file.read(LONGEST_LINE // 2).decode("utf-8", "replace")
        os.unlink(path)
        with contextlib.suppress(ValueError, RecursionError):
            summary = json.loads(str(summary))
        files.write_all(1, json.dumps({"summary": summary}).encode() + b"\n")
