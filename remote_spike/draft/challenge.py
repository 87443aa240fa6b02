"""After a ship: a fresh agent tries to break the fix. Whatever comes of that, the ship stands."""

from __future__ import annotations

import contextlib
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from remote_spike.agents import advice, prompts
from remote_spike.agents.advice import Advice
from remote_spike.agents.agent import Agent, Role
from remote_spike.agents.replies import INVALID, Failure, labelled, literal
from remote_spike.agents.workspace import Stopped, Workspace, described
from remote_spike.diagnosis.baseline import Examiner
from remote_spike.ecosystems.registry import NAMES
from remote_spike.job.job import Job
from remote_spike.judge import counterexample
from remote_spike.model.challenge import Counterexample
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError, as_refusal
from remote_spike.model.limits import KB, MB
from remote_spike.model.run import Plan, Rules
from remote_spike.model.seal import Seal
from remote_spike.model.verdict import Finding, Verdict
from remote_spike.model.watch import Watcher
from remote_spike.places.opening import session_for
from remote_spike.places.reach import Reach
from remote_spike.portable.changes import Entry, patched
from remote_spike.portable.results.failures import assertion
from remote_spike.portable.text import duration, one_line, size
from remote_spike.replay.session import Session
from remote_spike.store.run import CANCELLED, EVIDENCE, PREPARED, Run
from remote_spike.witnesses.discover import Witnesses
from remote_spike.witnesses.one_file import command_for

_SHORTEST, _LONGEST = 30, 600  # seconds
_LARGEST_TEST = 64 * KB
_LARGEST_PATCH = 4 * MB  # it goes to the host in one frame, and no agent could read more
_RUNS = 3


class _Void(Exception):
    """The challenger's test counts for nothing."""


