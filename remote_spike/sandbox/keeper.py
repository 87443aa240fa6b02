"""The parent of a command that has no process namespace of its own. It ends all that the command started
when that exits, when it is told to stop, or when remote-spike is gone.

It runs as a program of its own, outside the confinement, with only the standard library at hand.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import sys
import threading
from typing import Any

from remote_spike.host import processes

_TOP = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_START = f"import sys; sys.path.append({_TOP!r}); from {__name__} import main; main()"
_NOT_STARTED = 126


def prefix(ruleset: str = "") -> list[str]:
    """`ruleset` is a file for `landlock_rules.restrict`, if the command is to run under Landlock.

    If it has `sockets`, the folders of the command's own, the keeper also guards the network.
    """
    return [sys.executable, "-I", "-S", "-c", _START, ruleset]


def main() -> None:
    ruleset, *command = sys.argv[1:]
    processes.adopt_orphans()
    plan, (ours, theirs) = {}, socket.socketpair()
    if ruleset:
        with open(ruleset) as file:
            plan = json.load(file)
    if not (child := os.fork()):
        _become(command, plan, theirs)
    theirs.close()
    if plan.get("sockets"):
        _guard_network(child, ours, plan["sockets"])
    status = -int(signal.SIGTERM)
    with contextlib.suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, _interrupt_once)
        threading.Thread(target=_stop_with_home, daemon=True).start()
        while (ended := os.wait())[0] != child:
            pass
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        status = os.waitstatus_to_exitcode(ended[1])
    processes.end_all(os.environ[processes.MARK], os.getpid(), grace=0, session=child)
    os._exit(status if status >= 0 else 128 - status)


def _guard_network(child: int, link: socket.socket, folders: list[str]) -> None:
    """The child sends the number of its filter's descriptor, and waits until we have a copy of that."""
    from remote_spike.sandbox import network, seccomp

    try:
        listener = seccomp.copy_descriptor(os.pidfd_open(child), int(link.recv(16)))
    except (OSError, ValueError) as error:
        print(f"The network cannot be guarded: {error}", file=sys.stderr)
        link.close()
        return
    threading.Thread(target=network.Guard(listener, folders).serve, daemon=True).start()
    link.send(b"\n")


def _become(command: list[str], plan: dict[str, Any], link: socket.socket) -> None:
    try:
        os.setsid()
        for number in (
            signal.SIGPIPE,
            signal.SIGXFSZ,
        ):  # Python ignores these, and a program would inherit that
            signal.signal(number, signal.SIG_DFL)
        if plan:
            from remote_spike.sandbox import landlock_rules, seccomp

            landlock_rules.restrict(plan)
            if plan["sockets"]:
                link.send(b"%d" % seccomp.install())
                if not link.recv(1):
                    os._exit(_NOT_STARTED)
        os.execv(command[0], command)
    except OSError as error:
        print(error, file=sys.stderr)
    os._exit(_NOT_STARTED)


def _interrupt_once(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def _stop_with_home() -> None:
    """Standard input is a socket to home, which writes nothing to it."""
    with contextlib.suppress(OSError):
        os.read(0, 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
