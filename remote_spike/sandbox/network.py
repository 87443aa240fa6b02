"""The keeper's network guard: a command reaches what its own processes listen on, and nothing else.

Landlock's rules go by port, so they cannot tell a test's own server from the user's database. The keeper
makes each call itself, on its own copy of the socket and of the address: if it only checked them, another
thread could change either one afterwards. This needs the standard library alone.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import ipaddress
import os
import select
import socket
import struct
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from remote_spike.host import processes
from remote_spike.sandbox import seccomp
from remote_spike.sandbox.seccomp import Call, checked, libc

_INTERNET = (socket.AF_INET, socket.AF_INET6)
_MESSAGE = struct.Struct("PIPNPNi4x")  # the address, the pieces and the control data, each with its length
_CONTROL = struct.Struct("Nii")
_LONGEST_ADDRESS, _MOST_PIECES, _MOST_BYTES = 128, 1024, 2**20

_Address = ipaddress.IPv4Address | ipaddress.IPv6Address


class _Owned(NamedTuple):
    """A socket that one of the command's processes had when it was last seen."""

    inode: str
    link: str  # to it, under /proc
    hosts: tuple[_Address, ...]  # the addresses that it takes


class _Caller(contextlib.ExitStack):
    """The memory and the descriptors of a thread that waits in a call."""

    def __init__(self, listener: int, call: Call) -> None:
        super().__init__()
        self._listener, self._call = listener, call
        self.folder = f"/proc/{call.thread}"

    def __enter__(self) -> _Caller:
        with open(f"{self.folder}/status") as status:
            self.pid = next(int(line.split()[1]) for line in status if line.startswith("Tgid:"))
        self._process = self.keep(os.pidfd_open(self.pid))
        self._memory = self.keep(os.open(f"{self.folder}/mem", os.O_RDWR))
        seccomp.check_waiting(self._listener, self._call)
        return self

    def keep(self, fd: int) -> int:
        self.callback(os.close, fd)
        return fd

    def descriptor(self, fd: int) -> int:
        return self.keep(seccomp.copy_descriptor(self._process, fd))

    def read(self, at: int, count: int) -> bytes:
        return os.pread(self._memory, count, at) if at and count else b""

    def write(self, at: int, data: bytes) -> None:
        os.pwrite(self._memory, data, at)


