"""Wait for a slot in little memory: only the first in the queue is a Python process.

Each of the next few becomes a shell that reads from a named pipe of the one before it. That read ends when
the one before gets its slot, is cancelled or dies, and the shell then becomes Python again.
Those far back have no process until `starting.wake` gives them one.
"""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any

from remote_spike.host import processes
from remote_spike.host.queue import Ticket
from remote_spike.portable.clock import pause

_PIPE = "ticket.pipe"
_POLL_SECONDS = 0.25
# In the shell's arguments, `pkill -f python` would find the command.
_SHELL = f'read -r _; unset {processes.MARK}; eval "unset WAITER; exec $WAITER"'


def open_pipe(ticket: Ticket) -> list[int]:
    """The descriptor to hold while it waits. None on a disk with no named pipes, where the next one polls."""
    with contextlib.suppress(OSError):
        with contextlib.suppress(FileExistsError):
            os.mkfifo(ticket.job.path(_PIPE), 0o600)
        return [os.open(ticket.job.path(_PIPE), os.O_RDWR)]
    return []


def wait(ticket: Ticket, descriptors: list[int], memory: dict[str, Any]) -> bool:
    """True once the job has its slot, and False if it was stopped.

    This process may instead be replaced by a run of `stage.starting`, with the `descriptors` and `memory`.
    """
    while ticket.is_waiting:
        ahead = [each for each in ticket.ahead() if each.is_held]
        with contextlib.suppress(OSError):
            if ahead:
                _become_shell(ticket, ahead[-1], descriptors, memory)
            elif ticket.take_slot():
                break
        pause(_POLL_SECONDS)
    return ticket.has_slot


def _become_shell(ticket: Ticket, before: Ticket, descriptors: list[int], memory: dict[str, Any]) -> None:
    """Returns only if it cannot. `memory` holds secrets, so it lies in a pipe's buffer meanwhile."""
    with contextlib.ExitStack() as stack:
        line = os.open(before.job.path(_PIPE), os.O_RDONLY | os.O_NONBLOCK)
        reading, writing = os.pipe()
        for fd in (line, reading, writing):
            stack.callback(os.close, fd)
        with contextlib.suppress(BlockingIOError):
            os.read(line, 1)
            return  # nobody holds its other end
        os.set_blocking(writing, False)
        if os.write(writing, text := json.dumps(memory).encode()) < len(text):
            return
        os.set_blocking(line, True)
        os.dup2(line, 0)
        for fd in (*descriptors, reading):
            os.set_inheritable(fd, True)
        waiter = ticket.job.command("stage.starting", descriptors=descriptors, memory=reading)
        variables = {**os.environ, processes.MARK: ticket.job.id, "WAITER": waiter}
        os.execve("/bin/sh", ["sh", "-c", _SHELL], variables)
