"""An agent as a stage: a playbook's program, or the user's own command."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from remote_spike.agents import account, survey
from remote_spike.agents.account import STEP, Account
from remote_spike.agents.env import check_set
from remote_spike.agents.output import narrator
from remote_spike.ecosystems.proposal import program_of
from remote_spike.formats import playbook
from remote_spike.formats.playbook import Playbook
from remote_spike.host.agent.events import GIVE_UP, Reader
from remote_spike.host.layout import PROMPT
from remote_spike.host.tunnel import SPOOL
from remote_spike.job import programs
from remote_spike.job.outcome import Outcome
from remote_spike.job.stage import Narrate, Stage, StageHooks, Step
from remote_spike.job.variables import secrets, values
from remote_spike.model.debug import log_swallowed
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import AgentChoice
from remote_spike.model.watch import Watcher
from remote_spike.relay.providers import PROVIDERS, Provider, usable

_LAUNCHER = "launcher"
_NAMED_AGENT_IDLE = 15 * 60
_LINES_PER_EVENT = 4
_RELAY_VARIABLES = {"SPIKE_RELAY_URL": "{url}", "SPIKE_RELAY_TOKEN": "{token}"}


@dataclass(frozen=True)
class Waits:
    """How long the host waits for an agent that is not at work."""

    idle: float | None = None  # seconds with no sign of life; 0 for no limit, None for what suits the agent
    reserve: float = 3  # a limit is waited out until this long before the deadline
    is_done: str = ""  # a command that passes if there is no need to wait


@dataclass(frozen=True)
class Role:
    """What an agent is asked. Each role but the fixer's has a name, its $SPIKE_ROLE, and ends in a reply."""

    name: str
    prompt: str
    index: int = 1
    # Unless None, its changes are listed. An agent that must be handed files gets these.
    writes: Sequence[str] | None = None
    folders: Mapping[str, str] = field(default_factory=dict)  # variables that name a folder of the workspace
    files: Mapping[str, str] = field(default_factory=dict)  # variables that name a file with this text

    @property
    def variables(self) -> dict[str, str]:
        if not self.name:
            return {"SPIKE_ATTEMPT": str(self.index)}
        return {"SPIKE_ROLE": self.name, "SPIKE_INDEX": str(self.index)}


