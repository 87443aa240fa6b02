"""nightly and dismiss: unattended reruns, and taking a spike off their list."""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from typer import Option

from remote_spike.cli.command import INTERRUPTED, REFUSED
from remote_spike.cli.flags import options
from remote_spike.cli.flags.night import NightFlags
from remote_spike.cli.flags.options import Json, LinkFlags, RunId
from remote_spike.cli.ui import board, output
from remote_spike.fleet import digest, night_env
from remote_spike.fleet import nightly as nights
from remote_spike.fleet.fleet import Fleet
from remote_spike.model.errors import SpikeError
from remote_spike.portable.text import one_line
from remote_spike.store.home import Home


def nightly(
    *,
    flags: NightFlags,
    link: LinkFlags,
    patience: Annotated[
        float, Option(min=0, metavar="SECONDS", help="How long to wait for a host that does not answer.")
    ] = 0,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what is due, and connect to nothing.")] = False,
    as_json: Json = False,
) -> int:
    """Collect open runs, then rerun each spike that was last killed. Never prompts."""
    flags.check(link)
    os.environ.update(night_env.read_file(flags.env_file) if flags.env_file else {})
    home, night = options.open_home(), nights.Night()
    if dry_run:
        return _say_what_is_due(home, flags, as_json)
    with nights.alone(home) as alone:
        if not alone:
            output.line("Another nightly is at work, so this one does nothing.", stderr=as_json)
            if as_json:
                output.emit({**_night_json(night, []), "busy": True})
            return 0
        with board.showing(lambda: night.tasks, stderr=True) as (screen, announce):
            fleet = Fleet(home, flags.jobs or 1, screen, announce, patience=patience)
            nights.work(
                night,
                home,
                fleet,
                flags.max_attempts,
                lambda plan: flags.plans(plan, link),
                link.over,
                flags.rules,
            )
    return _report(home, night, fleet, flags.notify, as_json)


def dismiss(run: RunId = None, as_json: Json = False) -> None:
    """Take a spike off the nightly list, until you run it again."""
    latest = nights.dismiss(options.find_run(run))
    record = latest.record
    if as_json:
        output.emit({"run": latest.id, "spike": record.spike, "claim": record.claim, "dismissed": True})
        return
    output.line(("Dismissed ", "bold green"), f"{one_line(record.spike)}: {one_line(record.claim)}")
    output.line("`nightly` will not rerun it. Its runs are kept, and a new run or a rerun puts it back.")
    if not latest.decided:
        output.line(f"Run {latest.id} goes on. To stop it: remote-spike cancel {latest.id}")


def _report(home: Home, night: nights.Night, fleet: Fleet, notify: str | None, as_json: bool) -> int:
    when, failure = datetime.now(), None
    text = digest.render(night, fleet.hosts.values(), when)
    path = digest.save(home, text, when)
    try:
        if notify and not fleet.interrupted:
            digest.notify(notify, text)
    except SpikeError as error:
        output.explain(failure := error)
    if as_json:
        found = {
            **_night_json(night, board.hosts_json(fleet.hosts.values(), night.tasks)),
            "digest": str(path),
        }
        output.emit({**found, "error": output.error_json(failure)} if failure else found)
    else:
        output.line(text.rstrip())
    return INTERRUPTED if fleet.interrupted else REFUSED if failure else 0


def _night_json(night: nights.Night, hosts: Sequence[object]) -> dict[str, object]:
    return {
        "format": 1,
        "busy": False,
        "uncollected": list(map(board.task_json, night.settling)),
        "reruns": list(map(board.task_json, night.reruns)),
        "left": night.left,
        "hosts": hosts,
        "digest": None,
    }


def _say_what_is_due(home: Home, flags: NightFlags, as_json: bool) -> int:
    due, left = nights.survey(home, flags.max_attempts)
    due, outdated = nights.still_wanted(due, flags.rules)
    left += outdated
    open_runs = [run for run, _ in nights.uncollected(home)]
    if as_json:
        output.emit(
            {
                "format": 1,
                "would_settle": [run.undecided() for run in open_runs],
                "would_rerun": [each.run.verdict() for each in due],
                "left": left,
            }
        )
        return 0
    rows = [
        *(
            ("settle", run.id, run.record.spike, "if its work is over; a kill is then rerun")
            for run in open_runs
        ),
        *(
            ("rerun", d.run.id, d.run.record.spike, f"attempt {d.attempts + 1} of {flags.max_attempts}")
            for d in due
        ),
        *(("leave", each.run, each.spike, each.detail) for each in left),
    ]
    for action, run_id, spike, why in rows:
        output.line(f"would {action:<6}  {run_id}  {one_line(spike)}  ", (why, "dim"))
    if not rows:
        output.line("Nothing to do.")
    return 0
