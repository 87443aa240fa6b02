"""Read what the host sent about a stage. Every byte of it is untrusted."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from remote_spike.host.layout import parse_journal
from remote_spike.model.errors import BadEvidence
from remote_spike.portable.changes import Change, Entry, Kind
from remote_spike.portable.text import json_value, one_line

_OUTCOMES = ("finished", "failed", "timeout", "stopped", "wiped", "lost")
_DIGEST = re.compile(r"[0-9a-f]{64}")
_TAIL_BYTES = 2**18


@dataclass(frozen=True)
class Ran:
    """One step: when it began within its stage, and how it ended."""

    at: float
    seconds: float
    exit_code: int
    timed_out: bool
    cut: bool = False  # we ended it, for whatever reason
    hung: bool = False


class Outcome:
    """A stage that has ended. `how` is one of the outcomes that `host.stage.supervisor` lists."""

    def __init__(self, logs: Path, journal: str) -> None:
        self._logs = logs
        events = parse_journal(self._bytes(journal))
        ended = [event for event in events if event.get("event") == "ended"]
        last = (
            ended[-1] if ended else {"outcome": "lost", "detail": "It left no last word: is its disk full?"}
        )
        if last.get("outcome") not in _OUTCOMES or len(ended) > 1:
            raise BadEvidence("The host's journal does not end in one known outcome.")
        self.how: str = last["outcome"]
        self.detail = one_line(str(last.get("detail", "")))[:300]
        self.seconds = _number(last, "seconds") if "seconds" in last or self.how == "finished" else None
        self.steps = {
            str(event.get("step")): Ran(
                _number(event, "at"),
                _number(event, "seconds"),
                int(_number(event, "exit")),
                event.get("cut") == "timeout",
                bool(event.get("cut")),
                event.get("cut") == "hang",
            )
            for event in events
            if event.get("event") == "ran"
        }
        self.begun = {str(event.get("step")) for event in events if event.get("event") == "began"}
        redacted = [event.get("redacted") for event in events]
        self.redacted = [str(path) for paths in redacted if isinstance(paths, list) for path in paths]

    def log(self, step: str, ending: str = "log") -> Path:
        return self._logs / f"{step}.{ending}"

    def tail(self, step: str, ending: str = "log") -> str:
        """The end of a step's log, or of its `stdout`, with whatever control codes it has."""
        return self._bytes(f"{step}.{ending}", _TAIL_BYTES).decode("utf-8", "replace")

    def reports(self, step: str) -> dict[str, str]:
        """The files that a step left in $SPIKE_OUT."""
        # A full disk cuts this file short, and nothing in it counts towards a ship.
        reports = json_value(self._bytes(f"{step}.reports"))
        items = reports.items() if isinstance(reports, dict) else ()
        return {name: text for name, text in items if isinstance(text, str)}

    def changes(self, snapshot: str, sent: Mapping[str, Entry]) -> list[Change]:
        """A snapshot's listing. Its paths are not checked here: see `judge.evidence`."""
        path = self.log(snapshot, "changes")
        if not path.exists():
            if self.how in ("lost", "wiped"):
                return []
            raise BadEvidence("The host sent no list of changes.")
        with path.open("rb") as listing:
            return parse_changes(iter(lambda: listing.readline(2**16), b""), sent)

    def _bytes(self, name: str, last: int | None = None) -> bytes:
        try:
            with (self._logs / name).open("rb") as file:
                file.seek(max(file.seek(0, 2) - last, 0) if last else 0)
                return file.read()
        except FileNotFoundError:
            return b""


def _number(event: dict[str, Any], key: str) -> float:
    value = event.get(key)
    if not isinstance(value, int | float) or not 0 <= value < 1e9:
        raise BadEvidence(f"The host's journal has no sound value for {key!r}.")
    return float(value)


def parse_changes(rows: Iterable[bytes], sent: Mapping[str, Entry]) -> list[Change]:
    changes = (_change(row, sent) for row in rows)
    return sorted((c for c in changes if c.before != c.after), key=lambda change: change.path)


def _change(line: bytes, sent: Mapping[str, Entry]) -> Change:
    try:
        row = json.loads(line)
        row[0].encode("utf-8", "surrogateescape")
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        row = None
    match row:
        case [str(path)]:
            return Change(path, sent.get(path), None)
        case [str(path), "special" | "cache" as kind, 0, ""]:
            return Change(path, sent.get(path), Entry(path, kind, 0, ""))
        case [str(path), kind, int(size), str(digest)] if (
            kind in get_args(Kind) and size >= 0 and _DIGEST.fullmatch(digest)
        ):
            return Change(path, sent.get(path), Entry(path, kind, size, digest))
    raise BadEvidence(f"The host's list of changes is malformed at {line[:80]!r}.")
