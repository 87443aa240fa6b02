"""The relay's loopback address. It lives with the agent, so a dropped link only delays an answer.

It trades requests and replies with `tunnel` through files, which that module describes.
"""

from __future__ import annotations

import contextlib
import hmac
import json
import os
import re
import select
import socket
import socketserver
import threading
import time
from http.server import BaseHTTPRequestHandler
from typing import Iterator

from remote_spike.host.agent.rate_limits import Limit
from remote_spike.host.frames import HEARTBEAT_SECONDS
from remote_spike.host.tunnel import HEARD, LARGEST_REQUEST, POLL_SECONDS, error_reply
from remote_spike.portable import files

_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key")
_TELLING_BYTES = 4096


class Listener(socketserver.ThreadingTCPServer):
    """It listens until this process ends."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, spool: str, limit: Limit) -> None:
        os.makedirs(spool, 0o700, exist_ok=True)
        super().__init__(("127.0.0.1", 0), _Handler)
        self.spool, self.limit = spool, limit
        self.token = f"spike-relay-{os.urandom(24).hex()}"
        self.unanswered: list[float] = []  # when each was asked, if neither it nor a later one has its reply
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def variables(self, wanted: dict[str, str]) -> dict[str, str]:
        """`wanted`, with {url} and {token} filled in."""
        url = f"http://127.0.0.1:{self.server_address[1]}"
        filled = {name: value.format(url=url, token=self.token) for name, value in wanted.items()}
        direct = ",".join(
            filter(None, [os.environ.get("NO_PROXY") or os.environ.get("no_proxy"), "127.0.0.1"])
        )
        return {**filled, "NO_PROXY": direct, "no_proxy": direct}

    def last(self, sign: str) -> float:
        """When home was last `tunnel.HEARD`, or came `tunnel.BACK`."""
        with contextlib.suppress(OSError):
            return os.stat(f"{self.spool}/{sign}").st_mtime
        return 0

    def handle_error(self, *_: object) -> None:
        """A client that hangs up is no news for the agent's log."""


class _Handler(BaseHTTPRequestHandler):
    server: Listener
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: object, **__: object) -> None:
        pass

    def _serve(self) -> None:
        self.close_connection = True
        if not self._has_token():
            self._refuse(401, "That is not this run's token.")
            return
        try:
            body = b"".join(self._body())
        except ValueError:
            self._refuse(413, "The request is malformed or too large.")
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        headers = {name: value for name, value in headers.items() if name not in _KEY_HEADERS}
        head = json.dumps({"method": self.command, "path": self.path, "headers": headers})
        folder = os.path.join(self.server.spool, os.urandom(8).hex())
        try:
            files.write(f"{folder}/reply", [])
            files.write(f"{folder}/draft", [head.encode(), b"\n", body])
            os.rename(f"{folder}/draft", f"{folder}/request")
            self._pass_on_reply(folder)
        finally:
            files.remove(folder)

    do_GET = do_POST = do_HEAD = do_PUT = do_PATCH = do_DELETE = _serve

    def _has_token(self) -> bool:
        offered = [self.headers.get(name, "").rpartition(" ")[2] for name in _KEY_HEADERS]
        offered += re.findall(r"[?&]key=([^&]*)", self.path)
        return any(hmac.compare_digest(each.encode(), self.server.token.encode()) for each in offered)

    def _refuse(self, status: int, why: str) -> None:
        self.wfile.write(error_reply(status, why))
        # Closing on unread data would reset the connection before the client has read this.
        self.connection.shutdown(socket.SHUT_WR)
        self.connection.settimeout(2)
        while self.connection.recv(2**16):
            pass

    def _body(self) -> Iterator[bytes]:
        chunked, room = "chunked" in self.headers.get("transfer-encoding", "").lower(), LARGEST_REQUEST
        while True:
            line = self.rfile.readline(100).partition(b";")[0] if chunked else b""
            size = int(line, 16) if chunked else int(self.headers.get("content-length", 0))
            if not 0 <= size <= room:
                raise ValueError(size)
            room -= size
            yield self.rfile.read(size)
            if not chunked or not self.rfile.readline(100) or not size:
                return

    def _pass_on_reply(self, folder: str) -> None:
        offset, start, asked = 0, b"", time.time()
        self.server.unanswered.append(asked)
        while True:
            done = os.path.exists(f"{folder}/done")
            for piece in files.read(f"{folder}/reply", offset):
                if offset < _TELLING_BYTES:
                    start += piece[:_TELLING_BYTES]
                    self._note(start.decode("utf-8", "replace"))
                self.wfile.write(piece)
                offset += len(piece)
            if done or self._hung_up():
                # An agent may hang up at the last event of a stream. It gave up only if home fell silent.
                if offset and time.time() - self.server.last(HEARD) < 2 * HEARTBEAT_SECONDS:
                    self.server.unanswered = [each for each in self.server.unanswered if each > asked]
                return

    def _note(self, reply: str) -> None:
        """Whatever the agent makes of a refusal, the reply itself says that it is a limit, and until when."""
        if self.command != "POST" or "count" in self.path.rpartition("/")[2]:
            return
        if reply.startswith("HTTP/1.1 200"):
            self.server.limit.answer()
        elif reply.startswith("HTTP/1.1 429"):
            self.server.limit.complaint("The model's server answered 429.", reply)

    def _hung_up(self) -> bool:
        with contextlib.suppress(OSError):
            waiting = select.select([self.connection], [], [], POLL_SECONDS)[0]
            return bool(waiting) and not self.connection.recv(2**16)
        return True
