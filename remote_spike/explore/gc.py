"""Let old explorations go from the state directory."""

from __future__ import annotations

import time
from datetime import timedelta
from pathlib import Path

from remote_spike.agents.jobs import LOGS
from remote_spike.portable import files
from remote_spike.store.home import Home

REPLACED = "replaced"
# What was replaced may be the only copy of a person's work, so no flag shortens this.
_REPLACED_KEPT = timedelta(days=30)


def free_logs(home: Home, older_than: timedelta) -> int:
    """Returns the bytes freed. Nothing goes while an exploration, or anything else, holds home's content."""
    with home.holding_content(to_free=True) as alone:
        explorations = [path for path in home.folder(LOGS).iterdir() if path.is_dir()] if alone else []
        return sum(_free(path, older_than) for path in explorations)


def _free(exploration: Path, older_than: timedelta) -> int:
    parts = list(exploration.iterdir())
    # A replaced file keeps its own date, so it is the folders that tell when the exploration was.
    age = timedelta(seconds=time.time() - max(path.lstat().st_mtime for path in parts or [exploration]))
    if age < older_than:
        return 0
    before = files.size_of(exploration)
    if age < _REPLACED_KEPT and exploration / REPLACED in parts:
        for path in set(parts) - {exploration / REPLACED}:
            files.remove(path)
        return before - files.size_of(exploration)
    files.remove(exploration)
    return before
