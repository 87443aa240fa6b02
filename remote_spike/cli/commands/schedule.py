"""schedule: have the machine's own scheduler run `nightly`."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from datetime import time
from typing import Annotated, Literal

from typer import Option

from remote_spike.cli.flags import options
from remote_spike.cli.flags.night import NightFlags, moved_to
from remote_spike.cli.flags.options import Json, LinkFlags
from remote_spike.cli.ui import output
from remote_spike.fleet import night_env, nightly
from remote_spike.fleet.schedulers.base import Entry, Scheduler
from remote_spike.fleet.schedulers.cron import Cron
from remote_spike.fleet.schedulers.launchd import Launchd
from remote_spike.fleet.schedulers.systemd import Systemd
from remote_spike.formats import config
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError
from remote_spike.store.home import Home

# A machine that wakes to a missed night starts it before its network is back.
_PATIENCE = "60"
Kind = Literal["systemd", "launchd", "cron"]


def schedule(
    at: Annotated[str | None, Option(metavar="HH:MM", help="When to run, in local time.")] = None,
    print_only: Annotated[bool, Option("--print", help="Show the files, and install nothing.")] = False,
    remove: Annotated[bool, Option("--remove", help="Remove the schedule.")] = False,
    scheduler: Annotated[Kind | None, Option(help="Default: the first that this machine has.")] = None,
    *,
    flags: NightFlags,
    link: LinkFlags,
    as_json: Json = False,
) -> None:
    """Run `nightly` every day, from a systemd user timer, a launchd agent or a crontab line."""
    home = options.open_home()
    known = [each for each in (Systemd(), Launchd(), Cron(home.root)) if scheduler in (None, each.name)]
    if remove:
        if at or print_only:
            raise SpikeError("usage", "--remove goes with neither --at nor --print.", "Give it alone.")
        _remove(known, as_json)
        return
    flags.check(link)
    command = (*_program(), "nightly", "--patience", _PATIENCE, *flags.words(link))
    entry = Entry(_time(at), command, night_env.for_scheduler(home), home.root / "nightly.log")
    chosen = _choose(known, print_only)
    files, warnings = chosen.files(entry), _problems(home, entry, flags, link)
    if not print_only:
        _install(home, chosen, entry)
        warnings += chosen.warnings()
    if as_json:
        found = {"scheduler": chosen.name, "at": f"{entry.at:%H:%M}", "installed": not print_only}
        output.emit({"format": 1, **found, "command": command, "files": files, "warnings": warnings})
    elif print_only:
        # A plist must begin with its own first line, so one file is printed alone.
        texts = [f"# {place}\n{text}" for place, text in files.items()] if len(files) > 1 else files.values()
        output.line("\n".join(texts).rstrip())
    else:
        output.line(f"{chosen.name} runs `remote-spike nightly` every day at {entry.at:%H:%M}.")
        output.field("written", "\n".join(files))
        output.field("digests", str(home.root / "digests"))
        output.field("undo", "remote-spike schedule --remove")
    for warning in warnings:
        output.line(("warning: ", "bold yellow"), warning, stderr=True)


def _time(text: str | None) -> time:
    if match := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", text or ""):
        return time(int(match[1]), int(match[2]))
    detail = f"{text!r} is not a time of day." if text else "No time was given."
    raise SpikeError("usage", detail, "Pass --at HH:MM on the 24-hour clock, such as --at 02:30.")


def _program() -> list[str]:
    """The path as it was called, links and all: an upgrade keeps that one."""
    if os.path.basename(sys.argv[0]) == "remote-spike":
        return [os.path.abspath(sys.argv[0])]
    return [sys.executable, "-P", "-m", "remote_spike"]


def _choose(known: Sequence[Scheduler], print_only: bool) -> Scheduler:
    chosen = next((each for each in known if each.is_available()), known[-1] if print_only else None)
    if not chosen:
        raise SpikeError(
            "no_scheduler",
            f"None of these works for you on this machine: {', '.join(each.name for each in known)}.",
            "Install cron, or give your own scheduler the command that --print shows.",
        )
    return chosen


def _install(home: Home, chosen: Scheduler, entry: Entry) -> None:
    home.folder(".")
    chosen.install(entry)
    for other in (Systemd(), Launchd(), Cron(home.root)):
        if other.name != chosen.name:
            with swallow(SpikeError):  # one that we cannot use holds no entry of ours
                other.remove()


def _remove(known: Sequence[Scheduler], as_json: bool) -> None:
    removed: list[str] = []
    for each in known:
        try:
            removed += [each.name] if each.remove() else []
        except SpikeError:
            if not removed:
                raise
    if as_json:
        output.emit({"format": 1, "removed": removed})
    else:
        output.line(f"Removed from {' and '.join(removed)}." if removed else "Nothing was scheduled.")


def _problems(home: Home, entry: Entry, flags: NightFlags, link: LinkFlags) -> list[str]:
    """Judged by the hosts and agents that the spikes used last, and the hosts that are named for later."""
    plans = nightly.remembered_plans(home)
    routes = [link.over(plan.route) for plan in plans]
    if flags.on and plans:
        routes = [link.over(moved_to(target, plan.route)) for target in flags.on for plan in plans]
    elif not plans:
        routes = [link.route(target) for target in flags.on or config.load().hosts]
    variables = {**entry.variables, **(night_env.read_file(flags.env_file) if flags.env_file else {})}
    found = night_env.problems(routes, [plan.agent for plan in plans], variables)
    if flags.env_file and flags.env_file.stat().st_mode & 0o044:
        found.append(f"Other accounts may be able to read {flags.env_file}. Use chmod 600 on it.")
    return found
