"""init: write a spike file."""

from __future__ import annotations

import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from remote_spike.cli.flags.options import HERE, Directory, Json
from remote_spike.cli.ui import output
from remote_spike.ecosystems import setup
from remote_spike.ecosystems.proposal import Proposal
from remote_spike.formats import named_spikes, spike_file
from remote_spike.formats.spike_goal import parse_goal
from remote_spike.init import proposing, sharing
from remote_spike.model.errors import SpikeError
from remote_spike.model.limits import Limits
from remote_spike.model.spike import Spike
from remote_spike.portable.text import one_line, some

Name = Annotated[
    str | None, Option("--name", metavar="NAME", help="Write spikes/NAME.md, one of several in this tree.")
]


def init(
    directory: Directory = HERE,
    name: Name = None,
    claim: Annotated[
        str | None, Option(metavar="TEXT", help="One sentence that the test can prove false.")
    ] = None,
    falsify: Annotated[str | None, Option(metavar="CMD", help="A test command that fails today.")] = None,
    measure: Annotated[
        str | None,
        Option("--measure-cmd", metavar="CMD", help="A benchmark, for a claim of speed or memory."),
    ] = None,
    goal: Annotated[
        str | None, Option("--measure-goal", metavar="GOAL", help="Such as '2x faster' or '30% less memory'.")
    ] = None,
    allow: Annotated[
        list[str] | None, Option(metavar="PATH", help="What the agent may change. Repeatable.")
    ] = None,
    budget: Annotated[
        str | None, Option(metavar="TIME", help="The agent's time, such as 45m or 1h30m. Default: 90m.")
    ] = None,
    setup_cmd: Annotated[
        str | None,
        Option(
            metavar="CMD",
            help="Installs what the tests need on the host; '' for none. Default: as in your checkout.",
        ),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace the spike file that is there.")] = False,
    as_json: Json = False,
) -> None:
    """Write a spike file: a claim, and a test command that fails today."""
    directory, file = named_spikes.to_write(directory, name)
    path = directory / file
    check_free(path, force)
    asking = not (claim and (falsify or measure))
    claim = claim or _ask("What will be true once the work is done?", "--claim")
    tried = _what_decides(claim, falsify, measure, goal)
    if asking and not allow:
        answer = typer.prompt(
            "Which paths may the agent change? (commas between; empty for any source)", "", err=True
        )
        allow = [path.strip() for path in answer.split(",") if path.strip()]
    proposal = proposing.propose(directory, tried)
    proposed = setup.script(proposal.setup) if setup_cmd is None else None
    if asking and proposed:
        output.line("A fresh host needs this before it can run the tests:\n", (proposed, "dim"), stderr=True)
        proposed = proposed if typer.confirm("Use it as setup_cmd?", default=True, err=True) else None
    wanted = replace(tried, allowed_paths=tuple(allow or ()), setup_cmd=setup_cmd or proposed)
    typed = [key for key, value in (("setup_cmd", setup_cmd), ("max_minutes", budget)) if value is not None]
    divided = sharing.divide(directory, file, proposing.completed(wanted, proposal), budget, typed)
    path.parent.mkdir(exist_ok=True)
    for each, text in divided.files.items():
        (directory / each).write_text(text, "utf-8")
    notes = [*proposal.notes, *divided.notes, *_start_from_the_root(proposal)]
    if as_json:
        spike = spike_file.load(directory, Limits().spike_file_bytes + len(text.encode()), file).spike
        output.emit({"path": str(path), "spike": spike, "notes": notes})
        return
    for each, text in divided.files.items():
        output.line(("Wrote ", "bold green"), str(directory / each))
        output.line((text, "dim"))
    if proposed and not asking:
        output.line("setup_cmd is a proposal, from this checkout: edit it if the tests need more.")
    for note in notes:
        output.line((note, "yellow"))
    if not proposal.outside:
        several = (directory / named_spikes.FOLDER).is_dir()
        output.line("Next: remote-spike check", f" {shlex.quote(os.path.relpath(path))}" if several else "")


def _what_decides(claim: str, falsify: str | None, measure: str | None, goal: str | None) -> Spike:
    if not measure and not goal:
        falsify = falsify or _ask("Which command fails today, and will pass then?", "--falsify")
        return Spike(claim, falsify, "")
    measure = measure or _ask("Which command should be measured?", "--measure-cmd")
    goal = goal or _ask("What is the goal? (such as 2x faster, or 30% less memory)", "--measure-goal")
    spike = Spike(claim, falsify or measure, "", has_falsifier=bool(falsify))
    return replace(spike, measure_cmd=measure, measure_goal=parse_goal(goal))


def check_free(path: Path, force: bool) -> None:
    if path.exists() and not force:
        remedy = "Edit it, replace it with --force, or add another spike with --name NAME."
        raise SpikeError("spike_file_exists", f"{path} exists.", remedy)


def _start_from_the_root(proposal: Proposal) -> list[str]:
    if not proposal.outside:
        return []
    needed = some(sorted({one_line(name) for name, _ in proposal.outside}))
    root = os.path.commonpath([root for _, root in proposal.outside])
    return [
        f"This package needs {needed}, and nothing outside the spike directory is sent. "
        f"Start from the root of the workspace: run init in {root}, with a falsifier that works from there."
    ]


def _ask(question: str, flag: str) -> str:
    if not sys.stdin.isatty():
        raise SpikeError("usage", f"{flag} is missing, and there is no terminal to ask on.", f"Pass {flag}.")
    return str(typer.prompt(question, err=True))
