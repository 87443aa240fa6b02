"""What a sandbox is asked for, and what it answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Layout:
    origin: Path  # the user's spike directory
    copy: Path
    work: Path  # holds `probe`, `out` and `cache`
    borrowed: Sequence[Path]  # the user's virtual environments and node_modules
    hidden: Sequence[Path]
    read_only: Sequence[str]
    environment: Mapping[str, str]


@dataclass(frozen=True)
class Launch:
    """How to start a command, and where things are as that command sees them."""

    prefix: Sequence[str]
    tree: Path
    work: Path
    variables: Mapping[str, str]


class Sandbox(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def why_none(self) -> str:
        """Empty unless the name is "none"."""

    def enter(self, layout: Layout) -> AbstractContextManager[Launch]:
        """Prepare one run, and tidy up after it."""
