"""Stored JSON: written whole or not at all, with a format version and a checksum."""

from __future__ import annotations

import dataclasses
import functools
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar, cast

from remote_spike.model.debug import swallow
from remote_spike.model.errors import SealDamaged, SpikeError
from remote_spike.portable import files

FORMAT = 1
T = TypeVar("T")


def to_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, default=fields, indent=indent)


def fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def validate(kind: type[T], value: object) -> T:
    """Plain JSON values as a `kind`. Raises ValueError."""
    return cast("T", _adapter(cast("Any", kind)).validate_python(value))


@functools.cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def digest(content: bytes | Iterable[bytes]) -> str:
    return "sha256:" + files.measure(_pieces(content))[1]


def _pieces(content: bytes | Iterable[bytes]) -> Iterable[bytes]:
    return [content] if isinstance(content, bytes) else content


def wrap(value: object) -> bytes:
    body = to_json(value).encode()
    return b'{"format": %d, "checksum": "%s", "value": %s}\n' % (FORMAT, digest(body).encode(), body)


def unwrap(content: bytes, name: object) -> Any:
    try:
        document = json.loads(content)
        check_format(document, name)
        if document["checksum"] == digest(json.dumps(document["value"]).encode()):
            return document["value"]
    except (ValueError, KeyError, TypeError):
        pass
    raise SealDamaged(f"{name} was altered.")


def load(kind: type[T], path: Path) -> T | None:
    """A document that only saves time, or None if it is missing or cannot be used."""
    with swallow(OSError, ValueError, SpikeError):
        return validate(kind, unwrap(path.read_bytes(), path)) if path.exists() else None
    return None


def check_format(document: dict[str, Any], name: object) -> None:
    if document["format"] > FORMAT:
        raise SpikeError(
            "newer_format",
            f"{name} has format {document['format']}, and this version reads up to {FORMAT}.",
            "Upgrade remote-spike.",
        )


def write(path: Path, content: bytes | Iterable[bytes], *, once: bool = False, durable: bool = False) -> bool:
    """Replace `path` atomically. With `once` the first writer wins, and the others get False."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        files.write(str(draft), _pieces(content))
        if durable:
            _flush(draft)
        (os.link if once else os.replace)(draft, path)
    except FileExistsError:
        return False
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        _flush(path.parent)
    return True


def _flush(path: Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)
