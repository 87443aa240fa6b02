"""gc: free space."""

from __future__ import annotations

from datetime import timedelta
from typing import Annotated

from typer import Argument, Option

from remote_spike.cli.flags import options
from remote_spike.cli.flags.options import Json, LinkFlags
from remote_spike.cli.ui import output
from remote_spike.cli.ui.progress import display
from remote_spike.portable.text import one_line, plural, size
from remote_spike.upkeep.gc import at_home, on_host


def gc(
    target: Annotated[str | None, Argument(metavar="TARGET", help="Also free space on this host.")] = None,
    *,
    older_than: Annotated[
        float, Option(min=0, max=36500, metavar="DAYS", help="Free the sealed files of runs this old.")
    ] = 30,
    link: LinkFlags,
    as_json: Json = False,
) -> None:
    """Free space at home and on a host. Verdicts, patches, logs and uncollected runs stay."""
    home, age = options.open_home(), timedelta(days=older_than)
    with display(as_json) as screen:
        here = at_home(home, age, screen)
        there = on_host(home, link.route(target), age, screen.ask, screen) if target else None
    if as_json:
        output.emit({"home": here, "host": there})
        return
    output.line(
        f"Freed {size(here.bytes)} at home, with the sealed trees of {plural(len(here.runs), 'old run')}."
    )
    if there:
        output.line(
            f"Freed {size(there.bytes)} on {target}: its cache and {plural(len(there.runs), 'workspace')}."
        )
        for kept in there.kept:
            output.line(f"Kept the workspace of {one_line(kept.run)}: {kept.why}.")
