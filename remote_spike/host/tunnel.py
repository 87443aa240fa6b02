"""Carry the agent's model requests to home, and the replies back, over the job's one connection.

The agent's listener outlives any connection, and may be on another node, so the two meet in files:

relay/ID/request   a JSON line and the body
         reply     an HTTP response, written at offsets, so that a later connection can carry on
         done      the reply is whole
         home      a link that names the controller which took the request
relay/NAME.lock    locked while that controller is connected
relay/home.heard   touched whenever home is heard from
relay/home.back    touched when home is heard from after a silence

The listener removes the folder once the agent has its answer, or has hung up.
"""

from __future__ import annotations

import contextlib
import json
import os
import threading
import time

from remote_spike.host.frames import HEARTBEAT_SECONDS, Frame
from remote_spike.host.layout import JobFolder, locked
from remote_spike.host.wire import Wire
from remote_spike.portable import files

SPOOL = "relay"
HEARD, BACK = "home.heard", "home.back"
POLL_SECONDS = 0.02
LARGEST_REQUEST = 2**26


def error_reply(status: int, why: str) -> bytes:
    """The relay's own refusal, in a shape that each provider's clients can quote."""
    error = {"type": "relay_error", "code": status, "message": f"remote-spike relay: {why}"}
    body = json.dumps({"type": "error", "error": error})
    head = f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\nConnection: close"
    return f"HTTP/1.1 {status} Refused\r\n{head}\r\n\r\n{body}".encode()


class Tunnel:
    """From home come `listen`, `reply` and `done`. To home go `piece`, `request` and `gone`."""

    def __init__(self, job: JobFolder, wire: Wire) -> None:
        self._spool = job.path(SPOOL)
        self._wire = wire

    def take(self, frame: Frame) -> None:
        """A `tunnel` frame from home."""
        head = frame.head
        if head["do"] == "listen":
            threading.Thread(target=self._listen, args=(head["home"], set(head["open"])), daemon=True).start()
            return
        with contextlib.suppress(OSError):  # the agent has hung up
            name = os.path.join(self._spool, head["id"], head["do"])
            with open(os.open(name, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.seek(head.get("offset", 0))
                file.write(frame.body)

    def _listen(self, home: str, known: set[str]) -> None:
        announced: set[str] = set()
        lock, heard = None, None
        with contextlib.suppress(EOFError):
            while True:
                with contextlib.suppress(OSError):  # nothing listens yet, or a request has just gone
                    lock = lock or os.open(f"{self._spool}/{home}.lock", os.O_RDWR | os.O_CREAT, 0o600)
                    files.try_lock(lock)  # on each round, as an earlier link of this home's may linger
                    if heard != (latest := self._wire.heard):
                        is_back = heard is None or latest - heard > 2 * HEARTBEAT_SECONDS
                        for name in (BACK, HEARD) if is_back else (HEARD,):
                            files.write(f"{self._spool}/{name}", [b"\n"])
                        heard = latest
                    present = {name for name in os.listdir(self._spool) if "." not in name}
                    for name in (known | announced) - present:
                        self._send("gone", name)
                    known &= present
                    announced &= present
                    for name in present - announced:
                        if self._claim(name, home):
                            self._announce(name, whole=name not in known)
                            announced.add(name)
                time.sleep(POLL_SECONDS)

    def _claim(self, name: str, home: str) -> bool:
        """Two controllers may follow one run, and only one may pay for an answer."""
        link = f"{self._spool}/{name}/home"
        if not os.path.exists(f"{self._spool}/{name}/request"):
            return False
        with contextlib.suppress(FileExistsError):
            os.symlink(home, link)
        holder = os.readlink(link)
        if holder != home and not locked(f"{self._spool}/{holder}.lock"):
            os.unlink(link)
        return holder == home

    def _announce(self, name: str, whole: bool) -> None:
        folder = f"{self._spool}/{name}"
        for piece in files.read(f"{folder}/request") if whole else ():
            self._send("piece", name, piece)
        self._send("request", name, have=os.path.getsize(f"{folder}/reply"))

    def _send(self, do: str, name: str, body: bytes = b"", **more: int) -> None:
        self._wire.send(0, {"op": "tunnel", "do": do, "id": name, **more}, body)
