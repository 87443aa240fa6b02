"""apply: put a run's patch into the user's tree."""

from __future__ import annotations

from dataclasses import asdict
from typing import Annotated

from typer import Option

from remote_spike.cli import options, output
from remote_spike.cli.options import Json, RunId
from remote_spike.model.text import one_line, some
from remote_spike.trial import delivery


def apply(
    run: RunId = None,
    force: Annotated[bool, Option("--force", help="Apply a patch that did not ship.")] = False,
    branch: Annotated[
        str | None, Option(metavar="NAME", help="Switch to this new branch, and commit the patch on it.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Apply a shipped patch to the spike directory: all of it, or nothing."""
    found, committed = options.find_run(run), None
    if branch is None:
        delivery.apply(found, force)
    else:
        committed = delivery.apply_on_branch(found, force, branch)
    verdict = found.verdict()
    if as_json:
        on_branch = {"branch": branch, **asdict(committed)} if committed else {}
        output.emit(
            {"run": found.id, "directory": verdict.directory, "changed": verdict.changed, **on_branch}
        )
        return
    output.line(("Applied ", "bold green"), f"run {found.id} to {verdict.directory}")
    for path in verdict.changed:
        output.line(f"  {one_line(path)}")
    if verdict.rejected:
        output.line(f"Left out, as it was never part of the patch: {one_line(some(verdict.rejected))}")
    if committed:
        output.line(f"You are on the new branch {branch}, at commit {committed.commit[:10]}.")
    if committed and committed.uncommitted:
        names = one_line(some(committed.uncommitted))
        output.line(f"Sealed but not committed, and `verify` needs them as they were sealed: {names}")
