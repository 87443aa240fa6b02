"""A night's work: settle the runs that nobody collected, then give each void trial one more try."""

from __future__ import annotations

import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from remote_spike.apply import today
from remote_spike.fleet import rerun
from remote_spike.fleet.fleet import Fleet
from remote_spike.fleet.start import Start
from remote_spike.fleet.tasks import Settle, Task
from remote_spike.job import setup_env
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError, as_refusal
from remote_spike.model.route import Route
from remote_spike.model.run import Plan, Rules
from remote_spike.places.opening import session_for
from remote_spike.portable.files import lock
from remote_spike.portable.text import plural, some
from remote_spike.report.claims import own_runs
from remote_spike.store.home import Home
from remote_spike.store.run import CANCELLED, DISMISSED, FREED, RECORD, Run
from remote_spike.store.runs import all_runs, history_of
from remote_spike.trial import clock
from remote_spike.trial.retries import FINAL, after
from remote_spike.upkeep.status import is_attended

_TIME_TO_RESUME = timedelta(days=1)


@dataclass(frozen=True)
class Left:
    """A run that a person should look at, since no night will do more for it."""

    run: str
    spike: str
    directory: str
    code: str
    detail: str


@dataclass(frozen=True)
class Due:
    run: Run
    plan: Plan
    attempts: int


@dataclass
class Night:
    settling: list[Task] = field(default_factory=list)
    reruns: list[Task] = field(default_factory=list)
    left: list[Left] = field(default_factory=list)

    @property
    def tasks(self) -> list[Task]:
        return self.settling + self.reruns


def alone(home: Home) -> AbstractContextManager[bool]:
    """Yields whether no other night's work is under way."""
    return lock(home.folder(".") / "nightly.lock", wait=False)


def work(
    night: Night,
    home: Home,
    fleet: Fleet,
    max_attempts: int,
    plans: Callable[[Plan], Sequence[Plan]],
    reroute: Callable[[Route], Route],
    rules: Callable[[Run], Rules],
) -> None:
    """Fill in `night` as the work goes on. `plans` gives a rerun's choices from the last try's plan."""
    _forget_abandoned(home)
    night.settling += [Settle(run, reroute(plan.route), rules(run)) for run, plan in uncollected(home)]
    fleet.run(night.settling)
    if not fleet.interrupted:
        due, outdated = still_wanted(survey(home, max_attempts)[0], rules)
        night.reruns = [_rerun(each, max_attempts, plans, rules(each.run)) for each in due]
        fleet.run(night.reruns)
        # Only now, since a rerun may have been its seal's last attempt.
        night.left = survey(home, max_attempts)[1] + outdated


def open_runs(home: Home) -> list[tuple[Run, Plan]]:
    """Those with a host and no verdict. A try that follows another of them is reached through that one."""
    found = [(run, run.record.plan) for run in own_runs(home) if run.record.plan and not run.decided]
    following = {after(run).id for run, _ in found}
    return [(run, plan) for run, plan in found if run.id not in following]


def uncollected(home: Home) -> list[tuple[Run, Plan]]:
    return [(run, plan) for run, plan in open_runs(home) if run.clock_started and not is_attended(run)]


def survey(home: Home, max_attempts: int) -> tuple[list[Due], list[Left]]:
    """The kills to rerun, and what needs a person. Ships, converts and open runs are neither."""
    due, left = [], []
    spikes: dict[tuple[str, ...], list[Run]] = defaultdict(list)
    for run in own_runs(home):
        if run.clock_started or run.decided or is_attended(run):
            spikes[history_of(vars(run.record))].append(run)
        elif run.folder.exists() and not run.clock_started:
            detail = "Its clock never started. Unless attach resumes it, it is forgotten when a day old."
            left.append(_left(run, "abandoned", detail))
    for runs in spikes.values():
        latest = runs[-1]
        tried = [run.record.seal for run in runs if run.record.plan and not run.record.rejudge_of]
        attempts = tried.count(latest.record.seal)
        try:
            if plan := _plan_to_repeat(latest, attempts, max_attempts):
                due.append(Due(latest, plan, attempts))
        except SpikeError as why:
            left.append(_left(latest, why.code, why.detail))
    return due, left


