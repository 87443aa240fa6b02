"""One connection to the host program: start it, then trade frames under a read deadline."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Collection
from typing import Any

from isal import isal_zlib

from remote_spike.host.frames import HEARTBEAT_SECONDS, MARKER, Decoder, Frame, FrameError, encode
from remote_spike.job import programs
from remote_spike.model.debug import log, swallow
from remote_spike.model.errors import BadEvidence, HostLost, LinkDown, SpikeError
from remote_spike.model.limits import MB
from remote_spike.portable.text import last_lines, one_line, plain_output
from remote_spike.transport.dial import Dialer
from remote_spike.transport.stream import STALL_SECONDS

_FRAME_BYTES = 8 * MB
_GREETING_SECONDS = 30.0
_SLICE_SECONDS = 0.5
_LOGIN_REMEDY = (
    "Make `echo 'print(1)' | ssh HOST python3` print 1. That takes Python 3.8 or newer there, and login "
    "scripts that wait, exit or start another shell only when they are interactive."
)
_REMEDIES = {
    "host_disk_full": "Free some space there (`remote-spike gc TARGET`), or choose another --remote-root.",
    "host_error": "Choose a directory that you can write to with --remote-root.",
    "host_noexec": "Choose a directory on another disk with --remote-root.",
    "slurm_refused": "Check the options given with --slurm='…'.",
    "name_collision": "Rename one of them, or list it under exclude_paths.",
}


class Link:
    def __init__(self, dialer: Dialer, opening: dict[str, Any], withheld: Collection[str]) -> None:
        command, code = programs.server()
        # It writes zlib's format at almost four times the speed, and a first sync is bound by that.
        self._compress = isal_zlib.compress if opening["compress"] else None
        self._stream = dialer.open(command, code + encode(0, opening), withheld)
        self._decoder = Decoder(_FRAME_BYTES)
        self._noise: bytes | None = b""
        self._ids = itertools.count(1)
        self._sending = threading.Lock()
        self._closed = threading.Event()
        self.hello: dict[str, Any] = {}
        threading.Thread(target=self._beat, daemon=True).start()

    def request(self, head: dict[str, Any], body: bytes = b"") -> int:
        """Open a stream, and return the id that its replies will carry."""
        stream = next(self._ids)
        log.debug("request %d: %s", stream, head.get("op"))
        self.send(stream, head, body)
        return stream

    def send(self, stream: int, head: dict[str, Any], body: bytes = b"") -> None:
        data = encode(stream, head, body, self._compress)
        with self._sending:
            self._stream.send(data)

    def check_started(self) -> None:
        """After a failed send: a program that never started shows first as a broken pipe."""
        while self._noise is not None and (data := self._stream.receive(_SLICE_SECONDS)) is not None:
            if not data:
                raise self._why_ended()
            self._feed(data)

    def receive(self) -> Frame:
        """The next frame, heartbeats included. Silence is counted in slices, so sleep does not count."""
        silence = 0.0
        while (frame := self._next()) is None:
            data = self._stream.receive(_SLICE_SECONDS)
            if data == b"":
                raise self._why_ended()
            silence = 0.0 if data else silence + _SLICE_SECONDS
            if self.hello and silence > STALL_SECONDS:
                raise LinkDown("The host has gone silent.")
            if silence > _GREETING_SECONDS:
                raise LinkDown("The host let us in, but its python3 does not answer.", _LOGIN_REMEDY)
            self._feed(data or b"")
        if frame.head["op"] == "error":
            raise _refusal(frame.head)
        if frame.head["op"] == "hello":
            self.hello = frame.head
        return frame

    def close(self) -> None:
        self._closed.set()
        self._stream.close()

    def _next(self) -> Frame | None:
        try:
            return self._decoder.next()
        except FrameError as error:
            raise BadEvidence(f"The host broke the protocol: {error}.") from error

    def _feed(self, data: bytes) -> None:
        if self._noise is not None:
            before, marker, data = (self._noise + data).partition(MARKER)
            self._noise = None if marker else before[-4096:]
        self._decoder.feed(data)

    def _why_ended(self) -> SpikeError:
        status, errors = self._stream.ending()
        if status is None or (self._noise is None and "Traceback" not in errors):
            return LinkDown("The connection was cut.")
        said = last_lines(plain_output(errors or self._noise or b""), 6)
        if self._noise is None:
            return SpikeError(
                "host_error", f"The host program failed:\n{said}", "If it fails again, report this."
            )
        return SpikeError(
            "no_python",
            f"The host did not start python3 (exit {status}){f': {said}' if said else '.'}",
            _LOGIN_REMEDY,
        )

    def _beat(self) -> None:
        with swallow(SpikeError):
            while not self._closed.wait(HEARTBEAT_SECONDS):
                self.send(0, {"op": "beat"})


def _refusal(head: dict[str, Any]) -> SpikeError:
    code, detail = str(head.get("code")), one_line(str(head.get("detail")))[:2000]
    if code == "wiped":
        return HostLost(detail)
    code = code if code in _REMEDIES else "host_error"
    return SpikeError(code, detail, _REMEDIES[code])
