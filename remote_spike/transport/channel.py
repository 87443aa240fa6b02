"""The fabric transport: fabric connects, and one raw channel carries the command."""

from __future__ import annotations

import logging
import threading
from collections.abc import Sequence
from typing import Any

import fabric
import paramiko
from paramiko.ssh_exception import IncompatiblePeer

from remote_spike.model.debug import log_swallowed, swallow
from remote_spike.model.errors import LinkDown, SpikeError
from remote_spike.portable.text import one_line
from remote_spike.transport.auth import Login
from remote_spike.transport.known_hosts import KnownHosts
from remote_spike.transport.process import ENDING_SECONDS, WRITE_BYTES, Stderr
from remote_spike.transport.prompts import Prompts
from remote_spike.transport.refusals import NeedsSsh
from remote_spike.transport.settings import Settings
from remote_spike.transport.stream import STALL_SECONDS
from remote_spike.transport.wire import VERSION, Wire

_WINDOW_BYTES = 16 * 1024 * 1024  # keeps a long, fast link full
_FAST_CIPHERS = ("aes128-gcm@openssh.com", "aes256-gcm@openssh.com")
_NEVER = 24 * 3600  # for paramiko's own time limits: the wire keeps ours
_FAILURES = (paramiko.SSHException, EOFError, OSError)
_SILENCE = logging.NullHandler()


class ChannelStream:
    def __init__(self, connection: Any, channel: paramiko.Channel, wire: Wire) -> None:
        self._connection = connection
        self._channel = channel
        self._wire = wire
        # The channel has a single timeout, which sending needs, so receiving waits on an event.
        channel.settimeout(STALL_SECONDS)
        self._readable = threading.Event()
        channel.in_buffer.set_event(self._readable)
        self._stderr = Stderr(self._read_stderr)

    def send(self, data: bytes) -> None:
        try:
            for start in range(0, len(data), WRITE_BYTES):
                self._channel.sendall(data[start : start + WRITE_BYTES])
        except _FAILURES as error:
            how = self._wire.failure or str(error) or "timed out"
            raise LinkDown(f"The host stopped taking data: {one_line(how)}.") from None

    def receive(self, timeout: float) -> bytes | None:
        if not self._readable.wait(timeout):
            return None
        try:
            return self._channel.recv(_WINDOW_BYTES)
        except _FAILURES as error:
            log_swallowed(error)
            return b""

    def ending(self) -> tuple[int | None, str]:
        self._channel.status_event.wait(ENDING_SECONDS)
        status = self._channel.exit_status
        return None if status < 0 else status, self._stderr.text()

    def close(self) -> None:
        self._wire.close()
        self._connection.transport.close()

    def _read_stderr(self, count: int) -> bytes:
        while True:
            try:
                return self._channel.recv_stderr(count)
            except TimeoutError:
                continue
            except _FAILURES as error:
                log_swallowed(error)
                return b""


class _HostKeyPolicy(paramiko.MissingHostKeyPolicy):
    """Paramiko is told of no keys, so every key is missing and comes here."""

    def __init__(self, known: KnownHosts, prompts: Prompts) -> None:
        self._known, self._prompts = known, prompts

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        self._known.check(key.asbytes(), self._prompts)
        self._prompts.time_limit.renew()


def open_channel(
    wire: Wire, settings: Settings, known: KnownHosts, prompts: Prompts, command: str, first: bytes
) -> ChannelStream:
    logging.getLogger("paramiko").addHandler(_SILENCE)  # or a failed banner prints a traceback
    connection = _connection(wire, settings, known, prompts)
    wire.wait()
    prompts.begin(settings.timeout)
    wire.time_limit = prompts.time_limit
    try:
        connection.open()
    except _FAILURES as error:
        if not isinstance(error, IncompatiblePeer) and (wire.failure or _is_hang_up(error)):
            raise wire.link_down() from None
        raise NeedsSsh(one_line(str(error))) from None
    try:
        channel = connection.transport.open_session(window_size=_WINDOW_BYTES, timeout=_NEVER)
        stream = ChannelStream(connection, channel, wire)
        _execute(channel, command)
    except _FAILURES as error:
        connection.transport.join(0.2)  # it closes its channels just before it calls itself inactive
        if wire.failure or not connection.transport.is_active():
            raise wire.link_down() from None
        raise SpikeError(
            "ssh_failed",
            f"{settings.login} let us in but refused to run a command: {one_line(str(error))}",
            "Use an account that has a shell.",
        ) from None
    wire.time_limit = None
    with swallow(LinkDown):  # the stream's ending says why
        stream.send(first)
    return stream


def _execute(channel: paramiko.Channel, command: str) -> None:
    try:
        channel.exec_command(command)
    except paramiko.SSHException:
        # Paramiko can mistake a command that ended at once for one that was refused.
        if channel.exit_status < 0:
            raise


def _is_hang_up(error: Exception) -> bool:
    words = ("protocol banner", "Negotiation failed", "No existing session")
    return not isinstance(error, paramiko.SSHException) or any(word in str(error) for word in words)


def _connection(wire: Wire, settings: Settings, known: KnownHosts, prompts: Prompts) -> Any:
    def make_transport(sock: Any, **options: Any) -> paramiko.Transport:
        transport = paramiko.Transport(sock, **options)
        transport.local_version = VERSION
        transport.banner_timeout = transport.handshake_timeout = _NEVER
        _choose_algorithms(transport.get_security_options(), settings, known)
        return transport

    connection = fabric.Connection(
        settings.host,
        user=settings.user,
        port=settings.port,
        # Fabric must read neither the SSH configuration, which it gets wrong, nor files of its own.
        config=fabric.Config(ssh_config=paramiko.SSHConfig(), lazy=True),
        forward_agent=False,
        connect_kwargs={},
    )
    connection.connect_kwargs = {
        "sock": wire,
        "transport_factory": make_transport,
        "auth_strategy": Login(settings, prompts),
        "compress": settings.is_on("Compression"),
    }
    connection.client.set_missing_host_key_policy(_HostKeyPolicy(known, prompts))
    return connection


def _choose_algorithms(options: paramiko.SecurityOptions, settings: Settings, known: KnownHosts) -> None:
    """Offer only what the configuration allows: fast ciphers first, and the host's known key types."""

    def allowed(key: str, ours: Sequence[str]) -> list[str]:
        theirs = settings.get(key)
        # Only ssh resolves a list that adds to or takes from its defaults.
        chosen = [name for name in ours if theirs[:1] in "+-^" or name in theirs.split(",")]
        if not chosen:
            raise NeedsSsh(f"it has none of the configured {key}")
        return chosen

    def is_new(algorithm: str) -> bool:
        return ("ssh-rsa" if algorithm.startswith("rsa-") else algorithm) not in known.key_types

    options.kex = allowed("KexAlgorithms", options.kex)
    options.digests = allowed("MACs", options.digests)
    options.ciphers = sorted(allowed("Ciphers", options.ciphers), key=lambda name: name not in _FAST_CIPHERS)
    options.key_types = sorted(allowed("HostKeyAlgorithms", options.key_types), key=is_new)
