"""How long work tells whoever is looking what it is doing."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from remote_spike.model.run import Standing


class Watcher:
    """Ignores everything. A display overrides what it shows, and may be called from any thread."""

    def begin(self, phase: str) -> None:
        """A phase started. Phases may overlap."""

    def end(self, phase: str, detail: str = "") -> None:
        """A phase finished."""

    def progress(self, phase: str, done: int, total: int) -> None:
        """Bytes moved so far."""

    def queued(self, standing: Standing) -> None:
        """The work waits for its turn on the host. This is told again and again."""

    def clock(self, seconds_left: float) -> None:
        """The clock is running."""

    def output(self, step: str, data: bytes) -> None:
        """More of a step's log, as the host sent it: untrusted, and cut anywhere."""

    def heard(self, step: str, seconds_ago: float) -> None:
        """When that log last grew, or else began."""

    def say(self, text: str) -> None:
        """Something that the user should know now."""
