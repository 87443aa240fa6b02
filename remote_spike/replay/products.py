"""Build a tree once, and give each later command on it a copy of what the build made.

Only the tree can be copied. So a build that leaves anything else for the tests, such as a file in /tmp or a
running process, is run before every command, in that command's sandbox.
"""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from remote_spike.host.processes import MARK
from remote_spike.model.debug import swallow
from remote_spike.portable import files
from remote_spike.portable.changes import Entry
from remote_spike.portable.results.reading import OUTPUT_CHARACTERS
from remote_spike.portable.results.result import CommandResult
from remote_spike.probe.scripts import in_shell
from remote_spike.replay.place import TestRun

_MOST_TREES = 3
# The pause lets the disk's coarse clock tick, so that all that the build writes is newer than `root`.
_MARKED = f"sleep 0.02; export SPIKE_BUILDING=${MARK}; "
_LITTER = ("_logs", "_update-notifier-last-checked", "node-compile-cache", "telemetry", "__pycache__")
_HAS_CACHE, _LEFT_MORE = 10, 11
# It stands where the tests would. The bench lists in $SPIKE_WRITABLE where else a command can write.
_SURVEY = f"""
eval "set -- $SPIKE_WRITABLE"
written=$(find "$@" -xdev -mindepth 1 \\( -name {" -o -name ".join(_LITTER)} \\) -prune \\
    -o \\( -empty -o ! -type d \\) ! -type c -cnewer "$SPIKE_OUT/root" -print 2>&1)
[ -z "$written$(grep -ls "SPIKE_BUILDING=${MARK}" /proc/[0-9]*/environ)" ] || exit {_LEFT_MORE}
[ -z "$(ls -A "$SPIKE_CACHE")" ] || exit {_HAS_CACHE}
"""


@dataclass(frozen=True)
class _Build:
    result: CommandResult
    folder: Path
    made: Sequence[str]  # the oldest first, since make goes by their order
    removed: Sequence[str]
    is_in_cache: bool  # part of it may lie where the next build will overwrite it


class Products:
    """`reset` fills `root` with a tree, and `execute` runs a command on whatever lies there."""

    def __init__(
        self,
        root: Path,
        store: Path,
        reset: Callable[[Sequence[Entry]], None],
        execute: Callable[[TestRun], CommandResult],
        *,
        is_confined: bool,
    ) -> None:
        self._root, self._store, self._reset, self._execute = root, store, reset, execute
        self._is_confined = is_confined
        self._builds: dict[Hashable, _Build] = {}
        self._can_copy = True

    def run(self, run: TestRun) -> CommandResult:
        """The run's result, as if its build had come first. `root` must hold its tree."""
        if not (run.spike and run.spike.build_cmd and self._can_copy) or run.extras or run.measure:
            return self.in_full(run)
        if build := self._builds.get(_key(run)):
            self._restore(build)
        else:
            built = self._build(run)
            if not built.green:
                return built
            if not (build := self._builds.get(_key(run))):
                self._reset(run.tree)
                return self.in_full(replace(run, seconds=run.seconds + built.seconds))
        result = self._execute(replace(run, spike=replace(run.spike, build_cmd=None)))
        return replace(
            result,
            seconds=build.result.seconds + result.seconds,
            output=(build.result.output + result.output)[-OUTPUT_CHARACTERS:],
            written=tuple(sorted({*build.result.written, *result.written})),
        )

    def start_over(self, run: TestRun) -> CommandResult:
        """Forget every build, and make one for a run that has no test."""
        self._keep_only(lambda _: False)
        self._can_copy = True
        return self._execute(run) if not run.spike or run.spike.service_cmd else self._build(run)

    def in_full(self, run: TestRun) -> CommandResult:
        """Run it after a build of its own, which is not kept."""
        if not run.extras:  # a control leaves the cache as it was
            self._keep_only(lambda build: not build.is_in_cache)
        return self._execute(run)

    def _build(self, run: TestRun) -> CommandResult:
        """Run the build alone, and keep what it made if a copy will do as well."""
        assert run.spike and run.spike.build_cmd
        # In a shell of its own, since /proc shows a fork with the variables that its parent began with.
        spike = replace(run.spike, build_cmd=f"{_MARKED}{in_shell(run.spike.build_cmd)}", service_cmd=None)
        # The run's limit may have been measured on a command that had a copy.
        seconds, before = max(run.seconds, spike.phase_limit), dict(files.walk(self._root, with_folders=True))
        result = self.in_full(replace(run, command=_SURVEY, spike=spike, seconds=seconds, silence=0))
        if result.stopped_in or result.timed_out or result.over:
            return result
        left, result = result.exit_code, replace(result, exit_code=0, broken=None, missing=None)
        self._can_copy = False
        if left in (0, _HAS_CACHE):
            with swallow(OSError):  # the disk may be too full for a copy
                self._save(run, result, before, is_in_cache=bool(left) or not self._is_confined)
        return result

    def _save(
        self, run: TestRun, result: CommandResult, before: dict[str, os.stat_result], *, is_in_cache: bool
    ) -> None:
        after = dict(files.walk(self._root, with_folders=True))
        if not all(self._is_plain(path, status) for path, status in after.items()):
            return
        made = [path for path, status in after.items() if not files.is_same(status, before.get(path))]
        newest = list(self._builds.values())[1 - _MOST_TREES :]
        self._keep_only(newest.__contains__)
        folder = self._store / os.urandom(8).hex()
        made.sort(key=lambda path: after[path].st_mtime_ns)
        try:
            _copy(made, self._root, folder)
        except OSError:
            files.remove(folder)
            raise
        removed = sorted(before.keys() - (after.keys() - made))
        self._builds[_key(run)], self._can_copy = _Build(result, folder, made, removed, is_in_cache), True

    def _restore(self, build: _Build) -> None:
        for path in build.removed:
            files.remove(self._root / path)
        _copy(build.made, build.folder, self._root)

    def _is_plain(self, path: str, status: os.stat_result) -> bool:
        """A link out of the tree could lead astray what prepares the next sandbox."""
        if stat.S_ISLNK(status.st_mode):
            return Path(os.path.realpath(self._root / path)).is_relative_to(self._root)
        return stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)

    def _keep_only(self, is_wanted: Callable[[_Build], bool]) -> None:
        for key in [key for key, build in self._builds.items() if not is_wanted(build)]:
            files.remove(self._builds.pop(key).folder)


def _key(run: TestRun) -> Hashable:
    return frozenset(run.tree), tuple(run.lent), run.spike


def _copy(paths: Sequence[str], source: Path, target: Path) -> None:
    """Each copy is dated now, so that it is newer than its sources."""
    for path in paths:
        if (source / path).is_dir() and not (source / path).is_symlink():
            os.makedirs(target / path, exist_ok=True)
        else:
            os.makedirs((target / path).parent, exist_ok=True)
            shutil.copy(source / path, target / path, follow_symlinks=False)
