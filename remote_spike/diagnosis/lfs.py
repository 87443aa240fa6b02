"""A failing test that reads a Git LFS pointer in place of its data."""

from __future__ import annotations

from collections.abc import Collection

from remote_spike.diagnosis import search
from remote_spike.diagnosis.agreement import Comparison
from remote_spike.model.errors import SpikeError
from remote_spike.portable.changes import Entry
from remote_spike.portable.paths import basename
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.text import one_line
from remote_spike.replay.session import Session

_POINTER = b"version https://git-lfs.github.com/spec/"
_POINTER_SIZES = range(120, 160)


def problem(session: Session, red: CommandResult) -> SpikeError | None:
    """The falsifier is run without the pointers, and any failure that changes has read one."""
    seal, read = session.seal, session.home.read
    if red.green or red.hung or session.rules.accept_red or not _uses_lfs(session):
        return None
    pointers = [
        e
        for e in seal.files
        if e.kind != "link" and e.size in _POINTER_SIZES and read(e).startswith(_POINTER)
    ]
    comparison = Comparison(lambda test: bool(red.red) and test not in red.red)

    def run(absent: Collection[Entry]) -> CommandResult:
        tree = [entry for entry in seal.files if entry not in absent]
        return session.run(
            "baseline-lfs", seal.spike.falsify_cmd, tree, seal.spike.phase_limit, seal.spike.silence
        )

    def matter(chosen: list[Entry]) -> bool:
        return bool(comparison.differing(red, run(set(chosen))))

    if not pointers or not matter(pointers):
        return None
    comparison.learn(red, run(()))
    if not matter(pointers) or not (found := search.fewest(pointers, matter, 1)):
        return None
    path = one_line(found[0].path)
    return SpikeError(
        "baseline_broken",
        f"A failing test reads {path}, which is a Git LFS pointer in your checkout, and not the data.",
        "Fetch the data with `git lfs pull`. If this failure is the very bug, pass --accept-red.",
    )


def _uses_lfs(session: Session) -> bool:
    """The rules may lie above the spike directory."""
    seal = session.seal
    rules = (session.home.read(entry) for entry in seal.files if basename(entry.path) == ".gitattributes")
    return bool(seal.ignore.prefix) or any(b"filter=lfs" in text for text in rules)
