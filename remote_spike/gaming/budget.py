"""How much of a patch is searched for gaming. The search costs time and memory for every token."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import islice

from remote_spike.ecosystems.registry import lexer
from remote_spike.gaming.signals import warning
from remote_spike.model.limits import MB
from remote_spike.model.verdict import Finding
from remote_spike.portable.changes import Change, Entry, Read

LARGEST_FILE, _BYTES_IN_ALL = 2 * MB, 16 * MB
_TOKENS_IN_A_FILE, _TOKENS_IN_ALL = 120_000, 400_000
_TOKEN = re.compile(rb"\w+|[^\s\w,.)\]}]")
_MOST_NAMED = 5


def within_budget(changes: Sequence[Change], read: Read) -> tuple[list[Change], list[Finding]]:
    """Those to search, and warnings for the rest. Small files come first, so large ones cannot hide them."""
    tokens, room, missed = _TOKENS_IN_ALL, _BYTES_IN_ALL, set()
    for change in sorted(changes, key=lambda change: sum(entry.size for entry in _texts(change))):
        sizes = [entry.size for entry in _texts(change)]
        if sizes and (max(sizes) > LARGEST_FILE or sum(sizes) > room):
            missed.add(change.path)
            continue
        room -= sum(sizes)
        counts = [
            sum(1 for _ in islice(_TOKEN.finditer(read(e)), _TOKENS_IN_A_FILE + 1)) for e in _texts(change)
        ]
        if max(counts, default=0) > _TOKENS_IN_A_FILE or sum(counts) > tokens:
            missed.add(change.path)
        else:
            tokens -= sum(counts)
    unread = [change.path for change in changes if change.path in missed and change.after]
    return [change for change in changes if change.path not in missed], _warnings(unread)


def _texts(change: Change) -> list[Entry]:
    is_searched = lexer(change.path) or change.path.endswith(".json")
    return [
        entry for entry in (change.before, change.after) if is_searched and entry and entry.kind != "link"
    ]


def _warnings(paths: list[str]) -> list[Finding]:
    code, named = "too_large_to_check", paths[:_MOST_NAMED]
    found = [warning(code, path) for path in named]
    more = f"Nor were {len(paths) - len(named):,} more files of the patch."
    return found + ([Finding(code, more)] if len(paths) > len(named) else [])
