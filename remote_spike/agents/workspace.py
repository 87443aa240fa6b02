"""One clean workspace on the host, for an agent in a role: a prompt, a reply, and files that come home."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from remote_spike.agents.agent import STEP, Agent
from remote_spike.agents.replies import Failure
from remote_spike.ecosystems.registry import NAMES
from remote_spike.job import setup, sifting
from remote_spike.job.job import Job, StopPolicy
from remote_spike.job.outcome import Outcome
from remote_spike.job.stage import Snapshot, Stage, Step
from remote_spike.judge.evidence import unsafe_paths, unsafe_tree
from remote_spike.model.errors import BadEvidence, HostLost
from remote_spike.model.run import AgentChoice
from remote_spike.model.seal import Seal
from remote_spike.portable.changes import Change, Entry
from remote_spike.portable.text import duration, last_lines, plain_output
from remote_spike.store.home import Home
from remote_spike.tree.git import stays_inside

_RESULT = Snapshot("result")
# The host ends a job itself. Home gives up on one only this long after that was due.
_OVERTIME_SECONDS = 120.0
_LONGEST_GAP_SECONDS = 5.0


class Stopped(Exception):
    """The user interrupted the work."""


@dataclass(frozen=True)
class Terms:
    """What every job is held to."""

    seconds: float
    at_once: int = 1
    setup_cmd: str | None = None
    patience: float = 120.0
    slurm: Sequence[str] | None = None  # options for sbatch, if the agent works in a batch job

    @property
    def setup_seconds(self) -> float:
        return max(self.seconds, 600.0)


@dataclass(frozen=True)
class Role:
    """What an agent is asked. Its name is the agent's $SPIKE_ROLE."""

    name: str
    prompt: str
    index: int = 1
    # Unless None, its changes are listed. An agent that must be handed files gets these.
    writes: Sequence[str] | None = None
    folders: Mapping[str, str] = field(default_factory=dict)  # variables that name a folder of the workspace
    files: Mapping[str, str] = field(default_factory=dict)  # variables that name a file with this text


