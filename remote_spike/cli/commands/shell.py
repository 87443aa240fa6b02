"""shell: a look inside a workspace."""

from __future__ import annotations

import shlex
import sys
from typing import Annotated

from typer import Argument

from remote_spike.attempts.stored import in_view
from remote_spike.cli.commands.status import policy_for
from remote_spike.cli.flags import options
from remote_spike.cli.flags.options import LinkFlags
from remote_spike.cli.ui.display import Display
from remote_spike.model.errors import SpikeError
from remote_spike.upkeep import inspecting


def shell(
    words: Annotated[
        list[str] | None,
        Argument(metavar="RUN -- COMMAND", help="Both are optional. Default: a shell, in the latest run."),
    ] = None,
    attempt: options.Attempt = None,
    *,
    link: LinkFlags,
) -> int:
    """Open a shell in a live or kept workspace, with the tests' environment. Exits as the shell does."""
    # typer drops the `--`, which is all that tells a run from a command.
    command = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    runs = (words or [])[: len(words or []) - len(command)]
    if len(runs) > 1:
        raise SpikeError("usage", "A command goes after `--`.", "As in: remote-spike shell RUN -- ls")
    run, screen = in_view(options.find_run(runs[0] if runs else None), attempt), Display(stderr=True)
    line = command[0] if len(command) == 1 else shlex.join(command)
    return inspecting.shell(run, line or None, policy_for(run, link, screen.ask), screen)
