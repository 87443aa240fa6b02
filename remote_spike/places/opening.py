"""Open a session in the place for tests that the rules name."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from remote_spike.model.run import Rules
from remote_spike.model.seal import Seal
from remote_spike.model.spike import Spike
from remote_spike.places.reach import Reach
from remote_spike.portable.changes import Entry
from remote_spike.replay.place import TestPlace
from remote_spike.replay.sandboxed import SandboxedPlace
from remote_spike.replay.session import Session
from remote_spike.sandbox.base import Sandbox
from remote_spike.sandbox.choice import choose_sandbox
from remote_spike.store.home import Home
from remote_spike.store.run import PREPARED, Run

NO_SEAL = Seal(Spike("", "", ""), "", ())  # for a session that only tries its place


@contextlib.contextmanager
def open_session(
    home: Home,
    seal: Seal,
    origin: Path,
    rules: Rules,
    logs: Path | None = None,
    environment: Mapping[str, str] | None = None,
    reach: Reach | None = None,
    *,
    is_own: bool = False,
) -> Iterator[Session]:
    """`origin` is the user's directory, and `environment` what tests inherit, if not this process's own.

    A seal `is_own` if it holds nothing of an agent's or a stranger's.
    """
    with home.scratch() as scratch, contextlib.ExitStack() as stack:
        place: TestPlace
        if rules.is_fresh:
            from remote_spike.places.fresh import FreshPlace
            from remote_spike.places.site import Site

            site = Site(home, origin, rules, reach or Reach(), scratch, logs or scratch)
            place = stack.enter_context(contextlib.closing(FreshPlace(site, seal, is_own=is_own)))
        else:
            place = SandboxedPlace(home, seal, origin, rules, environment, scratch, logs or scratch)
        yield Session(home, seal, origin, rules, place, environment or {})


def session_for(
    run: Run,
    tree: Iterable[Entry] | None = None,
    directory: Path | None = None,
    rules: Rules | None = None,
    reach: Reach | None = None,
) -> AbstractContextManager[Session]:
    """A session in the run's own surroundings. One on another `tree` reads only that, and keeps no logs."""
    record, seal, is_own = run.record, run.seal, tree is None
    seal = seal if tree is None else replace(seal, files=tuple(sorted(tree)), holdout=())
    origin, logs = directory or Path(record.directory), run.logs if is_own else None
    rules, reach = rules or run.rules, reach_of(run, reach)
    return open_session(run.home, seal, origin, rules, logs, record.environment, reach, is_own=is_own)


def sandbox_of(home: Home, rules: Rules, reach: Reach) -> Sandbox:
    """The one that tests will have. Raises unless their place can be used."""
    if not rules.is_fresh:
        return choose_sandbox(rules.sandbox)
    with open_session(home, NO_SEAL, Path(), rules, reach=reach) as session:
        return session.place.sandbox


def reach_of(run: Run, given: Reach | None = None) -> Reach:
    """What a command has `given`, and for the rest what the run remembers of its agent's host."""
    reach, plan, prepared = given or Reach(), run.record.plan, run.get(PREPARED)
    return replace(
        reach,
        agent=reach.agent or (plan.route if plan else None),
        account=reach.account or (prepared.host_account if prepared else ""),
    )