class Workspace:
    def __init__(self, home: Home, job: Job, seal: Seal, terms: Terms, stopping: Callable[[], bool]) -> None:
        self._home = home
        self._job = job
        self._seal = seal
        self._terms = terms
        self._stopping = stopping
        self._tree = setup.tree(seal.spike.id or "project", seal)
        self._sent = self._prepared = False
        self._left_by_setup: dict[str, Entry | None] = {}
        self._droppings: Sequence[str] = ()
        self.changes: list[Change] = []

    def find_agent(self, choice: AgentChoice) -> str | None:
        """Set the workspace up, and raise unless the agent can start. Returns its playbook's name, if any."""
        agent = Agent(choice)
        return agent.ready(self._prepare(agent, agent.checks()), self._job.connection.hello)

    def ask(self, agent: Agent, role: Role) -> str:
        """The agent's reply."""
        seconds, self._droppings = self._terms.seconds, agent.droppings
        stage = agent.stage(
            role.name,
            role.prompt,
            seconds=seconds,
            then=[] if role.writes is None else [_RESULT],
            env={"SPIKE_ROLE": role.name, "SPIKE_INDEX": str(role.index)},
            editable=role.writes or (),
            wants_reply=True,
        )
        stage = replace(stage, files={**stage.files, **role.files}, slurm=self._terms.slurm)
        outcome = self._work(stage, role.folders, {name: f"aux/{name}" for name in role.files}, agent)
        account = agent.account(outcome, worked=bool(self.changes))
        ran = outcome.steps.get(STEP)
        # Some agents exit 0 when their key is refused, and some are stopped for their spending.
        if account.problem and (outcome.how == "stopped" or (ran and not ran.exit_code)):
            raise Failure(account.problem.detail, outcome.tail(STEP))
        _check(outcome, STEP, "the agent", f"agent timeout after {duration(seconds)}")
        if account.gave_up is not None:
            raise Failure(f"the agent gave up: {account.gave_up}")
        return account.reply

    def run(self, step: Step, who: str, folders: Mapping[str, str]) -> Failure | None:
        """Run a command that is no agent. A failure is returned, since its changes matter too."""
        outcome = self._work(Stage("test", [step, _RESULT], seconds=self._terms.seconds), folders, {})
        try:
            _check(outcome, step.name, who, f"{step.name} timeout")
        except Failure as failure:
            return failure
        return None

    def own_changes(self) -> list[Change]:
        """The job's own writes: not caches, ignored files or what set-up made."""
        changes = [change for change in self.changes if not unsafe_paths([change])]
        return sifting.split(changes, self._seal, self._left_by_setup, self._droppings)[0]

    def fetch(self, wanted: Callable[[str], bool]) -> list[Entry]:
        """Bring home the wanted files that the job wrote. Links, devices and caches never come."""
        changes = [change for change in self.changes if wanted(change.path) and _is_plain(change)]
        if too_much := sifting.excess(changes, self._home.limits):
            raise BadEvidence(too_much)
        if problems := unsafe_paths(changes) or unsafe_tree(changes, self._seal, self._home.read):
            raise BadEvidence(f"{problems[0].detail}.")
        entries = [change.after for change in changes if change.after]
        self._job.fetch(entries)
        return entries

    def _prepare(self, agent: Agent | None, checks: Sequence[Step] = ()) -> Outcome:
        """Send the tree, then run the set-up command and `checks`. None of it is on a job's clock."""
        command, limit = self._terms.setup_cmd, self._terms.setup_seconds
        programs = agent.own_programs() if agent else ()
        steps = [*setup.steps(self._seal, command, limit, agents=programs), *checks]
        outcome = self._run(Stage("prepare", [*steps, Snapshot("prepared", keep=False)]), 2 * limit)
        for step in steps:
            if step.required:
                _check(outcome, step.name, "the set-up", f"the set-up took over {duration(limit)}")
        self._left_by_setup = {c.path: c.after for c in outcome.changes("prepared", self._seal.by_path)}
        self._prepared = True
        return outcome

    def _work(
        self, stage: Stage, folders: Mapping[str, str], paths: Mapping[str, str], agent: Agent | None = None
    ) -> Outcome:
        if not self._prepared and (self._terms.setup_cmd or self._seal.repository):
            self._prepare(agent)
        paths = {**paths, **{name: f"tree/{self._tree.name}/{folder}" for name, folder in folders.items()}}
        steps = [replace(s, paths={**s.paths, **paths}) if isinstance(s, Step) else s for s in stage.steps]
        # There is no telling how long a batch job will wait in the queue.
        outcome = self._run(replace(stage, steps=steps), stage.seconds if stage.slurm is None else math.inf)
        if _RESULT in steps:
            self.changes = outcome.changes(_RESULT.name, self._seal.by_path)
        return outcome

    def _run(self, stage: Stage, seconds: float) -> Outcome:
        policy = _Policy(self._stopping, seconds)
        outcome = self._job.run(stage, None if self._sent else self._tree, policy)
        self._sent = True
        if outcome.how == "stopped" and self._stopping():
            raise Stopped
        if outcome.how in ("lost", "wiped"):
            raise HostLost(f"The host lost the job. {outcome.detail or 'Its workspace was wiped.'}")
        return outcome


class _Policy(StopPolicy):
    def __init__(self, stopping: Callable[[], bool], seconds: float) -> None:
        self._stopping = stopping
        self._left = seconds + _OVERTIME_SECONDS
        self._last_heard = time.monotonic()

    def should_stop(self) -> bool:
        return self._stopping()

    def heard(self) -> None:
        # Only time that home watched counts, so that a closed lid or a long outage fails nothing.
        before, self._last_heard = self._last_heard, time.monotonic()
        self._left -= min(self._last_heard - before, _LONGEST_GAP_SECONDS)
        if self._left < 0:
            raise HostLost("The host did not end the job when its time was up.")


def _check(outcome: Outcome, step: str, who: str, too_long: str) -> None:
    ran, log = outcome.steps.get(step), outcome.tail(step)
    if (ran and ran.timed_out) or (not ran and outcome.how == "timeout"):
        raise Failure(too_long, log)
    if not ran or ran.exit_code:
        said = last_lines(plain_output(log), 1).strip()
        how = f"exited {ran.exit_code}" if ran else "did not start"
        raise Failure(f"{who} {how}" + (f": {said}" if said else ""), log)


def _is_plain(change: Change) -> bool:
    is_file = change.after is not None and change.after.kind in ("file", "exec")
    return is_file and stays_inside(change.path) and not NAMES.is_tool_cache(change.path)
