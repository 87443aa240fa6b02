"""An agent as a stage, and what its ending says about whether it ever got to work."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from remote_spike.job.outcome import Outcome
from remote_spike.job.stage import Snapshot, Stage, Step
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import AgentChoice
from remote_spike.model.text import last_lines, one_line, plain_output
from remote_spike.model.verdict import Finding, Usage

STEP = "agent"
_PROMPT, _GIVE_UP = "prompt.md", "give-up"


@dataclass(frozen=True)
class Account:
    """What can be read from an agent's output. None of it counts towards a ship."""

    reply: str = ""
    gave_up: str | None = None
    problem: Finding | None = None  # agent_unavailable or token_limit
    usage: Usage = field(default_factory=Usage)


class Agent:
    """One agent for one job. `found` is what `ready` returned when the host was checked."""

    def __init__(self, choice: AgentChoice, found: str | None = None) -> None:
        if not choice.command:
            raise SpikeError("no_agent", "No agent was given.", "Pass --agent-cmd CMD.")
        self._command = choice.command
        self.droppings: tuple[str, ...] = ()

    def check_home(self) -> None:
        """Raise unless home has what a go needs, such as the variables to forward."""

    def checks(self) -> list[Step]:
        """Cheap steps to run on the host beforehand."""
        return []

    def ready(self, outcome: Outcome, hello: Mapping[str, Any]) -> str | None:
        """Raise unless the checks showed that it can start. Returns the name of its playbook, if any."""
        return None

    def stage(
        self,
        name: str,
        prompt: str,
        *,
        seconds: float,
        then: Sequence[Step | Snapshot] = (),
        spent: Callable[[], float] = float,
        env: Mapping[str, str] | None = None,
        editable: Sequence[str] = (),
        wants_reply: bool = False,
    ) -> Stage:
        """The agent, and `then` further steps. `editable` are files for an agent that must be handed them."""
        paths = {"SPIKE_PROMPT_FILE": f"aux/{_PROMPT}", "SPIKE_GIVE_UP_FILE": f"out/{STEP}/{_GIVE_UP}"}
        step = Step(STEP, self._command, env=env or {}, paths=paths, forward=True, keep_stdout=wants_reply)
        return Stage(name, [step, *then], seconds=seconds, spent=spent, files={_PROMPT: prompt})

    def account(self, outcome: Outcome, *, worked: bool) -> Account:
        """`worked` says whether it changed anything: an exit code alone means nothing either way."""
        reason, ran = outcome.reports(STEP).get(_GIVE_UP), outcome.steps.get(STEP)
        gave_up = None if reason is None else one_line(" ".join(plain_output(reason).split()))[:2000]
        problem = None
        if ran and ran.exit_code and outcome.how == "finished" and not worked and gave_up is None:
            said = last_lines(plain_output(outcome.tail(STEP)), 3)
            detail = f"It exited {ran.exit_code} before any work" + (f": {said}" if said else ".")
            problem = Finding("agent_unavailable", detail)
        return Account(outcome.tail(STEP, "stdout"), gave_up, problem)
