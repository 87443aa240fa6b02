"""Short ways to configure, connect and run a little Python on the test host."""

import contextlib
import subprocess
from pathlib import Path

import pytest

from remote_spike.model.errors import SpikeError
from remote_spike.model.route import Route
from remote_spike.transport.dial import Dialer
from tests.support.ssh import default_kind, has_mount_namespaces

needs_sshd = pytest.mark.skipif(default_kind() != "openssh", reason="needs OpenSSH's sshd")
needs_namespaces = pytest.mark.skipif(not has_mount_namespaces(), reason="needs a mount namespace")
MARK = b"<started>"


class Person:
    """Gives scripted answers in order, and keeps the questions."""

    def __init__(self, *answers):
        self.answers, self.asked = list(answers), []

    def __call__(self, question, secret):
        self.asked.append((question, secret))
        return self.answers.pop(0)


def configure(server, *lines, without=()):
    """Put `lines` before the server's client configuration, so that they win."""
    kept = [line for line in server.config.read_text().splitlines() if line.split()[0] not in without]
    server.config.write_text("\n".join([*lines, *kept]) + "\n")


def dialer(server, transport=None, ask=None, *, port=None, **route):
    target = f"{server.user}@127.0.0.1:{port or server.port}"
    return Dialer(Route(target, str(server.config), transport=transport, **route), ask)


def start(dialling, program):
    source = f"import os,sys\nos.write(1,{MARK})\n{program}".encode()
    command = f"python3 -I -S -c 'import sys;exec(sys.stdin.buffer.read({len(source)}))'"
    return contextlib.closing(dialling.open(command, source))


def read_all(stream):
    pieces = []
    while piece := stream.receive(30):
        pieces.append(piece)
    assert piece == b""
    return b"".join(pieces)


def read_to_mark(stream):
    seen = b""
    while not seen.endswith(MARK):
        piece = stream.receive(30)
        assert piece
        seen += piece


def output(dialling, program):
    with start(dialling, program) as stream:
        return read_all(stream).partition(MARK)[2].decode().strip()


def connects(dialling):
    """The transport that got through."""
    assert output(dialling, "print(6 * 7)") == "42"
    return dialling.transport


def refusal(dialling):
    with pytest.raises(SpikeError) as caught:
        connects(dialling)
    assert caught.value.remedy
    return caught.value


def keygen(*arguments):
    subprocess.run(["ssh-keygen", "-q", *arguments], check=True, capture_output=True)


def public(key):
    return Path(f"{key}.pub").read_text()


def new_key(server, *arguments, passphrase=""):
    """Make the server take only a new key, and the client offer only that one."""
    key = server.directory / "new key"
    keygen("-f", key, "-N", passphrase, *(arguments or ("-t", "ed25519")))
    server.authorized_keys.write_text(public(key))
    configure(server, f'IdentityFile "{key}"', without=["IdentityFile"])
    return key