class Challenging:
    """Its job has a fixed id, so a controller that was interrupted leaves it to the next."""

    def __init__(self, run: Run, plan: Plan, job: Job, rules: Rules, watcher: Watcher, reach: Reach) -> None:
        self._reach = reach
        self._run, self._plan, self._job, self._rules, self._watcher = run, plan, job, rules, watcher
        usual = min(max(run.record.budget_seconds, _SHORTEST), _LONGEST)
        self._seconds = (plan.challenge and plan.challenge.seconds) or usual
        self._session: Session | None = None
        self._stopped = False

    def stop(self) -> None:
        """From another thread: let go, and leave the job running."""
        self._stopped = True
        self._job.connection.interrupted = lambda: True
        if self._session:
            self._session.place.stop()

    def added_to(self, ship: Verdict, sbatch: Callable[[float], Sequence[str] | None]) -> Verdict:
        """`sbatch` gives the options for a batch job of so many seconds, if the work is one."""
        found, paths = None, set(ship.changed)
        changes = [change for change in self._run.need(EVIDENCE).changes if change.path in paths]
        fixed = replace(self._run.seal, files=tuple(sorted(patched(self._run.seal.files, changes))))
        self._watcher.begin("challenge")
        with contextlib.closing(self._job):
            try:
                found = self._try(test, fixed) if (test := self._ask(fixed, sbatch(self._seconds))) else None
                note = Finding("challenged", "A second agent tried to break the fix, and found nothing.")
            except _Void as void:
                note = Finding("challenged", f"The challenger's test counts for nothing: {void}.")
            except Exception as error:
                if self._stopped:
                    raise
                note = Finding("challenge_failed", f"The fix was not challenged: {_cause(error)}")
            if self._job.connection.hello and not self._plan.keep:
                self._job.discard()
        self._watcher.end("challenge", "found a counterexample" if found else "no counterexample")
        return _with_counterexample(ship, found) if found else replace(ship, notes=(*ship.notes, note))

    def _ask(self, fixed: Seal, slurm: Sequence[str] | None) -> Entry | None:
        run, spike, choice = self._run, fixed.spike, self._plan.challenger
        if (patch := run.diff_file()) and patch.stat().st_size > _LARGEST_PATCH:
            raise Failure(f"its patch is larger than {size(_LARGEST_PATCH)}.")
        (run.logs / "challenge").mkdir(exist_ok=True)
        run.home.mark_disposable(self._job.id)
        timed = replace(fixed, spike=replace(spike, max_seconds=self._seconds))
        workspace = Workspace(
            self._job,
            timed,
            Path(run.record.directory),
            lambda: run.has(CANCELLED),
            run.record.environment,
            self._reach.released,
        )
        if not self._job.started("challenge"):
            Agent(choice).check_home()
        values = {"claim": spike.claim, "falsify_cmd": spike.falsify_cmd.replace("\n", "\n    ")}
        prompt = prompts.render(
            "challenge",
            budget=duration(self._seconds),
            surroundings="".join(f"\n- {line}\n" for line in described(spike)),
            **values,
        )
        role = Role(
            "challenge",
            prompt,
            writes=(),
            files={"SPIKE_PATCH_FILE": run.diff().read_bytes().decode(errors="replace")},
        )
        check = Advice(advice.of_seal(fixed, run.home.read), run.need(PREPARED).baseline)
        reply = workspace.ask(
            Agent(choice, workspace.find_agent(choice)), role, self._plan.idle, slurm, check
        )
        if not labelled(reply, "COUNTEREXAMPLE"):
            raise Failure(f"{INVALID}: no COUNTEREXAMPLE: line")
        if not (named := literal(reply, "COUNTEREXAMPLE")):
            return None
        path = posixpath.normpath(named)
        new = {c.path: c.after for c in workspace.own_changes() if c.after and not c.before}
        is_test = NAMES.is_source(path) and Witnesses(fixed, run.home.read).role(path) in ("test", None)
        fits = path in new and new[path].size <= _LARGEST_TEST and is_test
        for entry in workspace.fetch(path.__eq__) if fits else ():
            return entry
        raise _Void(f"{one_line(named)[:200]} is no new test file of up to {_LARGEST_TEST // KB} KB")

    def _try(self, test: Entry, fixed: Seal) -> Counterexample:
        run, home, name = self._run, self._run.home, one_line(test.path)
        with_test = replace(fixed, files=tuple(sorted([*fixed.files, test])))
        if not (command := command_for(test.path, with_test, home.read)):
            raise _Void(f"the falsifier does not show how to run {name}")
        with session_for(run, rules=self._rules, reach=self._reach) as session:
            self._session, runs = session, []
            falsify = partial(session.falsify, command=command, seconds=self._seconds, no_tcp=True)
            for _ in range(_RUNS):
                runs.append(falsify("counterexample", with_test.files))
                if why := counterexample.why_void(runs):
                    raise _Void(f"{name} {why}")
            examiner = Examiner(with_test, session.place.where, session.origin, home.read)
            if unfair := examiner.red(name, runs[0]):
                raise _Void(unfair.detail.partition("\n")[0].rstrip("."))
            before = falsify("counterexample-before", [*run.seal.files, test])
        source, passed = (
            home.read(test).decode(errors="replace"),
            counterexample.passed_before(runs[0], before),
        )
        return Counterexample(test.path, source, command, assertion(runs[0]), passed)


def as_before(ship: Verdict, earlier: Run) -> Verdict:
    """For a rejudge, which starts no agent: what an earlier challenge found in this patch still stands."""
    with swallow(SpikeError):
        if (before := earlier.verdict()).counterexample and before.patch == ship.patch:
            return _with_counterexample(ship, before.counterexample)
    note = Finding("not_challenged", "A rejudge starts no agent, so the fix was not challenged this time.")
    return replace(ship, notes=(*ship.notes, note))


def _with_counterexample(ship: Verdict, found: Counterexample) -> Verdict:
    step = f"Read {one_line(found.path)} in the report. To hold the next run to it: "
    return replace(
        ship,
        counterexample=found,
        warnings=(*ship.warnings, counterexample.warning(found, ship.run)),
        next_step=f"{step}{counterexample.adoption(ship.run)}\nOtherwise: {ship.next_step}",
    )


def _cause(error: Exception) -> str:
    if isinstance(error, Stopped):
        return "it was cancelled."
    text = error.reason if isinstance(error, Failure) else as_refusal(error).detail
    return one_line(" ".join(text.split()))[:500]
