"""adopt: take a challenger's test into the spike."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Option

from remote_spike.cli.flags import options
from remote_spike.cli.flags.options import Json, RunId
from remote_spike.cli.ui import output
from remote_spike.draft import adopting
from remote_spike.portable.text import one_line


def adopt(
    run: RunId = None,
    to: Annotated[Path | None, Option(metavar="DIR", help="The spike directory, if it has moved.")] = None,
    as_json: Json = False,
) -> None:
    """Add the failing test that --challenge found to the project and the falsifier."""
    found = options.find_run(run)
    test, source = adopting.adopt(found, options.spike_directory(to) if to else Path(found.record.directory))
    if as_json:
        output.emit({"run": found.id, "test": test.path, "falsify_cmd": source.spike.falsify_cmd})
        return
    output.line(
        ("Adopted ", "bold green"), f"{one_line(test.path)}, which a model wrote. {source.name} now has:"
    )
    output.line(f"  falsify_cmd: {source.spike.falsify_cmd}")
    output.line("Next: start a new run, which must pass it.")
