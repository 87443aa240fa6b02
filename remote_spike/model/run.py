"""What a run is asked to do, and what its phases find. All of these are stored."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Literal

from remote_spike.model.challenge import Challenge
from remote_spike.model.route import HOME, Route
from remote_spike.model.suite import SuiteResult
from remote_spike.model.verdict import Finding, Span, Try, Usage
from remote_spike.portable.changes import Change, Entry, SetAside
from remote_spike.portable.results.result import CommandResult, Excess

SandboxMode = Literal["auto", "require", "off"]


@dataclass(frozen=True)
class AgentChoice:
    """A playbook's `name` or file, or a shell `command`; with neither, the first agent found on the host."""

    name: str | None = None
    command: str | None = None
    model: str | None = None
    env: tuple[str, ...] = ()  # the names of variables to forward, never their values
    relay: bool = False
    upstream: str | None = None
    max_tokens: int | None = None


@dataclass(frozen=True)
class Plan:
    """Where a run happens, and who does the work."""

    route: Route
    agent: AgentChoice
    keep: bool = False
    patience: float = 120
    slurm: str | None = None  # options for sbatch, if the work is a batch job
    rounds: int | None = None  # the most; None for what suits the agent
    idle: float | None = None  # seconds; 0 for no limit, and None for what suits the agent
    challenge: Challenge | None = None
    attempts: int = 1
    other_agents: tuple[AgentChoice, ...] = ()  # the attempts take `agent` and then these, in turn
    queued: bool = False  # it waits for one of the host's slots, and not only behind runs that do
    jobs: int | None = None  # how many slots there are; None for as many as the run before it was given
    retries: int = 0  # further tries that may follow a void one

    @property
    def challenger(self) -> AgentChoice:
        """Another agent gets the same way to a model, but not the first one's name for that."""
        name = self.challenge.agent if self.challenge else None
        is_other = name and name != self.agent.name
        return replace(self.agent, name=name, command=None, model=None) if is_other else self.agent


@dataclass(frozen=True)
class Rules:
    """The user's own say in the judging."""

    strict: bool = False
    strict_clock: bool = False
    sandbox: SandboxMode = "auto"
    accept_red: bool = False
    lend: tuple[str, ...] = ()  # full paths that the tests at home may read
    replay_on: str | None = None  # a target, `local` or `home`; None if the user has not said
    replay_route: Route | None = None  # from the connection flags of a command that has no agent's host
    setup_env: tuple[str, ...] = ()  # the names of variables for set-up alone, never their values

    @property
    def is_fresh(self) -> bool:
        """Whether the tests run in an environment that is built for them."""
        return self.replay_on not in (None, HOME)


@dataclass(frozen=True)
class FollowUp:
    """What a rerun takes over from the tries before it."""

    tries: tuple[Try, ...] = ()
    hints: tuple[str, ...] = ()
    continued_from: str | None = None
    start: tuple[Change, ...] = ()  # that run's patch, which the workspace starts with


@dataclass(frozen=True)
class Record:
    id: str
    created: str
    directory: str
    spike: str
    claim: str
    falsify_cmd: str
    budget_seconds: int | float
    seal: str
    plan: Plan | None = None  # None for work done by hand
    rules: Rules = field(default_factory=Rules)
    rerun_of: str | None = None
    earlier_reasons: tuple[Finding, ...] = ()  # what the agent is told of the last try
    environment: dict[str, str] = field(default_factory=dict)  # PATH and the like, for whoever replays it
    spike_file: str | None = None
    prose: str = ""  # of the spike file, for the agent
    follow_up: FollowUp = field(default_factory=FollowUp)
    rejudge_of: str | None = None
    attempt: int | None = None  # which of a run's several attempts this is, or judges again
    accepted: tuple[str, ...] = ()  # the paths of the updates to expectations that the user has agreed to


