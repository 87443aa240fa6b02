"""Find and end every process that a command started, however it detached."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time
from typing import Callable, Iterator

from remote_spike.portable import clock

MARK = "SPIKE_JOB"
GRACE_SECONDS = 2.0
_PR_SET_CHILD_SUBREAPER = 36
_KILL_SECONDS = 10.0
_NAME = b"remote-spike"
_COMMAND_LINE = slice(45, 47)  # in a status: the addresses at which it starts and ends


def adopt_orphans() -> bool:
    """Make orphaned descendants children of this process, where the system allows it."""
    try:
        import ctypes

        return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)
    except (ImportError, OSError, AttributeError):
        return False


def drop_pythons_name() -> None:
    """An agent that stops its own server with `pkill python` or `pkill -f python` must not end the run."""
    with contextlib.suppress(OSError, ValueError):
        with open("/proc/self/comm", "wb") as name:
            name.write(_NAME)
        start, end = map(int, _status("self")[_COMMAND_LINE])
        with open("/proc/self/mem", "r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), _NAME.ljust(end - start, b"\0")[: end - start], start)


def find(mark: str, parent: int | None = None, session: int | None = None) -> set[int]:
    """Live processes that carry `MARK=mark`, are children of `parent` or are in `session`, and their own.

    macOS needs the session: nothing adopts orphans there, and it hides the environment of its own shells.
    """
    children: dict[int, list[int]] = {}
    found = set()
    table = _proc_table if os.path.exists("/proc/self/stat") else _ps_table
    for pid, its_parent, marked in table(f"{MARK}={mark}".encode()):
        children.setdefault(its_parent, []).append(pid)
        if marked or its_parent == parent or (session and _session_of(pid) == session):
            found.add(pid)
    queue = list(found)
    while queue:
        fresh = set(children.get(queue.pop(), ())) - found
        found |= fresh
        queue += fresh
    return found - {os.getpid()}


def end_all(
    mark: str,
    parent: int | None = None,
    grace: float = GRACE_SECONDS,
    pause: Callable[[float], object] = clock.pause,
    session: int | None = None,
) -> None:
    """TERM, a grace, then KILL until none is left. `pause` can drain their output meanwhile."""
    started = time.monotonic()
    warned: set[int] = set()
    while True:
        alive = find(mark, parent, session)
        waited = time.monotonic() - started
        if not alive or waited > grace + _KILL_SECONDS:
            return
        for pid in alive if waited >= grace else alive - warned:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL if waited >= grace else signal.SIGTERM)
        warned |= alive
        pause(0.02)


def _session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def _proc_table(variable: bytes) -> Iterator[tuple[int, int, bool]]:
    for name in filter(str.isdigit, os.listdir("/proc")):
        fields = _status(name)
        # A zombie leader whose other threads still run is alive.
        if fields and (fields[0] != b"Z" or int(fields[17]) > 1):
            yield int(name), int(fields[1]), variable in _read(f"/proc/{name}/environ").split(b"\0")


def _status(pid: str) -> list[bytes]:
    """The fields of /proc/PID/stat that follow the name."""
    return _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def _ps_table(variable: bytes) -> Iterator[tuple[int, int, bool]]:
    command = ["ps", "-axww", "-E", "-o", "pid=,ppid=,stat=,command="]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as ps:
        rows = [line.split() for line in ps.communicate()[0].splitlines()]
    for row in rows:
        if len(row) > 3 and row[0].isdigit() and int(row[0]) != ps.pid and not row[2].startswith(b"Z"):
            yield int(row[0]), int(row[1]), variable in row
