"""Run one test command at home, in a copy of the tree, and read its results."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from remote_spike.ecosystems.base import Dependencies
from remote_spike.ecosystems.registry import RUNTIMES
from remote_spike.model.errors import SpikeError
from remote_spike.model.limits import Limits
from remote_spike.portable import files
from remote_spike.portable.changes import Entry
from remote_spike.portable.meter import Meter
from remote_spike.portable.reports import gather
from remote_spike.portable.results.reading import MAX_REPORT_BYTES
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.text import last_lines, plain_output, size
from remote_spike.probe import scripts
from remote_spike.replay import dependencies, environment, lending, process, service_ports, toolchains
from remote_spike.replay.borrowed import fingerprint
from remote_spike.replay.place import TestRun
from remote_spike.replay.usage import Gauge
from remote_spike.sandbox.base import Borrowed, Launch, Layout, Sandbox

_PYTHON_FALLBACK = '#!/bin/sh\nexec python3 "$@"\n'


class Bench:
    """The caller fills `copy`, and may reset it between runs. Build caches last as long as `scratch`."""

    def __init__(
        self,
        origin: Path,
        scratch: Path,
        sandbox: Sandbox,
        hidden: Sequence[Path],
        limits: Limits,
        inherited: Mapping[str, str] | None = None,
        given: Sequence[Path] = (),
    ) -> None:
        self._given = given
        self.origin = origin.resolve()
        self.sandbox = sandbox
        self._hidden = tuple(hidden)
        self._limits = limits
        self._work = scratch.resolve() / "bench"
        self.cache = self._work / "cache"
        self._inherited = environment.with_own_environment(inherited or environment.inherited(), self.origin)
        self._overlays = sandbox.has_overlays
        self._probe: dict[str, str] = {}  # each shim's signature, as we wrote it
        self._needed: Collection[Path] = ()
        self.stopped = threading.Event()  # any thread may set it, to end the current run and refuse more
        # As deep as the original, so that each parent's node_modules has a place above the copy.
        self.copy = self._work.joinpath("tree", *self.origin.parts[1:])
        self.copy.mkdir(parents=True, exist_ok=True)

    def run(self, run: TestRun, log: Path, git_dir: str | None = None) -> CommandResult:
        """Run it on the files that the copy holds now."""
        self._prepare()
        no_tcp = run.no_tcp and self.sandbox.can_forbid_tcp
        # Without TCP no service could listen.
        spike = run.spike and replace(run.spike, service_cmd=None) if no_tcp else run.spike
        borrowed = self._borrowed(run.tree)
        variables = {**(run.extras.variables if run.extras else {}), **self._inherited}
        serving = None if self.sandbox.own_network else spike
        # A file that is to be hidden may vanish just before it is mounted, and a disk may take no overlay.
        for overlays in (self._overlays, self._overlays, False):
            self._overlays = overlays
            layout = replace(self._layout(run, borrowed, overlays), git_dir=git_dir, no_tcp=no_tcp)
            meter = Meter(run.measure) if run.measure else None
            with (
                self._cache_kept() if run.extras and not overlays else contextlib.nullcontext(),
                self._cache_kept(emptied=True) if meter else contextlib.nullcontext(),
                service_ports.claimed(serving, self.copy, self.stopped.is_set),
                self.sandbox.enter(layout) as launch,
                self._cache_links(launch),
                lending.linked_beside(
                    () if self.sandbox.own_network else layout.lent, self.origin, self.copy
                ),
            ):
                self._check_wanted()  # it may have stopped waiting for a port that is still in use
                ending = process.run(
                    launch.prefix,
                    scripts.wrap(run.command, spike, run.folders, plant=run.plant, measured=bool(meter)),
                    cwd=self.copy,
                    environment={
                        **environment.for_run(variables, self.origin, borrowed, launch),
                        "SPIKE_WRITABLE": shlex.join(map(str, _writable(layout, launch))),
                    },
                    timeout=run.seconds,
                    log=log,
                    limits=self._limits,
                    gauge=Gauge(self._limits, launch, [self._work, *launch.temporary]),
                    stop=self.stopped,
                    silence=run.silence,
                    reports=self._work / "out",
                    meter=meter,
                )
            self._check_wanted()
            if not ending.broken or ending.timed_out:
                break
        else:
            raise SpikeError(
                "sandbox_unavailable",
                f"The test command could not be started: {last_lines(plain_output(ending.output), 3)}.",
                "Fix that, or run with --no-sandbox.",
            )
        reports = gather(str(self._work / "out"), MAX_REPORT_BYTES)
        if run.extras:  # what a control said stays nowhere
            files.remove(self._work / "out")
        too_much = sum(map(len, reports.values())) >= MAX_REPORT_BYTES
        result = scripts.read(run.command, ending, {} if too_much else reports)
        if too_much:
            why = f"its results are over the limit of {size(MAX_REPORT_BYTES)}, so it must run fewer tests"
            result = replace(result, broken=why, exit_code=result.exit_code or 1)
        cost = meter.cost(str(self._work / "out")) if meter else None
        return replace(result, cost=cost)

    def surroundings(self, tree: Sequence[Entry], state: Path, lent: Collection[Path]) -> str:
        """A fingerprint of what a command on this tree would borrow now."""
        around = (self._inherited, self.origin, self._borrowed(tree))
        self._needed = toolchains.needed(*around)
        return fingerprint(*around, self._needed, state, lent)

    def empty(self) -> None:
        """Remove all that commands have written, build caches included."""
        files.remove(self._work)
        self.copy.mkdir(parents=True, exist_ok=True)

    def _borrowed(self, tree: Sequence[Entry]) -> Mapping[Path, Dependencies]:
        """In a fresh environment a package may be an agent's choice, so none may lead to another project."""
        found = dependencies.find(self.origin, tree)
        return (
            {path: replace(kind, linked=lambda *_: ()) for path, kind in found.items()}
            if self._given
            else found
        )

    def _check_wanted(self) -> None:
        if self.stopped.is_set():
            raise SpikeError("interrupted", "The tests at home were stopped.")

    def _layout(self, run: TestRun, borrowed: Mapping[Path, Dependencies], overlays: bool) -> Layout:
        around, extra = (self._inherited, self.origin, borrowed), run.extras.paths if run.extras else ()
        self._needed = self._needed or toolchains.needed(*around)
        lent = [path for path in (*run.lent, *extra) if path not in borrowed and os.path.exists(path)]
        inside = [path for path in lent if path.is_relative_to(self.origin)]
        outside = [path for path in lent if path not in inside]
        mounted = lending.put_in_copy(
            inside, self.origin, self.copy, small_folders=bool(run.extras or self._given) and not overlays
        )
        hidden = {*self._hidden, *toolchains.secrets(*around), *toolchains.secrets_in(run.lent)}
        builds = bool(run.spike and run.spike.build_cmd) and not overlays
        return Layout(
            self.origin,
            self.copy,
            self._work,
            self._inherited["HOME"],
            [
                *(
                    Borrowed(
                        path,
                        kind.caches,
                        kind.has_links,
                        _generated(path) if builds and kind.has_links else (),
                    )
                    for path, kind in borrowed.items()
                ),
                *map(Borrowed, mounted),
            ],
            needed=list(filter(os.path.exists, self._needed)),
            hidden=[
                path
                for path in hidden
                if not any(path.is_relative_to(each) for each in extra if each in inside)
            ],
            read_only=run.read_only,
            lent=outside,
            given=self._given,
            is_control=bool(run.extras),
            overlays=overlays,
            own_home=bool(run.measure),
            stand_ins={
                path: text for each in RUNTIMES for path, text in each.stand_ins(self._inherited).items()
            },
        )

    def _prepare(self) -> None:
        files.remove(self._work / "out")
        for folder in (self.copy, self._work / "out", self.cache):
            folder.mkdir(parents=True, exist_ok=True)
        for name, text in {**scripts.files(), "fallback/python": _PYTHON_FALLBACK}.items():
            file = self._work / "probe" / name
            with contextlib.suppress(OSError):
                if self._probe.get(name) == files.signature(file.lstat()):
                    continue
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
            file.chmod(0o755 if text.startswith("#!") else 0o644)
            self._probe[name] = files.signature(file.lstat())

    @contextlib.contextmanager
    def _cache_kept(self, *, emptied: bool = False) -> Iterator[None]:
        """Afterwards the build caches are as they were. Meanwhile they may be `emptied`."""
        spare = self._work / "spare-cache"
        if emptied:
            self.cache.rename(spare)
            self.cache.mkdir()
        else:
            shutil.copytree(self.cache, spare, symlinks=True)
        try:
            yield
        finally:
            files.remove(self.cache)
            os.rename(spare, self.cache)

    @contextlib.contextmanager
    def _cache_links(self, launch: Launch) -> Iterator[None]:
        made = []
        for manifest, name, cache in (link for runtime in RUNTIMES for link in runtime.cache_links):
            if os.path.isfile(self.copy / manifest) and not os.path.lexists(self.copy / name):
                made.append(self.copy / name)
                made[-1].symlink_to(launch.work / "cache" / cache)
        try:
            yield
        finally:
            for link in filter(os.path.islink, made):
                link.unlink()


def _writable(layout: Layout, launch: Launch) -> list[Path]:
    """The folders beside the copy whose writes last for one run, as the command sees them."""
    borrowed = (launch.tree / os.path.relpath(each.path, layout.origin) for each in layout.borrowed)
    shown = (*layout.lent, *layout.given)
    return [*launch.in_memory, *launch.temporary, *borrowed, *(shown if layout.overlays else ())]


def _generated(modules: Path) -> list[str]:
    """Generators keep their output in a hidden folder, as Prisma does in `node_modules/.prisma`."""
    return [
        path.name
        for path in modules.glob(".*")
        if path.name != ".bin" and path.is_dir() and lending.is_small(path)
    ]
