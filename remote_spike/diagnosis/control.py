"""The control: the falsifier on the sealed files, with the user's own surroundings.

If it fails as the baseline does, that is the user's red. If not, the tests lack something, and a search finds
what. Nothing that a control prints may leave this module, but masked, in an error's `private` part.
"""

from __future__ import annotations

import contextlib
import math
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from remote_spike.diagnosis import copies, difference, kinds, lfs, search
from remote_spike.diagnosis.agreement import Comparison
from remote_spike.diagnosis.baseline import problem
from remote_spike.diagnosis.difference import Suspect
from remote_spike.diagnosis.needs import needed, refusal, shown_path, stands_in
from remote_spike.diagnosis.surroundings import NO_CONNECTION
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import Baseline
from remote_spike.model.verdict import Finding
from remote_spike.model.watch import Watcher
from remote_spike.portable.changes import Entry
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.text import some
from remote_spike.replay import lending
from remote_spike.replay.awaited import awaiting
from remote_spike.replay.session import Session

_MOST_RUNS, _MOST_CAUSES = 80, 4
_STORES = (".cache", ".local", ".config", "share", "state")  # folders of many programs, never lent whole
# A control has no network, and without overlays it cannot write to what it sees. The user's shell can.
_CONFINED = re.compile(rf"{NO_CONNECTION.pattern}|Read-only file system|EROFS|Permission denied|EACCES")


@dataclass(frozen=True)
class Examined:
    baseline: Baseline
    problem: SpikeError | None = None  # why no clock may start
    notes: tuple[Finding, ...] = ()


class _OutOfRuns(Exception):
    pass


def examine(session: Session, watcher: Watcher, *, own_code: bool = False) -> Examined:
    """Take the baseline, lend it what it is measured to need, and say whether its red is the user's own."""
    baseline, sandbox = session.baseline(own_code=own_code), session.place.sandbox
    if baseline.falsifier.timed_out or baseline.falsifier.over:
        found = Examined(baseline)
    elif session.place.is_fresh:
        unfair = problem(session, baseline) or copies.made_by_setup(session, baseline.falsifier)
        found = Examined(baseline, unfair, (_unchecked(f"the tests run {session.place.where}"),))
    elif sandbox.fits_a_control:
        found = _Control(session, baseline, watcher).examine()
    else:
        why = "there is no sandbox" if sandbox.why_none else f"{sandbox.name} could not confine it here"
        found = _with_named_environments(session, baseline)
        found = replace(found, notes=(_unchecked(why),))
    baseline = found.baseline
    return replace(
        found, problem=found.problem or problem(session, baseline) or lfs.problem(session, baseline.falsifier)
    )


def _unchecked(why: str) -> Finding:
    return Finding("no_control", f"The tests' failure was not compared with the one in your shell: {why}.")


def _with_named_environments(session: Session, baseline: Baseline) -> Examined:
    """With no search to find them, lend the environments in the checkout that the command or PATH names."""
    words = [call.path(word) for call in session.witnesses.commands.calls for word in call.words]
    folders = (
        session.origin / word.rpartition("/bin")[0]
        for word in (*words, *os.get_exec_path())
        if "/bin" in word
    )
    named = {
        f
        for f in folders
        if session.origin in f.parents and (f / "pyvenv.cfg").exists() and f.name not in (".venv", "venv")
    }
    if named <= session.lent:
        return Examined(baseline)
    session.lent |= named
    return Examined(session.baseline())


