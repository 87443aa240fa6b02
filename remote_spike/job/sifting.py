"""Of the changes that a host lists, which are the work's own, and whether they may all come home."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

from remote_spike.judge import sorting
from remote_spike.model.limits import Limits
from remote_spike.model.seal import Seal
from remote_spike.portable.changes import Change, Entry, SetAside
from remote_spike.portable.paths import top
from remote_spike.portable.text import one_line, plural, size
from remote_spike.tree.ignore import ignored


def split(
    changes: Sequence[Change], seal: Seal, left_by_setup: Mapping[str, Entry | None], droppings: Sequence[str]
) -> tuple[list[Change], list[SetAside]]:
    """Those that are charged to the work, and the caches, ignored files and litter."""
    return sorting.set_aside(
        changes, seal, ignored=partial(ignored, seal.ignore), prepared=left_by_setup, droppings=droppings
    )


def excess(changes: Sequence[Change], limits: Limits) -> str | None:
    sizes = [change.after.size for change in changes if change.after]
    if len(sizes) <= limits.fetch_files and sum(sizes) <= limits.fetch_bytes:
        return None
    amounts: Counter[str] = Counter()
    for entry in (change.after for change in changes if change.after):
        amounts[top(entry.path)] += 1 if len(sizes) > limits.fetch_files else entry.size
    return (
        f"The changes come to {plural(len(changes), 'file')} and {size(sum(sizes))}; the limits are "
        f"{limits.fetch_files:,} (fetch_files) and {size(limits.fetch_bytes)} (fetch_bytes). "
        f"The most is in {one_line(amounts.most_common(1)[0][0])[:200]}: "
        "if that is only output, list it in .gitignore."
    )
