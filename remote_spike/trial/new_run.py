"""Store a new run of a seal."""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from remote_spike.model.run import Plan, Record, Rules
from remote_spike.model.seal import Seal
from remote_spike.replay.environment import inherited
from remote_spike.store import documents
from remote_spike.store.home import Home
from remote_spike.store.run import Run, seal_bytes
from remote_spike.trial.briefing import prose_of


def open_run(
    home: Home,
    run_id: str,
    directory: Path,
    sealed: Seal,
    plan: Plan | None,
    rules: Rules,
    content: bytes | None = None,
    **more: Any,
) -> Run:
    """`content` is the seal as an earlier run stored it, and `more` are further fields of the record."""
    spike, content = sealed.spike, content or seal_bytes(sealed)
    record = Record(
        id=run_id,
        created=datetime.now(UTC).isoformat(timespec="microseconds"),
        directory=str(directory),
        spike=spike.id,
        claim=spike.claim,
        falsify_cmd=spike.falsify_cmd,
        budget_seconds=spike.max_seconds,
        seal=documents.digest(content),
        plan=plan,
        rules=rules,
        environment=inherited(),
        spike_file=sealed.spike_file,
        prose=prose_of(sealed, home.read),
    )
    return Run.create(home, replace(record, **more), sealed, content)
