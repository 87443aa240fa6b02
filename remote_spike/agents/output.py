"""Home's side of an agent at work: tell its output in readable lines, and run its relay."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Self

from remote_spike.agents.account import STEP
from remote_spike.host.agent.events import Lines, Reader
from remote_spike.host.frames import Frame
from remote_spike.job.link import Link
from remote_spike.job.stage import StageHooks
from remote_spike.model import steps
from remote_spike.model.errors import SpikeError
from remote_spike.model.watch import Watcher

_LINES_PER_EVENT = 4


class AgentOutput(StageHooks):
    def __init__(self, reader: Reader | None, relay: Callable[[Path], StageHooks] | None) -> None:
        self._reader = reader
        self._lines = Lines()
        self._most_lines: int | None = _LINES_PER_EVENT
        self._open_relay = relay
        self._relay = StageHooks()  # with no relay, hooks that do nothing

    def in_full(self) -> Self:
        """For reading a log, where no event needs to be cut short."""
        self._most_lines = None
        return self

    def begin(self, logs: Path, watcher: Watcher) -> None:
        try:
            self._relay = self._open_relay(logs) if self._open_relay else self._relay
        except SpikeError as error:  # work that has ended can still be collected, or cancelled
            watcher.say(f"The agent gets no answers from here. {error}")

    def connected(self, link: Link) -> None:
        self._relay.connected(link)

    def take(self, frame: Frame) -> None:
        self._relay.take(frame)

    def narrate(self, step: str, data: bytes) -> bytes:
        if steps.split(step)[0] != STEP or not self._reader or not data:
            return data
        shown = [text for line in self._lines.feed(data) for text in self._reader.read(line)]
        lines = [line for text in shown for line in text.strip("\n").split("\n")[: self._most_lines]]
        return "".join(f"{line}\n" for line in lines).encode("utf-8", "replace")

    def should_stop(self) -> bool:
        return self._relay.should_stop()

    def close(self) -> None:
        self._relay.close()
