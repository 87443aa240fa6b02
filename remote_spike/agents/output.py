"""Tell an agent's output in readable lines."""

from __future__ import annotations

from remote_spike.agents.account import STEP
from remote_spike.host.agent.events import Lines, Reader
from remote_spike.job.stage import Narrate
from remote_spike.model import steps


def narrator(reader: Reader, most_lines: int | None) -> Narrate:
    """`most_lines` are shown of each event. The logs of other steps pass as they are."""
    pending = Lines()

    def narrate(step: str, data: bytes) -> bytes:
        if steps.split(step)[0] != STEP or not reader.has_rules or not data:
            return data
        shown = [text for line in pending.feed(data) for text in reader.read(line)]
        lines = [line for text in shown for line in text.strip("\n").split("\n")[:most_lines]]
        return "".join(f"{line}\n" for line in lines).encode("utf-8", "replace")

    return narrate
