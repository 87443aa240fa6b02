"""The flags that `nightly` takes, and that `schedule` writes down for it."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from typer import Option

from remote_spike.cli.flags.agent import AgentFlags
from remote_spike.cli.flags.judging import PlaceFlags, ReplayOn
from remote_spike.cli.flags.options import LinkFlags, as_words
from remote_spike.model.route import LOCAL, Route
from remote_spike.model.run import Plan, Rules
from remote_spike.store.run import Run
from remote_spike.transport.target import parse_target

Targets = Annotated[
    list[str] | None,
    Option("--on", metavar="TARGET", help="A host. Repeatable. Default: `hosts` in config.toml."),
]
Jobs = Annotated[
    int | None,
    Option("--jobs", "-j", min=1, metavar="N", help="Spikes at a time on each host. Default: 1."),
]


@dataclass(frozen=True)
class NightFlags:
    max_attempts: Annotated[int, Option(min=1, metavar="N", help="Stop after N runs of a spike.")] = 3
    on: Annotated[
        list[str] | None, Option(metavar="TARGET", help="Rerun on this host, not the last one. Repeatable.")
    ] = None
    jobs: Jobs = None
    notify: Annotated[
        str | None, Option(metavar="CMD", help="A shell command that gets the digest on stdin.")
    ] = None
    env_file: Annotated[
        Path | None, Option(metavar="FILE", help="NAME=value lines to read first, such as the model's key.")
    ] = None
    replay_on: ReplayOn = None

    def rules(self, run: Run) -> Rules:
        """For settling this run, or for trying it again."""
        return replace(run.rules, replay_on=self.replay_on or run.rules.replay_on)

    def check(self, link: LinkFlags) -> None:
        PlaceFlags(self.replay_on).rules()
        for route in map(link.route, self.on or ()):
            if not route.is_local:
                parse_target(route)

    def plans(self, last: Plan, link: LinkFlags) -> list[Plan]:
        """Where a rerun may happen, given the last try's plan."""
        if not self.on:
            return [replace(last, route=link.over(last.route))]
        routes = [link.over(moved_to(target, last.route)) for target in self.on]
        flags = AgentFlags(allow_local_agent=last.route.is_local)  # only where the user has allowed it before
        return [replace(last, route=route, agent=flags.choice(route, last.agent)) for route in routes]

    def words(self, link: LinkFlags) -> list[str]:
        """As arguments that mean the same in any directory."""
        values = [
            ("--max-attempts", self.max_attempts),
            *(("--on", target) for target in self.on or ()),
            ("--jobs", self.jobs),
            ("--notify", self.notify),
            ("--env-file", self.env_file and os.path.abspath(self.env_file)),
            ("--replay-on", self.replay_on),
        ]
        return [*as_words(values), *link.words()]


def moved_to(target: str, last: Route) -> Route:
    """The user's SSH files serve any host, but the port and our folder belonged to the last one."""
    if target == last.target:
        return last
    if target == LOCAL:
        return Route(LOCAL)
    return Route(target, last.ssh_config, last.identity, transport=last.transport)