class Agent:
    """One agent for one job. `found` is what `ready` returned when the host was checked."""

    def __init__(self, choice: AgentChoice, found: str | None = None) -> None:
        self._choice = choice
        self._reference = None if choice.command else choice.name or found

    @property
    def droppings(self) -> tuple[str, ...]:
        return self._book.droppings

    @property
    def private_variables(self) -> list[str]:
        """Those of its own that no test may see."""
        return [*self._choice.env, *self._relay_variables()]

    def check_home(self) -> None:
        """Raise unless home has what a go needs, such as the variables to forward."""
        check_set(self._choice.env)
        if not self._choice.command:
            self.candidates()
        elif self._choice.relay:
            self._providers(self._book)

    def checks(self) -> list[Step]:
        """Cheap steps to run on the host beforehand."""
        return [] if self._choice.command else [survey.step(self.candidates(), self._logged_in(), first=True)]

    def ready(self, outcome: Outcome, hello: Mapping[str, Any]) -> str | None:
        """Raise unless the checks showed that it can start. Returns the name of its playbook, if any."""
        if self._choice.command:
            return None
        return survey.Survey(outcome, hello).choose(self.candidates()).name

    def _logged_in(self) -> list[str]:
        """The candidates that get their credentials from this run, whatever the host has."""
        choice = self._choice
        return [
            book.name for book in self.candidates() if choice.relay or set(choice.env) & set(book.login.env)
        ]

    def candidates(self) -> list[Playbook]:
        """The playbooks that this choice allows, the likeliest first."""
        if self._reference:
            books = [playbook.load(self._reference)]
        else:
            books = [book for book in playbook.load_all() if book.probe]
        if not self._choice.relay:
            return books
        obstacles = [self._relay_obstacle(book) for book in books]
        if all(obstacles):
            self._providers(self._book)
            raise next(filter(None, obstacles))
        return [book for book, obstacle in zip(books, obstacles, strict=True) if not obstacle]

    def own_programs(self) -> set[str]:
        """Those for which no host tool may stand in."""
        from remote_spike.ecosystems.syntax.shell import split

        books = [self._book] if self._choice.command else self.candidates()
        firsts = (call for book in books for call in list(split(book.probe or book.command))[:1])
        # Every other playbook's name too, since a command may go on to one.
        return {*(os.path.basename(program_of(call)) for call in firsts), *playbook.paths()}

    def stage(self, name: str, role: Role, seconds: float, waits: Waits) -> Stage:
        """A stage whose one step is the agent."""
        book, choice, files = self._book, self._choice, {PROMPT: role.prompt, **role.files}
        if waits.idle is None:
            waits = replace(waits, idle=0 if choice.command else _NAMED_AGENT_IDLE)
        paths = {"SPIKE_PROMPT_FILE": f"aux/{PROMPT}", "SPIKE_GIVE_UP_FILE": f"out/{STEP}/{GIVE_UP}"}
        paths |= {variable: f"aux/{variable}" for variable in role.files}
        command = book.command
        if choice.relay or waits.idle or not choice.command:
            files[_LAUNCHER] = json.dumps(self._launch(role.writes or ()) | asdict(waits))
            paths |= {"SPIKE_LAUNCHER": f"aux/{_LAUNCHER}", "SPIKE_RELAY_SPOOL": SPOOL}
            paths["SPIKE_CONVERSATION"] = f"{name}.conversation"
            command = programs.command_with_file("agent.launcher", "SPIKE_LAUNCHER")
        step = Step(
            STEP,
            command,
            env={"SPIKE_MODEL": self._model(), **role.variables},
            paths=paths,
            forward=True,
            keep_stdout=bool(role.name) and not self._reader().has_replies,
        )
        return Stage(
            name,
            [step],
            seconds=seconds,
            files=files,
            forwarded=values(choice.env),
            secrets=secrets(choice.env),
            narrate=self.narrator(_LINES_PER_EVENT),
            hooks=self._relay,
        )

    def narrator(self, most_lines: int | None = None) -> Narrate:
        return narrator(self._reader(), most_lines)

    def account(
        self, outcome: Outcome, *, worked: bool, steps: Sequence[str] = (STEP,), step: str = STEP
    ) -> Account:
        """`worked` says whether it changed anything: an exit code alone means nothing either way.

        An agent that ran in several `steps` gives the account of one.
        """
        remedy = "Check the key at home, its quota, and --model."
        if not self._choice.relay:
            remedy = f"Check its login on the host and its quota, or use --relay. {self._book.login.hint}"
        return account.read(outcome, self._reader(), steps, step, worked=worked, remedy=remedy)

    @cached_property
    def _book(self) -> Playbook:
        """A run stays collectable if its playbook has gone since; `check_home` is what refuses a new go."""
        try:
            return playbook.load(self._reference) if self._reference else Playbook(self._choice.command or "")
        except SpikeError as error:
            log_swallowed(error)
            return Playbook("exit 127")

    def _model(self) -> str:
        """Some agents spell OpenAI's own models `openai/NAME`. Any other server gets the name as typed."""
        model, choice, openai = self._choice.model or "", self._choice, PROVIDERS["openai"]
        is_openai = choice.relay and _spoken(self._book) == [openai] and openai.is_own(choice.upstream)
        return model.removeprefix("openai/") if is_openai else model

    def _reader(self) -> Reader:
        return Reader([asdict(rule) for rule in self._book.output])

    def _relay_variables(self) -> dict[str, str]:
        if not self._choice.relay:
            return {}
        return _RELAY_VARIABLES | {k: v for each in _spoken(self._book) for k, v in each.variables.items()}

    def _launch(self, editable: Sequence[str]) -> dict[str, Any]:
        from remote_spike.ecosystems.registry import NAMES  # loaded while `run` connects

        book, relay = self._book, self._relay_variables()
        prelude = book.relay.prelude if relay and book.relay else ""
        return {
            "command": f"{prelude}\n{book.command}" if prelude else book.command,
            "arguments": [f"./{path}" for path in editable] if book.files else [],
            "git": book.git,
            "ignored": NAMES.tool_folders,
            "rules": [asdict(rule) for rule in book.output],
            "stdin": book.prompt == "stdin",
            "summary": book.summary,
            "transcripts": book.transcripts,
            "relay": relay,
        }

    def _relay(self, logs: Path, watcher: Watcher) -> StageHooks:
        if self._choice.relay:
            from remote_spike.relay.server import Relay

            try:
                return Relay(self._choice, self._providers(self._book), logs, (logs / f"{STEP}.log").exists())
            except SpikeError as error:  # work that has ended can still be collected, or cancelled
                watcher.say(f"The agent gets no answers from here. {error}")
        return StageHooks()

    def _providers(self, book: Playbook) -> list[Provider]:
        return usable(_spoken(book), self._choice.upstream)

    def _relay_obstacle(self, book: Playbook) -> SpikeError | None:
        if not book.relay:
            detail = f"The playbook {book.name} has no [relay] table."
            return SpikeError("usage", detail, "Add one that names its provider, or use --env NAME.")
        try:
            self._providers(book)
        except SpikeError as error:
            return error
        if book.relay.needs_model and not self._choice.model:
            return SpikeError("usage", f"With --relay, {book.name} must be told its model.", "Pass --model.")
        return None


def _spoken(book: Playbook) -> list[Provider]:
    return [PROVIDERS[book.relay.provider]] if book.relay else list(PROVIDERS.values())
