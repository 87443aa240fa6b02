"""Logging in over fabric: keys that need no question first, then what the server offers."""

from __future__ import annotations

import os
import socket
from collections.abc import Iterator

import paramiko
from paramiko.agent import AgentSSH

from remote_spike.model.debug import swallow
from remote_spike.portable.text import one_line
from remote_spike.transport import refusals
from remote_spike.transport.keys import KeyFile, key_files
from remote_spike.transport.prompts import PERSON_SECONDS, Prompts
from remote_spike.transport.settings import Settings
from remote_spike.transport.userauth import Reply, UserAuth

_SWITCHES = {
    "publickey": "PubkeyAuthentication",
    "keyboard-interactive": "KbdInteractiveAuthentication",
    "password": "PasswordAuthentication",
    "gssapi-with-mic": "GSSAPIAuthentication",
    "hostbased": "HostbasedAuthentication",
}
_MOST_ROUNDS = 10  # of questions in one keyboard-interactive attempt


class _Agent(AgentSSH):
    """The agent that IdentityAgent names. One that is missing or dead holds no keys."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.connection = socket.socket(socket.AF_UNIX)
        named = settings.get("IdentityAgent", "SSH_AUTH_SOCK")
        path = os.environ.get(named) if named == "SSH_AUTH_SOCK" else settings.expand(named)
        if path and path != "none":
            with swallow(OSError, paramiko.SSHException):
                self.connection.settimeout(settings.timeout)
                self.connection.connect(path)
                self._connect(self.connection)  # type: ignore[attr-defined]
                self.connection.settimeout(PERSON_SECONDS)  # it may ask its owner before it signs


class Login:
    """The `auth_strategy` of one connection."""

    def __init__(self, settings: Settings, prompts: Prompts) -> None:
        self._settings = settings
        self._prompts = prompts
        preferred = settings.get("PreferredAuthentications", ",".join(_SWITCHES)).split(",")
        self._enabled = [name for name in preferred if name in _SWITCHES and settings.is_on(_SWITCHES[name])]
        self._offered = tuple(_SWITCHES)  # until the server says
        self._tries = range(int(settings.get("NumberOfPasswordPrompts", "3")))
        self._refused: list[str] = []
        self._needs: list[str] = []
        self._only_ssh: list[str] = []  # ways in that fabric lacks
        self._keys_spent = False

    def authenticate(self, transport: paramiko.Transport) -> None:
        self._server = UserAuth(transport, self._settings.user)
        agent = _Agent(self._settings)
        try:
            if self._succeeds(agent):
                return
        except EOFError:
            if "authentication fail" not in self._server.goodbye.lower():
                raise
            if not self._keys_spent and self._settings.can_hand_over:
                raise refusals.NeedsSsh("the host allows fewer attempts than there are keys") from None
            self._needs.append(one_line(self._server.goodbye))
        finally:
            agent.connection.close()
        tried = f"it refused {', '.join(self._refused)}" if self._refused else "there is no key that it takes"
        why = "; ".join([tried, *dict.fromkeys(self._needs)])
        raise refusals.auth_failed(self._settings.login, why, could_ask=self._prompts.can_ask)

    def _succeeds(self, agent: _Agent) -> bool:
        files = key_files(self._settings) if "publickey" in self._enabled else []
        held = {key.asbytes(): key for key in agent.get_keys()} if "publickey" in self._enabled else {}
        locked = [file for file in files if file.encrypted and file.public not in held]
        if self._keys(files, held):
            return True
        keys_had_a_turn = self._can("publickey")
        if self._note(self._server.none()):
            return True
        self._hand_over_if_ssh_has_more()
        if any(self._locked_key(file) for file in locked):
            return True
        self._keys_spent = True
        for method in self._enabled:
            ask = {"password": self._password, "keyboard-interactive": self._interactive}.get(method)
            if ask and any(self._can(method) and ask() for _ in self._tries):
                return True
        # A server that wants a password first offers keys only now.
        return not keys_had_a_turn and (self._keys(files, held) or any(map(self._locked_key, locked)))

    def _can(self, method: str) -> bool:
        return method in self._offered and method in self._enabled

    def _note(self, reply: Reply, what: str = "") -> bool:
        self._prompts.time_limit.renew()
        if reply.methods:
            self._offered = reply.methods
        if what and not (reply.success or reply.partial) and what not in self._refused:
            self._refused.append(what)
        return reply.success

    def _hand_over_if_ssh_has_more(self) -> None:
        self._only_ssh += [method for method in ("gssapi-with-mic", "hostbased") if self._can(method)]
        if self._only_ssh and self._settings.can_hand_over:
            raise refusals.NeedsSsh(f"it cannot use {self._only_ssh[0]}")
        self._needs += [f"only --transport openssh can use {what}" for what in self._only_ssh]

    def _keys(self, files: list[KeyFile], held: dict[bytes, paramiko.AgentKey]) -> bool:
        return any(self._can("publickey") and self._key(*key) for key in self._ready_keys(files, held))

    def _ready_keys(
        self, files: list[KeyFile], held: dict[bytes, paramiko.AgentKey]
    ) -> Iterator[tuple[str, paramiko.PKey]]:
        """Keys that need no question, likeliest first: each wrong one costs a round trip."""
        for file in sorted(
            files, key=lambda file: (file.path != self._settings.route.identity, file.public not in held)
        ):
            if file.in_hardware:
                self._only_ssh.append(file.path)
            elif file.works_unattended:
                try:
                    yield file.path, file.load()
                except (ValueError, NotImplementedError):
                    self._only_ssh.append(file.path)
            elif file.public in held:
                yield file.path, held[file.public]
        configured = {file.public for file in files}
        for public, key in held.items():
            if key.name.startswith("sk-") or "-cert-" in key.name:
                self._only_ssh.append(f"the agent's {key.name} key")
            elif public not in configured and not self._settings.is_on("IdentitiesOnly"):
                yield f"the agent's key {one_line(key.comment)}".strip(), key

    def _key(self, name: str, key: paramiko.PKey) -> bool:
        if isinstance(key, paramiko.AgentKey):
            # Signing may need the owner's consent, so wait for that as for an answer.
            sign = key.sign_ssh_data
            key.sign_ssh_data = self._prompts.time_limit.paused()(sign)  # type: ignore[method-assign]
        try:
            return self._note(self._server.key(key), name)
        except (OSError, paramiko.SSHException):  # no signature that both sides know, or the agent said no
            self._only_ssh.append(name)
            return False

    def _locked_key(self, file: KeyFile) -> bool:
        if not self._can("publickey") or file.in_hardware:
            return False
        if file.public and not (reply := self._server.would_take(file.public)).question:
            return self._note(reply, file.path)
        for _ in self._tries:
            passphrase = self._prompts.answer(f"Enter passphrase for key '{file.path}': ")
            if not passphrase:
                break
            try:
                key = file.load(passphrase)
            except ValueError:
                continue
            except NotImplementedError:
                raise refusals.NeedsSsh(f"it cannot read {file.path}") from None
            return self._key(file.path, key)
        self._needs.append(f"{file.path} needs its passphrase")
        return False

    def _password(self) -> bool:
        password = self._prompts.answer(f"{self._settings.login}'s password: ")
        if password is None:
            self._needs.append("it asks for a password")
            return False
        reply = self._server.offer_password(password)
        if reply.question:
            self._needs.append("the password has expired")
        return self._note(reply, "the password")

    def _interactive(self) -> bool:
        if not self._prompts.can_ask:
            self._needs.append("it asks for a password or a code")
            return False
        reply = self._server.interactive()
        if not reply.question:  # it has nothing to ask, and would not on another try
            self._enabled = [method for method in self._enabled if method != "keyboard-interactive"]
            return self._note(reply)
        for _ in range(_MOST_ROUNDS):
            if not reply.question:
                break
            reply = self._server.respond(self._answers(reply.question))
        return self._note(reply, "the answers")

    def _answers(self, request: paramiko.Message) -> list[str]:
        def text() -> str:
            return request.get_binary().decode("utf-8", "replace")

        title, instructions, _language = text(), text(), text()
        answers = []
        for _ in range(min(request.get_int(), _MOST_ROUNDS)):
            # The login in front shows that the host is asking, whatever its words claim.
            question = "\n".join(filter(None, (title, instructions, text())))
            secret = not request.get_boolean()
            answers.append(self._prompts.answer(f"({self._settings.login}) {question}", secret=secret) or "")
            title = instructions = ""
        return answers
