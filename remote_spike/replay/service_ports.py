"""Which ports a spike's `service_cmd` listens on, and home's guard of them: see `portable.ports`."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from remote_spike.model.errors import SpikeError
from remote_spike.model.seal import Seal
from remote_spike.model.spike import Spike
from remote_spike.portable import ports
from remote_spike.portable.changes import Read
from remote_spike.tree.git import stays_inside

_USUAL = {
    "redis-server|valkey-server": 6379,
    "postgres|pg_ctl": 5432,
    "mysqld|mariadbd": 3306,
    "mongod": 27017,
    "memcached": 11211,
    r"http\.server|uvicorn|gunicorn|runserver": 8000,
}
_NUMBER = re.compile(r"(?<![\w./-])(\d{4,5})\b(?!\.\d)")
_PORT = re.compile(
    r"(?i)(?:(?:port|listen)\W{1,3}|\s-p ?|(?:localhost|127\.0\.0\.1|0\.0\.0\.0)\W{1,3})(\d{1,5})\b"
)
_NO_TCP = re.compile(r"""(?:listen_addresses ?= ?|-h )\\?['"]\\?['"]|--skip-networking""")
_LARGEST_SCRIPT = 100_000


@contextlib.contextmanager
def claimed(spike: Spike | None, tree: Path, give_up: Callable[[], bool]) -> Iterator[None]:
    """Hold the ports of the services in `tree`, once no other run of ours has them."""

    def script(path: str) -> bytes:
        fits = os.path.isfile(tree / path) and (tree / path).stat().st_size < _LARGEST_SCRIPT
        return (tree / path).read_bytes() if fits else b""

    wanted = _named(spike, script) if spike and spike.service_cmd else []
    with contextlib.closing(ports.Turns("home")) as turns:
        turns.take(wanted, give_up)
        for port in filter(ports.in_use, () if give_up() else wanted):
            raise refusal(port, "here")
        yield


def refusal(port: object, where: str) -> SpikeError:
    detail = f"service_cmd needs port {port}, which is in use {where}: the tests would reach that server."
    return SpikeError("port_in_use", detail, "Stop it, or give the spike's server another port.")


def of_seal(seal: Seal, read: Read) -> list[int]:
    def script(path: str) -> bytes:
        entry = seal.by_path.get(path)
        return read(entry) if entry and entry.size < _LARGEST_SCRIPT else b""

    return _named(seal.spike, script) if seal.spike.service_cmd else []


def _named(spike: Spike, script: Callable[[str], bytes]) -> list[int]:
    """Those in the command and in the variables and files that it names, or else its servers' usual ones."""
    command = spike.service_cmd or ""
    settings = [each for each in spike.test_env if re.search(rf"\${{?{each.partition('=')[0]}\b", command)]
    typed = "\n".join([command, *settings])
    paths = filter(stays_inside, map(os.path.normpath, re.findall(r"[\w./-]+", command)))
    scripts = (re.sub(r"(?m)^\s*#.*", "", script(path).decode(errors="replace")) for path in paths)
    text = "\n".join([typed, *scripts])
    found = {int(port) for port in (*_NUMBER.findall(typed), *_PORT.findall(text))}
    if not found and not _NO_TCP.search(text):
        found = {port for programs, port in _USUAL.items() if re.search(rf"\b(?:{programs})\b", text)}
    return sorted(port for port in found if 0 < port < 2**16)
