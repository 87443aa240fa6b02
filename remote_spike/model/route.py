"""How to reach a host."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

LOCAL = "local"
HOME = "home"  # as a place for tests: the user's own environment


@dataclass(frozen=True)
class Route:
    """A target and the connection flags. Files are absolute, so a later command can use them anywhere."""

    target: str
    ssh_config: str | None = None
    identity: str | None = None
    port: int | None = None
    transport: Literal["fabric", "openssh"] | None = None  # None: fabric, unless only ssh can do it
    remote_root: str | None = None

    @property
    def is_local(self) -> bool:
        return self.target == LOCAL
