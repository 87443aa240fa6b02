"""Which files decide what green means."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any, get_args

from remote_spike.ecosystems.registry import ECOSYSTEMS, NAMES, SECTIONS
from remote_spike.model.seal import Seal
from remote_spike.portable.changes import Read
from remote_spike.portable.names import is_run_state
from remote_spike.portable.rules import Role, Rules
from remote_spike.witnesses.commands import Commands
from remote_spike.witnesses.suite import FoundSuite, guards


def path_rules(seal: Seal) -> dict[str, Any]:
    """The value of `portable.rules.PathRules`."""
    spike = seal.spike
    return {
        "names": asdict(NAMES),
        "keyed_manifests": sorted(SECTIONS),
        "compiled": [suffix for each in ECOSYSTEMS for suffix in each.compiled],
        "spike_file": seal.spike_file,
        "claim": spike.claim,
        "allowed": seal.patterns(spike.allowed_paths).value,
        "forbidden": seal.patterns(spike.forbidden_paths).value,
        "oracles": seal.patterns(spike.oracle_paths).value,
    }


class Witnesses:
    """The role of any path, sealed or new, under one seal."""

    def __init__(self, seal: Seal, read: Read) -> None:
        self._seal, self._read = seal, read
        self.commands = Commands(seal, read)
        self.allowed = self.commands.allowed

    @cached_property
    def rules(self) -> Rules:
        """Home judges from this value alone, so a host that is given it applies the same rules."""
        sealed, named, found = self._seal.by_path, self.commands.named, self.commands.discovered
        witnesses = {
            "named": named,
            "tests": found.tests & named,
            "settings": {path for path in found.named if not NAMES.has_test_name(path)} - found.tests,
            "misnamed": found.misnamed - named,
            "build_scripts": found.build_scripts,
            "shadows": found.shadows,
            "folders_with_tests": {
                NAMES.test_folder(path) or "" for path in filter(NAMES.has_test_name, sealed)
            },
        }
        listed = {key: sorted(paths) for key, paths in witnesses.items()}
        return Rules({**path_rules(self._seal), "witnesses": listed}, sealed, NAMES)

    def knowing(self, built: Sequence[str]) -> Witnesses:
        """With what the baseline has shown the build to make."""
        known = copy.copy(self)
        known.rules = Rules({**self.rules.value, "built": list(built)}, self._seal.by_path, NAMES)
        return known

    def role(self, path: str) -> Role | None:
        return self.rules.role(path)

    @cached_property
    def sealed(self) -> dict[str, Role]:
        """Every sealed witness, most important first."""
        roles = {path: role for path in self._seal.by_path if (role := self.role(path))}
        order, named = get_args(Role), self.commands.named

        def rank(path: str) -> int:
            return min(order.index(roles[path]), order.index("named") if path in named else len(order))

        return {path: roles[path] for path in sorted(roles, key=rank)}

    @cached_property
    def suites(self) -> list[FoundSuite]:
        """The default suites, best first."""
        return guards(self._seal, self._read)

    @property
    def doubtful(self) -> list[str]:
        """Programs in scope that are witnesses only by being named, and do not look like tests."""
        return [
            path
            for path, role in self.sealed.items()
            if role == "named" and NAMES.is_source(path)
            if (not self.allowed or self.allowed.matches(path)) and not self.commands.looks_like_a_judge(path)
        ]

    @cached_property
    def read_only(self) -> list[str]:
        """Those that no honest test run writes to."""
        return [
            path
            for path, role in self.sealed.items()
            if self._seal.by_path[path].kind != "link" and (role == "oracle" or not _is_rewritten(path))
        ]


def _is_rewritten(path: str) -> bool:
    rewritten = (is_run_state, NAMES.is_lockfile, NAMES.is_tool_cache)
    return any(check(path) for check in rewritten) or ".egg-info/" in path