class Guard:
    """A Unix socket in one of `folders` is the command's own, since nothing else writes there."""

    def __init__(self, listener: int, folders: Sequence[str]) -> None:
        self._listener = listener
        self._folders = tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)
        self._owned: dict[tuple[int, int | bytes], dict[str, _Owned]] = {}  # by kind, and port or name
        self._sinks: dict[int, socket.socket] = {}

    def serve(self) -> None:
        """Answer calls until the command has ended. Each gets a thread, since it may wait for another."""
        waiting = select.poll()
        waiting.register(self._listener, select.POLLIN)
        while waiting.poll()[0][1] & select.POLLIN:
            with contextlib.suppress(OSError):  # the caller has been killed
                call = seccomp.receive(self._listener)
                try:
                    threading.Thread(target=self._answer, args=(call,), daemon=True).start()
                except RuntimeError:
                    seccomp.answer(self._listener, call, -errno.EAGAIN)

    def _answer(self, call: Call) -> None:
        result: int | None
        with contextlib.ExitStack() as stack:
            try:
                caller = stack.push(_Caller(self._listener, call)).__enter__()
                own = socket.socket(fileno=caller.descriptor(call.arguments[0]))
                stack.callback(own.detach)
                result = self._make(call, caller, own)
            except OSError as error:
                result = -(error.errno or errno.EINVAL)
            except (ValueError, OverflowError, struct.error, StopIteration):
                result = -errno.EINVAL
        with contextlib.suppress(OSError):  # only now, or our copy would outlast a socket that is closed next
            seccomp.answer(self._listener, call, result)

    def _make(self, call: Call, caller: _Caller, own: socket.socket) -> int | None:
        _, first, second, third, *rest = call.arguments
        if call.name == "bind" and own.family not in _INTERNET:
            if (name := caller.read(first, min(second & 0xFFFF, _LONGEST_ADDRESS))[2:])[:1] == b"\0":
                self._note(call, caller, own, name)
            return None  # Landlock decides where a socket's file may be made
        if own.family in _INTERNET and call.name != "connect":
            with contextlib.suppress(PermissionError):  # it has a device already
                own.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")  # no other machine gets in
        try:
            if call.name == "listen":
                return checked(libc.listen(own.fileno(), ctypes.c_int(first)))
            if call.name == "sendmsg":
                return self._send_message(caller, own, first, second)
            if call.name == "sendmmsg":
                return self._send_messages(caller, own, first, second, third)
            at, length = rest if call.name == "sendto" else (first, second)
            address = caller.read(at, min(length & 0xFFFF, _LONGEST_ADDRESS))
            if call.name == "bind":
                return checked(libc.bind(own.fileno(), address, len(address)))
            address = self._allowed(caller, own, address, connecting=call.name == "connect")
            if call.name == "connect":
                return checked(libc.connect(own.fileno(), address, len(address)))
            return _send(own, address, caller.read(first, min(second, _MOST_BYTES)), b"", third)
        finally:
            if call.name == "listen" or own.type == socket.SOCK_DGRAM:
                self._note(call, caller, own)

    def _send_message(self, caller: _Caller, own: socket.socket, at: int, flags: int) -> int:
        name, name_length, pieces, count, control, control_length, _ = _MESSAGE.unpack(
            caller.read(at, _MESSAGE.size)
        )
        data = b""
        for start, length in struct.iter_unpack("PN", caller.read(pieces, 16 * min(count, _MOST_PIECES))):
            data += caller.read(start, min(length, _MOST_BYTES - len(data)))
        address = caller.read(name, min(name_length, _LONGEST_ADDRESS))
        extras = b"".join(_controls(caller, caller.read(control, min(control_length, 2**16))))
        return _send(own, address and self._allowed(caller, own, address), data, extras, flags)

    def _send_messages(self, caller: _Caller, own: socket.socket, at: int, count: int, flags: int) -> int:
        """The call may send fewer than it was given, and sends the first."""
        if count:
            caller.write(at + _MESSAGE.size, struct.pack("I", self._send_message(caller, own, at, flags)))
        return min(count, 1)

    def _allowed(
        self, caller: _Caller, own: socket.socket, address: bytes, *, connecting: bool = False
    ) -> bytes:
        """The address to use in place of this one. Raises as a machine with no such server would."""
        (family,) = struct.unpack_from("H", address)
        if own.family == socket.AF_NETLINK or (connecting and family == socket.AF_UNSPEC):
            return address
        if own.family == socket.AF_UNIX:
            return address[:2] + self._unix_name(caller, own, address[2:])
        if family not in _INTERNET:
            raise OSError(errno.EAFNOSUPPORT, "")
        host = _plain(ipaddress.ip_address(address[4:8] if family == socket.AF_INET else address[8:24]))
        host = _loopback(host.version) if host.is_unspecified else host
        if not host.is_loopback:
            raise OSError(errno.ENETUNREACH, "")
        if self._has(own.type, int.from_bytes(address[2:4], "big"), host):
            return address
        if own.type == socket.SOCK_STREAM:
            raise OSError(errno.ECONNREFUSED, "")
        return self._sink(own.family)

    def _unix_name(self, caller: _Caller, own: socket.socket, name: bytes) -> bytes:
        if name[:1] == b"\0":
            if self._has(own.type, name, None):
                return name
        else:
            path = os.fsdecode(name.partition(b"\0")[0]).replace("/proc/self/", f"{caller.folder}/", 1)
            found = (
                f"/proc/self/fd/{caller.keep(os.open(os.path.join(caller.folder, 'cwd', path), os.O_PATH))}"
            )
            if os.readlink(found).startswith(self._folders):
                return found.encode()
        raise OSError(errno.ECONNREFUSED, "")

    def _sink(self, family: int) -> bytes:
        """A datagram that nobody listens for is lost without an error, so it goes to a socket of ours."""
        host = _loopback(4 if family == socket.AF_INET else 6)
        sink = self._sinks.get(family) or self._sinks.setdefault(family, _bound(family, host))
        head = struct.pack("H", family) + struct.pack(">H", sink.getsockname()[1])
        return head + (host.packed + bytes(8) if host.version == 4 else bytes(4) + host.packed + bytes(4))

    def _note(self, call: Call, caller: _Caller, own: socket.socket, name: bytes | None = None) -> None:
        """Remember a socket that takes connections or datagrams, or that is about to be given `name`."""
        place, hosts = name or own.getsockname(), tuple[_Address, ...]()
        if own.family in _INTERNET:
            assert isinstance(place, tuple)
            hosts, place = (_plain(ipaddress.ip_address(place[0].partition("%")[0])),), place[1]
            is_both = str(hosts[0]) == "::" and not own.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY)
            hosts += (ipaddress.IPv4Address(0),) * is_both
        if isinstance(place, int | bytes):
            inode = f"socket:[{os.fstat(own.fileno()).st_ino}]"
            link = f"/proc/{caller.pid}/fd/{call.arguments[0] & 0xFFFFFFFF}"
            self._owned.setdefault((own.type, place), {})[inode] = _Owned(inode, link, hosts)

    def _has(self, kind: int, place: int | bytes, host: _Address | None) -> bool:
        """Whether one of the command's processes still has a socket that is bound there."""
        known = self._owned.get((kind, place), {})
        for each in list(known.values()):
            if host and not any(
                h == host or (h.is_unspecified and h.version == host.version) for h in each.hosts
            ):
                continue
            link = each.link if _target(each.link) == each.inode else _holder(each.inode)
            if link is None:
                known.pop(each.inode, None)
            elif host or self._is_named(link, place):
                known[each.inode] = each._replace(link=link)
                return True
        return False

    @staticmethod
    def _is_named(link: str, name: int | bytes) -> bool:
        """Binding a Unix socket is left to the kernel, and fails if a program of the user's has the name."""
        _, _, pid, _, fd = link.split("/")
        with open(os.pidfd_open(int(pid)), "rb", buffering=0) as process:
            own = socket.socket(fileno=seccomp.copy_descriptor(process.fileno(), int(fd)))
        with own:
            return bool(own.getsockname() == name)


