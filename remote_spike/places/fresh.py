"""The place for tests that builds its environments from `setup_cmd`: on a replay host, or at home."""

from __future__ import annotations

import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from remote_spike.model.errors import SealDamaged, SpikeError
from remote_spike.model.seal import Seal
from remote_spike.model.verdict import Finding
from remote_spike.places.environment import Environment, SetUpFailed
from remote_spike.places.site import Site
from remote_spike.portable.changes import Change, Entry
from remote_spike.portable.results.result import CommandResult
from remote_spike.replay import clock
from remote_spike.replay.place import TestPlace, TestRun
from remote_spike.sandbox.base import Sandbox
from remote_spike.witnesses import dependencies
from remote_spike.witnesses.discover import Witnesses

T = TypeVar("T")
_NO_RUN = TestRun("", "", (), 0)


class FreshPlace(TestPlace):
    """A tree whose dependencies are not the seal's gets an environment of its own, whoever runs it."""

    def __init__(self, site: Site, seal: Seal, *, is_own: bool) -> None:
        """`is_own` is as an `Environment`'s."""
        self.name, self.where = site.route.target, site.where
        self._site, self._seal = site, seal
        self._sealed = Environment(site, seal, is_own=is_own)
        self._held_out = set(seal.holdout)
        self._others: dict[tuple[Change, ...], Environment | CommandResult] = {}
        self._turn = threading.RLock()

    @property
    def sandbox(self) -> Sandbox:  # type: ignore[override]
        if not self._sealed.sandbox:
            self.surroundings(())
        assert self._sealed.sandbox
        return self._sealed.sandbox

    @property
    def known_sandbox(self) -> Sandbox | None:
        return self._sealed.sandbox

    @property
    def notes(self) -> list[Finding]:
        detail = f"The replay host, {self.name}, is another account on the agent's machine."
        return [*super().notes, *[Finding("same_machine", detail)] * self._site.is_beside_agent]

    def run(self, run: TestRun) -> CommandResult:
        began = clock.now()
        found = self._environment_for(run.tree)
        result = found if isinstance(found, CommandResult) else self._ask(found, "run", run, CommandResult)
        clock.excuse(clock.now() - began - result.seconds)
        return result

    def outputs(self, run: TestRun) -> tuple[tuple[str, ...], CommandResult]:
        found = self._environment_for(run.tree)
        if isinstance(found, CommandResult):
            return (), found
        return self._ask(found, "outputs", run, tuple[tuple[str, ...], CommandResult])

    def surroundings(self, lent: Collection[Path]) -> str:
        return self._ask(self._sealed, "surroundings", _NO_RUN, str)

    def read_by_setup(self) -> Collection[str]:
        return self._ask(self._sealed, "read", _NO_RUN, list[str])

    def packages(self, tree: Sequence[Entry]) -> Mapping[str, Sequence[str]]:
        found = self._environment_for(tree)
        if isinstance(found, CommandResult):
            return self.packages(self._seal.files)
        return self._ask(found, "packages", _NO_RUN, dict[str, list[str]])

    def stop(self) -> None:
        self._site.stop()

    def close(self) -> None:
        with self._turn:
            for each in (self._sealed, *self._others.values()):
                if isinstance(each, Environment):
                    each.close()

    def _ask(self, environment: Environment, what: str, run: TestRun, kind: type[T]) -> T:
        held_out = not self._held_out.isdisjoint(run.tree)
        try:
            with self._turn:
                return environment.ask(what, replace(run, lent=()), kind, held_out=held_out)
        except (SetUpFailed, SealDamaged):
            raise
        except SpikeError as error:
            is_named = self._site.route.is_local or self.name in error.detail
            detail = error.detail if is_named else f"The replay host, {self.name}: {error.detail}"
            raise SpikeError(error.code, detail, error.remedy) from error

    @cached_property
    def _witnesses(self) -> Witnesses:
        return Witnesses(self._seal, self._site.home.read)

    def _environment_for(self, tree: Sequence[Entry]) -> Environment | CommandResult:
        """A result stands for any run on a tree whose own set-up fails."""
        sealed, now = self._seal.by_path, {entry.path: entry for entry in tree}
        paths = sorted({entry.path for entry in {*self._seal.files} ^ {*tree}})
        changes = (Change(path, sealed.get(path), now.get(path)) for path in paths)
        key = tuple(dependencies.changed(changes, self._witnesses.rules, self._site.home.read))
        if not key:
            return self._sealed
        with self._turn:
            if key not in self._others:
                files = tuple(sorted(entry for entry in tree if entry not in self._held_out))
                self._others[key] = self._built(replace(self._seal, files=files))
            return self._others[key]

    def _built(self, seal: Seal) -> Environment | CommandResult:
        """A failure is the patch's doing only if it comes twice while the sealed tree's set-up works."""
        trials = (Environment(self._site, seal, is_own=False) for _ in range(2))
        for environment in trials:
            try:
                self._ask(environment, "surroundings", _NO_RUN, str)
                return environment
            except SetUpFailed as error:
                if error.lacked:
                    raise
                failure = error
            except BaseException:
                environment.close()
                raise
            self._check_index()
        return CommandResult(1, output=f"With the patch, {failure.detail}", stopped_in="setup_cmd")

    def _check_index(self) -> None:
        cold = Environment(self._site, self._seal, is_own=False, cold=True)
        try:
            self._ask(cold, "surroundings", _NO_RUN, str)
        except SetUpFailed as error:
            detail = f"Set-up now fails without the patch too, so that proves nothing. {error.detail}"
            raise SpikeError(error.code, detail, "Check the network and the package index.") from error
        finally:
            cold.close()
