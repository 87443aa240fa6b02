"""The transport that runs the system ssh."""

from __future__ import annotations

import contextlib
import os
import selectors
import socket
from collections.abc import Mapping

from remote_spike.model.debug import swallow
from remote_spike.model.errors import LinkDown
from remote_spike.transport import refusals
from remote_spike.transport.askpass import Askpass
from remote_spike.transport.process import ProcessStream
from remote_spike.transport.prompts import Prompts, TimeLimit
from remote_spike.transport.settings import Settings, ssh_flags

# ConnectTimeout ends with the banner, and ssh's own account of a timeout says more than ours.
_LOGIN_SECONDS = 3
_ALWAYS = {
    "ClearAllForwardings": "yes",
    "ControlMaster": "no",
    "PermitLocalCommand": "no",
    "RemoteCommand": "none",
    "Tunnel": "no",
    "ConnectionAttempts": "1",
    "LogLevel": "INFO",  # its messages are how failures are told apart
    "ServerAliveInterval": "30",  # ends an ssh that outlives a killed controller on a dead link
}
# Only an ssh that printed one of these understands it.
_WHERE_KNOWN = {
    "ForkAfterAuthentication": "no",
    "GSSAPIDelegateCredentials": "no",
    "SessionType": "default",
    "StdinNull": "no",
}
_FORWARDS = ("ForwardAgent", "ForwardX11", "RemoteForward")


def has_safe_master(settings: Settings) -> bool:
    """Is a ControlMaster open that forwards nothing? Sharing one that does would keep its forwards alive."""
    is_open = settings.is_on("ControlPath") and os.path.exists(settings.expand(settings.get("ControlPath")))
    return is_open and not any(settings.is_on(key) for key in _FORWARDS)


def open_openssh(
    settings: Settings, prompts: Prompts, command: str, first: bytes, *, share: bool, env: Mapping[str, str]
) -> ProcessStream:
    """Return once the command has printed or ended, so that ssh's own failures are raised here."""
    prompts.begin(settings.timeout + _LOGIN_SECONDS)
    with contextlib.closing(Askpass(prompts)) as askpass, contextlib.ExitStack() as on_failure:
        environment = {**env, **askpass.environment}
        if not settings.get("SessionType"):
            environment.setdefault("DISPLAY", ":")  # an old ssh uses SSH_ASKPASS only with a display
        stream = ProcessStream(_arguments(settings, prompts, command, share), environment, is_ssh=True)
        on_failure.callback(stream.close)
        unsent = _await_output(stream, askpass, first, prompts.time_limit)
        if unsent is None:
            raise LinkDown(f"{settings.login} did not answer within {settings.timeout} seconds.")
        if _has_ended(stream.stdout):
            status, stderr = stream.ending()
            if status is None:
                raise refusals.from_ssh(stderr, settings.login, could_ask=prompts.can_ask)
        with swallow(LinkDown):  # the stream's ending says why
            stream.send(unsent)
        on_failure.pop_all()
        return stream


def _arguments(settings: Settings, prompts: Prompts, command: str, share: bool) -> list[str]:
    options = _ALWAYS | {key: value for key, value in _WHERE_KNOWN.items() if settings.get(key)}
    options["ConnectTimeout"] = str(settings.timeout)
    if not settings.is_on("StrictHostKeyChecking"):
        options["StrictHostKeyChecking"] = "accept-new"  # `no` would let a changed key through
    if not prompts.can_ask:
        options["BatchMode"] = "yes"
    if share:
        # If the master was started with -A, sshd shows that agent to all of its sessions.
        command = f"env -u SSH_AUTH_SOCK {command}"
    else:
        options["ControlPath"] = "none"
    flags = ["-T", "-a", "-x", *(f"-o{key}={value}" for key, value in options.items())]
    flags += ssh_flags(settings.route, settings.target)
    return [settings.ssh or "ssh", *flags, "--", settings.target.host, command]


def _await_output(stream: ProcessStream, askpass: Askpass, unsent: bytes, limit: TimeLimit) -> bytes | None:
    """Feed ssh and answer it until stdout stirs. Returns what is left to send, or None if time ran out."""
    with selectors.DefaultSelector() as selector:
        selector.register(stream.stdout, selectors.EVENT_READ)
        selector.register(stream.stdin, selectors.EVENT_WRITE)
        # A selector may not watch a named pipe on macOS, so the questions are polled.
        while limit.left:
            ready = [key.fileobj for key, _ in selector.select(0.05)]
            if stream.stdout in ready:
                return unsent
            askpass.serve()
            if stream.stdin in ready:
                try:
                    sent = stream.stdin.send(unsent)
                except OSError:
                    sent = len(unsent)
                unsent = unsent[sent:]
                if unsent:
                    limit.renew()
                else:
                    selector.unregister(stream.stdin)
    return None


def _has_ended(stdout: socket.socket) -> bool:
    try:
        return not stdout.recv(1, socket.MSG_PEEK)
    except OSError:
        return True
