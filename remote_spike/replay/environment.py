"""The variables that a test command gets at home: a short list of the user's, and our own."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from remote_spike.ecosystems.base import Dependencies
from remote_spike.ecosystems.registry import DEPENDENCIES, RUNTIMES
from remote_spike.sandbox.base import Launch

_KEPT = {name for runtime in RUNTIMES for name in (*runtime.kept, *runtime.roots, *runtime.search_paths)}


def inherited() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name in _KEPT or name.startswith("LC_")}
    return {"PATH": os.defpath, "HOME": os.path.expanduser("~"), **kept}


def with_own_environment(variables: Mapping[str, str], origin: Path) -> dict[str, str]:
    """`variables`, naming the environment that a manager keeps for this path, which a copy may not share."""
    found = (named for runtime in RUNTIMES for named in runtime.keyed(variables, origin).items())
    return {**dict(found), **variables}


def for_run(
    own: Mapping[str, str], origin: Path, borrowed: Mapping[Path, Dependencies], launch: Launch
) -> dict[str, str]:
    def seen(path: Path) -> str:
        return os.path.normpath(launch.tree / os.path.relpath(path, origin))

    variables, path = {**own, "TERM": "dumb"}, []
    for runtime in RUNTIMES:
        variables |= runtime.offline
        variables |= {name: str(launch.work / "cache" / folder) for name, folder in runtime.caches.items()}
    for kind in DEPENDENCIES:
        folders = [
            seen(each) for each in borrowed if borrowed[each] is kind and origin.is_relative_to(each.parent)
        ]
        for folder in folders[:1] if kind.variables else folders:
            variables |= dict.fromkeys(kind.variables, folder)
            path.append(f"{folder}/{kind.programs}")
    entries = [Path(entry) for entry in own["PATH"].split(os.pathsep) if entry]
    path += [seen(entry) if entry.is_relative_to(origin) else str(entry) for entry in entries]
    return {
        **variables,
        **launch.variables,
        **{f"SPIKE_{name.upper()}": str(launch.work / name) for name in ("probe", "out", "cache")},
        "PATH": os.pathsep.join([*path, str(launch.work / "probe" / "fallback")]),
        "PWD": str(launch.tree),
    }
