"""Which of the project's other tests the agent has broken.

Only once one is red is it worth finding out whether it was so before, in a copy without the changes.
"""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, Collection, Sequence

from remote_spike.host.check import feedback
from remote_spike.host.check.testing import Tests
from remote_spike.host.check.workspace import Place, Workspace
from remote_spike.host.layout import JobFolder
from remote_spike.host.objects import Damaged
from remote_spike.portable.changes import Change
from remote_spike.portable.results.comparing import unmet
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.text import duration, one_line

_BEFORE, _ALREADY_RED = "suite-before.json", "already-red.json"
_MOST_FILES = 200


class Suite:
    def __init__(self, job: JobFolder, suite: dict[str, Any], workspace: Workspace, tests: Tests) -> None:
        self._job = job
        self._suite = suite
        self._workspace = workspace
        self._tests = tests
        self._already_red = {*suite["already_red"], *job.load_or(_ALREADY_RED, ())}

    def broken(self, changes: Sequence[Change], place: Place, remarks: list[str]) -> list[str]:
        """The falsifier has built `place`. Only a test that is then red is worth another build."""
        suite = self._suite
        after = self._tests.run({**suite, "script": suite["after_build"]}, place, suite["seconds"])
        is_sound = after.green or (after.red and self._already_red.issuperset(after.red))
        if not (is_sound or after.timed_out) and suite["script"] != suite["after_build"]:
            after = self._tests.run(suite, place, suite["seconds"])
        if after.timed_out:
            remarks.append(f"The other tests were stopped after {duration(after.seconds)}.")
        own = {change.path for change in changes if not change.before}
        suspects = {test for test in after.red if _file_of(test) not in own} - self._already_red
        if not suspects and (after.green or after.timed_out or (after.red and not after.hung)):
            return []
        try:
            before = self._before(changes, suspects)
        except (OSError, Damaged):
            heading = "These fail, and there is no telling here whether they did before your changes"
            return [feedback.failures(heading, sorted(suspects), after)]
        if not before:
            return []
        lost = [test for test in unmet(before, after, only_passed=True) if test not in self._already_red]
        lost = [test for test in lost if test in after.tests or not after.timed_out]
        if not lost and (after.red or not before.green):
            return []
        heading = (
            f"This passed before your changes, and does not now (`{one_line(self._suite['text'])[:300]}`)"
        )
        return [feedback.failures(heading, lost, after)]

    def _before(self, changes: Sequence[Change], suspects: Collection[str]) -> CommandResult | None:
        """The suite without the changes, or None if their own files show that all `suspects` were red."""
        if stored := self._job.load_or(_BEFORE, None):
            return CommandResult(**stored)
        with self._workspace.without(changes) as place:
            if command := self._only(suspects):
                self._already_red.update(self._tests.run(command, place, self._suite["seconds"]).red)
                self._job.save(_ALREADY_RED, sorted(self._already_red))
                if self._already_red.issuperset(suspects):
                    return None
            # One that passes alone may still have been red among the others.
            result = self._tests.run(self._suite, place, self._suite["seconds"])
        self._job.save(_BEFORE, asdict(result))
        return result

    def _only(self, tests: Collection[str]) -> dict[str, str] | None:
        some, files = self._suite["some"], sorted(set(map(_file_of, tests)))
        if not some or not 0 < len(files) <= _MOST_FILES or not set(files) < set(some["files"]):
            return None
        return {key: some[key].replace(some["mark"], " ".join(files)) for key in ("text", "script")}


def _file_of(test: str) -> str:
    return test.partition("::")[0]
