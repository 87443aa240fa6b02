"""The messages of SSH authentication, as calls that return the server's reply.

Paramiko's own calls spend a second round trip on each attempt, cannot ask whether a key would do before
it is unlocked, and prompt from the network thread. This is the one module that leans on its internals.
"""

from __future__ import annotations

import queue
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from paramiko import Message, PKey, common

from remote_spike.transport.keys import key_type

if TYPE_CHECKING:
    AuthOnlyHandler = Any
else:
    from paramiko.auth_handler import AuthOnlyHandler


@dataclass(frozen=True)
class Reply:
    """Success; or a `question` that belongs to the method; or the `methods` that can go on."""

    success: bool = False
    question: Message | None = None
    methods: tuple[str, ...] = ()
    partial: bool = False


class UserAuth(AuthOnlyHandler):  # type: ignore[misc]
    """Every call raises EOFError once the connection has ended."""

    def __init__(self, transport: Any, user: str) -> None:
        super().__init__(transport)
        self.username = user
        self.goodbye = ""  # what the server said if it hung up
        self._service_accepted = False
        self._inbox: queue.SimpleQueue[tuple[int, Message]] = queue.SimpleQueue()
        transport.auth_handler = self
        transport._parse_disconnect = self._parse_disconnect
        # The first attempt follows without waiting for the answer to this.
        self._send(common.cMSG_SERVICE_REQUEST, lambda message: message.add_string("ssh-userauth"))

    def none(self) -> Reply:
        return self.send_auth_request(self.username, "none")

    def offer_password(self, password: str) -> Reply:
        return self._request("password", False, password)

    def would_take(self, public: bytes) -> Reply:
        """A `question` in the reply means yes."""
        kind = key_type(public)
        return self._request("publickey", False, self._algorithm(kind), public)

    def key(self, key: PKey) -> Reply:
        self._algorithm(key.get_name())
        reply: Reply = self.auth_publickey(self.username, key)
        return reply

    def interactive(self) -> Reply:
        return self._request("keyboard-interactive", "", "")

    def respond(self, answers: Sequence[str]) -> Reply:
        self._send(common.cMSG_USERAUTH_INFO_RESPONSE, lambda message: message.add(len(answers), *answers))
        return self._reply()

    def send_auth_request(
        self, username: str, method: str, finish_message: Callable[[Message], object] | None = None
    ) -> Reply:
        def fill(message: Message) -> None:
            message.add(username, "ssh-connection", method)
            if finish_message:
                finish_message(message)

        self.auth_method = method
        self._send(common.cMSG_USERAUTH_REQUEST, fill)
        return self._reply()

    def _request(self, method: str, *fields: Any) -> Reply:
        return self.send_auth_request(self.username, method, lambda message: message.add(*fields))

    def _algorithm(self, kind: str) -> str:
        # The hashes that the server takes with RSA arrive, at the latest, before it accepts the service.
        if kind == "ssh-rsa" and not self.transport.server_extensions and not self._service_accepted:
            self._next()
        return str(self._finalize_pubkey_algorithm(kind))

    def _send(self, kind: bytes, fill: Callable[[Message], object]) -> None:
        message = Message()
        message.add_byte(kind)
        fill(message)
        self.transport._send_message(message)

    def _next(self) -> tuple[int, Message]:
        while True:
            alive = self.transport.is_active()
            try:
                kind, message = self._inbox.get(alive, 0.1)
            except queue.Empty:
                if not alive:
                    raise EOFError from None
            else:
                self._service_accepted = True
                return kind, message

    def _reply(self) -> Reply:
        kind, message = self._next()
        while kind == common.MSG_SERVICE_ACCEPT:
            kind, message = self._next()
        if kind == common.MSG_USERAUTH_FAILURE:
            return Reply(methods=tuple(message.get_list()), partial=message.get_boolean())
        return Reply(success=True) if kind == common.MSG_USERAUTH_SUCCESS else Reply(question=message)

    @property
    def _handler_table(self) -> dict[int, Callable[[Message], None]]:
        replies = (
            common.MSG_SERVICE_ACCEPT,
            common.MSG_USERAUTH_SUCCESS,
            common.MSG_USERAUTH_FAILURE,
            common.MSG_USERAUTH_INFO_REQUEST,
        )
        table: dict[int, Callable[[Message], None]] = {kind: partial(self._post, kind) for kind in replies}
        return table | {common.MSG_USERAUTH_BANNER: self._parse_userauth_banner}

    def _post(self, kind: int, message: Message) -> None:
        if self.authenticated:
            return
        if kind == common.MSG_USERAUTH_SUCCESS:
            self._parse_userauth_success(message)
        self._inbox.put((kind, message))

    def _parse_disconnect(self, message: Message) -> None:
        message.get_int()
        self.goodbye = message.get_binary().decode("utf-8", "replace")
