"""A user's own command in the workspace, with or without a terminal. It ends with its connection."""

from __future__ import annotations

import contextlib
import fcntl
import os
import queue
import select
import signal
import struct
import subprocess
import termios
import threading
from typing import Any, Callable

from remote_spike.host import processes
from remote_spike.host.frames import Frame
from remote_spike.host.layout import JobFolder
from remote_spike.portable import files

_WATCH_SECONDS = 0.1
_PIECE_BYTES = 2**16


class Shell:
    """From home come `input`, empty at its end, and `size`. To home go `took`, `output` and then `exit`."""

    def __init__(
        self, job: JobFolder, request: dict[str, Any], variables: dict[str, str], reply: Callable[..., None]
    ) -> None:
        self._job = job
        self._reply = reply
        # Under the job's own mark, it would be ended whenever one of the job's steps is.
        self._mark = f"{job.id}-shell-{os.getpid()}"
        self._typed: queue.Queue[bytes] = queue.Queue()
        self._has_terminal = request["size"] is not None
        if self._has_terminal:
            self._input, terminal = os.openpty()
            self._resize(request["size"])
            theirs, self._outputs = [terminal] * 3, {self._input: 1}
        else:
            (stdin, self._input), (out, stdout), (err, stderr) = os.pipe(), os.pipe(), os.pipe()
            theirs, self._outputs = [stdin, stdout, stderr], {out: 1, err: 2}
        self._child = subprocess.Popen(
            ["/bin/sh", "-c", request["script"]],
            cwd=job.workspace,
            env={**variables, **request["env"], processes.MARK: self._mark},
            stdin=theirs[0],
            stdout=theirs[1],
            stderr=theirs[2],
            start_new_session=True,
            preexec_fn=self._in_child,
        )
        for fd in set(theirs):
            os.close(fd)
        for work in (self._feed, self._report):
            threading.Thread(target=work, daemon=True).start()

    def take(self, frame: Frame) -> None:
        if frame.head["op"] == "size":
            self._resize(frame.head["size"])
        else:
            self._typed.put(frame.body)

    def close(self) -> None:
        processes.end_all(self._mark, grace=0.5)

    def _in_child(self) -> None:
        for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):  # on `local`, home may be ignoring them
            signal.signal(number, signal.SIG_DFL)
        if self._has_terminal:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    def _resize(self, size: list[int]) -> None:
        fcntl.ioctl(self._input, termios.TIOCSWINSZ, struct.pack("4H", *size, 0, 0))

    def _feed(self) -> None:
        """Home sends the next piece once this one is taken, so input never piles up here."""
        with contextlib.suppress(OSError, EOFError):  # it reads no more, or home has gone
            for piece in iter(self._typed.get, b""):
                files.write_all(self._input, piece)
                self._reply({"op": "took"})
            if not self._has_terminal:
                os.close(self._input)

    def _report(self) -> None:
        with contextlib.suppress(EOFError):
            while self._child.poll() is None and self._job.exists():
                self._pass_on(_WATCH_SECONDS)
            code = self._child.returncode
            processes.end_all(self._mark, grace=0.5, pause=self._pass_on)
            while self._pass_on(0):
                pass
            self._reply({"op": "exit", "code": 128 - code if code and code < 0 else code})

    def _pass_on(self, timeout: float) -> bool:
        if not self._outputs:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(timeout)
            return False
        ready = select.select(list(self._outputs), [], [], timeout)[0]
        for fd in ready:
            piece = b""
            with contextlib.suppress(OSError):  # how a terminal says that its last user has gone
                piece = os.read(fd, _PIECE_BYTES)
            if piece:
                self._reply({"op": "output", "fd": self._outputs[fd]}, piece)
            else:
                del self._outputs[fd]
        return bool(ready)
