"""Try a sandbox on this machine, which may be of a kind on which nobody has run it yet."""

from __future__ import annotations

import os
import select
import shlex
import socket
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from remote_spike.host.processes import MARK
from remote_spike.portable.text import last_lines, one_line, plain_output
from remote_spike.sandbox.base import Layout, Sandbox

_SECONDS = 30
_DIAL = """
from _socket import *
import sys
own, client = socket(), socket()
own.bind(("127.0.0.1", 0))
own.listen()
client.connect(own.getsockname())
socket().connect_ex(("127.0.0.1", int(sys.argv[1])))
socket(AF_INET, SOCK_DGRAM).sendto(b"?", ("127.0.0.1", int(sys.argv[2])))
print("connected")
"""


def failure(sandbox: Sandbox) -> str | None:
    """What the sandbox got wrong, if anything."""
    with tempfile.TemporaryDirectory(prefix="spike-") as name:
        top = Path(name).resolve()
        layout = Layout(top / "home/project", top / "work/tree/project", top / "work", str(top / "home"))
        for folder in (
            layout.origin,
            layout.copy,
            *(layout.work / name for name in ("probe", "out", "cache")),
        ):
            folder.mkdir(parents=True)
        try:
            if sandbox.only_own_servers and not sandbox.own_network and (fault := _guard(sandbox, layout)):
                return f"cannot guard the network ({fault})"
            return _files(sandbox, layout) or (_tcp(sandbox, layout) if sandbox.can_forbid_tcp else None)
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"does not start ({error})"


def _files(sandbox: Sandbox, layout: Layout) -> str | None:
    planted, outside = Path(layout.home, "planted"), Path(layout.home, "outside")
    planted.write_text(secret := os.urandom(8).hex())
    said = _run(sandbox, layout, f"cat {shlex.quote(str(planted))}; echo > {shlex.quote(str(outside))}")
    if secret in said:
        return "let a planted file be read"
    return "let a file be written outside the copy" if outside.exists() else _ordinary(layout, said)


def _tcp(sandbox: Sandbox, layout: Layout) -> str | None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        # bash is on every system that has these sandboxes, and needs no other program to connect.
        connect = f"bash -c ': <>/dev/tcp/127.0.0.1/{server.getsockname()[1]}'"
        said = _run(sandbox, replace(layout, no_tcp=True), connect)
        return (
            "let a forbidden connection through"
            if select.select([server], [], [], 0)[0]
            else _ordinary(layout, said)
        )


def _guard(sandbox: Sandbox, layout: Layout) -> str | None:
    """A server of the command's own must answer, and none of ours may hear from it."""
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        words = [
            os.path.realpath(sys.executable),
            "-ISc",
            _DIAL,
            *(str(s.getsockname()[1]) for s in (tcp, udp)),
        ]
        said = _run(sandbox, replace(layout, needed=[Path(sys.base_prefix)]), f"{shlex.join(words)} 2>&1")
        if select.select([tcp, udp], [], [], 0)[0]:
            return "it let a forbidden connection through"
    return None if "connected" in said.split() else one_line(last_lines(said, 1))


def _run(sandbox: Sandbox, layout: Layout, script: str) -> str:
    """Afterwards an ordinary command leaves the file `done`."""
    (layout.copy / "done").unlink(missing_ok=True)
    script = f"{{ {script}; }} 2>/dev/null </dev/null; mkdir -p a && echo fine >a/b && mv a/b done"
    ours, theirs = socket.socketpair()
    with sandbox.enter(layout) as launch, ours, theirs:
        done = subprocess.run(
            [*launch.prefix, "/bin/sh", "-c", script],
            cwd=layout.copy,
            env={"PATH": os.defpath, MARK: os.urandom(8).hex(), **launch.variables},
            stdin=theirs.fileno(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_SECONDS,
            start_new_session=True,
        )
    return plain_output(done.stdout)


def _ordinary(layout: Layout, said: str) -> str | None:
    return (
        None if (layout.copy / "done").exists() else f"does not work here ({one_line(last_lines(said, 1))})"
    )
