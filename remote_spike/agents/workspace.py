"""One seal's tree, made ready on a host for an agent in any role: fix, draft, challenge or explore."""

from __future__ import annotations

import functools
import math
import os
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from remote_spike.agents import advice
from remote_spike.agents.account import STEP
from remote_spike.agents.advice import Advice
from remote_spike.agents.agent import Agent, Role, Waits
from remote_spike.agents.replies import Failure
from remote_spike.ecosystems.registry import NAMES
from remote_spike.job import setup, sifting, zone
from remote_spike.job.job import Job, StopPolicy
from remote_spike.job.outcome import Outcome
from remote_spike.job.setup_env import with_setup_env
from remote_spike.job.stage import Snapshot, Stage, Step
from remote_spike.judge.evidence import unsafe_paths, unsafe_tree
from remote_spike.model.errors import BadEvidence, HostLost, SpikeError
from remote_spike.model.run import AgentChoice
from remote_spike.model.seal import Seal
from remote_spike.model.spike import Spike
from remote_spike.portable.changes import Change, Entry
from remote_spike.portable.text import duration, last_lines, plain_output
from remote_spike.probe import scripts
from remote_spike.replay import service_ports
from remote_spike.tree.git import stays_inside

T = TypeVar("T")
PREPARE = "prepare"
_RESULT = Snapshot("result")
# The host ends a job itself. Home gives up on one only this long after that was due.
_OVERTIME_SECONDS = 120.0
_LONGEST_GAP_SECONDS = 5.0


class Stopped(Exception):
    """The user interrupted the work."""


