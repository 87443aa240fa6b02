"""Say what is wrong with the agent's work, as far as the host can tell. It is advice: home judges.

The agent runs this as `spike-check`. Between rounds it is a step, which writes the next round's prompt.
`agents.advice` makes the plan.
"""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from typing import Any, Sequence

from remote_spike.host import processes, snapshot
from remote_spike.host.agent.events import AWAY, GIVE_UP, LIMITED, UNAVAILABLE
from remote_spike.host.check import feedback
from remote_spike.host.check.measuring import Measuring
from remote_spike.host.check.suite import Suite
from remote_spike.host.check.testing import Tests, seconds_left
from remote_spike.host.check.workspace import Place, Workspace
from remote_spike.host.layout import CHECKING, PROMPT, VOID, JobFolder
from remote_spike.host.objects import Damaged
from remote_spike.portable import files
from remote_spike.portable.changes import Change
from remote_spike.portable.results.comparing import broke_only_others, colour, unmet
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.scope import possible_updates
from remote_spike.portable.text import duration, one_line, some

_LAST_ROUND = "last-round.json"
_UPDATE_IT = (
    "If your fix rightly changes what such a test expects, update its snapshot, golden file or expected "
    "value, and say why when you finish. Never bend the code to keep the old output."
)
_UPDATES = "Taken for updates to what other tests expect: {}. Undo any that no broken test needs."
_STALE_SERVICES = "The tests used the services that are running. Restart any whose code you have changed."


def main(plan: dict[str, Any]) -> int:
    processes.drop_pythons_name()
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):  # so that the tests are ended too
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    job = JobFolder.of_step()
    with files.lock(job.path(CHECKING)):
        check = _Check(job, plan)
        if "SPIKE_NEXT_ROUND" in os.environ:
            _prepare_round(job, plan, check)
            return 0
        changes = check.workspace.changes()
        snapshot.drop_bytecode(check.workspace.root, (change.path for change in changes))
        problems = check.problems(changes, None, alone=False)
        _say(feedback.report(problems, check.remarks))
        return 1 if problems else 0


def _prepare_round(job: JobFolder, plan: dict[str, Any], check: _Check) -> None:
    """Another round follows only if this makes the file that $SPIKE_NEXT_ROUND names."""
    if any(os.path.exists(job.path("out", "agent", name)) for name in (GIVE_UP, UNAVAILABLE, LIMITED, AWAY)):
        _say("No further round: the agent gave up, or cannot reach its model.")
        return
    check.tidy(check.workspace.listed(os.environ["SPIKE_RESULT_STEP"]))
    changes = check.workspace.changes()
    state = {change.path: list(change.after or ()) for change in changes}
    if state == job.load_or(_LAST_ROUND, plan["start"]):
        _say("No further round: this one changed nothing.")
        return
    job.save(_LAST_ROUND, state)
    falsifier = check.tests.of_step("work", os.environ["SPIKE_FALSIFIER_STEP"], plan["falsifier"])
    problems = check.problems(changes, falsifier, alone=True)
    _say(report := feedback.report(problems, check.remarks))
    if problems:
        opening = plan["opening"].format(left=duration(seconds_left()))
        prompt = "\n\n".join([opening, report, plan["prompt"]])
        files.write(job.path("aux", PROMPT), [prompt.encode("utf-8", "replace")])
        files.write(os.environ["SPIKE_NEXT_ROUND"], [])


