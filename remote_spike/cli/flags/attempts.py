"""The flags that choose how many attempts a run makes, and the agents that they take in turn."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Annotated

from remote_spike.cli.flags.agent import AgentFlags, flag
from remote_spike.formats import config
from remote_spike.model.attempts import MOST_ATTEMPTS
from remote_spike.model.errors import SpikeError
from remote_spike.model.route import Route
from remote_spike.model.run import AgentChoice, Plan
from remote_spike.portable.text import plural

_AGENTS = "Such as claude; repeat it for several attempts. Default: as configured, or the first on the host."
_COMMANDS = "A shell command to run as the agent; repeat it for several attempts."
_ATTEMPTS = "Make N attempts, at N times the cost, and keep the best. Default: one for each agent."


@dataclass(frozen=True)
class AttemptFlags(AgentFlags):
    """As `AgentFlags`, but the agent may be given several times."""

    agent: Annotated[list[str] | None, flag(_AGENTS, metavar="NAME|FILE")] = None  # type: ignore[assignment]
    agent_cmd: Annotated[list[str] | None, flag(_COMMANDS, metavar="CMD")] = None  # type: ignore[assignment]
    attempts: Annotated[int | None, flag(_ATTEMPTS, min=1, max=MOST_ATTEMPTS, metavar="N")] = None

    def choice(
        self, route: Route, earlier: AgentChoice | None = None, *, detached: bool = False
    ) -> AgentChoice:
        """That of the first attempt."""
        return self._for_agent(0).choice(route, earlier, detached=detached)

    def over(self, plan: Plan, *, is_rerun: bool = False) -> Plan:
        """`plan`, with its further agents and its number of attempts. A rerun's plan remembers both."""
        if given := len(self.agent or self.agent_cmd or ()):
            others = [self._for_agent(at).choice(plan.route, plan.agent) for at in range(1, given)]
        else:
            others = [self._for_agent(1).choice(plan.route, each) for each in plan.other_agents]
        usual = plan.attempts if is_rerun else config.load().attempts
        count = self.attempts or min(max(usual, given), MOST_ATTEMPTS)
        if given > count:
            detail = f"{given} agents are given for {plural(count, 'attempt')}."
            raise SpikeError(
                "usage", detail, f"Give fewer agents, or more --attempts, up to {MOST_ATTEMPTS}."
            )
        if count > 1 and plan.retries:
            raise SpikeError(
                "usage", "--retries does not work with several attempts.", "Give one of the two."
            )
        return replace(plan, other_agents=tuple(others[: count - 1]), attempts=count)

    def _for_agent(self, at: int) -> AgentFlags:
        """--model is spelled for the first agent, so no other gets it."""
        values = {field.name: getattr(self, field.name) for field in fields(AgentFlags)}
        values |= {name: values[name][at] if values[name] else None for name in ("agent", "agent_cmd")}
        return replace(AgentFlags(**values), model=None if at else self.model)
