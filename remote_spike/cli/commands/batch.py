"""batch: many spikes at once."""

from __future__ import annotations

import itertools
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from remote_spike.cli import signals
from remote_spike.cli.commands import many
from remote_spike.cli.commands.run import Slurm, with_flags
from remote_spike.cli.flags import notify as notifying
from remote_spike.cli.flags import options
from remote_spike.cli.flags.attempts import AttemptFlags
from remote_spike.cli.flags.challenge import ChallengeFlags
from remote_spike.cli.flags.judging import RuleFlags
from remote_spike.cli.flags.night import Targets
from remote_spike.cli.flags.notify import Notify
from remote_spike.cli.flags.options import Json, LinkFlags
from remote_spike.cli.flags.rounds import RoundFlags
from remote_spike.cli.ui import board
from remote_spike.fleet import batch as batches
from remote_spike.fleet.fleet import Fleet
from remote_spike.fleet.hosts import check_plan
from remote_spike.fleet.tasks import Task
from remote_spike.formats import config
from remote_spike.model.attempts import cost_of
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import Plan
from remote_spike.portable.text import plural
from remote_spike.trial.queueing import needs_home

_SLURM_CONNECTIONS = 4
_HOST = re.compile(r"[^/@]+@[^/]+|ssh://.+")


def batch(
    directories: Annotated[
        list[str], Argument(metavar="SPIKE", help="Spike directories, or files: spikes/*.md.")
    ],
    on: Targets = None,
    *,
    agent: AttemptFlags,
    tries: RoundFlags,
    second: ChallengeFlags,
    link: LinkFlags,
    judging: RuleFlags,
    keep: options.Keep = False,
    patience: options.Patience = None,
    slurm: Slurm = None,
    detach: Annotated[bool, Option("--detach", help="Exit once the hosts have queued them all.")] = False,
    cancel_on_signal: options.CancelOnSignal = False,
    send_secret: options.SendSecrets = None,
    notify: Notify = None,
    as_json: Json = False,
) -> int:
    """Spread many spikes over hosts. The exit code is the worst of theirs: 2, then 4, 3, 1 and 0."""
    notifying.check(notify, detached=detach)
    folders, targets = _spikes_and_hosts(directories, on or ())
    secrets = batches.secrets_by_spike(folders, send_secret or ())
    routes = [link.route(target) for target in targets or config.load().hosts]
    if not routes:
        raise SpikeError("no_host", "No host was given.", "Pass --on TARGET, or list `hosts` in config.toml.")
    plans = [
        tries.over(with_flags(Plan(r, agent.choice(r, detached=detach)), keep, patience, slurm), queued=True)
        for r in routes
    ]
    plans = [agent.over(second.over(plan, agent)) for plan in plans]
    home, rules = options.open_home(), judging.rules()
    for plan in plans:
        check_plan(plan, rules)
    tasks: list[Task] = []
    if cancel_on_signal:
        signals.interrupt_once()
    with home.holding_content(), board.showing(lambda: tasks, as_json) as (screen, announce):
        for folder in folders:
            tasks.append(batches.sealed_task(home, folder, plans, rules, secrets[folder], detach=detach))
        screen.say(f"Sealed {plural(sum(not task.error for task in tasks), 'spike')}; you can keep editing.")
        if plans[0].attempts > 1:
            screen.say(f"Each spike has {cost_of(plans[0].attempts)}")
        if flag := needs_home(plans[0], rules):
            screen.say(
                f"Under {flag} only home can start a run, so the spikes wait here. Leave this running."
            )
        at_once = tries.jobs or (1 if slurm is None else _SLURM_CONNECTIONS)
        many.work(
            fleet := Fleet(home, at_once, screen, announce, screen.ask), tasks, screen, cancel_on_signal
        )
    return many.conclude(fleet, tasks, notify, as_json, detached=detach)


def _spikes_and_hosts(words: Sequence[str], targets: Sequence[str]) -> tuple[list[Path], list[str]]:
    """In `--on a b` the second host arrives among the directories, so only its form or place can tell."""
    before = list(itertools.takewhile(lambda word: word.partition("=")[0] != "--on", sys.argv[2:]))
    # Where the directories come after the hosts, a bare name could as well be a mistyped directory.
    later = set() if set(words).isdisjoint(before) else set(words) - set(before)

    def is_host(word: str) -> bool:
        return bool(_HOST.fullmatch(word)) or (word in later and "/" not in word)

    hosts = [word for word in words if targets and is_host(word) and not os.path.exists(word)]
    # `spikes/*.md` takes in the folder's README too.
    paths = [Path(word) for word in words if word not in hosts and Path(word).name.lower() != "readme.md"]
    folders = dict.fromkeys(
        p.parent.resolve() / p.name if p.is_file() else Path(os.path.realpath(p)) for p in paths
    )
    if not folders:
        raise SpikeError("usage", "No spike was given.", "Name them before --on.")
    return list(folders), [*targets, *hosts]
