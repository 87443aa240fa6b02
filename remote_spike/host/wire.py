"""The host's end of the connection."""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import signal
import termios
import threading
import time
import zlib
from typing import Any

from remote_spike.host.frames import HEARTBEAT_SECONDS, Decoder, Frame, encode
from remote_spike.portable import files
from remote_spike.portable.clock import pause

# Past this silence home is asleep or cut off. It reconnects, so this process need not linger.
_SILENCE_SECONDS = 30
_FRAME_BYTES = 2**30


class Wire:
    def __init__(self, unread: bytes) -> None:
        self._decoder = Decoder(_FRAME_BYTES)
        self._decoder.feed(unread)
        # Frames get a descriptor of their own, so that a stray print cannot reach them.
        self._out = os.dup(1)
        os.dup2(2, 1)
        self._sending = threading.Lock()
        self.heard = time.monotonic()  # when the latest bytes came from home
        self.compress = True
        for work in (self._beat, self._end_on_silence):
            threading.Thread(target=work, daemon=True).start()

    def send(self, stream: int, head: dict[str, Any], body: bytes = b"") -> None:
        data = encode(stream, head, body, zlib.compress if self.compress else None)
        with self._sending:
            try:
                files.write_all(self._out, data)
            except OSError:
                raise EOFError from None

    def receive(self, timeout: float) -> Frame | None:
        """The next frame, or None if none is whole in time. Raises EOFError once home has hung up."""
        frame = self._decoder.next()
        if frame is None and select.select([0], [], [], timeout)[0]:
            data = os.read(0, 2**20)
            if not data:
                raise EOFError
            self.heard = time.monotonic()
            self._decoder.feed(data)
            frame = self._decoder.next()
        return frame

    def hand_over(self, command: list[str], environment: dict[str, str]) -> None:
        """Become another program, with this connection. Its last argument is what was read ahead, in hex."""
        with self._sending:
            os.dup2(self._out, 1)
            os.execve(command[0], [*command, self._decoder.unread.hex()], environment)

    def _beat(self) -> None:
        with contextlib.suppress(EOFError):
            while True:
                pause(HEARTBEAT_SECONDS)
                self.send(0, {"op": "beat"})

    def _end_on_silence(self) -> None:
        """Heartbeats that wait unread count too, so long work is cut short only if home has gone."""
        before = None
        while True:
            heard = (self.heard, fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
            if heard != before:
                signal.alarm(_SILENCE_SECONDS)
            before = heard
            pause(HEARTBEAT_SECONDS)
