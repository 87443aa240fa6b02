"""Landlock's three system calls. The keeper's child makes them, so this needs the standard library alone."""

from __future__ import annotations

import ctypes
import os
import stat
import struct
import sys
from typing import Any

# The same numbers on every processor that Linux runs on.
_CREATE, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH, _PR_SET_NO_NEW_PRIVS = 1, 1, 38

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER = 1, 2, 4, 8
_MAKE_DEVICE, _TRUNCATE, _IOCTL, _REACH_SOCKET = 1 << 6 | 1 << 11, 1 << 14, 1 << 15, 1 << 16
_ON_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL | _REACH_SOCKET
_RIGHTS = {"list": _READ_FOLDER, "read": _EXECUTE | _READ_FILE | _READ_FOLDER, "write": ~_MAKE_DEVICE}
_TCP = _SIGNALS_AND_ABSTRACT_SOCKETS = 3

# The version that first has each.
MOVES, TRUNCATION, TCP, SCOPES, SOCKET_PATHS = 2, 3, 4, 6, 9


def version() -> int:
    """0 where the kernel has no Landlock, or has it switched off."""
    try:
        return _call(_CREATE, None, 0, _ASK_VERSION) if sys.platform == "linux" else 0
    except OSError:
        return 0


def restrict(plan: dict[str, Any]) -> None:
    """Confine this process by the plan's `version`, `no_tcp`, and `grants` of a right on a path."""
    known = plan["version"]
    handled = _TRUNCATE - 1 | _TRUNCATE * (known >= TRUNCATION) | _REACH_SOCKET * (known >= SOCKET_PATHS)
    fields = struct.pack(
        "QQQ", handled, _TCP * plan["no_tcp"], _SIGNALS_AND_ABSTRACT_SOCKETS * (known >= SCOPES)
    )
    ruleset = _call(_CREATE, fields, len(fields), 0)
    for right, path in plan["grants"]:
        try:
            fd = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue  # what is not there needs no rule
        allowed = _RIGHTS[right] & handled & (-1 if stat.S_ISDIR(os.fstat(fd).st_mode) else _ON_FILES)
        _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", allowed, fd), 0)
        os.close(fd)
    ctypes.CDLL(None).prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _call(*arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    if (result := ctypes.CDLL(None, use_errno=True).syscall(*words)) < 0:
        raise OSError(f"Landlock refused: {os.strerror(ctypes.get_errno())}")
    return int(result)
