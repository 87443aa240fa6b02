"""Files as values. A path is relative, uses `/`, and holds undecodable bytes as surrogate escapes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Iterable, Literal, NamedTuple

# "special" (a device, socket or pipe) and "cache" (a tool's folder, listed whole) have no content and
# appear only in listings of changes.
Kind = Literal["file", "exec", "link", "special", "cache"]


class Entry(NamedTuple):
    """One file. A link's content is its target. `digest` is the SHA-256 of the raw content, in hex."""

    path: str
    kind: Kind
    size: int
    digest: str


Read = Callable[[Entry], bytes]


@dataclass(frozen=True)
class Change:
    """A path that differs from the seal: `before` is None if it is new, `after` if it is deleted."""

    path: str
    before: Entry | None
    after: Entry | None


@dataclass(frozen=True)
class SetAside:
    """A change that is listed, but never replayed or charged to the agent."""

    path: str
    why: str


@dataclass(frozen=True)
class FileDiff:
    """One change as a git patch. It may be too large to hold, so its text is read anew for each loop."""

    path: str
    pieces: Iterable[bytes]
    hunks: int  # counted with no context lines, and at least 1
    added: Iterable[tuple[int, str]]  # line number in the new file, and the text; a long line comes in parts
    lines_added: int
    lines_removed: int

    @property
    def patch(self) -> bytes:
        return b"".join(self.pieces)

    @property
    def first_line(self) -> int:
        return next((number for number, _ in self.added), 1)


def patched(entries: Iterable[Entry], changes: Iterable[Change]) -> list[Entry]:
    """The tree that results from applying `changes` to `entries`."""
    tree: dict[str, Entry | None] = {entry.path: entry for entry in entries}
    tree.update((change.path, change.after) for change in changes)
    return [entry for entry in tree.values() if entry]