class Workspace:
    """`origin` is the user's directory. `stopping` says whether the user has interrupted the work."""

    def __init__(
        self,
        job: Job,
        seal: Seal,
        origin: Path,
        stopping: Callable[[], bool] = bool,
        variables: Mapping[str, str] | None = None,
        setup_env: Sequence[str] = (),
    ) -> None:
        """`variables` are those of the tests at home, if not this process's own."""
        self._zone = zone.of_home(variables or os.environ)
        self.job, self.seal = job, seal
        self.tree = setup.tree(origin.name or "spike", seal)
        self.left_by_setup: Mapping[str, Entry | None] = {}
        self.changes: list[Change] = []  # as the last `ask` or `run` left them
        self._origin, self._stopping, self._setup_env = origin, stopping, setup_env
        self._is_prepared = False
        self._droppings: Sequence[str] = ()

    def prepare(
        self,
        agent: Agent | None,
        policy: StopPolicy,
        verify: Callable[[Outcome], T],
        first: Sequence[Step] = (),
        last: Sequence[Step] = (),
    ) -> T:
        """Send the tree and set it up, between these steps, and return what `verify` makes of that.

        If it raises after a warm start, all is done once more from cold. None of this is on a clock.
        """
        files, programs = scripts.aux_files(), agent.own_programs() if agent else ()
        for cold in (False, True):
            steps = [*first, *setup.steps(self.seal, self._origin, programs, cold=cold), *last]
            stage = Stage(
                PREPARE,
                [*steps, Snapshot("prepared", keep=False)],
                files=files,
                ports=self._ports,
                zone=self._zone,
            )
            stage = with_setup_env(stage, self._setup_env, own_account=self.job.is_local)
            outcome = self.job.run(stage, self.tree, policy)
            try:
                found = verify(outcome)
                break
            except (SpikeError, Failure) as error:
                if policy.should_stop() or cold or not setup.was_warm(outcome):
                    raise
                cause = error.code if isinstance(error, SpikeError) else error.reason
                self.job.watcher.say(f"That was a warm start, and it failed ({cause}). Set-up runs afresh.")
                self.job.start_over(stage)
        self.left_by_setup = {c.path: c.after for c in outcome.changes("prepared", self.seal.by_path)}
        self._is_prepared = True
        return found

    def stage(self, agent: Agent, name: str, role: Role, waits: Waits, check: Advice | None = None) -> Stage:
        """The agent's one step, with the spike's services up meanwhile. With `check` it has `spike-check`."""
        stage = agent.stage(name, role, self.seal.spike.max_seconds, waits)
        (step,) = (each for each in stage.steps if isinstance(each, Step))
        command = scripts.serving(step.command, self.seal.spike, list(stage.forwarded))
        step = replace(step, command=command, serves=True, paths={**step.paths, **advice.PLAN_PATH})
        files = advice.files(check, agent, role.prompt, self.job.home.limits) if check else {}
        return replace(
            stage, steps=[step], files={**stage.files, **files}, ports=self._ports, zone=self._zone
        )

    def find_agent(self, choice: AgentChoice) -> str | None:
        """Set the workspace up, and raise unless the agent can start. Returns its playbook's name, if any."""
        agent = Agent(choice)
        return agent.ready(self._set_up(agent, agent.checks()), self.job.connection.hello)

    def ask(
        self,
        agent: Agent,
        role: Role,
        idle: float | None = None,
        slurm: Sequence[str] | None = None,
        check: Advice | None = None,
    ) -> str:
        """The agent's reply. `slurm` are options for sbatch, if it is to work in a batch job."""
        stage, self._droppings = self.stage(agent, role.name, role, Waits(idle), check), agent.droppings
        steps = [*stage.steps, *[_RESULT] * (role.writes is not None)]
        outcome = self._work(replace(stage, steps=steps, slurm=slurm), role.folders, agent)
        account = agent.account(outcome, worked=bool(self.changes))
        ran = outcome.steps.get(STEP)
        # Some agents exit 0 when their key is refused, and some are stopped for their spending.
        if account.problem and (outcome.how == "stopped" or (ran and not ran.exit_code)):
            raise Failure(account.problem.detail, outcome.tail(STEP))
        _check(outcome, STEP, "the agent", f"agent timeout after {duration(stage.seconds)}")
        if account.gave_up is not None:
            raise Failure(f"the agent gave up: {account.gave_up}")
        return account.reply

    def run(self, step: Step, who: str, folders: Mapping[str, str]) -> Failure | None:
        """Run a command that is no agent. A failure is returned, since its changes matter too."""
        outcome = self._work(Stage("test", [step, _RESULT], seconds=self.seal.spike.max_seconds), folders)
        try:
            _check(outcome, step.name, who, f"{step.name} timeout")
        except Failure as failure:
            return failure
        return None

    def own_changes(self) -> list[Change]:
        """The job's own writes: not caches, ignored files or what set-up made."""
        changes = [change for change in self.changes if not unsafe_paths([change])]
        return sifting.split(changes, self.seal, self.left_by_setup, self._droppings)[0]

    def fetch(self, wanted: Callable[[str], bool]) -> list[Entry]:
        """Bring home the wanted files that the job wrote. Links, devices and caches never come."""
        changes = [change for change in self.changes if wanted(change.path) and _is_plain(change)]
        if too_much := sifting.excess(changes, self.job.home.limits):
            raise BadEvidence(too_much)
        if problems := unsafe_paths(changes) or unsafe_tree(changes, self.seal, self.job.home.read):
            raise BadEvidence(f"{problems[0].detail}.")
        entries = [change.after for change in changes if change.after]
        self.job.fetch(entries)
        return entries

    @functools.cached_property
    def _ports(self) -> list[int]:
        return service_ports.of_seal(self.seal, self.job.home.read)

    def _set_up(self, agent: Agent | None, checks: Sequence[Step] = ()) -> Outcome:
        limit = self.seal.spike.phase_limit

        def verify(outcome: Outcome) -> Outcome:
            self._check_whole(outcome)
            for step in filter(outcome.begun.__contains__, setup.REQUIRED):
                _check(outcome, step, "the set-up", f"the set-up took over {duration(limit)}")
            return outcome

        return self.prepare(agent, _Policy(self._stopping, 4 * limit), verify, last=checks)

    def _work(self, stage: Stage, folders: Mapping[str, str], agent: Agent | None = None) -> Outcome:
        if not self._is_prepared and (self.seal.spike.setup_cmd or self.seal.repository):
            self._set_up(agent)
        paths = {name: f"tree/{self.tree.name}/{folder}" for name, folder in folders.items()}
        steps = [replace(s, paths={**s.paths, **paths}) if isinstance(s, Step) else s for s in stage.steps]
        # There is no telling how long a batch job will wait in the queue.
        policy = _Policy(self._stopping, stage.seconds if stage.slurm is None else math.inf)
        outcome = self.job.run(replace(stage, steps=steps), None if self._is_prepared else self.tree, policy)
        self._check_whole(outcome)
        if _RESULT in steps:
            self.changes = outcome.changes(_RESULT.name, self.seal.by_path)
        return outcome

    def _check_whole(self, outcome: Outcome) -> None:
        if outcome.how == "stopped" and self._stopping():
            raise Stopped
        if outcome.how in ("lost", "wiped"):
            raise HostLost(f"The host lost the job. {outcome.detail or 'Its workspace was wiped.'}")


def described(spike: Spike) -> list[str]:
    """What an agent should know of the spike's variables, build and services, as lines for its prompt."""
    lines = [
        spike.test_env and f"The tests run with variables that you lack: {shlex.join(spike.test_env)}",
        spike.build_cmd
        and f"This build runs before the tests. Fix its sources, as its output is dropped: {spike.build_cmd}",
        spike.service_cmd
        and "The tests' services are running, and log to $SPIKE_SCRATCH/service.log. They were started "
        f"before your edits, and will be started afresh after them, with: {spike.service_cmd}",
    ]
    return [line for line in lines if line]


class _Policy(StopPolicy):
    def __init__(self, stopping: Callable[[], bool], seconds: float) -> None:
        super().__init__(stopping)
        self._left = seconds + _OVERTIME_SECONDS
        self._last_heard = time.monotonic()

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
