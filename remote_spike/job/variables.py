"""The variables that the user has named for a job, and which of them are secrets."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|COOKIE", re.IGNORECASE)
_SETTING_NAME = re.compile(
    r"(?:^|_)(?:MODEL|REGION|LOCATION|PROJECT|HOST|PATH|DIR|FILE|HOME|MODE|ENV|LEVEL|VERSION|LANG|TZ)$",
    re.IGNORECASE,
)
_PLAIN_VALUE = re.compile(r"[A-Z]?[a-z]{1,15}|[A-Z]{1,15}|[\d.]{1,11}|\w+://[\w.:-]+(?:/[a-z\d]{0,12})*")
_CREDENTIAL = re.compile(r"@|^sk-|[A-Za-z\d]{24}")
_SHORTEST_SECRET = 6


def values(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def secrets(names: Iterable[str]) -> dict[str, str]:
    """Without the line ending that a value may have from its file, and that the agent would drop."""
    return {name: value.strip() for name, value in values(names).items() if is_secret(name, value.strip())}


def is_secret(name: str, value: str) -> bool:
    """A secret is cut out of the patch, so an everyday word or a setting must not count as one."""
    if len(value) < _SHORTEST_SECRET:
        return False
    if _SETTING_NAME.search(name):
        return bool(_CREDENTIAL.search(value))
    if _SECRET_NAME.search(name):
        return not (name.upper().endswith("TOKENS") and value.isdigit())
    return not _PLAIN_VALUE.fullmatch(value)
