"""Say what is wrong with the agent's work, as far as the host can tell. It is advice: home judges.

The agent runs this as `spike-check`. Between rounds it is a step, which writes the next round's prompt.
`trial.advice` makes the plan.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import sys
from typing import Any, Sequence

from remote_spike.host import feedback, processes
from remote_spike.host.events import GIVE_UP, LIMITED, UNAVAILABLE
from remote_spike.host.layout import CHECKING, PROMPT, JobFolder
from remote_spike.host.neighbours import Neighbours
from remote_spike.host.objects import Damaged
from remote_spike.host.testing import Tests, seconds_left
from remote_spike.host.workspace import Place, Workspace
from remote_spike.portable import files
from remote_spike.portable.changes import Change
from remote_spike.portable.results.comparing import colour, unmet
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.text import duration, one_line, some

_LAST_ROUND = "last-round.json"
_STALE_SERVICES = "The tests used the services that are running. Restart any whose code you have changed."


def main(plan: dict[str, Any]) -> int:
    processes.drop_pythons_name()
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):  # so that the tests are ended too
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    job = JobFolder.of_step()
    with open(job.path(CHECKING), "wb") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        check = _Check(job, plan)
        if "SPIKE_NEXT_ROUND" in os.environ:
            _prepare_round(job, plan, check)
            return 0
        problems = check.problems(check.workspace.changes(), None, alone=False)
        _say(feedback.report(problems, check.remarks))
        return 1 if problems else 0


def _prepare_round(job: JobFolder, plan: dict[str, Any], check: _Check) -> None:
    """Another round follows only if this makes the file that $SPIKE_NEXT_ROUND names."""
    if any(os.path.exists(job.path("out", "agent", name)) for name in (GIVE_UP, UNAVAILABLE, LIMITED)):
        _say("No further round: the agent gave up, or cannot reach its model.")
        return
    check.tidy(check.workspace.listed(os.environ["SPIKE_RESULT_STEP"]), alone=True)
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
        self.remarks = [_STALE_SERVICES] if os.environ.get("SPIKE_SERVING") else []

    def problems(self, changes: list[Change], falsifier: CommandResult | None, *, alone: bool) -> list[str]:
        """`falsifier` is its result, if it has just run. Unless `alone`, the agent is still running."""
        workspace = self.workspace
        found = workspace.sort(changes)
        problems = feedback.breaches(found.breaches, changes, has_git=os.path.exists(f"{self._job.top}/.git"))
        rewritten = [change for change in found.stored if self._loses_lines(change)]
        if workspace.outdate_caches(changes) or rewritten:
            falsifier = None
        try:
            with contextlib.ExitStack() as stack:
                place = self._enter(stack, rewritten)
                falsifier = falsifier or self.tests.run(self._plan["falsifier"], place)
                problems += self._red(falsifier) or self._regressions(changes, place)
        finally:
            self.tidy(changes, alone=alone)
        return problems

    def tidy(self, before: Sequence[Change], *, alone: bool) -> None:
        """What our run of the tests wrote must not be charged to the agent, nor its own edits be lost."""
        workspace, known = self.workspace, {change.path for change in before}
        for change in workspace.changes():
            if change.path not in known and (alone or not workspace.rules.names.is_hand_written(change.path)):
                with contextlib.suppress(OSError, Damaged):
                    workspace.undo([change], workspace.root)
                    self.remarks.append(f"The tests wrote to {one_line(change.path)}, and that was undone.")

    def _loses_lines(self, change: Change) -> bool:
        read = self.workspace.read
        rest = iter(read(change.after).splitlines() if change.after else ())
        return change.before is not None and not all(
            line in rest for line in read(change.before).splitlines()
        )

    def _enter(self, stack: contextlib.ExitStack, rewritten: list[Change]) -> Place:
        """Where the tests are as they were sealed, since those decide."""
        if rewritten:
            paths = some([one_line(change.path) for change in rewritten])
            self.remarks.append(f"Your changes to {paths} will be set aside: the tests decide as they were.")
        with contextlib.suppress(OSError, Damaged):
            return stack.enter_context(self.workspace.without(rewritten))
        self.remarks.append("They could not be put back for this check, which ran yours.")
        return stack.enter_context(self.workspace.without([]))

    def _regressions(self, changes: list[Change], place: Place) -> list[str]:
        if not self._plan["suite"]:
            return []
        neighbours = Neighbours(self._job, self._plan["suite"], self.workspace, self.tests)
        return neighbours.broken(changes, place, self.remarks)

    def _red(self, after: CommandResult) -> list[str]:
        command = self._plan["falsifier"]
        before = self.tests.of_step("prepare", "baseline", command) or CommandResult(1)
        seen = colour(before, after)
        if seen == "hollow":
            return [
                feedback.failures("The falsifier exits 0, but these must pass", unmet(before, after), after)
            ]
        return [feedback.failures("The falsifier still fails", after.red, after)] if seen == "red" else []


def _say(text: str) -> None:
    files.write_all(1, f"{text}\n".encode("utf-8", "replace"))
