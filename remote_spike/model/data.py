"""The playbooks and examples that ship with the program."""

from __future__ import annotations

from pathlib import Path
from typing import Literal


def bundled(name: Literal["playbooks", "examples"]) -> Path:
    """A wheel holds these folders inside the package, and a checkout beside it."""
    package = Path(__file__).resolve().parent.parent
    installed = package / "data" / name
    return installed if installed.is_dir() else package.parent / name
