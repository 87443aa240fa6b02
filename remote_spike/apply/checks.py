"""Whether a ship still holds in the tree that `apply` will make, and in the commit of `apply --branch`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from remote_spike.apply import own_tests, today
from remote_spike.judge.gates import BY_NAME, Facts
from remote_spike.judge.goal import goal_gate
from remote_spike.judge.outcomes import no_longer_green
from remote_spike.judge.suite import ids
from remote_spike.measure.pairs import compare
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import Baseline, Replayed
from remote_spike.model.watch import Watcher
from remote_spike.portable.changes import Entry
from remote_spike.portable.results.comparing import unmet
from remote_spike.portable.text import one_line, some
from remote_spike.replay.session import Session
from remote_spike.store.run import Run
from remote_spike.tree.branching import Branch
from remote_spike.tree.merging import Edit
from remote_spike.trial import by_hand


class Checks:
    """Each method refuses a tree in which the verdict fails. False means that `force` passed it over."""

    def __init__(
        self,
        run: Run,
        directory: Path,
        patch: Mapping[str, Edit],
        force: bool,
        watcher: Watcher,
        session_on: Callable[[set[Entry]], AbstractContextManager[Session]],
    ) -> None:
        self._run, self._patch, self._force, self._watcher = run, patch, force, watcher
        self._session_on = session_on
        self._now = today.files_now(run, directory, also=patch)
        self._is_ship = run.verdict().verdict == "ship"

    def in_tree(self, edits: Mapping[str, Edit], tests: Mapping[str, Edit]) -> bool:
        """`tests` are those of the edits that were set aside."""
        tree = self._with(edits)
        if tests and not self._force:
            self._watcher.say(f"The tests that were set aside run first: {one_line(some(list(tests), 3))}")
            without = self._with({path: edit for path, edit in edits.items() if path not in tests})
            with self._session_on(tree) as session:
                own_tests.check(self._run, session, tests, sorted(without))
        if not (moved := self._moved(tree)) or self._force:
            return not moved
        since = f"Your tree has changed since the seal ({moved})"
        self._watcher.say(f"{since}, so the falsifier runs on it first.")
        with self._session_on(tree) as session:
            if why := today.why_red(self._run, session):
                raise SpikeError(
                    "stale_ship",
                    f"{since}, and with the patch the falsifier does not pass in it. {why}",
                    "Nothing was changed. Start a new run on this tree, "
                    "or pass --force to apply it unchecked.",
                )
            if why := _why_no_gain(session, self._now, tree):
                remedy = "Nothing was changed. Start a new run on this tree, or pass --force."
                raise SpikeError("stale_ship", f"{since}, and the goal is not shown in it. {why}", remedy)
        return True

    def in_commit(self, branch: Branch) -> bool:
        run = self._run
        paths, at_home = {entry.path for entry in self._now}, {each.path for each in run.seal.withheld}

        def checkout(without: Collection[str] = ()) -> set[Entry]:
            files = branch.checkout(paths, without)
            return self._with({path: Edit(None, file) for path, file in files.items() if path not in at_home})

        after = checkout()
        if not (moved := self._moved(after, run.seal.spike_file)) or self._force:
            return not moved
        unlike = f"The commit differs from the tree that shipped ({moved})"
        self._watcher.say(f"{unlike}, so the falsifier and the other tests run on it first.")
        with self._session_on(checkout(run.verdict().changed)) as session:
            if why := _why_broken(run, session, after):
                raise SpikeError(
                    "stale_ship",
                    f"{unlike}, and its tests do not pass. {why}",
                    "Nothing was changed. Commit any file that the tests need, "
                    "or start a new run on this tree. --force commits it without Spike-Verdict.",
                )
        return True

    def _with(self, edits: Mapping[str, Edit]) -> set[Entry]:
        return today.with_edits(self._run.home, self._now, edits)

    def _moved(self, tree: set[Entry], but: str = "") -> str:
        """The first few paths at which `tree` is not the one that shipped."""
        shipped = (
            today.with_edits(self._run.home, self._run.seal.files, self._patch) if self._is_ship else tree
        )
        return one_line(some(sorted({entry.path for entry in tree ^ shipped} - {but}), 3))


def _why_no_gain(session: Session, before: Iterable[Entry], after: Iterable[Entry]) -> str | None:
    """Measure again, if the spike has a goal, and say why that is not met."""
    if not session.seal.spike.measure_goal:
        return None
    reasons = goal_gate(compare(session, sorted(before), sorted(after))).reasons
    return reasons[0].detail if reasons else None


def _why_broken(run: Run, session: Session, after: set[Entry]) -> str | None:
    """Run the falsifier and the other tests on the session's tree and on `after`, and say what was lost."""
    spike, before, surroundings = run.seal.spike, session.seal.files, session.surroundings()
    red, green = session.falsify("baseline", before), session.falsify("replay", after)
    if why := no_longer_green(run.verdict().red_to_green, green):
        return why
    baseline, replayed = Baseline(red, surroundings=surroundings), Replayed((green,))
    if spike.regression_cmd:
        first, second = (
            session.falsify("regression", side, spike.regression_cmd, spike.regression_budget)
            for side in (before, after)
        )
        baseline, replayed = replace(baseline, regression=first), replace(replayed, regression=second)
    else:
        replayed = replace(
            replayed, suite=session.suite.compare(by_hand.compare(session.seal, after), baseline, green)
        )
    for reason in BY_NAME["regression"].judge(Facts(baseline=baseline, replayed=replayed)).reasons:
        return reason.detail
    lost = unmet(red, green, only_passed=True)
    return (
        f"Passed before the patch, and not after: {ids(lost)}"
        if lost
        else _why_no_gain(session, before, after)
    )
