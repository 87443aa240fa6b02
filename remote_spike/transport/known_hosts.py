"""Host keys, checked and recorded as ssh does it. Fabric alone would accept any key."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import hmac
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from remote_spike.model.debug import swallow
from remote_spike.portable.files import read_or_empty
from remote_spike.transport import refusals
from remote_spike.transport.keys import key_type
from remote_spike.transport.prompts import Prompts
from remote_spike.transport.settings import Settings

_REVOKED, _AUTHORITY = "@revoked", "@cert-authority"


@dataclass(frozen=True)
class _Entry:
    file: str
    marker: str
    hosts: str
    key: bytes

    def is_for(self, name: str) -> bool:
        if self.hosts.startswith("|1|"):
            with contextlib.suppress(ValueError):
                return self.hosts == _hashed(name, base64.b64decode(self.hosts.split("|")[2]))
            return False
        hits = [pattern for pattern in self.hosts.split(",") if _matches(pattern.removeprefix("!"), name)]
        return bool(hits) and not any(pattern.startswith("!") for pattern in hits)


class KnownHosts:
    """What the user's and the system's files say about one host."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._own_files = settings.files("UserKnownHostsFile")
        files = self._own_files + settings.files("GlobalKnownHostsFile")
        # A space in ssh's list may also part two names, and a file that is missed would hide a change.
        files += [word for file in files if " " in file for word in file.split()]
        entries = [entry for file in files for entry in _read(file)]
        alias = settings.get("HostKeyAlias").lower()
        bare = alias or settings.host.lower()
        self._name = bare if alias or settings.port == 22 else f"[{bare}]:{settings.port}"
        self._named = [entry for entry in entries if entry.is_for(self._name) and not entry.marker]
        # With no entry for the port, ssh lets one for the bare name vouch for a key, but not condemn it.
        self._trusted = self._named or [entry for entry in entries if not entry.marker and entry.is_for(bare)]
        marked = [
            entry for entry in entries if entry.marker and (entry.is_for(self._name) or entry.is_for(bare))
        ]
        self._revoked = {entry.key for entry in marked if entry.marker == _REVOKED}
        self.has_authority = any(entry.marker == _AUTHORITY for entry in marked)

    @property
    def key_types(self) -> set[str]:
        return {key_type(entry.key) for entry in self._trusted}

    def check(self, key: bytes, prompts: Prompts) -> None:
        """Return only if the host may be trusted with this key."""
        if key in self._revoked:
            raise refusals.key_revoked(self._name)
        if any(entry.key == key for entry in self._trusted):
            return
        if self._named:
            raise refusals.key_changed(self._name, self._named[0].file)
        if self.has_authority:
            raise refusals.NeedsSsh("the host is known by a certificate")
        policy = self._settings.get("StrictHostKeyChecking").lower()
        accepted = policy in ("accept-new", "false", "no", "off")
        if not accepted and not (policy == "ask" and prompts.confirm(self._question(key))):
            raise refusals.key_unknown(self._name)
        self._record(key)

    def _question(self, key: bytes) -> str:
        fingerprint = base64.b64encode(hashlib.sha256(key).digest()).decode().rstrip("=")
        return (
            f"The host {self._name} is new. Its {key_type(key)} key is SHA256:{fingerprint}\n"
            "Trust it and connect (yes/no)?"
        )

    def _record(self, key: bytes) -> None:
        if not self._own_files:
            return
        name = _hashed(self._name, os.urandom(20)) if self._settings.is_on("HashKnownHosts") else self._name
        line = f"{name} {key_type(key)} {base64.b64encode(key).decode()}\n".encode()
        path = Path(self._own_files[0])
        with swallow(OSError):  # ssh also goes on when it cannot write
            path.parent.mkdir(0o700, exist_ok=True)
            unfinished = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
            with path.open("ab") as file:
                file.write(b"\n" + line if unfinished else line)


def _read(file: str) -> Iterator[_Entry]:
    for line in read_or_empty(file).splitlines():
        words = line.decode("utf-8", "replace").split()
        marker = words.pop(0) if words and words[0].startswith("@") else ""
        if len(words) >= 3 and not words[0].startswith("#"):
            with contextlib.suppress(ValueError):
                yield _Entry(file, marker, words[0], base64.b64decode(words[2], validate=True))


def _matches(pattern: str, name: str) -> bool:
    if "*" not in pattern and "?" not in pattern:
        return pattern.lower() == name
    return bool(re.fullmatch(re.escape(pattern.lower()).replace(r"\*", ".*").replace(r"\?", "."), name))


def _hashed(name: str, salt: bytes) -> str:
    digest = hmac.digest(salt, name.encode(), "sha1")
    return f"|1|{base64.b64encode(salt).decode()}|{base64.b64encode(digest).decode()}"
