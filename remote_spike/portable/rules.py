"""What home learned when it sealed a spike, as one JSON value that either machine can apply."""

from __future__ import annotations

import posixpath
import re
from functools import cached_property
from typing import Any, Collection, Literal, Mapping, Sequence

from remote_spike.portable.changes import Change
from remote_spike.portable.names import Names
from remote_spike.portable.paths import basename, parents, within
from remote_spike.portable.patterns import Matcher

Role = Literal["oracle", "named", "fixture", "test", "configuration", "shadow"]

SPIKE_DEFAULTS = "spike-defaults.md"  # at the top, in any letter case
_MOST_NEAR = 100
_REQUIREMENTS = re.compile(
    r"requirements[\w.-]*\.(?:txt|in)$"
)  # those of the tests are often kept beside them


class PathRules:
    """The part that needs no file's content. `witnesses.discover.path_rules` makes the value."""

    def __init__(self, value: Mapping[str, Any], sealed: Collection[str], names: Names | None = None) -> None:
        """Home gives the `names` that the value was made from, since they remember their answers."""
        self.value = value
        self.sealed = sealed
        self.names = names or Names(**value["names"])
        self.keyed_manifests: Sequence[str] = value["keyed_manifests"]  # those that home reads key by key
        self.compiled: Sequence[str] = value["compiled"]  # extensions
        self.spike_file: str = value["spike_file"]
        self.claim: str = value["claim"]
        self.allowed = Matcher(value["allowed"])
        self.forbidden = Matcher(value["forbidden"])
        self.oracles = Matcher(value["oracles"])

    def near(self, path: str) -> list[str]:
        """Some of the sealed files under the nearest folder of `path` that has any. None for the top."""
        return next(filter(None, map(self._beneath.get, reversed(parents(path)))), [])

    @cached_property
    def _beneath(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in sorted(self.sealed, key=lambda path: path.count("/")):
            for folder in parents(path):
                if len(found.setdefault(folder, [])) < _MOST_NEAR:
                    found[folder].append(path)
        return found


class Rules(PathRules):
    """With what `witnesses.discover` found by reading the test commands, under `witnesses`."""

    def __init__(self, value: Mapping[str, Any], sealed: Collection[str], names: Names | None = None) -> None:
        super().__init__(value, sealed, names)
        self.built: Sequence[str] = value.get("built", ())  # see `built.products`
        found = value["witnesses"]
        self._named = set(found["named"])
        self._tests = set(found["tests"])
        self.settings = set(found["settings"])  # code that a runner loads to set itself up
        self._misnamed = set(found["misnamed"])
        self._build_scripts = set(found["build_scripts"])
        self._folders_with_tests = set(found["folders_with_tests"])
        self._shadows = re.compile("|".join(found["shadows"]) or "(?!)")

    def role(self, path: str) -> Role | None:
        """How a path, sealed or new, decides what green means, if it does."""
        names, by_name = self.names, path not in self._misnamed
        if self.oracles.matches(path):
            return "oracle"
        if by_name and names.is_configuration(path):
            return "configuration"
        if names.is_fixture(path):
            return "fixture"
        if path not in self.sealed and self._shadows.fullmatch(path):
            return "shadow"
        if self._in_test_folder(path) and not (_REQUIREMENTS.search(path) and self.allowed.names(path)):
            if names.is_source(path):
                return "test"
            if path in self._named or not basename(path).lower().startswith(("readme", ".gitignore")):
                return "fixture"
        if path in self._tests or (by_name and names.has_test_name(path)):
            return "test"
        if self.allowed.names(path):
            return None
        if path in self._named:
            return "named"
        return "configuration" if path in self._build_scripts else None

    def is_manifest_edit(self, change: Change) -> bool:
        """Whether its keys decide what this change is. A manifest that tests use as data has no such keys."""
        path, before, after = change.path, change.before, change.after
        if not (before and after and before.kind == after.kind != "link"):
            return False
        is_data = self.oracles.matches(path) or self.names.is_fixture(path) or self._in_test_folder(path)
        return basename(path) in self.keyed_manifests and not is_data

    def _in_test_folder(self, path: str) -> bool:
        folder = self.names.test_folder(path)
        if folder is None or self.names.is_compiled_in(path):
            return False
        # `django/test/` and the route `app/test/` are product code: nested, and with no test in them.
        parent, name = posixpath.split(folder)
        if name != "test" or basename(parent) in ("", "src") or folder in self._folders_with_tests:
            return True
        return any(within(parent, manifest) in self.sealed for manifest in self.names.manifests)
