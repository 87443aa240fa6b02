"""Run a script until it ends, is stopped or goes past a limit, and leave none of its processes behind."""

from __future__ import annotations

import contextlib
import os
import secrets
import selectors
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from remote_spike.host import processes
from remote_spike.host.logs import CappedLog
from remote_spike.model import debug
from remote_spike.model.debug import swallow
from remote_spike.model.limits import Limits
from remote_spike.portable.meter import Meter
from remote_spike.portable.results.result import CommandResult, Excess
from remote_spike.portable.stall import Stall
from remote_spike.replay.usage import Gauge, prelude

_TAIL_BYTES = 64 * 1024
_POLL_SECONDS = 0.05
_ENDING_SECONDS = 15
# Standard input starts as a socket to us. One byte down it tells a failed sandbox from a failed test.
_ANNOUNCE = "echo >&0; exec </dev/null\n"
_UNSTARTED = "it did not start"


class _Output:
    def __init__(self, pipe: int, log: CappedLog) -> None:
        self.pipe, self.log = pipe, log
        self.tail = b""
        self.count = 0
        self.closed = False
        os.set_blocking(pipe, False)

    def take(self) -> bool:
        try:
            data = os.read(self.pipe, 1024 * 1024)
        except BlockingIOError:
            return False
        self.log.write(data)
        self.tail = (self.tail + data)[-_TAIL_BYTES:]
        self.count += len(data)
        self.closed = not data
        return bool(data)


def run(
    prefix: Sequence[str],
    script: str,
    *,
    cwd: Path,
    environment: Mapping[str, str],
    timeout: float,
    log: Path,
    limits: Limits,
    gauge: Gauge,
    stop: threading.Event,
    silence: float | None,
    reports: Path,
    meter: Meter | None = None,
) -> CommandResult:
    """`prefix` ends all that the script started when that exits, at a TERM, and when we are killed.

    It has hung after `silence` seconds without progress; see `Stall`. It is `broken` if it never started.
    """
    mark = secrets.token_hex(8)
    alive = partial(processes.find, mark)
    stall = Stall(silence, str(reports), alive) if silence else None
    began = time.monotonic()
    log.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        capped = stack.enter_context(contextlib.closing(CappedLog(str(log), limits.log_bytes)))
        heard, announce = (end.detach() for end in socket.socketpair())
        pipe, sink = os.pipe()
        stack.callback(os.close, heard)
        stack.callback(os.close, pipe)
        try:
            child = subprocess.Popen(
                [*prefix, "/bin/sh", "-c", _ANNOUNCE + prelude(limits) + script],
                cwd=cwd,
                env={**environment, processes.MARK: mark},
                stdin=announce,
                stdout=meter.marks.fileno() if meter else sink,
                stderr=sink,
                start_new_session=True,
            )
        except OSError as error:
            return CommandResult(127, broken=_UNSTARTED, output=str(error))
        finally:
            os.close(announce)
            os.close(sink)
        if meter:
            stack.enter_context(meter.watching(child.pid))
        output = _Output(pipe, capped)
        try:
            cut = _follow(child, output, began + timeout, stop, stall, partial(gauge.excess, alive))
            seconds = time.monotonic() - began
        finally:
            _end(child, mark)
        for _ in range(16):  # more than a pipe holds, yet finite if some writer got away
            output.take()
        status = child.returncode if child.returncode >= 0 else 128 - child.returncode
        debug.log.info("%s: exit %d after %.2fs", log.name, status, seconds)
        return CommandResult(
            status,
            seconds,
            timed_out=cut == "timeout",
            broken=None if _announced(heard) else _UNSTARTED,
            output=output.tail.decode("utf-8", "replace"),
            hung=cut == "hang",
            longest_wait=stall.longest if stall else 0.0,
            over=cut if isinstance(cut, Excess) else gauge.on_disk(),
        )


def _follow(
    child: subprocess.Popen[bytes],
    output: _Output,
    deadline: float,
    stop: threading.Event,
    stall: Stall | None,
    excess: Callable[[], Excess | None],
) -> Literal["timeout", "hang"] | Excess | None:
    with selectors.DefaultSelector() as selector:
        selector.register(output.pipe, selectors.EVENT_READ)
        while child.poll() is None:
            if stop.is_set() or time.monotonic() >= deadline:
                return "timeout"
            if stall and stall.reached(output.count):
                return "hang"
            if over := excess():
                return over
            if output.closed:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(_POLL_SECONDS)
            elif selector.select(_POLL_SECONDS):
                output.take()
    return None


def _end(child: subprocess.Popen[bytes], mark: str) -> None:
    child.terminate()
    with swallow(subprocess.TimeoutExpired):
        child.wait(_ENDING_SECONDS)
    processes.end_all(mark, grace=0)  # for a test that has killed or stopped its keeper
    child.wait()


def _announced(pipe: int) -> bool:
    os.set_blocking(pipe, False)
    with contextlib.suppress(BlockingIOError):
        return bool(os.read(pipe, 1))
    return False
