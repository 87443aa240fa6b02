"""status and logs: look at a run without deciding anything."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from pathlib import Path
from typing import Annotated

from typer import Option

from remote_spike.agents.agent import Agent
from remote_spike.attempts.stored import own_or_attempt
from remote_spike.cli.flags import options
from remote_spike.cli.flags.options import Json, LinkFlags, RunId
from remote_spike.cli.ui import output, summary
from remote_spike.cli.ui.display import Display
from remote_spike.job.connection import root_of
from remote_spike.job.stage import Narrate
from remote_spike.model import steps
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError
from remote_spike.model.verdict import EXIT_CODES
from remote_spike.portable.text import duration, plain_output
from remote_spike.store.documents import fields
from remote_spike.store.run import PREPARED, Run
from remote_spike.transport.stream import Ask
from remote_spike.trial.planning import ConnectionPolicy
from remote_spike.upkeep.status import Observer

_ORDER = ("setup", "baseline", "home-baseline", "agent", "home-replay")
_ROUND = (steps.AGENT, steps.FALSIFIER, steps.CHECK)
_STATES = {
    "preparing": "Its clock has not started.",
    "by_hand": "Sealed for work by hand.",
    "queued": "It waits in the host's queue, and its clock has not started.",
    "running": "The host has the work.",
    "ended": "The work has ended, and waits to be collected.",
    "lost": "The host has lost it.",
    "unreachable": "The host cannot be reached.",
}
_FOLLOW_SECONDS = 0.5


def status(run: RunId = None, *, link: LinkFlags, as_json: Json = False) -> int:
    """Say where a run has got to. Exits as `run` would, or 4 while there is no verdict."""
    found = options.find_run(run)
    with _observer(found, link) as observer:
        seen = observer.look()
    verdict = found.verdict()
    if as_json:
        output.emit({**fields(verdict), **fields(seen)})
        return EXIT_CODES[verdict.verdict]
    summary.show(verdict)
    if not verdict.verdict:
        left = f" {duration(seen.seconds_left)} left." if seen.seconds_left and seen.state != "ended" else ""
        output.field("state", (seen.state, "cyan"), f": {_STATES[seen.state]}{left} {seen.detail}".rstrip())
    if seen.round:
        output.field("agent", f"round {seen.round}, last heard {duration(seen.last_heard_seconds or 0)} ago")
    return EXIT_CODES[verdict.verdict]


def logs(
    run: RunId = None,
    *,
    follow: Annotated[bool, Option("-f", "--follow", help="Keep printing until the work ends.")] = False,
    step: Annotated[
        str | None, Option(metavar="NAME", help="Only this log, such as agent or home-replay.")
    ] = None,
    attempt: options.Attempt = None,
    raw: Annotated[bool, Option("--raw", help="Print the agent's JSON unformatted.")] = False,
    link: LinkFlags,
    as_json: Json = False,
) -> None:
    """Print a run's logs: set-up, baselines, agent, falsifier and replay."""
    found, printed = own_or_attempt(options.find_run(run), attempt), dict[Path, int]()
    narrate = _narrator(found) if sys.stdout.isatty() and not raw else None
    with _observer(found, link) as observer:
        while True:
            seen = observer.look()
            more = follow and observer.is_worth_waiting(seen)
            if not as_json:
                for path in _logs(found, step):
                    _print_new(path, printed, narrate, titled=path.stem != step, whole=not more)
            if not more:
                break
            time.sleep(_FOLLOW_SECONDS)
    if seen.state not in ("queued", "running") and seen.detail:
        output.line(f"These are the logs that home has so far. {seen.detail}", stderr=True)
    if step and not _logs(found, step):
        names = ", ".join(path.stem for path in _logs(found, None)) or "none yet"
        raise SpikeError("no_such_log", f"Run {found.id} has no log called {step}.", f"It has: {names}.")
    if as_json:
        output.emit(
            {"run": found.id, "logs": {p.stem: plain_output(p.read_bytes()) for p in _logs(found, step)}}
        )


def policy_for(run: Run, link: LinkFlags, ask: Ask | None = None) -> ConnectionPolicy:
    """How to reach the run's host as these flags say, for this command only."""
    if not (plan := run.record.plan):
        return ConnectionPolicy()
    route, root = link.over(plan.route), root_of(run.home, plan.route)
    # The run's folder has not moved, and looking for it elsewhere would pass for a wipe.
    if os.path.normpath(root_of(run.home, route)) != os.path.normpath(root):
        raise SpikeError("usage", f"Run {run.id} is under {root} on its host.", "Drop --remote-root.")
    return ConnectionPolicy(route, ask=ask)


def _observer(run: Run, link: LinkFlags) -> contextlib.closing[Observer]:
    return contextlib.closing(Observer(run, policy_for(run, link, Display(stderr=True).ask)))


def _logs(run: Run, step: str | None) -> list[Path]:
    """In the order in which they were written. A step's name stands for its later rounds too."""

    def rank(path: Path) -> tuple[int, int, int, str]:
        kind, number = steps.split(path.stem)
        if kind in _ROUND:
            return _ORDER.index(steps.AGENT), number, _ROUND.index(kind), ""
        return next((n for n, name in enumerate(_ORDER) if kind.startswith(name)), len(_ORDER)), 0, 0, kind

    paths = run.logs.glob("*.log")
    return sorted((path for path in paths if step in (None, path.stem, steps.split(path.stem)[0])), key=rank)


def _narrator(run: Run) -> Narrate | None:
    plan, found = run.record.plan, None
    with swallow(SpikeError):  # the logs are worth reading most when something is damaged
        found = run.need(PREPARED).agent
    return Agent(plan.agent, found).narrator() if plan else None


def _print_new(path: Path, printed: dict[Path, int], tell: Narrate | None, titled: bool, whole: bool) -> None:
    with path.open("rb") as log:
        log.seek(printed.get(path, 0))
        while piece := log.read(2**20) + log.readline(2**20):
            if not whole and len(piece) < 2**20 and not (piece := piece[: piece.rfind(b"\n") + 1]):
                return
            if titled and path not in printed:
                output.line((f"── {path.stem} ──", "bold"))
            printed[path] = log.seek(printed.get(path, 0) + len(piece))
            lines = piece.removesuffix(b"\n") + b"\n"
            if told := tell(path.stem, lines) if tell else lines:
                output.line(plain_output(told).removesuffix("\n"))
