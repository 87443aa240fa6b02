"""rejudge: the same changes, through the gates again."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from remote_spike.attempts.opening import trial_of
from remote_spike.cli.flags import options
from remote_spike.cli.flags.judging import RuleFlags
from remote_spike.cli.flags.options import Json, RunId
from remote_spike.cli.ui import summary
from remote_spike.cli.ui.progress import display
from remote_spike.fleet.rejudge import open_rejudge
from remote_spike.trial.planning import ConnectionPolicy


def rejudge(
    run: RunId = None,
    current: Annotated[
        bool, Option("--current", help="Merge the patch into today's tree, and judge that.")
    ] = False,
    accept: Annotated[
        bool,
        Option("--accept", help="Accept the changed snapshots or expected values that the verdict shows."),
    ] = False,
    attempt: options.Attempt = None,
    *,
    judging: RuleFlags,
    link: options.LinkFlags,
    as_json: Json = False,
) -> int:
    """Judge a run's stored changes again, as a new run with no agent and no host."""
    earlier = options.find_run(run)
    with display(as_json) as screen:
        rules, policy = (
            link.to_replay_host(judging.rules(earlier.rules)),
            ConnectionPolicy(ask=screen.ask, released=judging.released),
        )
        opened = open_rejudge(
            earlier, rules, screen, policy.reach(None), current=current, accept=accept, attempt=attempt
        )
        screen.say(f"run: {opened.id}, a rejudge of {earlier.id}")
        with trial_of(opened, screen, policy) as trial:
            verdict = trial.finish()
    return summary.conclude(verdict, as_json)
