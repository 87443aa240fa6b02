"""apply: put a run's patch into the user's tree."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from remote_spike.cli import options, output
from remote_spike.cli.options import Json, RunId
from remote_spike.model.text import one_line, some
from remote_spike.trial import delivery


def apply(
    run: RunId = None,
    force: Annotated[bool, Option("--force", help="Apply a patch that did not ship.")] = False,
    as_json: Json = False,
) -> None:
    """Apply a shipped patch to the spike directory: all of it, or nothing."""
    found = options.find_run(run)
    delivery.apply(found, force)
    verdict = found.verdict()
    if as_json:
        output.emit({"run": found.id, "directory": verdict.directory, "changed": verdict.changed})
        return
    output.line(("Applied ", "bold green"), f"run {found.id} to {verdict.directory}")
    for path in verdict.changed:
        output.line(f"  {one_line(path)}")
    if verdict.rejected:
        output.line(f"Left out, as it was never part of the patch: {one_line(some(verdict.rejected))}")
