"""The place for tests at home: a copy of the tree in a sandbox, which borrows the user's dependencies."""

from __future__ import annotations

import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError
from remote_spike.model.limits import MB
from remote_spike.model.run import Rules
from remote_spike.model.seal import Seal
from remote_spike.portable import files
from remote_spike.portable.changes import Entry
from remote_spike.portable.results.result import CommandResult
from remote_spike.replay import building, quiet
from remote_spike.replay.bench import Bench
from remote_spike.replay.place import TestPlace, TestRun
from remote_spike.replay.products import Products
from remote_spike.replay.repository import GitFolder
from remote_spike.sandbox.choice import choose_sandbox
from remote_spike.store.build_caches import BuildCache
from remote_spike.store.home import Home
from remote_spike.tree.copy import Copy


@dataclass(frozen=True)
class Own:
    """For a place whose `origin` is a fresh environment."""

    given: Sequence[Path]  # its folders outside the workspace
    hidden: Sequence[Path]
    shared: Home  # with the other places on this machine, which wait for a measured run


class SandboxedPlace(TestPlace):
    def __init__(
        self,
        home: Home,
        seal: Seal,
        origin: Path,
        rules: Rules,
        environment: Mapping[str, str] | None,
        scratch: Path,
        logs: Path,
        own: Own | None = None,
    ) -> None:
        self.sandbox, self._own = choose_sandbox(rules.sandbox), own or Own((), (), home)
        hidden = [home.root, *self._own.hidden, *(origin / each.path for each in seal.withheld)]
        bench = Bench(origin, scratch, self.sandbox, hidden, home.limits, environment, self._own.given)
        self._home, self._seal, self._bench, self._logs = home, seal, bench, logs
        self._scratch = scratch
        self._copy = Copy(bench.copy, home.pieces)
        self._git = seal.repository and GitFolder(home, seal, seal.repository, bench.copy, scratch)
        self._builds = BuildCache(home, origin, bench.cache)
        self._products = Products(
            bench.copy,
            scratch / "products",
            self._reset,
            self._execute,
            is_confined=self.sandbox.name != "none",
        )

    def run(self, run: TestRun) -> CommandResult:
        if run.measure:  # even a folder's times or attributes could hold an answer
            files.remove(self._copy.root)
        self._reset(run.tree)
        try:
            return self._products.run(run)
        finally:
            if run.extras:
                self._reset(run.tree)
                files.remove(self._log_of(run))

    def outputs(self, run: TestRun) -> tuple[tuple[str, ...], CommandResult]:
        included = self._seal.patterns(self._seal.spike.include_paths).matches
        first, again = partial(self._products.start_over, run), partial(self._products.in_full, run)
        return building.watch(run.tree, self._copy.root, self._reset, first, again, included)

    def surroundings(self, lent: Collection[Path]) -> str:
        return self._bench.surroundings(self._seal.files, self._home.root, lent)

    def keep_caches(self) -> None:
        self._builds.keep()

    def stop(self) -> None:
        self._bench.stopped.set()

    def _reset(self, tree: Iterable[Entry]) -> None:
        self._builds.fill()
        self._copy.reset(tree, spared=[self._git.place] if self._git else ())
        if self._git:
            self._git.reset()

    def _log_of(self, run: TestRun) -> Path:
        return (self._scratch if run.extras else self._logs) / f"home-{run.name}.log"

    def _execute(self, run: TestRun) -> CommandResult:
        root = self._copy.root
        folders = _folder_times(root, run.watched)
        with quiet.turn(self._own.shared.folder("turns"), self._bench.stopped, alone=bool(run.measure)):
            result = self._bench.run(run, self._log_of(run), self._git.place if self._git else None)
        written = {*self._copy.touched(run.watched), *_moved(root, run.watched, folders)}
        if result.over:
            self._bench.empty()  # the verdict may need the room
        if not result.green and shutil.disk_usage(root).free < MB:
            raise disk_full(self._home.root)
        return replace(result, written=tuple(sorted(written)))


def disk_full(holds: object) -> SpikeError:
    detail = f"The disk that holds {holds} is full, so a red test proves nothing."
    return SpikeError("disk_full", detail, "Free some space; `remote-spike gc` may help.")


def _folder_times(root: Path, paths: Iterable[str]) -> dict[str, tuple[int, int]]:
    times = {}
    for folder in files.parents(paths):
        with swallow(OSError):
            status = (root / folder).lstat()
            times[folder] = status.st_mtime_ns, status.st_ctime_ns
    return times


def _moved(root: Path, paths: Sequence[str], before: dict[str, tuple[int, int]]) -> list[str]:
    """Those whose folder was moved away and back, which a read-only mount does not prevent.

    That changes the folder's ctime alone, where a new file in it changes its mtime too.
    """
    folders = tuple(
        f"{folder}/"
        for folder, (written, changed) in _folder_times(root, paths).items()
        if folder in before and written == before[folder][0] and changed != before[folder][1]
    )
    return [path for path in paths if path.startswith(folders)]
