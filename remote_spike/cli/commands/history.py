"""list, show and diff: read stored runs."""

from __future__ import annotations

from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from remote_spike.attempts.stored import own_or_attempt
from remote_spike.cli.command import NOT_COLLECTED
from remote_spike.cli.flags import options
from remote_spike.cli.flags.options import Json, LinkFlags, RunId
from remote_spike.cli.ui import output, patches, summary
from remote_spike.model.errors import SpikeError
from remote_spike.portable import files
from remote_spike.portable.text import one_line
from remote_spike.store import runs, standing
from remote_spike.store.home import Home
from remote_spike.store.run import DISMISSED, Run

_WIDEST_NAME = 24
_DIFFS = ("patch", "rejected", "set-aside")
_LATE = b"# Not judged: the tree as the deadline found it, in a later round.\n"


def list_runs(
    everything: Annotated[bool, Option("--all", help="List the runs of every directory.")] = False,
    on: Annotated[str | None, Option(metavar="TARGET", help="List all runs on this host.")] = None,
    *,
    link: LinkFlags,
    as_json: Json = False,
) -> None:
    """List this directory's runs, newest first."""
    if on is not None:
        from remote_spike.cli.commands.on_host import list_held

        list_held(link.route(on), as_json)
        return
    home = options.open_home()
    verdicts = runs.listing(home, None if everything else Path.cwd())
    for verdict in (each for each in verdicts if not each["verdict"]):
        heard = standing.load(Run(home, verdict["run"]).logs)
        verdict["place"] = heard and heard.place
    if as_json:
        output.emit(verdicts, indent=None)
    elif verdicts:
        width = min(max(len("SPIKE"), *(len(verdict["spike"]) for verdict in verdicts)), _WIDEST_NAME)
        header = (f"{'RUN':<11} {'STARTED':<17} {'VERDICT':<8} {'SPIKE':<{width}}  CLAIM", "dim")
        output.line(header)
        for verdict in verdicts:
            _show_row(home, verdict, width)
    else:
        output.line(
            "No runs yet." if everything else "No runs in this directory. See `remote-spike list --all`."
        )


def _show_row(home: Home, verdict: dict[str, Any], width: int) -> None:
    created, decision = verdict["created"], verdict["verdict"]
    started = f"{datetime.fromisoformat(created).astimezone():%Y-%m-%d %H:%M}" if created else ""
    dismissed = ["dismissed"] if Run(home, verdict["run"]).has(DISMISSED) else []
    queued = [f"place {place} when last heard"] if (place := verdict.get("place")) else []
    codes = ", ".join([*dict.fromkeys(reason["code"] for reason in verdict["reasons"]), *queued, *dismissed])
    columns: output.Row = [
        f"{verdict['run']:<11} {started:<17} ",
        (f"{decision or ('queued' if queued else 'open'):<8} ", output.COLOURS.get(decision, "")),
        f"{one_line(verdict['spike']):<{width}}  ",
    ]
    output.hanging(columns, one_line(verdict["claim"]), (f"  {codes}" if codes else "", "dim"))


def show(run: RunId = None, as_json: Json = False) -> None:
    """Show a run's verdict in full, gate by gate."""
    verdict = options.find_run(run).verdict()
    if as_json:
        output.emit(verdict)
    else:
        summary.show(verdict, in_full=True)


def diff(
    run: RunId = None,
    set_aside: Annotated[
        bool, Option("--set-aside", help="Show what was kept out of the patch: tests, scratch, late work.")
    ] = False,
    behaviour: Annotated[
        bool, Option("--behaviour", help="For Python: show the calls whose results the patch changed.")
    ] = False,
    attempt: options.Attempt = None,
    *,
    link: LinkFlags,
    as_json: Json = False,
) -> int | None:
    """Print a run's patch, then any rejected edit to a fixture or the like. Works during a run too."""
    found = own_or_attempt(options.find_run(run), attempt)
    if behaviour:
        from remote_spike.cli.commands.behaviour import show_behaviour

        if set_aside:
            raise SpikeError("usage", "--behaviour and --set-aside show different things.", "Give one.")
        show_behaviour(found, as_json)
        return None
    judged = found.decided
    so_far = {} if judged else _so_far(found, link) or {}
    diffs = {name: iter([so_far[name]]) if so_far else files.read(str(found.diff(name))) for name in _DIFFS}
    if late := found.diff_file("late"):
        diffs["set-aside"] = chain(diffs["set-aside"], [_LATE], files.read(str(late)))
    patch = filter(None, diffs["set-aside"] if set_aside else chain(diffs["patch"], diffs["rejected"]))
    if as_json:
        texts = {name.replace("-", "_"): pieces for name, pieces in diffs.items()}
        patches.emit({"run": found.whole_id, "judged": judged}, texts)
    elif first := next(patch, None):
        heading = b"" if judged else f"# Not judged: the changes of run {found.id} so far.\n".encode()
        patches.show(chain([heading, first], patch))
    elif judged and not set_aside and any(diffs["set-aside"]):
        hint = f"To see what was set aside: remote-spike diff {found.whole_id} --set-aside"
        output.hanging([], f"Run {found.id} has no patch. {hint}", stderr=True)
    else:
        waiting = f" yet: remote-spike attach {found.whole_id}" if not judged else "."
        output.line(f"Run {found.id} has no such changes{waiting}", stderr=True)
    return None if judged else NOT_COLLECTED


def _so_far(run: Run, link: LinkFlags) -> dict[str, bytes] | None:
    from remote_spike.cli.commands.status import policy_for
    from remote_spike.cli.ui.display import Display
    from remote_spike.upkeep.inspecting import changes_so_far

    screen = Display(stderr=True)
    return changes_so_far(run, policy_for(run, link, screen.ask), screen)
