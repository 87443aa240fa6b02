"""The flags that say where the tests run, and how strictly a patch is judged."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from typer import Option

from remote_spike.formats import config
from remote_spike.model.errors import SpikeError
from remote_spike.model.route import LOCAL, Route
from remote_spike.model.run import Rules
from remote_spike.store.home import default_root
from remote_spike.transport.target import parse_target

_JUDGING = "Judging"


def _to_lend(given: Path) -> str:
    from remote_spike.sandbox.policy import NEVER_SHOWN

    path, home = Path(os.path.abspath(given.expanduser())), Path.home().resolve()
    if not os.path.exists(path):
        raise SpikeError("usage", f"There is no {path} to lend.", "Check the path.")
    closed = (default_root(), *((home / name).resolve() for name in NEVER_SHOWN))
    if home.is_relative_to(path.resolve()) or any(map(path.resolve().is_relative_to, closed)):
        detail = f"{path} cannot be lent: an agent's code would read your home, your keys or our state."
        raise SpikeError("usage", detail, "Lend only the folder or the file that the tests need.")
    return str(path)


ReplayOn = Annotated[
    str | None,
    Option(
        metavar="TARGET",
        help="Where the tests run: a second host or `local` (both set up afresh), or `home` (your packages).",
        rich_help_panel=_JUDGING,
    ),
]


@dataclass(frozen=True)
class PlaceFlags:
    replay_on: ReplayOn = None
    setup_env: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="Pass this variable to setup_cmd only. Repeatable.", rich_help_panel=_JUDGING
        ),
    ] = None

    @property
    def released(self) -> tuple[str, ...]:
        """The names given, once they are known to be those of variables that are set."""
        if not self.setup_env:
            return ()
        from remote_spike.agents import env
        from remote_spike.job.setup_env import LOGINS

        for name in self.setup_env:
            env.check_name(name, "--setup-env")
        env.check_set((name for name in self.setup_env if name != LOGINS), "--setup-env")
        return tuple(self.setup_env)

    def rules(self, earlier: Rules | None = None) -> Rules:
        """What these flags say, over an `earlier` run's rules."""
        rules = earlier or Rules()
        place = self.replay_on or rules.replay_on or config.load().replay_host
        rules = replace(
            rules, replay_on=place, setup_env=tuple(dict.fromkeys([*rules.setup_env, *self.released]))
        )
        if place and rules.is_fresh and place != LOCAL:
            parse_target(Route(place))
        return rules


@dataclass(frozen=True)
class SandboxFlags(PlaceFlags):
    require_sandbox: Annotated[
        bool,
        Option("--require-sandbox", help="Refuse to run tests without a sandbox.", rich_help_panel=_JUDGING),
    ] = False
    no_sandbox: Annotated[
        bool, Option("--no-sandbox", help="Run tests at home without a sandbox.", rich_help_panel=_JUDGING)
    ] = False
    lend: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH", help="Let sandboxed tests read this path. Repeatable.", rich_help_panel=_JUDGING
        ),
    ] = None

    def rules(self, earlier: Rules | None = None) -> Rules:
        if self.require_sandbox and self.no_sandbox:
            raise SpikeError(
                "usage", "--require-sandbox and --no-sandbox contradict each other.", "Give one."
            )
        rules = super().rules(earlier)
        if self.lend and rules.is_fresh:
            detail = "--lend shows your own files to the tests, and a fresh environment borrows nothing."
            raise SpikeError("usage", detail, "Have setup_cmd fetch them, or list them under include_paths.")
        configured = filter(os.path.exists, map(Path, config.load().lend))
        lent = (_to_lend(path) for path in (*(self.lend or ()), *configured))
        rules = replace(rules, lend=tuple(dict.fromkeys([*rules.lend, *lent])))
        if self.require_sandbox or self.no_sandbox:
            return replace(rules, sandbox="require" if self.require_sandbox else "off")
        return rules


@dataclass(frozen=True)
class BaselineFlags(SandboxFlags):
    accept_red: Annotated[
        bool,
        Option(
            "--accept-red",
            help="Go on even if the test seems to fail for lack of a package, file or service.",
            rich_help_panel=_JUDGING,
        ),
    ] = False

    def rules(self, earlier: Rules | None = None) -> Rules:
        rules = super().rules(earlier)
        return replace(rules, accept_red=rules.accept_red or self.accept_red)


@dataclass(frozen=True)
class RuleFlags(BaselineFlags):
    strict: Annotated[bool, Option("--strict", help="Make any warning a kill.", rich_help_panel=_JUDGING)] = (
        False
    )
    strict_clock: Annotated[
        bool,
        Option("--strict-clock", help="Kill a run that only the host has timed.", rich_help_panel=_JUDGING),
    ] = False

    def rules(self, earlier: Rules | None = None) -> Rules:
        rules = super().rules(earlier)
        return replace(
            rules, strict=rules.strict or self.strict, strict_clock=rules.strict_clock or self.strict_clock
        )
