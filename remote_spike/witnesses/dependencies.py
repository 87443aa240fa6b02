"""Which changes alter a project's dependencies, so that only a fresh environment can judge them."""

from __future__ import annotations

import re
from collections.abc import Iterable

from remote_spike.ecosystems.installers import declaring_pattern
from remote_spike.ecosystems.registry import NAMES, SECTIONS
from remote_spike.portable.changes import Change, Entry, Read
from remote_spike.portable.paths import basename
from remote_spike.portable.rules import Rules
from remote_spike.witnesses import manifests


def is_offered(path: str, rules: Rules) -> bool:
    """Whether this file names dependencies, and `allowed_paths` lets a patch change them."""
    if not rules.allowed.matches(path) or rules.forbidden.matches(path):
        return False
    if NAMES.is_lockfile(path) or basename(path) in SECTIONS:
        return rules.allowed.names(path) and rules.role(path) in (None, "named", "configuration")
    return bool(declaring_pattern(path)) and not rules.role(path)


def changed(changes: Iterable[Change], rules: Rules, read: Read) -> list[Change]:
    """A new comment, description or version of the project itself is no such change."""
    offered = [change for change in changes if is_offered(change.path, rules)]
    parts = manifests.parts(offered, rules, read, str)

    def declared(entry: Entry | None, pattern: str) -> list[str]:
        return re.findall(pattern, text(entry, read))

    def differs(change: Change) -> bool:
        if pattern := declaring_pattern(change.path):
            return declared(change.before, pattern) != declared(change.after, pattern)
        return change.path not in parts or parts[change.path].kind != "ordinary"

    return list(filter(differs, offered))


def text(entry: Entry | None, read: Read) -> str:
    return read(entry).decode("utf-8-sig", "replace") if entry else ""
