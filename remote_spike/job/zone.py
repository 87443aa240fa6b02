"""Home's time zone, in a form that a host can take on."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from remote_spike.model.debug import swallow

_ZONES = "/usr/share/zoneinfo/"


def of_home(variables: Mapping[str, str]) -> tuple[str, str]:
    """Its name, and its present rule for a host that has no database of zones."""
    given = variables.get("TZ", "/etc/localtime").removeprefix(":") or "UTC"
    file = given if given.startswith("/") else _ZONES + given
    name = os.path.realpath(file).partition("/zoneinfo/")[2] if given.startswith("/") else given
    with swallow(OSError, IndexError):
        rule = Path(file).read_bytes().split(b"\n")[-2].decode(errors="replace")  # a zone's file ends in it
        return name or rule, rule
    return name, name
