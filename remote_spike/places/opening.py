"""Open a session in the place for tests that the rules name."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from remote_spike.model.run import Rules
from remote_spike.model.seal import Seal
from remote_spike.portable.changes import Entry
from remote_spike.replay.sandboxed import SandboxedPlace
from remote_spike.replay.session import Session
from remote_spike.store.home import Home
from remote_spike.store.run import Run


@contextlib.contextmanager
def open_session(
    home: Home,
    seal: Seal,
    origin: Path,
    rules: Rules,
    logs: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> Iterator[Session]:
    """`origin` is the user's directory, and `environment` what tests inherit, if not this process's own."""
    with home.scratch() as scratch:
        place = SandboxedPlace(home, seal, origin, rules, environment, scratch, logs or scratch)
        yield Session(home, seal, origin, rules, place, environment or {})


def session_for(
    run: Run, tree: Iterable[Entry] | None = None, directory: Path | None = None, rules: Rules | None = None
) -> AbstractContextManager[Session]:
    """A session in the run's own surroundings. One on another `tree` reads only that, and keeps no logs."""
    record, seal = run.record, run.seal
    seal = seal if tree is None else replace(seal, files=tuple(sorted(tree)), holdout=())
    logs = run.logs if tree is None else None
    return open_session(
        run.home, seal, directory or Path(record.directory), rules or record.rules, logs, record.environment
    )
