"""List the packages that are installed in a fresh environment."""

from __future__ import annotations

import re
import stat
from collections.abc import Iterable
from pathlib import Path

from remote_spike.ecosystems.installers import INSTALLERS
from remote_spike.ecosystems.installs import text_of
from remote_spike.portable import files
from remote_spike.portable.text import json_value

_PATTERNS = [re.compile(rf"/{each.installed}\Z") for each in INSTALLERS if each.installed]


def installed(folders: Iterable[Path]) -> dict[str, list[str]]:
    """Each one's name and versions: npm may install several of one package."""
    found: dict[str, set[str]] = {}
    for folder in (each for each in folders if each.is_dir() and not each.is_symlink()):
        for name, status in files.walk(str(folder), lambda _: True):
            # npm installs a package from a folder as a link to it.
            path = f"{name}/package.json" if stat.S_ISLNK(status.st_mode) else name
            for match in filter(None, (pattern.search(f"/{folder.name}/{path}") for pattern in _PATTERNS)):
                if version := match.groupdict().get("version") or _stated_version(folder / path):
                    found.setdefault(match["name"], set()).add(version)
    return {name: sorted(versions) for name, versions in found.items()}


def _stated_version(manifest: Path) -> str:
    stated = json_value(text_of(manifest))
    return str(stated.get("version", "")) if isinstance(stated, dict) else ""
