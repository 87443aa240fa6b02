"""apply: put a run's patch into the user's tree."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from remote_spike.apply import applying
from remote_spike.cli.flags import options
from remote_spike.cli.flags.judging import PlaceFlags
from remote_spike.cli.flags.options import Json, RunId
from remote_spike.cli.ui import output
from remote_spike.cli.ui.display import Display
from remote_spike.model.debug import swallow
from remote_spike.places.reach import Reach
from remote_spike.portable.text import one_line, some
from remote_spike.store.run import APPLIED
from remote_spike.trial import clock


def apply(
    run: RunId = None,
    force: Annotated[
        bool,
        Option("--force", help="Apply it even if it did not ship, and run no tests first."),
    ] = False,
    branch: Annotated[
        str | None, Option(metavar="NAME", help="Switch to this new branch, and commit the patch on it.")
    ] = None,
    to: Annotated[Path | None, Option(metavar="DIR", help="The spike directory, if it has moved.")] = None,
    *,
    place: PlaceFlags,
    link: options.LinkFlags,
    with_tests: Annotated[
        bool, Option("--with-tests", help="Also take the tests that were set aside, if they pass.")
    ] = False,
    send_secret: options.ShareSecrets = None,
    as_json: Json = False,
) -> None:
    """Merge a shipped patch into the spike directory: all of it, or nothing."""
    found = options.find_run(run)
    screen = Display(as_json)
    request = applying.Request(
        force,
        branch,
        to and options.spike_directory(to),
        send_secret or (),
        with_tests,
        link.to_replay_host(place.rules(found.rules)),
        Reach(ask=screen.ask, released=place.released),
    )
    done, verdict = applying.apply(found, request, screen), found.verdict()
    with swallow(OSError):  # without the mark, `report --all` still finds the patch in the tree
        found.put(APPLIED, clock.now())
    committed = done.committed
    if as_json:
        on_branch = {"branch": branch, **asdict(committed)} if committed else {}
        facts = {"directory": str(done.directory), "changed": verdict.changed, "checked": done.checked}
        output.emit({"run": found.id, **facts, "tests": done.tests, **on_branch})
        return
    output.line(("Applied ", "bold green"), f"run {found.id} to {done.directory}")
    for path in (*verdict.changed, *done.tests):
        output.line(f"  {one_line(path)}")
    if with_tests and not done.tests:
        output.prose("No test was set aside, so there was none to take.")
    if verdict.rejected:
        output.prose(f"Left out, as it was never part of the patch: {one_line(some(verdict.rejected))}")
    if not done.checked:
        output.prose("This is not the tree that shipped, and no test was run on it.")
    if committed:
        output.prose(f"You are on the new branch {branch}, at commit {committed.commit[:10]}.")
    if done.lacks_last_fix:
        output.prose(
            "The run was sealed with another spike's fix, which this branch does not hold. For a bundle that "
            f"verifies here, first: remote-spike rejudge {found.id} --current"
        )
    if committed and committed.tests:
        output.prose(
            f"The commit holds your red test too, as it was sealed: {one_line(some(committed.tests))}"
        )
    if committed and committed.uncommitted:
        names = one_line(some(committed.uncommitted))
        output.prose(
            f"Not committed: {names}. Commit that too, unchanged, if a reviewer is to `verify` the branch."
        )