class _Control:
    def __init__(self, session: Session, baseline: Baseline, watcher: Watcher) -> None:
        self._session, self._baseline, self._watcher = session, baseline, watcher
        self._spike, self._own = session.seal.spike, baseline.falsifier
        self._suspects = difference.suspects(session)
        shown = [
            path.relative_to(session.origin).as_posix()
            for path in self._suspects
            if isinstance(path, Path) and path.is_relative_to(session.origin)
        ]
        starts = tuple(f"{path}{end}" for path in shown for end in ("/", "::"))
        self._comparison = Comparison(lambda test: f"{test}::".startswith(starts))
        self._tried: dict[frozenset[Suspect], bool] = {}
        self._deadline = math.inf
        self._users = self._run(self._suspects)

    def examine(self) -> Examined:
        baseline, comparison = self._baseline, self._comparison
        if not comparison.differing(self._own, self._users):
            # It was one more run without a patch, which a repeat need not make again.
            again = (replace(self._own, messages={}, output=""),) * (self._spike.repeats > 1)
            return Examined(replace(baseline, again=again))
        if why := self._why_worthless():
            return Examined(baseline, notes=(_unchecked(why),))
        comparison.learn(self._own, second := self._run(None))
        baseline = replace(baseline, again=(replace(second, messages={}, output=""),))
        if comparison.differing(self._own, self._users):
            comparison.learn(self._users, self._run(self._suspects))
        return self._explain(baseline) if comparison.differing(self._own, self._users) else Examined(baseline)

    def _why_worthless(self) -> str | None:
        """A control that fails for its own confinement does not show the user's red either."""
        own, users = self._own, self._users
        said, known = ("\n".join(each.messages.values()) or each.output for each in (users, own))
        if users.timed_out or users.over or (own.red and "failed" in own.tests.values() and not users.tests):
            return "with your shell's settings, the tests gave no result"
        if _CONFINED.search(said) and not _CONFINED.search(known) and (own.tests or not users.tests):
            return "with your shell's settings, the tests were not allowed to write or connect"
        return None

    def _explain(self, baseline: Baseline) -> Examined:
        session, causes = self._session, None
        self._watcher.say(
            "The tests fail differently in your own surroundings. Searching for what they lack here."
        )
        self._deadline = time.monotonic() + self._spike.phase_limit
        with contextlib.suppress(_OutOfRuns):
            causes = self._search()
        needs = [needed(cause, session) for cause in causes or ()]
        loans = [need.loan for need in needs if need.loan]
        if loans and not self._own_source_counts(causes or ()):
            needs, loans = [stands_in(loans)], []
        if loans:
            session.lent.update(loans)
            lending.remember(session.home, session.origin, loans)
            self._watcher.say(f"Lent to the tests: {some([shown_path(path) for path in loans])}")
            baseline = session.baseline()
        if not self._comparison.differing(baseline.falsifier, self._users):
            return Examined(baseline)
        # A loan hides its secrets, so one that did not do needs the user's word.
        unmet = [need for need in needs if not need.loan] or [
            needed(c, session, may_lend=False) for c in causes or ()
        ]
        if session.rules.accept_red and not baseline.falsifier.green:
            return Examined(baseline)
        return Examined(baseline, refusal(unmet, baseline.falsifier, self._users))

    def _search(self) -> list[Suspect] | None:
        """The narrowest paths, and the variables, with which the tests fail as the user's do."""
        causes = search.likeliest_first(self._suspects, self._is_named, self._suffice, _MOST_CAUSES)
        waiting = [cause for cause in causes or () if isinstance(cause, Path)]
        while causes and waiting:
            folder = waiting.pop()
            others = [cause for cause in causes if cause != folder]
            is_wide = (
                Path.home().is_relative_to(folder) or folder.parent == Path("/") or folder.name in _STORES
            )
            if kinds.is_installed(folder) and not is_wide:
                continue
            inside, suffice = difference.parts(folder, self._session), partial(self._suffice, others=others)
            if inside and len(causes) < 2 * _MOST_CAUSES:
                self._watcher.say(
                    f"Searching in {shown_path(folder)} (run {len(self._tried)} of at most {_MOST_RUNS})."
                )
            # What is needed may be the folder itself, as a place to write to.
            if not inside or not suffice(inside):
                continue
            if found := search.likeliest_first(
                inside, self._is_named, suffice, _MOST_CAUSES if is_wide else 1
            ):
                causes, waiting = [*others, *found], [*waiting, *found]
        return causes if causes and self._suffice(causes) else None

    def _is_named(self, suspect: Suspect) -> bool:
        """Whether a failure or a command mentions it. That only decides what is tried first."""
        name = suspect if isinstance(suspect, str) else suspect.name.lstrip(".")
        said = [*self._own.messages.values(), self._own.output, *self._spike.commands]
        is_usual = isinstance(suspect, Path) and (
            suspect == Path.home() or suspect.name in _STORES or suspect.is_relative_to(self._session.origin)
        )
        return is_usual or (len(name) > 2 and any(name in text for text in said))

    def _suffice(self, chosen: Sequence[Suspect], others: Sequence[Suspect] = ()) -> bool:
        chosen = [*others, *chosen]
        if (key := frozenset(chosen)) not in self._tried:
            if len(self._tried) >= _MOST_RUNS or time.monotonic() > self._deadline:
                raise _OutOfRuns
            self._tried[key] = not self._comparison.differing(self._run(chosen), self._users)
        return self._tried[key]

    def _own_source_counts(self, causes: Sequence[Suspect]) -> bool:
        """False if the tests fail just as before once the source is spoilt: they run some copy of it."""
        if not self._users.tests or not copies.sources(self._session):  # an exit code may well stay the same
            return True
        return bool(self._comparison.differing(self._run(causes, copies.spoilt(self._session)), self._users))

    def _run(self, chosen: Sequence[Suspect] | None, tree: Sequence[Entry] | None = None) -> CommandResult:
        """With None, it is a plain run of the baseline."""
        spike, seal = self._spike, self._session.seal
        silence = spike.first_silence / 4 if self._own.hung else spike.silence
        name, extras = ("baseline-again", None) if chosen is None else ("control", difference.extras(chosen))
        result = self._session.run(
            name, spike.falsify_cmd, tree or seal.files, spike.phase_limit, silence, extras=extras
        )
        return awaiting(result, spike.falsify_cmd, seal)
