"""Read a TOML file into a dataclass. A key that it does not have is refused, never ignored."""

from __future__ import annotations

import dataclasses
import difflib
import tomllib
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

from remote_spike.model.errors import SpikeError

T = TypeVar("T")
# By the first word of pydantic's name for a fault. Its own messages speak of Python's types.
_EXPECTED = {
    "bool": "true or false",
    "string": "text in quotes",
    "tuple": 'a list, as in ["a"]',
    **dict.fromkeys(("int", "finite"), "a whole number"),
    **dict.fromkeys(("dataclass", "dict"), "a table"),
}


def read_toml(path: Path, kind: type[T], code: str) -> T:
    from pydantic import TypeAdapter, ValidationError

    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise SpikeError(code, f"{path} cannot be read: {error.strerror}.", "Check that path.") from error
    except ValueError as error:
        raise SpikeError(
            code, f"{path} cannot be read: {error}.", "Correct it, and save it as UTF-8."
        ) from error
    if table.get("format", 1) != 1:
        remedy = "Upgrade." if isinstance(table["format"], int) else "Write format = 1."
        raise SpikeError(code, f"{path} has format {table['format']!r}; this version reads 1.", remedy)
    _check_keys(table, kind, path, code)
    try:
        return TypeAdapter(kind).validate_python(table)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "missing":
            raise SpikeError(code, f"{path}: {key} is missing.", "Add that key.") from error
        expected = first.get("ctx", {}).get("expected") or _EXPECTED.get(first["type"].partition("_")[0])
        fault = f"should be {expected}" if expected else "has a value that cannot be used"
        raise SpikeError(code, f"{path}: {key} {fault}.", "Correct that value.") from error


def _check_keys(table: dict[str, Any], kind: Any, path: Path, code: str) -> None:
    known = get_type_hints(kind)
    for key, value in table.items():
        if key not in known:
            close = difflib.get_close_matches(key, known, 1)
            remedy = f"Did you mean {close[0]}?" if close else f"The keys here are {', '.join(known)}."
            raise SpikeError(code, f"{path} has the unknown key {key!r}.", remedy)
        for inner in filter(dataclasses.is_dataclass, (known[key], *get_args(known[key]))):
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, dict):
                    _check_keys(item, inner, path, code)
