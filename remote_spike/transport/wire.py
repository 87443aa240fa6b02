"""The TCP connection under the fabric transport. It keeps every time limit, since paramiko's have gaps."""

from __future__ import annotations

import contextlib
import socket
import threading
import time
from concurrent.futures import Future

from remote_spike.model.debug import swallow
from remote_spike.model.errors import LinkDown
from remote_spike.transport.prompts import TimeLimit
from remote_spike.transport.settings import Settings
from remote_spike.transport.stream import STALL_SECONDS

VERSION = "SSH-2.0-remote_spike"
_GREETING = f"{VERSION}\r\n".encode()
_POLL_SECONDS = 0.5
_FAMILIES = {"inet": socket.AF_INET, "inet6": socket.AF_INET6}


class Wire:
    """As much of a socket as paramiko uses. It dials and greets at once, in the background.

    That hides two round trips behind the import of paramiko, whose own copy of the greeting is dropped.
    """

    def __init__(self, settings: Settings) -> None:
        self.time_limit: TimeLimit | None = None  # set while connecting
        self.failure: str | None = None  # how the network failed, if it did
        self._settings = settings
        self._dialled: Future[socket.socket] = Future()
        self._greeted = self._closed = False
        threading.Thread(target=self._dial, daemon=True).start()

    def wait(self) -> None:
        try:
            self._socket = self._dialled.result(self._settings.timeout)
        except (OSError, UnicodeError) as error:
            self.failure = getattr(error, "strerror", None) or str(error) or "timed out"
            raise self.link_down() from None

    def link_down(self) -> LinkDown:
        where = f"{self._settings.host} port {self._settings.port}"
        return LinkDown(f"Cannot reach {where}: {self.failure or 'the connection was closed'}.")

    def _dial(self) -> None:
        try:
            self._dialled.set_result(_connect(self._settings))
        except (OSError, UnicodeError) as error:
            self._dialled.set_exception(error)

    def settimeout(self, _seconds: float) -> None:
        """Paramiko would wake ten times a second to see if it was closed; `close` wakes it instead."""

    def recv(self, count: int) -> bytes:
        if self.time_limit and not self.time_limit.left:
            raise self._fail(f"no answer within {self.time_limit.seconds:g} seconds")
        try:
            data = self._socket.recv(count)
        except TimeoutError:
            raise
        except OSError as error:
            raise self._fail(error.strerror) from None
        if not data:
            raise self._fail("the connection was closed")
        return data

    def send(self, data: bytes) -> int:
        if not self._greeted:
            self._greeted = True
            return len(_GREETING)
        deadline = time.monotonic() + STALL_SECONDS
        while time.monotonic() < deadline:
            try:
                return self._socket.send(data)
            except TimeoutError:
                continue
            except OSError as error:
                raise self._fail(error.strerror) from None
        raise self._fail("the host stopped taking data")

    def close(self) -> None:
        self._closed = True
        self._dialled.add_done_callback(_hang_up)

    def _fail(self, how: str | None) -> EOFError:
        if not self._closed:
            self.failure = self.failure or how or "the connection failed"
        self.close()
        return EOFError(how)


def _connect(settings: Settings) -> socket.socket:
    family = _FAMILIES.get(settings.get("AddressFamily"), socket.AF_UNSPEC)
    addresses = socket.getaddrinfo(settings.host, settings.port, family, socket.SOCK_STREAM)
    failure = OSError("the name has no address")
    for family, kind, protocol, _, address in addresses:
        try:
            with contextlib.ExitStack() as on_failure:
                connection = on_failure.enter_context(socket.socket(family, kind, protocol))
                # A dead IPv6 route must leave time for IPv4.
                connection.settimeout(settings.timeout / min(len(addresses), 4))
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connection.connect(address)
                connection.sendall(_GREETING)
                connection.settimeout(_POLL_SECONDS)
                on_failure.pop_all()
                return connection
        except OSError as error:
            failure = error
    raise failure


def _hang_up(dialled: Future[socket.socket]) -> None:
    if not dialled.exception():
        with dialled.result() as connection, swallow(OSError):
            connection.shutdown(socket.SHUT_RDWR)
