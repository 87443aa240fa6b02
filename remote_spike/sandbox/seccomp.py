"""Hand a command's network calls to its keeper, by a seccomp filter. It needs no privilege.

The keeper and its child use this, so it needs the standard library alone.
"""

from __future__ import annotations

import ctypes
import errno
import fcntl
import os
import socket
import struct
from typing import NamedTuple

_NAMES = ("seccomp", "socket", "connect", "bind", "listen", "sendto", "sendmsg", "sendmmsg")
# By processor: its number in a filter, and those of the calls above.
_PROCESSORS = {
    "x86_64": (0xC000003E, (317, 41, 42, 49, 50, 44, 46, 307)),
    "aarch64": (0xC00000B7, (277, 198, 203, 200, 201, 206, 211, 269)),
}
_ARCHITECTURE, _NUMBERS = _PROCESSORS.get(os.uname().machine, (0, ()))
_CALLS = dict(zip(_NAMES, _NUMBERS, strict=False))
_IO_URING_SETUP, _PIDFD_GETFD, _X32 = 425, 438, 0x40000000
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 1 << 3, 1 << 5
_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_RECEIVE, _SEND, _IS_VALID, _CONTINUE = 0xC0502100, 0xC0182101, 0x40082102, 1
_NOTICE = struct.Struct("QIIiIQ6Q")

libc = ctypes.CDLL(None, use_errno=True)


class Call(NamedTuple):
    id: int
    thread: int
    name: str
    arguments: tuple[int, ...]


def is_known_processor() -> bool:
    return bool(_CALLS) and struct.calcsize("P") == 8


def install() -> int:
    """Filter this process and all that it starts. Returns the descriptor on which their calls arrive."""
    program = ctypes.create_string_buffer(code := _assemble(_filter()))
    described = struct.pack("HP", len(code) // 8, ctypes.addressof(program))
    return checked(libc.syscall(_CALLS["seccomp"], _SET_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, described))


def receive(listener: int) -> Call:
    """Wait for the next call."""
    fcntl.ioctl(listener, _RECEIVE, notice := bytearray(_NOTICE.size))
    number, thread, _, call, _, _, *arguments = _NOTICE.unpack(notice)
    return Call(number, thread, _NAMES[_NUMBERS.index(call)], tuple(arguments))


def check_waiting(listener: int, call: Call) -> None:
    """Raise unless the caller still waits, so that its number cannot have passed to another process."""
    fcntl.ioctl(listener, _IS_VALID, struct.pack("Q", call.id))


def answer(listener: int, call: Call, result: int | None) -> None:
    """A negative `result` is an error's number. With None, the kernel makes the call as it was asked."""
    value, flags = result or 0, _CONTINUE * (result is None)
    fcntl.ioctl(listener, _SEND, struct.pack("QqiI", call.id, max(value, 0), min(value, 0), flags))


def copy_descriptor(process: int, fd: int) -> int:
    """`process` is a pidfd."""
    return checked(libc.syscall(_PIDFD_GETFD, process, ctypes.c_int(fd), 0))


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


_Line = tuple[int, int] | tuple[int, int, str]  # an instruction, its value, and where to go if that holds


def _filter() -> dict[str, list[_Line]]:
    """Blocks of instructions, by label. Offset 0 holds the call's number, and 4 the processor's."""

    def argument(number: int) -> _Line:
        return _LOAD, 16 + 8 * number

    def one_of(label: str, *values: int) -> list[_Line]:
        return [(_IF_EQUAL, value, label) for value in values]

    unsupported = (_RETURN, _FAIL | errno.EAFNOSUPPORT)
    return {
        # Another processor's calls have other numbers, and io_uring makes calls that no filter sees.
        "start": [(_LOAD, 4), *one_of("native", _ARCHITECTURE), (_RETURN, _FAIL | errno.ENOSYS)],
        "native": [
            (_LOAD, 0),
            (_IF_AT_LEAST, _X32, "missing"),
            *one_of("missing", _IO_URING_SETUP),
            *one_of("socket", _CALLS["socket"]),
            *one_of("sendto", _CALLS["sendto"]),
            *one_of(
                "notify", *(_CALLS[name] for name in ("connect", "bind", "listen", "sendmsg", "sendmmsg"))
            ),
            (_RETURN, _ALLOW),
        ],
        "sendto": [argument(5), *one_of("allow", 0), (_RETURN, _NOTIFY)],  # with no address, it is connected
        "socket": [
            argument(0),
            *one_of("allow", socket.AF_UNIX, socket.AF_NETLINK),
            *one_of("kind", socket.AF_INET, socket.AF_INET6),
            unsupported,
        ],
        "kind": [
            argument(1),
            (_AND, 0xF),
            *one_of("protocol", socket.SOCK_STREAM, socket.SOCK_DGRAM),
            unsupported,
        ],
        "protocol": [argument(2), *one_of("allow", 0, socket.IPPROTO_TCP, socket.IPPROTO_UDP), unsupported],
        "missing": [(_RETURN, _FAIL | errno.ENOSYS)],
        "notify": [(_RETURN, _NOTIFY)],
        "allow": [(_RETURN, _ALLOW)],
    }


def _assemble(blocks: dict[str, list[_Line]]) -> bytes:
    starts, lines = {}, list[_Line]()
    for label, block in blocks.items():
        starts[label] = len(lines)
        lines += block
    return b"".join(
        struct.pack("HBBI", line[0], starts[line[2]] - at - 1 if len(line) == 3 else 0, 0, line[1])
        for at, line in enumerate(lines)
    )