@dataclass(frozen=True)
class Baseline:
    """The test commands on the sealed tree, at home."""

    falsifier: CommandResult
    regression: CommandResult | None = None
    holdout: CommandResult | None = None
    rewritten: tuple[str, ...] = ()  # witnesses that an honest test run writes to
    again: tuple[CommandResult, ...] = ()  # further runs of the falsifier, up to `repeats` in all
    naming: int = 1  # the version of the rules by which its tests got their ids
    built: tuple[str, ...] = ()  # what build_cmd and service_cmd make; a folder ends in /
    surroundings: str = ""  # a fingerprint of what the tests borrowed, taken before they ran
    lent: tuple[str, ...] = ()  # what they saw beyond the usual, by the user's word or by a search


@dataclass(frozen=True)
class Prepared:
    """Everything before the clock. Spans start at wall-clock times."""

    baseline: Baseline
    spans: tuple[Span, ...] = ()
    agent: str | None = None  # the playbook that was found ready on the host
    host_runtimes: dict[str, str] = field(default_factory=dict)
    host_account: str = ""  # where the agent works: see `Connection.account`
    left_by_setup: dict[str, Entry | None] = field(default_factory=dict)
    notes: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Instant:
    """A moment by both of home's clocks. `steady` compares only within one `boot`."""

    wall: float
    steady: float
    boot: str


@dataclass(frozen=True)
class Standing:
    """What the host says of work that has had to wait in its queue."""

    place: int | None = None  # from 1, while it waits
    paused_seconds: float = 0  # until a usage limit lifts
    disk_full: bool = False
    lacks_env: bool = False  # a restart has taken the values of its --env
    spent: float | None = None  # on the clock, once it has left the queue

    def __str__(self) -> str:
        lifts = datetime.now() + timedelta(seconds=self.paused_seconds)
        reasons = [
            f"place {self.place}",
            self.paused_seconds and f"paused by a usage limit until {lifts:%a %H:%M}",
            self.disk_full and "held back while the host's disk is full",
            self.lacks_env and "and since the host's restart it needs an `attach` that has its --env values",
        ]
        return ", ".join(reason for reason in reasons if reason)


@dataclass(frozen=True)
class WorkEnd:
    """When home saw the work end, and whether it had been watching as the deadline passed."""

    seconds: float
    watched_deadline: bool = False


@dataclass(frozen=True)
class Evidence:
    """What came back. Only the changes count towards a ship; the rest explains, or kills."""

    outcome: str = "finished"
    changes: tuple[Change, ...] = ()  # charged to the agent, and fetched
    late: tuple[Change, ...] = ()  # as `changes`, but of a later round that the deadline cut off
    set_aside: tuple[SetAside, ...] = ()
    problems: tuple[Finding, ...] = ()
    notes: tuple[Finding, ...] = ()
    host_seconds: float | None = None
    host_green: bool | None = None
    gave_up: str | None = None
    interrupted: str | None = None
    rounds: int | None = None
    went_on: bool = False  # the host kept trying after a round that had ended in time
    model: str | None = None
    agent_said: str | None = None
    usage: Usage = field(default_factory=Usage)
    spans: tuple[Span, ...] = ()


@dataclass(frozen=True)
class CanaryRun:
    """The falsifier against altered oracles."""

    result: CommandResult | None = None
    survived: bool = False  # a test that compares with the oracle passed against wrong values
    why_not: str = ""  # if there is no result


@dataclass(frozen=True)
class Replayed:
    """The test commands on the patched tree, at home. None stands for not run."""

    falsifier: tuple[CommandResult, ...]
    rewritten: tuple[str, ...] = ()  # witnesses that the patch wrote to while it ran
    out_of_time: bool = False
    over: Excess | None = None  # which the unpatched code was not
    regression: CommandResult | None = None
    suite: SuiteResult = field(default_factory=SuiteResult)  # where there is no regression_cmd
    holdout: CommandResult | None = None
    canary: CanaryRun = CanaryRun()
    # For each update to an expectation that the other tests were run with, the tests that needed it.
    updates: dict[str, tuple[str, ...]] = field(default_factory=dict)