def _send(own: socket.socket, address: bytes, data: bytes, control: bytes, flags: int) -> int:
    name, content, extras = (ctypes.create_string_buffer(each) for each in (address, data, control))
    piece = ctypes.create_string_buffer(struct.pack("PN", ctypes.addressof(content), len(data)))
    places = [ctypes.addressof(each) for each in (name, piece, extras)]
    message = _MESSAGE.pack(places[0] * bool(address), len(address), places[1], 1, places[2], len(control), 0)
    return checked(libc.sendmsg(own.fileno(), message, ctypes.c_int(flags | socket.MSG_NOSIGNAL)))


def _controls(caller: _Caller, control: bytes) -> Iterator[bytes]:
    """Those that are ours to send: descriptors, as our copies of them, and the size of UDP's segments."""
    while len(control) >= _CONTROL.size:
        length, level, kind = _CONTROL.unpack_from(control)
        end = socket.CMSG_SPACE(max(length - _CONTROL.size, 0))
        data, control = control[_CONTROL.size : length], control[end:]
        if (level, kind) == (socket.SOL_SOCKET, socket.SCM_RIGHTS):
            data = b"".join(
                struct.pack("i", caller.descriptor(fd)) for (fd,) in struct.iter_unpack("i", data)
            )
        elif level != socket.IPPROTO_UDP:  # the others could choose a route or a sender
            continue
        yield (_CONTROL.pack(socket.CMSG_LEN(len(data)), level, kind) + data).ljust(end, b"\0")


def _plain(host: _Address) -> _Address:
    """The JVM reaches 127.0.0.1 as ::ffff:127.0.0.1."""
    return (isinstance(host, ipaddress.IPv6Address) and host.ipv4_mapped) or host


def _loopback(version: int) -> _Address:
    return ipaddress.ip_address("127.0.0.1" if version == 4 else "::1")


def _bound(family: int, host: _Address) -> socket.socket:
    made = socket.socket(family, socket.SOCK_DGRAM)
    made.bind((str(host), 0))
    return made


def _target(link: str) -> str | None:
    with contextlib.suppress(OSError):
        return os.readlink(link)
    return None


def _holder(inode: str) -> str | None:
    """A link to this socket from any process of the command's: a daemon inherits it, and its parent exits."""
    for pid in processes.find("", os.getpid()):
        with contextlib.suppress(OSError):
            for link in (f"/proc/{pid}/fd/{fd}" for fd in os.listdir(f"/proc/{pid}/fd")):
                if _target(link) == inode:
                    return link
    return None
