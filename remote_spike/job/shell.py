"""Home's end of `host.serve.shell`. It rides the job's one connection, whatever the transport."""

from __future__ import annotations

import threading
from collections.abc import Mapping

from remote_spike.job.job import Job
from remote_spike.job.link import Link
from remote_spike.job.stage import Stage
from remote_spike.job.terminal import Terminal
from remote_spike.model.debug import swallow
from remote_spike.model.errors import BadEvidence, LinkDown, SpikeError
from remote_spike.portable import files

_IDLE_SECONDS = 0.1


def open_shell(job: Job, script: str, env: Mapping[str, str]) -> int | None:
    """The script's exit code, or None if the workspace was removed from under it."""
    terminal = Terminal()
    request = {
        "op": "shell",
        "script": script,
        "env": {**env, **terminal.variables()},
        "size": terminal.size(),
        "stage": Stage("shell", []).request(job.home.limits)["stage"],
    }

    def converse(link: Link) -> int | None:
        try:
            with terminal.taken():
                return _converse(job, link, link.request(request), terminal)
        except LinkDown as error:  # a retry would run the command a second time
            raise SpikeError(error.code, f"{error.detail} The shell has ended.", error.remedy) from error

    return job.connection.attempt(converse)


def _converse(job: Job, link: Link, stream: int, terminal: Terminal) -> int | None:
    took, over = threading.Semaphore(), threading.Event()
    typist = threading.Thread(target=_send_input, args=(link, stream, terminal, took, over), daemon=True)
    typist.start()
    try:
        while True:
            frame = job.connection.receive(link)
            match frame.head if frame.stream == stream else None:
                case {"op": "output", "fd": 1 | 2 as fd}:
                    files.write_all(int(fd), frame.body)
                case {"op": "took"}:
                    took.release()
                case {"op": "exit", "code": None}:
                    return None
                case {"op": "exit", "code": int(code)} if 0 <= code < 256:
                    return code
                case {}:
                    raise BadEvidence("The host's answer is malformed.")
    finally:
        over.set()


def _send_input(
    link: Link, stream: int, terminal: Terminal, took: threading.Semaphore, over: threading.Event
) -> None:
    size = terminal.size()
    with swallow(SpikeError):  # the main thread meets the same broken link
        while not over.is_set():
            if (now := terminal.size()) != size and (size := now):
                link.send(stream, {"op": "size", "size": size})
            if not took.acquire(timeout=_IDLE_SECONDS):
                continue
            if (piece := terminal.read(_IDLE_SECONDS)) is None:
                took.release()
                continue
            link.send(stream, {"op": "input"}, piece)
            if not piece:
                return
