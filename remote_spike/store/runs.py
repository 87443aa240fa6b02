"""Find stored runs."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError
from remote_spike.portable.text import one_line, some
from remote_spike.store.documents import fields
from remote_spike.store.home import Home
from remote_spike.store.run import Run


def all_runs(home: Home, directory: Path | None = None) -> list[Run]:
    """Oldest first: every run, or those of one spike directory."""
    runs = [Run(home, name) for name in _ids(home)]
    chosen = [run for run in runs if directory is None or run.record.directory == str(directory)]
    order = home.order()
    return sorted(chosen, key=lambda run: (order.get(run.id, len(order)), run.record.created))


def listing(home: Home, directory: Path | None = None) -> list[dict[str, Any]]:
    """Verdicts as plain JSON, newest first: all, or those of the nearest spike directory at or above this.

    Checking each of them as `Run.verdict` does would make a long history slow to list.
    """
    found = [_plain_verdict(home, name) for name in _ids(home)]
    order = home.order()
    found.sort(key=lambda verdict: (order.get(verdict["run"], len(order)), verdict["created"]), reverse=True)
    if directory is None:
        return found
    known = {verdict["directory"] for verdict in found}
    nearest = next((str(folder) for folder in (directory, *directory.parents) if str(folder) in known), None)
    return [verdict for verdict in found if verdict["directory"] == nearest]


def history_of(run: Mapping[str, Any]) -> tuple[str, str, str]:
    """From a record's or a verdict's fields: the same for all the runs of one claim, and for no other."""
    return run["directory"], run["spike"], " ".join(run["claim"].split())


def _plain_verdict(home: Home, run_id: str) -> dict[str, Any]:
    with (
        swallow(OSError, ValueError),
        open(f"{home.root}/runs/{run_id}/verdict.json", "rb") as file,
    ):
        match json.loads(file.read()):
            case {
                "created": str(),
                "directory": str(),
                "spike": str(),
                "claim": str(),
                "reasons": list(),
                "verdict": str(),
            } as verdict:
                return {**verdict, "run": run_id}
    return fields(Run(home, run_id).undecided())


def find(home: Home, reference: str | None, directory: Path) -> Run:
    """By id or unique prefix. A spike's name or path, or no reference at all, stands for its latest run."""
    ids = _ids(home)
    if not reference:
        return _latest(home, listing(home, directory), directory)
    if reference not in ids and (found := _by_spike(home, reference, directory)):
        return found
    matches = sorted(name for name in ids if name.startswith(Run(home, reference).whole_id))
    if not matches:
        raise SpikeError(
            "no_such_run", f"No run starts with {reference!r}.", "See `remote-spike list --all`."
        )
    if len(matches) > 1:
        raise SpikeError("ambiguous_run", f"{reference!r} could be {some(matches)}.", "Give more of the id.")
    return Run(home, matches[0])


def _by_spike(home: Home, reference: str, directory: Path) -> Run | None:
    """A name comes before the start of an id, which `add` could be by chance."""
    from remote_spike.formats import named_spikes, spike_file  # too slow to load for `list`

    file = f"{named_spikes.FOLDER}/{reference}.md"
    if named := [verdict for verdict in listing(home, directory) if _file_of(verdict) == file]:
        return Run(home, named[0]["run"])
    path = directory / reference
    if "/" not in reference and not os.path.isfile(path) and reference != ".":
        return None
    if os.path.isdir(path):
        return _latest(home, listing(home, path.resolve()), path)
    path = path.parent.resolve() / path.name  # the file may be gone by now
    at_top = path.name.lower() in spike_file.NAMES
    wanted = (path.parent, "") if at_top else (path.parent.parent, f"{path.parent.name}/{path.name}")
    return _latest(home, [v for v in listing(home) if (Path(v["directory"]), _file_of(v)) == wanted], path)


def _latest(home: Home, verdicts: list[dict[str, Any]], place: Path) -> Run:
    """Refuses to choose among several spikes. One whose file is gone counts only if its run is the last."""
    if not verdicts:
        raise SpikeError(
            "no_such_run",
            f"There is no run for {place}.",
            "Name one from `remote-spike list --all`, or start one with `remote-spike run USER@HOST`.",
        )
    latest: dict[str, dict[str, Any]] = {}
    for verdict in verdicts:
        latest.setdefault(_file_of(verdict), verdict)
    first, *others = latest.values()
    if rivals := [v for v in others if _is_still_there(v)]:
        rows = "".join(
            f"\n  {v['run']}  {v['verdict'] or 'open':<7}  {one_line(v['spike'])}: {one_line(v['claim'])}"
            for v in (first, *rivals)
        )
        detail = f"Several spikes have runs here. The latest of each:{rows}"
        raise SpikeError("ambiguous_spike", detail, "Give the command a run's id, or a spike's name or file.")
    return Run(home, first["run"])


def _is_still_there(verdict: Mapping[str, Any]) -> bool:
    from remote_spike.formats import named_spikes

    directory, name = Path(verdict["directory"]), _file_of(verdict)
    return os.path.exists(directory / name) if name else bool(named_spikes.at_top(directory))


def _file_of(verdict: Mapping[str, Any]) -> str:
    """Empty for the spike file at the top of the tree, whatever its name."""
    name = verdict.get("spike_file") or ""
    return name if "/" in name else ""


def _ids(home: Home) -> list[str]:
    try:
        return [entry.name for entry in os.scandir(home.root / "runs") if entry.is_dir()]
    except FileNotFoundError:
        return []
