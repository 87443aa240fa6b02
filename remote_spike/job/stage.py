"""What home asks the host to run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from remote_spike.host.frames import Frame
from remote_spike.job.link import Link
from remote_spike.job.programs import command
from remote_spike.model.limits import MB, Limits
from remote_spike.model.watch import Watcher
from remote_spike.portable.changes import Entry

Narrate = Callable[[str, bytes], bytes]  # what to show of the next piece of this step's log


@dataclass(frozen=True)
class Tree:
    """The files of a workspace. `private` ones are kept out of the host's cache."""

    name: str
    entries: Sequence[Entry]
    private: Iterable[str] = ()


@dataclass(frozen=True)
class Step:
    """A command for `sh -c`. Paths that are not in the workspace are relative to the job's folder."""

    name: str
    command: str
    env: Mapping[str, str] = field(default_factory=dict)
    paths: Mapping[str, str] = field(default_factory=dict)  # variables that name a file of the job's
    cwd: str = ""  # within the workspace
    seconds: float | None = None  # a limit of its own, in place of the stage's
    silence: float = 0  # if set, it is ended as hung after so long without progress; the stage goes on
    required: bool = False  # a failure ends the stage
    forward: bool = False  # it sees the stage's forwarded variables
    installs: bool = False  # it sees them too, and is no agent
    keep_stdout: bool = False  # also keep stdout apart from the log
    out: str | None = None  # an earlier step, whose $SPIKE_OUT it gets, emptied
    needs: str | None = None  # it is skipped unless an earlier step has made this file
    spare: float = 0  # it is ended this long before the stage's deadline
    serves: bool = False  # it starts services, so it waits until no other run has the stage's ports


@dataclass(frozen=True)
class Snapshot:
    """List the changes, however the steps before it ended. With `keep` they can be fetched as they were."""

    name: str
    keep: bool = True
    needs: str | None = None  # as a step's


@dataclass(frozen=True)
class Turn:
    """The terms on which a stage takes its turn in the host's queue: see `host.queue`."""

    jobs: int | None  # it starts while fewer are at work
    lone: bool  # it starts at once unless others wait
    agent: str  # the same for runs that share a usage limit
    plain_output: bool  # no rules read the agent's output, so its last line may tell of a limit
    granted: bool = False  # home has waited for it, and keeps the clock
    late: bool = False  # home's clock has run on unattended, so the host starts its own


class StageHooks:
    """Home's side of a stage, for as long as a controller follows it."""

    def connected(self, link: Link) -> None:
        """The stage is followed over this link from now on."""

    def take(self, frame: Frame) -> None:
        """A `tunnel` frame from the host. It must not block."""

    def should_stop(self) -> bool:
        return False

    def close(self) -> None:
        """Nobody follows the stage any more."""


@dataclass(frozen=True)
class Stage:
    """Steps that run one after another, at most once, whether or not home stays connected."""

    name: str
    steps: Sequence[Step | Snapshot]
    seconds: float = 0
    spent: Callable[[], float] = float  # how much of `seconds` has gone, asked as the go is sent
    files: Mapping[str, str] = field(default_factory=dict)  # written under aux/; `#!` makes one executable
    forwarded: Mapping[str, str] = field(default_factory=dict)  # never written to the host's disk
    secrets: Mapping[str, str] = field(default_factory=dict)  # values to keep out of logs and changes
    slurm: Sequence[str] | None = None  # options for sbatch, to run it as a batch job
    turn: Turn | None = None  # without one it starts at once, and takes no slot
    retries: int = 0  # further tries that the host may make by itself: see `host.stage.retrying`
    checks: Sequence[Step] = ()  # for that, one that can follow each round
    ports: Sequence[int] = ()  # those of the services that its steps start
    zone: tuple[str, str] | None = None  # see `job.zone`
    narrate: Narrate = lambda _, data: data
    hooks: Callable[[Path, Watcher], StageHooks] = lambda *_: StageHooks()  # given the job's folder of logs

    @property
    def journal(self) -> str:
        return f"{self.name}.journal"

    def request(self, limits: Limits) -> dict[str, Any]:
        from remote_spike.ecosystems.registry import DEPENDENCIES, RUNTIMES  # loaded while `run` connects

        steps = [on_wire(step, limits) for step in self.steps]
        programs = [  # first on the steps' PATH
            f"{kind.names[0]}/{folder}"
            for kind in DEPENDENCIES
            for folder in filter(None, (kind.programs, kind.managers))
        ]
        retry = {"left": self.retries, "checks": [on_wire(step, limits) for step in self.checks]}
        timing = {"seconds": self.seconds, "spent": self.spent(), "slurm": self.slurm}
        variables = {name: value for each in RUNTIMES for name, value in each.on_host.items()}
        variables["SPIKE_PORT_GUARD"] = (
            command("stage.port_guard", {"ports": self.ports}) if self.ports else ""
        )
        return {
            "op": "start",
            "stage": {
                "name": self.name,
                "steps": steps,
                "programs": programs,
                "variables": variables,
                "ports": self.ports,
                "zone": self.zone,
                "retry": retry if self.retries else None,
                "turn": self.turn and {**asdict(self.turn), "stage": self.name},
                **timing,
            },
            "files": dict(self.files),
            "env": dict(self.forwarded),
            "secrets": dict(self.secrets),
        }

    def logs(self, limits: Limits) -> dict[str, int]:
        """Every file that the host may send for this stage, with the most bytes that home takes of it."""
        sizes = {self.journal: MB}
        for step in self.steps:
            if isinstance(step, Snapshot):
                sizes[f"{step.name}.changes"] = 32 * MB
                continue
            sizes[f"{step.name}.reports"] = 32 * MB
            for ending in ("log", "stdout") if step.keep_stdout else ("log",):
                sizes[f"{step.name}.{ending}"] = limits.log_bytes + 1024
        return sizes


def on_wire(step: Step | Snapshot, limits: Limits) -> dict[str, Any]:
    from remote_spike.ecosystems.registry import NAMES

    if isinstance(step, Step):
        return {**asdict(step), "log_bytes": limits.log_bytes}
    return {
        "name": step.name,
        "needs": step.needs,
        "tool_folders": NAMES.tool_folders,
        "tool_markers": NAMES.tool_markers,
        "largest": limits.fetch_bytes,
        "keep_files": limits.fetch_files * step.keep,
        "keep_bytes": limits.fetch_bytes * step.keep,
    }
