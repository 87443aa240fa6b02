"""Take one command's wall time or peak memory from outside, leaving out the build and services before it.

The script asks on a socket for leave to start the command, and marks its end there. No other process of the
run inherits that socket or can open it by a path. The last mark counts, so an early one gains nothing.
"""

from __future__ import annotations

import contextlib
import os
import select
import socket
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from remote_spike.portable import files
from remote_spike.portable.text import size

_PRINTED = "measured/stdout"  # in $SPIKE_OUT, below the reports so that it is not taken for one
_KEPT_BYTES = 2**16  # of each end of a long output
_SAMPLE_SECONDS = 0.002


@dataclass(frozen=True)
class Cost:
    """What one measured command took."""

    seconds: float
    peak_bytes: int  # 0 unless memory was asked for
    printed: str  # its standard output, with a digest in place of the middle of a long one

    def of(self, kind: str) -> float:
        """Seconds or bytes. A command that ends before it is seen has still cost something."""
        return max(round(self.seconds, 4), 0.001) if kind == "time" else max(self.peak_bytes, 2**20)


def amount(kind: str, cost: float) -> str:
    """Seconds or bytes, in words."""
    if kind == "memory":
        return size(cost)
    return f"{1000 * cost:.3g} ms" if cost < 0.9995 else f"{cost:.2f} s"


def script(preparation: Sequence[str], command: str) -> str:
    """For a shell whose standard output is `Meter.marks`. The arguments are lines of shell."""
    printed = f'"$SPIKE_OUT/{_PRINTED}"'
    return "\n".join(
        [
            "exec 9>&1 >&2",
            "{",
            *preparation,
            f'mkdir -p "$SPIKE_OUT/{os.path.dirname(_PRINTED)}"',
            "} 9>&-",
            "echo >&9; read -r _ <&9",
            f"({command}) 9>&- >{printed}",
            'status=$?; echo >&9; exit "$status"',
            "",
        ]
    )


class Meter:
    """For one run of a `script`. `kind` is "time" or "memory": looking at memory would disturb the time."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._heard, self.marks = socket.socketpair()
        self._seconds: float | None = None
        self._peak = 0

    @contextlib.contextmanager
    def watching(self, launched: int) -> Iterator[None]:
        """`launched` is the process that runs the script, or starts its sandbox. End it before leaving."""
        self.marks.close()
        listener = threading.Thread(target=self._listen, args=(launched,), daemon=True)
        listener.start()
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                self._heard.shutdown(socket.SHUT_RDWR)
            listener.join()
            self._heard.close()

    def cost(self, out: str) -> Cost | None:
        """None unless the command got to its end. `out` is its $SPIKE_OUT."""
        if self._seconds is None:
            return None
        return Cost(self._seconds, self._peak, _printed(f"{out}/{_PRINTED}"))

    def _listen(self, launched: int) -> None:
        with contextlib.suppress(OSError):  # the script was ended
            if not self._heard.recv(1):
                return
            command = _Processes(launched) if self._kind == "memory" else None
            began = time.monotonic()
            self._heard.send(b"\n")
            while True:
                if select.select([self._heard], [], [], _SAMPLE_SECONDS if command else None)[0]:
                    if not self._heard.recv(1):
                        return
                    self._seconds = time.monotonic() - began
                elif command:
                    self._peak = max(self._peak, command.memory())


def _printed(path: str) -> str:
    """Nothing, if the command has put a link or a pipe in place of the file or its folder."""
    with contextlib.suppress(OSError):
        status = os.lstat(path)
        if files.kind_of(status) == "file" and not os.path.islink(os.path.dirname(path)):
            with open(path, "rb") as file:
                content = file.read(2 * _KEPT_BYTES)
                if status.st_size > len(content):
                    content = _abridged(file.fileno(), path, status.st_size)
            return content.decode("utf-8", "backslashreplace")
    return ""


def _abridged(fd: int, path: str, length: int) -> bytes:
    head = os.pread(fd, _KEPT_BYTES, 0).rpartition(b"\n")[0]
    tail = os.pread(fd, _KEPT_BYTES, length - _KEPT_BYTES).partition(b"\n")[2]
    digest = files.measure(files.read(path))[1].encode()
    return b"%s\n(a long output, whose SHA-256 is %s)\n%s" % (head, digest, tail)


class _Process(NamedTuple):
    started: int
    pid: int
    parent: int
    name: bytes
    resident: int = 0  # bytes, where there is no /proc to ask


class _Processes:
    """Those that a command is about to start. What is there already, such as a service, is none of them."""

    def __init__(self, launched: int) -> None:
        self._table = _process_table({})
        self._own: set[int] = set()
        # The script's shell is the eldest child of each program that confines it. Its parent adopts orphans.
        shell = self._table.get(launched)
        while shell and os.path.basename(shell.name) != b"sh":
            shell = min((each for each in self._table.values() if each.parent == shell.pid), default=None)
        self._parents = {shell.pid, shell.parent} if shell else {launched}

    def memory(self) -> int:
        """The most that they hold together now, or that one of them has held so far, in bytes."""
        self._look()
        if not os.path.exists("/proc/self/status"):
            return sum(self._table[pid].resident for pid in self._own)
        # A page that several share is divided among them, which is slow to work out.
        shares = [figure(pid, "smaps_rollup", b"Pss:") for pid in self._own if len(self._own) > 1]
        return 1024 * max([sum(shares), *(figure(pid, "status", b"VmHWM:") for pid in self._own)])

    def _look(self) -> None:
        earlier, self._table = self._table, _process_table(self._table)
        self._own.intersection_update(self._table)
        for each in sorted(self._table[pid] for pid in self._table.keys() - earlier.keys()):
            if each.parent in self._parents or each.parent in self._own:
                self._own.add(each.pid)


def _process_table(known: dict[int, _Process]) -> dict[int, _Process]:
    """Every process, with the parent that it had when it was first seen."""
    if not os.path.exists("/proc/self/status"):
        listing = subprocess.run(["ps", "-axo", "pid=,ppid=,rss=,comm="], capture_output=True).stdout
        rows = (line.split(None, 3) for line in listing.splitlines())
        found = [_Process(0, int(r[0]), int(r[1]), r[-1], 1024 * int(r[2])) for r in rows]
        return {each.pid: each for each in found}
    table = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(IndexError):  # it has just ended
            table[pid] = known.get(pid) or _described(pid)
    return table


def _described(pid: int) -> _Process:
    name, _, rest = files.read_or_empty(f"/proc/{pid}/stat").partition(b"(")[2].rpartition(b")")
    fields = rest.split()
    return _Process(int(fields[19]), pid, int(fields[1]), name)


def figure(pid: int, file: str, label: bytes) -> int:
    """The number after this label in one of a process's files in /proc, or 0. Sizes are in kilobytes."""
    words = files.read_or_empty(f"/proc/{pid}/{file}").partition(b"\n" + label)[2].split(None, 1)
    return int(words[0]) if words else 0
