"""Keep `service_cmd` off a port that is in use, on either machine.

Its server would fail, perhaps unseen, and the tests would go on to use whatever listens there. Our own runs
take turns, by a lock for each port. Home and host have a lock each, since one machine may be both: a host
holds its lock while it waits for home's baseline.
"""

from __future__ import annotations

import contextlib
import errno
import os
import socket
from typing import Callable, Iterable, Literal

from remote_spike.portable.clock import pause
from remote_spike.portable.files import try_lock

Side = Literal["home", "host"]

REFUSED = "port-in-use"  # the report of a step whose services were not started; it holds the port

_ADDRESSES = {"127.0.0.1": socket.AF_INET, "": socket.AF_INET, "::1": socket.AF_INET6}
_POLL_SECONDS = 0.1


class Turns:
    """The locks that one holder has. A process that it forks shares them."""

    def __init__(self, side: Side) -> None:
        self._side = side
        self.locks: dict[int, int] = {}

    def open(self, ports: Iterable[int]) -> None:
        """Before a fork, so that what the child takes stays taken for as long as either lives."""
        for port in set(ports) - self.locks.keys():
            with contextlib.suppress(OSError):  # without a turn, a port that is in use is still refused
                self.locks[port] = _open_lock(self._side, port)

    def take(self, ports: Iterable[int], give_up: Callable[[], object]) -> None:
        """Wait until no other run of ours has these ports. `give_up` is asked while one has."""
        other: Side = "host" if self._side == "home" else "home"
        self.open(ports := sorted(ports))
        for port in filter(self.locks.__contains__, ports):
            while not try_lock(self.locks[port]) or (_is_taken(other, port) and in_use(port)):
                if give_up():
                    return
                pause(_POLL_SECONDS)

    def close(self) -> None:
        while self.locks:
            os.close(self.locks.popitem()[1])


def in_use(port: int) -> bool:
    """Found by binding, so that the server there sees nothing of us."""
    for address, family in _ADDRESSES.items():
        try:
            with socket.socket(family) as trial:
                trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                trial.bind((address, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return True
    return False


def _open_lock(side: Side, port: int) -> int:
    """A port belongs to the whole machine, and any account can lock a folder that it can read."""
    path = f"/tmp/remote-spike-{side}-port-{port}"
    with contextlib.suppress(FileExistsError):
        os.mkdir(path)
        os.chmod(path, 0o755)
    return os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)


def _is_taken(side: Side, port: int) -> bool:
    with contextlib.suppress(OSError):
        fd = _open_lock(side, port)
        try:
            return not try_lock(fd)
        finally:
            os.close(fd)
    return False
