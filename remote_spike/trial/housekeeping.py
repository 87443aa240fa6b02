"""Free space at home and on a host, without touching a run that is live or not yet collected."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from remote_spike.host import files
from remote_spike.host.layout import locked
from remote_spike.job.job import Job
from remote_spike.model.errors import SealDamaged
from remote_spike.model.route import Route
from remote_spike.model.watch import Watcher
from remote_spike.store.home import Home
from remote_spike.store.run import EVIDENCE, FREED, RELEASED, Run, new_id
from remote_spike.store.runs import all_runs
from remote_spike.transport.dial import Dialer
from remote_spike.transport.stream import Ask
from remote_spike.trial import clock


@dataclass(frozen=True)
class Freed:
    bytes: int
    runs: tuple[str, ...]  # at home, those whose sealed tree went; on a host, those whose workspace did


def at_home(home: Home, older_than: timedelta, watcher: Watcher) -> Freed:
    """Verdicts, patches and logs always stay. What goes is scratch, and the sealed trees of old runs."""
    freed = sum(map(_remove, _dead_scratch(home)))
    with home.holding_content(to_free=True) as alone:
        if not alone:
            watcher.say("Sealed content is in use by a run, so it is left for the next gc.")
            return Freed(freed, ())
        cutoff = (datetime.now(UTC) - older_than).isoformat()
        runs = [run for run in all_runs(home) if not run.has(FREED)]
        old = [run for run in runs if _is_collected(run) and run.record.created < cutoff]
        needed = {digest for run in runs if run not in old for digest in _content_of(run)}
        for run in old:
            run.put(FREED, clock.now())
        unneeded = set(os.listdir(home.folder("content"))) - needed
        freed += sum(_remove(home.content.path(name)) for name in unneeded)
    return Freed(freed, tuple(run.id for run in old))


def on_host(home: Home, route: Route, ask: Ask | None, watcher: Watcher) -> Freed:
    runs = {run.id: run for run in all_runs(home)}
    with contextlib.closing(Job(home, route, new_id(), home.root, Dialer(route, ask), watcher)) as job:
        removed, freed = job.collect_garbage([name for name, run in runs.items() if not _is_collected(run)])
    for name in runs.keys() & set(removed):
        runs[name].put(RELEASED, clock.now())
    return Freed(freed, tuple(removed))


def _is_collected(run: Run) -> bool:
    return run.decided and run.has(EVIDENCE)


def _content_of(run: Run) -> set[str]:
    digests: set[str] = set()
    with contextlib.suppress(SealDamaged):
        digests.update(entry.digest for entry in run.seal.files + run.seal.holdout)
        evidence = run.get(EVIDENCE)
        digests.update(c.after.digest for c in (evidence.changes if evidence else ()) if c.after)
    return digests


def _dead_scratch(home: Home) -> list[str]:
    found = [path for path in home.folder("scratch").iterdir() if path.is_dir()]
    dead = [path for path in found if not locked(str(path.with_suffix(".lock")))]
    return [str(each) for path in dead for each in (path, path.with_suffix(".lock"))]


def _remove(path: str) -> int:
    size = 0
    with contextlib.suppress(OSError):
        is_folder = os.path.isdir(path)
        size = (
            sum(s.st_size for _, s in files.walk(path, lambda _: True))
            if is_folder
            else os.lstat(path).st_size
        )
    files.remove(path)
    return size
