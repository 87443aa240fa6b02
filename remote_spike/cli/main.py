"""The table of commands."""

from __future__ import annotations

import atexit
import gc
import importlib
import os
import sys
from typing import Annotated

import typer

from remote_spike import __version__
from remote_spike.cli import command
from remote_spike.cli.help import PlainCommand, PlainGroup
from remote_spike.cli.ui import output
from remote_spike.trial import debug_log

# A thread that waits for the host would otherwise lose 5 ms to a busy one at each packet.
_SWITCH_SECONDS = 0.0005

# By panel of --help: each command's name, module and function.
COMMANDS: dict[str, dict[str, str]] = {
    "Start": {
        "demo": "commands.demo:demo",
        "init": "commands.init:init",
        "check": "commands.check:check",
        "run": "commands.run:run",
    },
    "Have agents write a spike": {
        "draft": "commands.draft:draft",
        "explore": "explore.command:explore",
    },
    "Ready a host": {
        "doctor": "commands.doctor:doctor",
        "playbooks": "commands.playbooks:playbooks",
        "gc": "commands.gc:gc",
    },
    "Follow a run": {
        "attach": "commands.run:attach",
        "status": "commands.status:status",
        "logs": "commands.status:logs",
        "shell": "commands.shell:shell",
        "cancel": "commands.run:cancel",
    },
    "Read a verdict, and act on it": {
        "list": "commands.history:list_runs",
        "show": "commands.history:show",
        "diff": "commands.history:diff",
        "apply": "commands.apply:apply",
        "rerun": "commands.rerun:rerun",
        "rejudge": "commands.rejudge:rejudge",
        "adopt": "commands.adopt:adopt",
        "report": "commands.review:report",
        "bundle": "commands.review:bundle",
        "verify": "commands.review:verify",
    },
    "Many spikes, and nights": {
        "batch": "commands.batch:batch",
        "nightly": "commands.nightly:nightly",
        "dismiss": "commands.nightly:dismiss",
        "schedule": "commands.schedule:schedule",
    },
    "Judge work done by hand": {
        "seal": "commands.by_hand:seal",
        "judge": "commands.by_hand:judge",
    },
}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"remote-spike {__version__}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Hand a failing test to a coding agent on a disposable SSH host, and judge the result at home.

    Exit codes: 0 ship (the fix held), 1 convert (the test still fails), 3 kill (the trial is void),
    2 an error, 4 no verdict yet.
    """


def build(only: str | None = None) -> typer.Typer:
    """Loading every command costs more than a short run does, so `only` loads just the one."""
    app = typer.Typer(
        name="remote-spike",
        cls=PlainGroup,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_top)
    known = any(only in commands for commands in COMMANDS.values())
    for panel, commands in COMMANDS.items():
        for name, place in commands.items():
            if name == only or not known:
                module, function = place.split(":")
                action = getattr(importlib.import_module(f"remote_spike.cli.{module}"), function)
                app.command(name, cls=PlainCommand, rich_help_panel=panel)(command.wrap(action))
    return app


def _make_text_work() -> None:
    """File names must be read as the host reads them, and a closed stream is one that nobody reads."""
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


def main() -> None:
    _make_text_work()
    arguments = command.with_bare_values(sys.argv[1:])
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:2], "--help"]
    # Loading makes no garbage, and exiting frees it all: collecting at either would only cost time.
    gc.disable()
    app = build(arguments[0] if arguments else None)
    debug_log.start(arguments)
    gc.freeze()
    gc.set_threshold(50_000)  # more is loaded later, and a seal is mostly small objects that stay
    gc.enable()
    sys.setswitchinterval(_SWITCH_SECONDS)
    atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="remote-spike")
    except SystemExit as ending:
        # typer has explained a usage error on stderr; a program that asked for JSON is owed that too.
        explain = getattr(ending.__context__, "format_message", None)
        if explain and ending.code and "--json" in arguments:
            output.emit({"error": {"code": "usage", "detail": explain()}})
        raise
