"""The flags that choose an agent, and its way to a model."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Annotated, Any

from typer import Option

from remote_spike.agents.env import check_name
from remote_spike.formats import config
from remote_spike.model.errors import SpikeError
from remote_spike.model.route import Route
from remote_spike.model.run import AgentChoice
from remote_spike.relay import providers


def flag(text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel="Agent", **more)


AgentName = Annotated[
    str | None,
    flag("Such as claude. Default: `agent` in config.toml, else the first on the host.", metavar="NAME|FILE"),
]
Model = Annotated[str | None, flag("The model, as the agent spells it.", metavar="NAME")]
Env = Annotated[list[str] | None, flag("Pass this variable on to the agent. Repeatable.", metavar="NAME")]
UseRelay = Annotated[bool, flag("Keep the API key here: the agent reaches its model through you.", "--relay")]
Upstream = Annotated[str | None, flag("With --relay: use this server, not the provider's.", metavar="URL")]


@dataclass(frozen=True)
class AgentFlags:
    agent: AgentName = None
    agent_cmd: Annotated[str | None, flag("A shell command to run as the agent.", metavar="CMD")] = None
    model: Model = None
    env: Env = None
    relay: UseRelay = False
    upstream: Upstream = None
    max_tokens: Annotated[
        int | None, flag("With --relay: kill a run that uses more tokens.", min=1, metavar="N")
    ] = None
    allow_local_agent: Annotated[
        bool, flag("Let a named agent run on `local`, with all of your rights.", "--allow-local-agent")
    ] = False

    def choice(
        self, route: Route, earlier: AgentChoice | None = None, *, detached: bool = False
    ) -> AgentChoice:
        """What these flags say, over an `earlier` run's choice or else the configuration."""
        base = self._who(earlier)
        choice = replace(
            base,
            model=self.model or base.model,
            env=tuple(dict.fromkeys([*base.env, *(self.env or ())])),
            relay=self.relay or base.relay,
            upstream=self.upstream or base.upstream,
            max_tokens=self.max_tokens or base.max_tokens,
        )
        for name in choice.env:
            check_name(name)
        _check_relay(choice, detached)
        if route.is_local and not choice.command and not self.allow_local_agent:
            raise SpikeError(
                "local_agent",
                "`local` isolates nothing: an agent there can read and change all that you can, unasked.",
                "Use a disposable host, or pass --allow-local-agent, or --agent-cmd CMD.",
            )
        return choice

    def _who(self, earlier: AgentChoice | None) -> AgentChoice:
        if self.agent is not None and self.agent_cmd is not None:
            raise SpikeError("usage", "--agent and --agent-cmd each choose the agent.", "Give one.")
        if any(given is not None and not given.strip() for given in (self.agent, self.agent_cmd)):
            raise SpikeError("usage", "The agent is given as empty text.", "Name one, or leave the flag out.")
        name = self.agent
        if name and config.names_file(name):
            name = os.path.abspath(os.path.expanduser(name))
        if earlier and (not (name or self.agent_cmd) or (name and name == earlier.name)):
            return earlier
        # Another agent keeps the relay and its cap. The model's name and the variables were the first one's.
        base = replace(earlier or AgentChoice(), name=None, command=None, model=None, env=())
        if self.agent_cmd:
            return replace(base, command=self.agent_cmd)
        usual = config.load()
        fitting = not name or usual.agent in (None, name)
        return replace(base, name=name or usual.agent, model=usual.model if fitting else None)


def _check_relay(choice: AgentChoice, detached: bool) -> None:
    if not choice.relay:
        for flag, value in (("--upstream", choice.upstream), ("--max-tokens", choice.max_tokens)):
            if value:
                raise SpikeError("usage", f"{flag} works only through the relay.", "Add --relay.")
        return
    if detached:
        raise SpikeError(
            "usage",
            "--relay cannot be used with --detach: every model request passes through this machine, "
            "which must stay awake and connected.",
            "Stay attached, or use the host's own login or --env NAME.",
        )
    if choice.upstream:
        providers.check_upstream(choice.upstream)
    for name in filter(providers.KEY_VARIABLES.__contains__, choice.env):
        raise SpikeError("usage", f"--env {name} sends a key that --relay keeps at home.", "Give one.")
