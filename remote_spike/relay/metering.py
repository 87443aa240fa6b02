"""Count the tokens that pass through the relay, in a ledger that outlives any one controller."""

from __future__ import annotations

import json
import os
import threading
from collections import Counter
from pathlib import Path
from typing import Any

from remote_spike.ecosystems.proposal import table_at
from remote_spike.host.agent.events import Lines
from remote_spike.host.layout import parse_journal
from remote_spike.model.debug import swallow
from remote_spike.model.verdict import Finding, Usage
from remote_spike.portable.text import json_value

# Each provider's names for the parts of a total. A server that uses two sets of names is counted once.
_INPUT = (
    ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"),
    ("prompt_tokens",),
    ("promptTokenCount", "toolUsePromptTokenCount"),
)
_OUTPUT = (("output_tokens",), ("completion_tokens",), ("candidatesTokenCount", "thoughtsTokenCount"))
_BYTES_PER_TOKEN = 4
LEDGER = "relay.ledger"


class Meter:
    """One reply's usage, streamed or whole. Streams repeat their running totals, so the largest counts."""

    def __init__(self, request_bytes: int) -> None:
        self._request_bytes = request_bytes
        self._lines = Lines()
        self._whole = bytearray()
        self._events = 0
        self._counts: Counter[str] = Counter()

    def feed(self, data: bytes) -> None:
        """An empty piece ends the reply."""
        for line in self._lines.feed(data):
            if line.startswith(b"data:"):
                self._events += 1
                self._read(line[5:])
        if not self._events:
            self._whole += data
            if not data:
                self._read(bytes(self._whole))

    @property
    def total(self) -> int:
        return self._sum(_INPUT) + self._sum(_OUTPUT)

    def entry(self) -> dict[str, int]:
        """A reply that does not say what it cost is estimated, so that it cannot slip past the limit."""
        if self.total:
            return {"input": self._sum(_INPUT), "output": self._sum(_OUTPUT)}
        return {"estimate": (self._request_bytes + len(self._whole)) // _BYTES_PER_TOKEN + self._events}

    def _sum(self, spellings: tuple[tuple[str, ...], ...]) -> int:
        return max(sum(self._counts[name] for name in names) for names in spellings)

    def _read(self, text: bytes) -> None:
        value = json_value(text) if b"usage" in text else None
        for event in value if isinstance(value, list) else [value]:
            for holder in (event, table_at(event, "message"), table_at(event, "response")):
                usage = table_at(holder, "usage") or table_at(holder, "usageMetadata")
                # Anthropic's totals leave out some of the passes, such as a compaction, that it lists.
                passes = usage.get("iterations")
                self._counts |= _added([usage]) | _added(passes if isinstance(passes, list) else [])


def _added(usages: list[object]) -> Counter[str]:
    total: Counter[str] = Counter()
    for usage in usages:
        if isinstance(usage, dict):
            total.update({name: count for name, count in usage.items() if type(count) is int})
    return total


class Ledger:
    """A JSON line for each answer, each failure and the relay's decision to halt, if it made one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self._lock = threading.RLock()
        self._input = self._output = 0
        self.estimated = 0
        self.provider: str | None = None
        self.answered = False
        self.failing = ""  # the latest failure, unless the model has answered since
        self.halt: Finding | None = None
        self.refresh()

    @property
    def total(self) -> int:
        return self._input + self._output + self.estimated

    @property
    def usage(self) -> Usage:
        return Usage(self._input, self._output) if self._input + self._output else Usage()

    def add(self, event: str, **facts: object) -> None:
        entry = {"format": 1, "event": event, **facts}
        with self._lock:
            self.refresh()
            try:
                with open(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as file:
                    file.write(b"\n" + json.dumps(entry).encode() + b"\n")
            except OSError:
                self._apply(entry)  # a full disk must not lift the limit
            self.refresh()

    def refresh(self) -> None:
        """Catch up with what any controller has written."""
        with self._lock, swallow(OSError), self._path.open("rb") as file:
            file.seek(self._offset)
            text = file.read()
            text = text[: text.rfind(b"\n") + 1]
            self._offset += len(text)
            for entry in parse_journal(text):
                self._apply(entry)

    def _apply(self, entry: dict[str, Any]) -> None:
        match entry:
            case {"event": "provider", "name": str(name)}:
                self.provider = self.provider or name
            case {"event": "answer"}:
                self.answered, self.failing = True, ""
                self._input += entry.get("input", 0)
                self._output += entry.get("output", 0)
                self.estimated += entry.get("estimate", 0)
            case {"event": "failure", "detail": str(detail)}:
                self.failing = detail
            case {"event": "halt", "code": str(code), "detail": str(detail)}:
                self.halt = self.halt or Finding(code, detail)