def still_wanted(due: Sequence[Due], rules: Callable[[Run], Rules]) -> tuple[list[Due], list[Left]]:
    """Those to rerun, and those that today's tree has outdated. This may run each falsifier at home."""
    reasons = [(each, _why_outdated(each.run, rules(each.run))) for each in due]
    left = [_left(each.run, why.code, why.detail) for each, why in reasons if why]
    return [each for each, why in reasons if not why], left


def _why_outdated(run: Run, rules: Rules) -> SpikeError | None:
    """Why a kill is no longer worth an agent's time. If that cannot be told, its rerun says why."""
    advice, directory = (
        f"To take it off this list: `remote-spike dismiss {run.id}`",
        Path(run.record.directory),
    )
    with swallow(SpikeError, OSError), run.home.holding_content():
        if not (directory / (name := run.seal.spike_file)).is_file():
            return SpikeError("no_spike_file", f"Its spike file, {name}, is gone. {advice}")
        is_measured = run.seal.spike.measure_goal  # a green test does not show that goal
        if not is_measured and set(tree := today.files_now(run, directory)) != set(run.seal.files):
            with session_for(run, tree, rules=rules) as session:
                if not today.why_red(run, session):
                    return SpikeError(
                        "already_green", f"Its falsifier already passes in today's tree. {advice}"
                    )
    return None


def dismiss(run: Run) -> Run:
    """Mark the latest run of this claim, which is the one that a night looks at, and return it."""
    history = history_of(vars(run.record))
    runs = all_runs(run.home, Path(run.record.directory))
    started = [each for each in runs if history_of(vars(each.record)) == history and each.clock_started]
    latest = started[-1] if started else run
    latest.put(DISMISSED, clock.now())
    return latest


def remembered_plans(home: Home) -> list[Plan]:
    """The latest plan of each spike that a night could be asked to repeat."""
    latest = {history_of(vars(run.record)): run for run in own_runs(home)}
    wanted = (run for run in latest.values() if not run.has(FREED) and not run.has(DISMISSED))
    return [run.record.plan for run in wanted if run.record.plan]


def _forget_abandoned(home: Home) -> None:
    """A run whose controller died before its clock holds no work, and would never get a verdict."""
    cutoff = (datetime.now(UTC) - _TIME_TO_RESUME).isoformat()
    for run in own_runs(home):
        created = run.record.created  # empty if the record is damaged
        if created and created < cutoff and not (run.clock_started or run.decided):
            with contextlib.suppress(FileNotFoundError), run.turn(wait=False) as free:
                if free and not run.clock_started:
                    run.discard()


def _plan_to_repeat(run: Run, attempts: int, max_attempts: int) -> Plan | None:
    """None if there is nothing to do or to say. Raises the reason why a kill is not tried again."""
    verdict = run.verdict()
    if verdict.verdict != "kill" or any(map(run.has, (CANCELLED, DISMISSED, FREED))) or not verdict.target:
        return None
    if code := min(verdict.codes & FINAL.keys(), default=None):
        raise SpikeError(code, f"It was killed for {code}: {FINAL[code]}.")
    if attempts >= max_attempts:
        codes = ", ".join(sorted(verdict.codes))
        raise SpikeError("attempt_limit", f"It has had {plural(attempts, 'attempt')}; the last: {codes}.")
    if not Path(run.record.directory).is_dir():
        raise SpikeError("no_directory", "Its directory is gone.")
    # A record that was altered must not choose the host or the command of an unattended run.
    run.need(RECORD)
    return run.record.plan


def _rerun(due: Due, max_attempts: int, plans: Callable[[Plan], Sequence[Plan]], rules: Rules) -> Task:
    record = due.run.record
    try:
        open_run = functools.partial(rerun.again, due.run, rules=rules)
        once = replace(due.plan, queued=False, jobs=None, retries=0)
        task: Task = Start(record.spike, record.directory, plans(once), open_run)
        if moved := rerun.drift(due.run):
            task.say(moved)
        if unset := setup_env.unset([*due.plan.agent.env, *rules.setup_env]):
            task.say(f"A run remembers only the name of {some(unset)}: give nightly an --env-file.")
    except Exception as error:
        task = Task(record.spike, record.directory, [])
        task.give_up(as_refusal(error))
    task.follows = due.run
    task.remarks.insert(0, f"Attempt {due.attempts + 1} of {max_attempts}, after run {record.id}.")
    return task


def _left(run: Run, code: str, detail: str) -> Left:
    return Left(run.id, run.record.spike, run.record.directory, code, detail)
