"""rerun: the same seal, with a new clock."""

from __future__ import annotations

from dataclasses import replace
from operator import methodcaller
from typing import Annotated

from typer import Option

from remote_spike.attempts.opening import trial_of
from remote_spike.cli.commands.run import Slurm, drive, with_flags
from remote_spike.cli.flags import notify as notifying
from remote_spike.cli.flags import options
from remote_spike.cli.flags.attempts import AttemptFlags
from remote_spike.cli.flags.challenge import ChallengeFlags
from remote_spike.cli.flags.judging import RuleFlags
from remote_spike.cli.flags.night import moved_to
from remote_spike.cli.flags.notify import Notify
from remote_spike.cli.flags.options import Json, LinkFlags, RunId
from remote_spike.cli.flags.rounds import RoundFlags
from remote_spike.cli.ui.display import Display
from remote_spike.fleet.rerun import check_repeatable, drift, following, open_rerun
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import Plan
from remote_spike.portable.text import one_line, some
from remote_spike.trial.planning import ConnectionPolicy
from remote_spike.trial.trial import Trial


def rerun(
    run: RunId = None,
    on: Annotated[str | None, Option(metavar="TARGET", help="Use this host, not the last one.")] = None,
    hint: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Add your words to the agent's prompt. Repeatable.")
    ] = None,
    continued: Annotated[
        bool, Option("--continue", help="Start the workspace from the earlier run's patch.")
    ] = False,
    *,
    agent: AttemptFlags,
    tries: RoundFlags,
    second: ChallengeFlags,
    link: LinkFlags,
    judging: RuleFlags,
    detach: options.Detach = False,
    cancel_on_signal: options.CancelOnSignal = False,
    keep: options.Keep = False,
    patience: options.Patience = None,
    slurm: Slurm = None,
    no_slurm: Annotated[
        bool, Option("--no-slurm", help="Run without Slurm, though the last try used it.")
    ] = False,
    notify: Notify = None,
    as_json: Json = False,
) -> int:
    """Try a run again, on the same sealed files and with a new clock."""
    notifying.check(notify, detached=detach)
    if no_slurm and slurm is not None:
        raise SpikeError("usage", "--slurm and --no-slurm contradict each other.", "Give one.")
    earlier = options.find_run(run)
    check_repeatable(earlier)
    follow_up = following(earlier, hint or (), continued=continued)
    if last := earlier.record.plan:
        route = link.over(moved_to(on, last.route) if on else last.route)
        plan = replace(last, route=route, agent=agent.choice(route, last.agent, detached=detach))
    elif on:
        plan = Plan(link.route(on), agent.choice(link.route(on), detached=detach))
    else:
        raise SpikeError("no_host", f"Run {earlier.id} was done by hand, on no host.", "Pass --on TARGET.")
    plan = second.over(
        with_flags(replace(plan, slurm=None) if no_slurm else plan, keep, patience, slurm), agent
    )
    plan, rules = tries.over(plan, queued=detach), judging.rules(earlier.rules)
    plan = agent.over(plan, is_rerun=bool(last))

    def begin(screen: Display) -> Trial:
        if moved := drift(earlier):
            screen.say(moved)
        trial = trial_of(
            open_rerun(earlier, plan, rules, follow_up), screen, ConnectionPolicy(ask=screen.ask), new=True
        )
        screen.say(f"run: {trial.run.id}, a rerun of {earlier.id} on {plan.route.target}")
        if follow_up.start:
            screen.say(
                f"It starts from that run's changes to {some([one_line(c.path) for c in follow_up.start])}."
            )
        return trial

    return drive(begin, methodcaller("detach" if detach else "finish"), as_json, notify, cancel_on_signal)
