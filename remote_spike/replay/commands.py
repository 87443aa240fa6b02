"""Run a seal's commands at home. Each starts from exactly its files; only build caches carry over."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError
from remote_spike.model.limits import MB
from remote_spike.model.seal import Seal
from remote_spike.portable import files
from remote_spike.portable.changes import Entry
from remote_spike.portable.names import is_run_state
from remote_spike.portable.results.result import CommandResult
from remote_spike.replay import building
from remote_spike.replay.bench import Bench
from remote_spike.replay.repository import GitFolder
from remote_spike.sandbox.base import Sandbox
from remote_spike.store.build_caches import BuildCache
from remote_spike.store.home import Home
from remote_spike.tree.copy import Copy
from remote_spike.witnesses.discover import Witnesses


@dataclass(frozen=True)
class Guard:
    """The files that some runs may not write to, and the witnesses and held-out files that they did."""

    read_only: Sequence[str] = ()
    touched: set[str] = field(default_factory=set)

    @property
    def tampered(self) -> tuple[str, ...]:
        return tuple(path for path in self.read_only if path in self.touched)


class Commands:
    def __init__(
        self,
        home: Home,
        seal: Seal,
        origin: Path,
        sandbox: Sandbox,
        scratch: Path,
        logs: Path,
        inherited: Mapping[str, str] | None,
        no_tcp: bool,
    ) -> None:
        self.home, self.seal = home, seal
        self._logs, self._no_tcp = logs, no_tcp
        hidden = [home.root, *(origin / withheld.path for withheld in seal.withheld)]
        self._bench = Bench(
            origin=origin,
            scratch=scratch,
            sandbox=sandbox,
            hidden=hidden,
            limits=home.limits,
            inherited=inherited,
        )
        self._copy = Copy(self._bench.copy, home.pieces)
        self._git = seal.repository and GitFolder(home, seal, seal.repository, self._bench.copy, scratch)
        self.builds = BuildCache(home, origin, self._bench.cache)
        self.built: frozenset[str] | None = None  # what the build and the services make, once known
        self._stopped = False

    @cached_property
    def witnesses(self) -> Witnesses:
        return Witnesses(self.seal, self.home.read)

    @cached_property
    def held_out(self) -> list[str]:
        return [e.path for e in self.seal.holdout if e.kind != "link" and not is_run_state(e.path)]

    def stop(self) -> None:
        """End the command that is running, from another thread, and refuse any more."""
        self._stopped = True
        self._bench.stop()

    def run(
        self,
        name: str,
        command: str,
        tree: Iterable[Entry],
        seconds: float,
        patience: float = 0,
        *,
        guard: Guard | None = None,
        plant: bool = False,
        no_tcp: bool = False,
    ) -> CommandResult:
        """`name` is its log's. It is ended after `patience` seconds without progress, unless that is 0."""
        self._reset(tree)
        return self._execute(name, command, seconds, patience, guard, plant, no_tcp)

    def surroundings(self) -> str:
        """A fingerprint of what the sealed tree's tests would borrow now."""
        self._reset(self.seal.files)
        return self._bench.surroundings(self.home.root)

    def watch_build(self, tree: Sequence[Entry]) -> tuple[tuple[str, ...], CommandResult | None]:
        """What the build and the services make, and how they failed, if they did."""
        spike, self.built = self.seal.spike, frozenset()
        if not spike.support_commands:
            return (), None

        def build() -> CommandResult:
            return self._execute("build", ":", spike.phase_limit, spike.patience)

        included = self.seal.patterns(spike.include_paths).matches
        built, first = building.watch(tree, self._copy.root, self._reset, build, included)
        self.built = frozenset(built)
        return built, None if first.green else first

    def _reset(self, tree: Iterable[Entry]) -> None:
        """What the build makes is left out, so that no earlier build can stand in for the source."""
        self.builds.fill()
        sources = (entry for entry in tree if entry.path not in (self.built or ()))
        self._copy.reset(sources, spared=[self._git.place] if self._git else ())
        if self._git:
            self._git.reset()

    def _execute(
        self,
        name: str,
        command: str,
        seconds: float,
        patience: float,
        guard: Guard | None = None,
        plant: bool = False,
        no_tcp: bool = False,
    ) -> CommandResult:
        """With `no_tcp`, no service could listen, so none is started."""
        self._check_wanted()
        no_tcp = (no_tcp or self._no_tcp) and self._bench.sandbox.can_forbid_tcp
        watched = [*self.witnesses.read_only, *self.held_out] if guard else []
        folders = _folder_times(self._copy.root, watched)
        result = self._bench.run(
            command,
            timeout=seconds,
            log=self._logs / f"home-{name}.log",
            read_only=guard.read_only if guard else (),
            git_dir=self._git.place if self._git else None,
            plant=plant,
            spike=replace(self.seal.spike, service_cmd=None) if no_tcp else self.seal.spike,
            patience=patience,
            no_tcp=no_tcp,
        )
        self._check_wanted()  # a run that was stopped reads as timed out
        if guard:
            guard.touched.update(self._copy.touched(watched), _moved(self._copy.root, watched, folders))
        if result.over:
            self._bench.empty()  # the verdict may need the room
        if not result.green and shutil.disk_usage(self._copy.root).free < MB:
            raise self.disk_full()
        return result

    def disk_full(self) -> SpikeError:
        detail = f"The disk that holds {self.home.root} is full, so a red test proves nothing."
        return SpikeError("disk_full", detail, "Free some space; `remote-spike gc` may help.")

    def _check_wanted(self) -> None:
        if self._stopped:
            raise SpikeError("interrupted", "The tests at home were stopped.")


def _folder_times(root: Path, paths: Iterable[str]) -> dict[str, tuple[int, int]]:
    times = {}
    for folder in files.parents(paths):
        with swallow(OSError):
            status = (root / folder).lstat()
            times[folder] = status.st_mtime_ns, status.st_ctime_ns
    return times


def _moved(root: Path, paths: list[str], before: dict[str, tuple[int, int]]) -> list[str]:
    """Those whose folder was moved away and back, which a read-only mount does not prevent.

    That changes the folder's ctime alone, where a new file in it changes its mtime too.
    """
    folders = tuple(
        f"{folder}/"
        for folder, (written, changed) in _folder_times(root, paths).items()
        if folder in before and written == before[folder][0] and changed != before[folder][1]
    )
    return [path for path in paths if path.startswith(folders)]
