"""From a route to a stream: choose the transport, connect, and start one command."""

from __future__ import annotations

import os
import threading
from collections.abc import Collection, Mapping

from remote_spike.model.debug import log, log_swallowed
from remote_spike.model.errors import LinkDown, SpikeError
from remote_spike.model.route import LOCAL, Route
from remote_spike.portable.text import some
from remote_spike.transport import options
from remote_spike.transport.keys import key_files
from remote_spike.transport.known_hosts import KnownHosts
from remote_spike.transport.openssh import has_safe_master, open_openssh
from remote_spike.transport.process import open_local
from remote_spike.transport.prompts import Prompts
from remote_spike.transport.refusals import NeedsSsh
from remote_spike.transport.settings import Settings, read_settings
from remote_spike.transport.stream import Ask, Stream
from remote_spike.transport.target import parse_target
from remote_spike.transport.wire import Wire


class Dialer:
    """Opens streams along one route. What it learns on the way is kept, in memory, for the next."""

    def __init__(self, route: Route, ask: Ask | None) -> None:
        self.route = route
        self.transport: str = LOCAL if route.is_local else route.transport or "fabric"
        self._target = None if route.is_local else parse_target(route)
        self.ask = ask
        self._known: tuple[Settings, Prompts] | None = None
        self._master_failed = False
        self._lock = threading.Lock()
        self.waiting = threading.Event()  # set once home has done its part, and only waits for the host

    def open(self, command: str, first: bytes = b"", withheld: Collection[str] = ()) -> Stream:
        """Start `command` and send it `first`. Only LinkDown is worth another try.

        The `withheld` variables reach it neither by inheritance nor through ssh's SendEnv.
        """
        env = {name: value for name, value in os.environ.items() if name not in withheld}
        try:
            if self._target is None:
                return open_local(command, first, env)
            with self._lock:
                if self._known is None:
                    settings = read_settings(self.route, self._target)
                    self._known = settings, Prompts(None if settings.is_on("BatchMode") else self.ask)
                settings, prompts = self._known
                try:
                    return self._connect(settings, prompts, command, first, env)
                except SpikeError as error:
                    if error.code == "auth_failed":
                        prompts.forget()
                    raise
        finally:
            self.waiting.set()

    def _connect(
        self, settings: Settings, prompts: Prompts, command: str, first: bytes, env: Mapping[str, str]
    ) -> Stream:
        if self.transport == "fabric":
            known = KnownHosts(settings)
            try:
                if not (settings.can_hand_over and _suits_ssh(settings, known)):
                    return self._open_fabric(settings, known, prompts, command, first)
            except NeedsSsh as reason:
                if not settings.can_hand_over:
                    raise
                log_swallowed(reason)
            log.info("using the system ssh; options set for it: %s", options.unhonoured(settings))
            self.transport = "openssh"
        if settings.ssh is None:
            raise SpikeError(
                "no_ssh", "There is no `ssh` on PATH.", "Install OpenSSH, or use --transport fabric."
            )
        self.waiting.set()
        share = has_safe_master(settings) and not self._master_failed
        try:
            return open_openssh(settings, prompts, command, first, share=share, env=env)
        except LinkDown:
            # A master can outlive its link by hours, so the next try goes the other way.
            self._master_failed = share
            raise

    def _open_fabric(
        self, settings: Settings, known: KnownHosts, prompts: Prompts, command: str, first: bytes
    ) -> Stream:
        if needed := options.indispensable(settings):
            raise NeedsSsh(f"the SSH configuration sets {some(needed)}")
        wire = Wire(settings)
        try:
            from remote_spike.transport.channel import open_channel  # slow, so it runs while the wire dials

            self.waiting.set()
            return open_channel(wire, settings, known, prompts, command, first)
        except BaseException:
            wire.close()
            raise


def _suits_ssh(settings: Settings, known: KnownHosts) -> bool:
    paths = [
        *settings.identity_files,
        *settings.files("UserKnownHostsFile"),
        settings.expand(settings.get("IdentityAgent")),
    ]
    return (
        bool(options.unhonoured(settings))
        or known.has_authority
        or has_safe_master(settings)
        or any(os.path.exists(f"{path}-cert.pub") for path in settings.identity_files)
        or any("%" in path for path in paths)
    )


def unattended_problem(route: Route) -> str | None:
    """Why this route would not authenticate with no terminal and no agent, as far as the key files tell."""
    if route.is_local:
        return None
    files = key_files(read_settings(route, parse_target(route)))
    given = [file for file in files if file.path == route.identity]
    files = given or files
    if any(file.works_unattended for file in files):
        return None
    remedy = "Give this host a key of its own without a passphrase, and name it with -i."
    if not files:
        return f"{route.target} has no key file, and a scheduled run has no SSH agent or terminal. {remedy}"
    return (
        f"The key for {route.target} ({some([file.path for file in files])}) needs a passphrase, a touch or "
        f"your SSH agent, and a scheduled run has none of them. {remedy}"
    )
