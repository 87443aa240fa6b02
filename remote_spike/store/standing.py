"""A stage's standing in its host's queue, as home last heard it. Only one that had to wait has any."""

from __future__ import annotations

import json
from pathlib import Path

from remote_spike.model.errors import BadEvidence
from remote_spike.model.run import Standing
from remote_spike.store import documents

_MOST = 1e9


def parse(said: object) -> Standing:
    try:
        found = documents.validate(Standing, said)
    except ValueError as error:
        raise BadEvidence("The host's account of its queue is malformed.") from error
    if not all(0 <= (number or 0) < _MOST for number in (found.place, found.paused_seconds, found.spent)):
        raise BadEvidence("The host's account of its queue is malformed.")
    return found


def save(logs: Path, stage: str, standing: Standing) -> None:
    documents.write(logs / f"{stage}.queued", documents.to_json(standing).encode())


def load(logs: Path, stage: str = "work") -> Standing | None:
    try:
        return Standing(**json.loads((logs / f"{stage}.queued").read_bytes()))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError):  # a crash at home has cut it short
        return Standing()
