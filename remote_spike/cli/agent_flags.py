"""The flags that choose an agent."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from remote_spike.model.route import Route
from remote_spike.model.run import AgentChoice

_PANEL = "Agent"


@dataclass(frozen=True)
class AgentFlags:
    agent_cmd: Annotated[
        str | None, Option(metavar="CMD", help="A shell command to run as the agent.", rich_help_panel=_PANEL)
    ] = None

    def choice(
        self, route: Route, earlier: AgentChoice | None = None, *, detached: bool = False
    ) -> AgentChoice:
        """What these flags say, over an `earlier` run's choice or else the configuration."""
        return earlier if earlier and not self.agent_cmd else AgentChoice(command=self.agent_cmd)
