"""The flags that set a second agent on a fix."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated

from typer import Option

from remote_spike.cli.flags.agent import AgentFlags
from remote_spike.formats import config
from remote_spike.formats.spike_values import parse_duration
from remote_spike.model.challenge import Challenge
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import Plan

_PANEL = "Challenge"


@dataclass(frozen=True)
class ChallengeFlags:
    challenge: Annotated[
        bool | None,
        Option(help="After a ship, have a fresh agent try to break the fix.", rich_help_panel=_PANEL),
    ] = None
    challenge_agent: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="The challenger. Default: the same agent.", rich_help_panel=_PANEL),
    ] = None
    challenge_timeout: Annotated[
        str | None,
        Option(
            metavar="TIME", help="Its time limit. Default: max_minutes, up to 10m.", rich_help_panel=_PANEL
        ),
    ] = None

    def over(self, plan: Plan, flags: AgentFlags) -> Plan:
        """What these flags say, over what `plan` remembers or else the configuration."""
        usual, asked = config.load(), self.challenge_agent or self.challenge_timeout
        if self.challenge is False and asked:
            raise SpikeError("usage", "--no-challenge contradicts the other --challenge flags.", "Give one.")
        if self.challenge is False or not (self.challenge or asked or plan.challenge or usual.challenge):
            return replace(plan, challenge=None)
        base = plan.challenge or Challenge(usual.challenge_agent)
        if name := self.challenge_agent or base.agent:
            name = AgentFlags(name, allow_local_agent=flags.allow_local_agent).choice(plan.route).name
        seconds = parse_duration(self.challenge_timeout) if self.challenge_timeout else base.seconds
        return replace(plan, challenge=Challenge(name, seconds))