class _Check:
    def __init__(self, job: JobFolder, plan: dict[str, Any]) -> None:
        self._job = job
        self._plan = plan
        self.workspace = Workspace(job, plan)
        self.tests = Tests(job, plan)
        self._broken: list[str] = []  # the neighbours, by the latest run of them
        self.remarks = [_STALE_SERVICES] if os.environ.get("SPIKE_SERVING") else []

    def problems(self, changes: list[Change], falsifier: CommandResult | None, *, alone: bool) -> list[str]:
        """`falsifier` is its result, if it has just run. Unless `alone`, the agent is still running."""
        found = self.workspace.sort(changes)
        rewritten = [change for change in found.stored if self._loses_lines(change)]
        edited = (*rewritten, *found.rejected)
        updates = [change for change in possible_updates(found, self.workspace.rules) if change in edited]
        undone = [*rewritten, *(change for change in updates if change not in rewritten)]
        failing, is_fixed = self._failing(changes, undone, falsifier, alone=alone)
        breaches = found.breaches
        if updates and failing and is_fixed:
            rewritten = [change for change in rewritten if change not in updates]
            failing = self._failing(changes, rewritten, None, alone=alone)[0]
            paths = [change.path for change in updates]
            breaches = tuple(breach for breach in breaches if breach.path not in paths)
            self.remarks.append(_UPDATES.format(some([one_line(path) for path in paths])))
        if alone:
            self._job.save(VOID, feedback.void(breaches, rewritten if failing else (), self._broken))
        if self._plan.get("measure") and not failing:
            measuring = Measuring(self._plan["measure"], self.workspace, self.tests)
            failing = measuring.shortfalls(changes, self.remarks)
        if rewritten:
            names = some([one_line(change.path) for change in rewritten])
            self.remarks.append(
                f"Your changes to {names} will be set aside: the original tests are the ones that must pass."
            )
        return feedback.breaches(breaches, changes, has_git=os.path.exists(f"{self._job.top}/.git")) + failing

    def _failing(
        self, changes: list[Change], undone: list[Change], falsifier: CommandResult | None, *, alone: bool
    ) -> tuple[list[str], bool]:
        """What is wrong with the tests once some changes are undone, and whether the red ones are green."""
        workspace = self.workspace
        # While the agent runs, only a copy keeps its edits apart from what the tests write. But services
        # that are running may share files with the tests, and stay in the workspace.
        apart = bool(undone) or not (alone or os.environ.get("SPIKE_SERVING"))
        with contextlib.ExitStack() as stack:
            place = self._enter(stack, undone) if apart else workspace.itself
            if place.root == workspace.root:
                stack.callback(self.tidy if alone else self._mention_writes, changes)
            if undone or not falsifier:
                falsifier = self.tests.run(self._plan["falsifier"], place)
            red = self._red(falsifier)
            is_fixed = not red or broke_only_others(self._baseline(), falsifier)
            self._broken = [] if red else self._regressions(changes, place)
            failing = red or self._broken
            return [*failing, *[_UPDATE_IT] * bool(failing and is_fixed)], is_fixed

    def tidy(self, before: Sequence[Change]) -> None:
        """Undo what our run of the tests wrote, lest it be charged to the agent. No agent may be running."""
        for change in self._since(before):
            with contextlib.suppress(OSError, Damaged):
                self.workspace.undo([change], self.workspace.root)
                self.remarks.append(f"The tests wrote to {one_line(change.path)}, and that was undone.")

    def _mention_writes(self, before: Sequence[Change]) -> None:
        if paths := [one_line(change.path) for change in self._since(before)]:
            self.remarks.append(
                f"Written while the tests ran: {some(paths, 20)}. Undo any that is not your work."
            )

    def _since(self, before: Sequence[Change]) -> list[Change]:
        known = {change.path for change in before}
        return [change for change in self.workspace.changes() if change.path not in known]

    def _loses_lines(self, change: Change) -> bool:
        read = self.workspace.read
        rest = iter(read(change.after).splitlines() if change.after else ())
        return change.before is not None and not all(
            line in rest for line in read(change.before).splitlines()
        )

    def _enter(self, stack: contextlib.ExitStack, rewritten: list[Change]) -> Place:
        """A copy with the tests as they were sealed, since those decide. Failing that, the workspace."""
        with contextlib.suppress(OSError, Damaged):
            return stack.enter_context(self.workspace.without(rewritten))
        self.remarks += ["They could not be put back for this check, which ran yours."] * bool(rewritten)
        return self.workspace.itself

    def _regressions(self, changes: list[Change], place: Place) -> list[str]:
        if not self._plan["suite"]:
            return []
        suite = Suite(self._job, self._plan["suite"], self.workspace, self.tests)
        return suite.broken(changes, place, self.remarks)

    def _baseline(self) -> CommandResult:
        return self.tests.of_step("prepare", "baseline", self._plan["falsifier"]) or CommandResult(1)

    def _red(self, after: CommandResult) -> list[str]:
        before = self._baseline()
        seen = colour(before, after)
        if seen == "red" and before.green:  # measure_cmd stands in for the falsifier
            return [feedback.failures("measure_cmd fails", after.red, after)]
        if seen == "hollow":
            return [
                feedback.failures("The falsifier exits 0, but these must pass", unmet(before, after), after)
            ]
        return [feedback.failures("The falsifier still fails", after.red, after)] if seen == "red" else []


def _say(text: str) -> None:
    files.write_all(1, f"{text}\n".encode("utf-8", "replace"))
