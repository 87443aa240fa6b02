"""Free space at home and on a host, without touching a run that is live or not yet collected."""

from __future__ import annotations

import contextlib
import os
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from remote_spike.agents.jobs import LOGS, REPLACED
from remote_spike.host.layout import locked
from remote_spike.job.job import Job
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SealDamaged
from remote_spike.model.route import Route
from remote_spike.model.watch import Watcher
from remote_spike.portable import files
from remote_spike.store import build_caches, packing
from remote_spike.store.home import Home
from remote_spike.store.run import EVIDENCE, FREED, RELEASED, Run, new_id
from remote_spike.store.runs import all_runs
from remote_spike.transport.dial import Dialer
from remote_spike.transport.stream import Ask
from remote_spike.trial import clock
from remote_spike.trial.collecting import has_left_something

_UNCOLLECTED = "this home has not collected it"
# What an exploration replaced may be the only copy of a person's work, so no flag shortens this.
_REPLACED_KEPT = timedelta(days=30)


@dataclass(frozen=True)
class Kept:
    """A workspace of this home's that stays on the host."""

    run: str
    why: str


@dataclass(frozen=True)
class Freed:
    bytes: int
    runs: tuple[str, ...]  # at home, those whose sealed tree went; on a host, those whose workspace did
    kept: tuple[Kept, ...] = ()


def at_home(home: Home, older_than: timedelta, watcher: Watcher) -> Freed:
    """Verdicts, patches and logs always stay. Scratch, caches and old runs' sealed trees go."""
    freed = sum(map(_remove, _dead_scratch(home))) + build_caches.trim(home, 0)
    freed += sum(_remove(str(file)) for file in home.folder("suites").glob("[!.]*"))
    with home.holding_content(to_free=True) as alone:
        if not alone:
            watcher.say("Sealed content is in use by a run, so it is left for the next gc.")
            return Freed(freed, ())
        old, needed = [], set()
        for run in map(partial(Run, home), [run.id for run in _stored(home) if not run.has(FREED)]):
            # One at a time, since a run holds on to its seal once it has read it.
            if _is_collected(run) and _is_older(run, older_than):
                _keep_what_is_still_needed(run)
                run.put(FREED, clock.now())
                old += [run.id] * (run.id == run.whole_id)
            else:
                needed |= _content_of(run)
        unneeded = set(os.listdir(home.folder("content"))) - needed
        freed += sum(_remove(home.content.path(name)) for name in unneeded)
        freed += _pack_seals(home)
        freed += sum(_free_logs(path, older_than) for path in home.folder(LOGS).iterdir() if path.is_dir())
    return Freed(freed, tuple(old))


def _stored(home: Home) -> list[Run]:
    """Every run, and every attempt of one."""
    return [each for run in all_runs(home) for each in (run, *run.attempts)]


def _pack_seals(home: Home) -> int:
    freed = 0
    for run in (run for run in _stored(home) if run.has(FREED)):
        with swallow(SealDamaged):
            freed += run.pack_seal()
    with swallow(SealDamaged):  # with one listing unread, no piece is known to be unused
        listings = (run.seal_pieces for run in _stored(home) if run.seal_pieces.exists())
        freed += sum(map(_remove, packing.unused(home, listings)))
    return max(freed, 0)


def _free_logs(exploration: Path, older_than: timedelta) -> int:
    parts = list(exploration.iterdir())
    # A replaced file keeps its own date, so it is the folders that tell when the exploration was.
    age = timedelta(seconds=time.time() - max(path.lstat().st_mtime for path in parts or [exploration]))
    if age < older_than:
        return 0
    if age < _REPLACED_KEPT and exploration / REPLACED in parts:
        return sum(_remove(str(path)) for path in parts if path.name != REPLACED)
    return _remove(str(exploration))


def on_host(home: Home, route: Route, older_than: timedelta, ask: Ask | None, watcher: Watcher) -> Freed:
    """Home names what it has done with. So a job that it has not heard of, or not yet, is never removed."""
    runs, marks = {run.id: run for run in _stored(home)}, home.folder("disposable")
    reasons = {name: _why_kept(run, older_than) for name, run in runs.items()}
    # A mark is locked while its job's controller lives. A challenge outlives that, under its run's id.
    waiting = tuple(name for name, run in runs.items() if not run.decided)
    marked = set(os.listdir(marks))
    live = {name for name in marked if name.startswith(waiting) or locked(str(marks / name))}
    done_with = [*(marked - live), *(name for name, why in reasons.items() if not why)]
    with contextlib.closing(Job(home, Dialer(route, ask), new_id(), home.root, watcher)) as job:
        removed, kept, freed = job.collect_garbage(done_with)
    for name in set(done_with).intersection(removed):
        files.remove(marks / name)
        if name in runs:
            runs[name].put(RELEASED, clock.now())
    reasons |= dict.fromkeys({*done_with, *live} - set(waiting), "it is in use")
    return Freed(freed, tuple(removed), tuple(Kept(name, reasons.get(name) or _UNCOLLECTED) for name in kept))


def _why_kept(run: Run, older_than: timedelta) -> str | None:
    if not _is_collected(run):
        return _UNCOLLECTED
    with swallow(SealDamaged):
        if not has_left_something(run):
            return None
    only_copy = "it holds the only copy of changes that home did not take, until it is --older-than days old"
    return None if _is_older(run, older_than) else only_copy


def _is_older(run: Run, age: timedelta) -> bool:
    return run.record.created < (datetime.now(UTC) - age).isoformat()


def _keep_what_is_still_needed(run: Run) -> None:
    """`apply` merges from the files that the patch changes, and masking reads the secrets that were sent."""
    with swallow(SealDamaged):
        verdict = run.verdict()
        for path in run.seal.by_path.keys() & {*verdict.changed, *verdict.set_aside, *run.seal.sent_secrets}:
            with swallow(SealDamaged):
                run.keep(run.seal.by_path[path])


def _is_collected(run: Run) -> bool:
    return Run(run.home, run.whole_id).decided and run.has(EVIDENCE)


def _content_of(run: Run) -> set[str]:
    digests: set[str] = set()
    with swallow(SealDamaged):
        digests.update(entry.digest for entry in run.seal.files + run.seal.holdout)
        evidence = run.get(EVIDENCE)
        changes = (*run.record.follow_up.start, *(evidence.changes + evidence.late if evidence else ()))
        digests.update(change.after.digest for change in changes if change.after)
    return digests


def _dead_scratch(home: Home) -> list[str]:
    places = {home.folder("scratch"), home.workplace("scratch")}
    found = [path for place in places for path in place.iterdir() if path.is_dir()]
    dead = [path for path in found if not locked(str(path.with_suffix(".lock")))]
    return [str(each) for path in dead for each in (path, path.with_suffix(".lock"))]


def _remove(path: str) -> int:
    size = files.size_of(path)
    files.remove(path)
    return size
