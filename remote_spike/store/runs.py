"""Find stored runs."""

from __future__ import annotations

import os
from pathlib import Path

from remote_spike.model.errors import SpikeError
from remote_spike.model.text import some
from remote_spike.store.home import Home
from remote_spike.store.run import Run


def all_runs(home: Home, directory: Path | None = None) -> list[Run]:
    """Oldest first: every run, or those of one spike directory."""
    runs = [Run(home, name) for name in _ids(home)]
    chosen = [run for run in runs if directory is None or run.record.directory == str(directory)]
    return sorted(chosen, key=lambda run: run.record.created)


def runs_here(home: Home, directory: Path) -> list[Run]:
    """The runs of `directory`, or else of the nearest spike directory above it."""
    runs = all_runs(home)
    for folder in (directory, *directory.parents):
        if found := [run for run in runs if run.record.directory == str(folder)]:
            return found
    return []


def find(home: Home, reference: str | None, directory: Path) -> Run:
    """By id or unique prefix; with no reference, the latest run of `directory`."""
    if not reference:
        if runs := runs_here(home, directory):
            return runs[-1]
        raise SpikeError(
            "no_such_run",
            f"There is no run for {directory}.",
            "Name one from `remote-spike list --all`, or start one with `remote-spike run USER@HOST`.",
        )
    matches = sorted(name for name in _ids(home) if name.startswith(reference))
    if not matches:
        raise SpikeError(
            "no_such_run", f"No run starts with {reference!r}.", "See `remote-spike list --all`."
        )
    if len(matches) > 1:
        raise SpikeError("ambiguous_run", f"{reference!r} could be {some(matches)}.", "Give more of the id.")
    return Run(home, matches[0])


def _ids(home: Home) -> list[str]:
    try:
        return [entry.name for entry in os.scandir(home.root / "runs") if entry.is_dir()]
    except FileNotFoundError:
        return []
