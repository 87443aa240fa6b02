"""Changes that are listed but never charged to the agent. Names and hashes are enough to tell."""

from __future__ import annotations

from typing import Callable, Container, Iterable, Mapping

from remote_spike.portable.changes import Change, Entry, SetAside
from remote_spike.portable.names import is_database, is_run_state
from remote_spike.portable.paths import basename, extension, within
from remote_spike.portable.patterns import Matcher
from remote_spike.portable.rules import PathRules

_SMALLEST_PROGRAM = 1_000_000  # no script is as large as what a compiler leaves


def is_own_git(change: Change) -> bool:
    """The `.git` of a repository, worktree or submodule that the agent made. It is never fetched."""
    return change.before is None and change.path.rpartition("/")[2] == ".git"


def _stem(path: str) -> str:
    return basename(path).partition(".")[0]


class Aside:
    """`ignored` are the paths that the sealed ignore rules match, among the new ones and those near them.

    `prepared` is what set-up and the host's baseline left different from the seal, with None for a deleted
    file. Only home knows `stays_home`.
    """

    def __init__(
        self,
        rules: PathRules,
        ignored: Container[str],
        prepared: Mapping[str, Entry | None],
        droppings: Matcher,
        stays_home: Callable[[str], bool],
    ) -> None:
        self._rules, self._names = rules, rules.names
        self._ignored, self._prepared = ignored, prepared
        self._droppings, self._stays_home = droppings, stays_home

    def split(self, changes: Iterable[Change]) -> tuple[list[Change], list[SetAside]]:
        """The changes that are charged to the agent, and the rest."""
        charged, aside = [], []
        for change in changes:
            if change.before and change.after and change.after.kind == "cache":
                change = Change(change.path, change.before, None)  # a sealed file gave way to the folder
            why = self._why_sealed(change, change.before) if change.before else self._why_new(change)
            if why:
                aside.append(SetAside(change.path, why))
            else:
                charged.append(change)
        return charged, aside

    def _why_new(self, change: Change) -> str | None:
        path, allowed = change.path, self._rules.allowed
        if is_own_git(change):
            return "the agent's own git data"
        if (change.after and change.after.kind == "cache") or self._names.is_tool_cache(path):
            return "a tool's cache"
        if path in self._ignored and not self.belongs(path):
            return "ignored by the sealed rules"
        if self._prepared.get(path):
            return "made by set-up or the baseline"
        if not allowed.names(path):
            if self._droppings.matches(path):
                return "left by the agent's program"
            if self._names.is_litter(path) or self._is_built_program(change):
                return "left by an editor or a tool"
            if is_database(path) and not (allowed.matches(path) or self._names.is_fixture(path)):
                return "a database that a run left"
        # One wording for every kind, so that it says nothing about what is held out.
        return "at a path that is not synced" if self._stays_home(path) else None

    def belongs(self, path: str) -> bool:
        """Whether a new file is the project's, though a rule ignores it.

        That rule is too broad if it covers all the sealed files of this kind in the same folder, as a stock
        `lib/` does in `web/lib/`.
        """
        rules, names = self._rules, self._names
        if rules.allowed.names(path) and names.is_hand_written(path):
            return True
        is_output = is_run_state(path) or names.is_fixture(path) or names.test_folder(path)
        if is_output or rules.forbidden.matches(path) or (rules.allowed and not rules.allowed.matches(path)):
            return False
        near = rules.near(path)
        kin = [each for each in near if extension(each) == extension(path) != ""]
        # A first `.tsx` beside `.ts` files is a module. `a.js` beside `a.ts` is what a compiler made of it.
        if not kin and names.is_source(path) and _stem(path) not in map(_stem, near):
            kin = list(filter(names.is_source, near))
        return bool(kin) and all(each in self._ignored for each in kin)

    def _is_built_program(self, change: Change) -> bool:
        entry, folder = change.after, change.path.rpartition("/")[0]
        is_program = entry is not None and entry.kind == "exec" and entry.size > _SMALLEST_PROGRAM
        return is_program and any(
            within(folder, name) in self._rules.sealed for name in self._names.programs_beside
        )

    def _why_sealed(self, change: Change, before: Entry) -> str | None:
        path = change.path
        if path in self._prepared and (self._prepared[path] == change.after or not self._counts(before)):
            return "rewritten by set-up or the baseline"
        if self._names.is_tool_cache(path) and not self._rules.oracles.matches(path):
            return "a tool's cache"
        return None

    def _counts(self, sealed: Entry) -> bool:
        """Whether a further change is the agent's doing, rather than one more test run's."""
        path, rules, names = sealed.path, self._rules, self._names
        if path == rules.spike_file or rules.oracles.matches(path) or rules.allowed.names(path):
            return True
        checks = (
            names.is_hand_written,
            names.is_lockfile,
            names.is_configuration,
            names.is_fixture,
            names.test_folder,
        )
        return not is_run_state(path) and (any(check(path) for check in checks) or sealed.kind == "exec")
