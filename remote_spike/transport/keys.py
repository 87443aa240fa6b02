"""The user's key files: what can be told about them without a passphrase, and loading them."""

from __future__ import annotations

import base64
import contextlib
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from remote_spike.portable.files import read_or_empty
from remote_spike.transport.settings import Settings

if TYPE_CHECKING:
    from paramiko import PKey

_OPENSSH_MAGIC = b"openssh-key-v1\0"


@dataclass(frozen=True)
class KeyFile:
    path: str
    private: bytes = field(repr=False)  # empty where only the public half is here, to pick a key in the agent
    public: bytes | None
    encrypted: bool

    @property
    def in_hardware(self) -> bool:
        return key_type(self.public or b"").startswith("sk-")

    @property
    def works_unattended(self) -> bool:
        return bool(self.private) and not self.encrypted and not self.in_hardware

    def load(self, passphrase: str | None = None) -> PKey:
        """Raises ValueError for a wrong passphrase, and NotImplementedError for a key of an unknown kind."""
        import paramiko
        from cryptography.hazmat.primitives import serialization as formats
        from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

        key = _decode(self.private, passphrase)
        if isinstance(key, rsa.RSAPrivateKey):
            return paramiko.RSAKey(key=key)
        if isinstance(key, ec.EllipticCurvePrivateKey):
            return paramiko.ECDSAKey(vals=(key, key.public_key()))
        if isinstance(key, ed25519.Ed25519PrivateKey):
            text = key.private_bytes(
                formats.Encoding.PEM, formats.PrivateFormat.OpenSSH, formats.NoEncryption()
            )
            return paramiko.Ed25519Key(file_obj=io.StringIO(text.decode()))
        raise NotImplementedError(self.path)


def key_type(public: bytes) -> str:
    return next(_strings(public), b"").decode("ascii", "replace")


def key_files(settings: Settings) -> list[KeyFile]:
    """The configured keys that exist, in ssh's order."""
    found = (_inspect(path) for path in settings.identity_files)
    return [key for key in found if key.private or key.public]


def _inspect(path: str) -> KeyFile:
    content = read_or_empty(path)
    if b"PRIVATE KEY-----" not in content:
        return KeyFile(path, b"", _public_half(content or read_or_empty(f"{path}.pub")), encrypted=False)
    if b"BEGIN OPENSSH" in content:
        with contextlib.suppress(ValueError):
            body = base64.b64decode(content.split(b"-----")[2]).removeprefix(_OPENSSH_MAGIC)
            cipher, kdf, options, *_ = _strings(body, 3)
            after_count = 12 + len(cipher + kdf + options) + 4
            return KeyFile(path, content, next(_strings(body[after_count:]), None), cipher != b"none")
    return KeyFile(path, content, _public_half(read_or_empty(f"{path}.pub")), b"ENCRYPTED" in content)


def _decode(private: bytes, passphrase: str | None) -> object:
    import inspect

    from cryptography.exceptions import InvalidTag, UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_ssh_private_key

    load: Any = load_ssh_private_key if b"BEGIN OPENSSH" in private else load_pem_private_key
    # Testing the primes of the user's own RSA key would cost more than the whole handshake.
    skip = "unsafe_skip_rsa_key_validation"
    options = {skip: True} if skip in inspect.signature(load).parameters else {}
    try:
        return load(private, passphrase.encode() if passphrase else None, **options)
    except UnsupportedAlgorithm as error:
        raise NotImplementedError(str(error)) from None
    except (TypeError, InvalidTag) as error:
        raise ValueError(str(error)) from None


def _public_half(line: bytes) -> bytes | None:
    try:
        return base64.b64decode(line.split()[1], validate=True)
    except (IndexError, ValueError):
        return None


def _strings(data: bytes, most: int = 1) -> Iterator[bytes]:
    """The length-prefixed strings at the start of `data`."""
    for _ in range(most):
        if len(data) < 4:
            return
        end = 4 + int.from_bytes(data[:4])
        yield data[4:end]
        data = data[end:]
