"""Is the baseline red for a reason that a patch could mend? If not, the clock must not start."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

from remote_spike.diagnosis import surroundings
from remote_spike.ecosystems import setup
from remote_spike.ecosystems.diagnosis import Cause, Red
from remote_spike.ecosystems.registry import NAMES
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import Baseline
from remote_spike.model.seal import Seal
from remote_spike.model.verdict import Finding
from remote_spike.portable.changes import Read
from remote_spike.portable.paths import basename
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.text import duration, last_lines, one_line, plain_output
from remote_spike.replay.awaited import awaiting
from remote_spike.replay.session import Session
from remote_spike.witnesses import suite

Where = str  # "on the host", or a `TestPlace.where`
HOME, HOST = "at home", "on the host"
RED_ACCEPTED = Finding("red_accepted", "With --accept-red, nothing checked that the red came from the code.")


def problem(session: Session, baseline: Baseline) -> SpikeError | None:
    """Why home's baseline cannot start a clock, if it cannot."""
    home, seal = Examiner.of(session), session.seal
    found = home.falsifier(baseline.falsifier)
    if not found and _ran_no_test(session, baseline.falsifier):
        what = f"falsify_cmd calls a test runner, and gave no test result {home.where}."
        remedy = "Mend what stops it before its tests. They have no network, so install everything first."
        found = home.doubt(what, baseline.falsifier, remedy)
    if not found and baseline.regression:
        found = home.command("regression_cmd", baseline.regression)
    if not found and baseline.holdout:
        withheld = tuple(each for each in seal.withheld if each.reason != "holdout")
        with_holdout = replace(seal, files=seal.files + seal.holdout, withheld=withheld)
        found = replace(home, seal=with_holdout).red("holdout_cmd", baseline.holdout)
    return found


def _ran_no_test(session: Session, result: CommandResult) -> bool:
    """A release of a runner that is too old for our hook may still say in TAP that a test failed."""
    has_result = result.tests or result.hung or result.green or re.search(r"(?m)^not ok\b", result.output)
    found = None if has_result else suite.find(session.seal, session.home.read)
    return bool(found and found.suite.reports)


@dataclass(frozen=True)
class Examiner:
    """Of one machine's baseline. With `accept_red`, the user has said that the failure is the very bug."""

    seal: Seal
    where: Where
    origin: Path
    read: Read
    accept_red: bool = False
    replayed: Where = HOME

    @classmethod
    def of(cls, session: Session, where: Where | None = None) -> Examiner:
        """Of the session's own place, unless another is named."""
        own = session.place.where
        return cls(
            session.seal, where or own, session.origin, session.home.read, session.rules.accept_red, own
        )

    def falsifier(self, result: CommandResult) -> SpikeError | None:
        if not self.seal.spike.has_falsifier:
            return self._benchmark(result)
        result = awaiting(result, self.seal.spike.falsify_cmd, self.seal)
        if problem := self.red("falsify_cmd", result):
            return problem
        if result.green:
            skipped = " Its tests were all skipped." if set(result.tests.values()) == {"skipped"} else ""
            return SpikeError(
                "baseline_green",
                f"The falsifier already passes {self.where}, "
                f"so it cannot show that anything was fixed.{skipped}",
                "Write a test that fails until the claim holds.",
            )
        return None

    def _benchmark(self, result: CommandResult) -> SpikeError | None:
        """measure_cmd, in the place of a falsifier, must pass even before the patch."""
        if result.green:
            return None
        strict = replace(self, accept_red=False)
        if result.missing or result.stopped_in or result.timed_out:
            return strict.command("measure_cmd", result)
        cause = strict._cause(result)
        hint = f" It seems that {one_line(cause.what)}. {self._remedy(cause)}" if cause else ""
        what = f"measure_cmd fails {self.where}, with exit code {result.exit_code}."
        return _broken(what, result, f"It must exit 0 before the patch and after it.{hint}")

    def red(self, key: str, result: CommandResult) -> SpikeError | None:
        """For a command that has to go green: could any patch make it?"""
        if (problem := self.command(key, result)) or result.green or not (cause := self._cause(result)):
            return problem
        what = f"{key} fails {self.where} only because {one_line(cause.what)}."
        return self.doubt(what, result, self._remedy(cause))

    def command(self, key: str, result: CommandResult) -> SpikeError | None:
        """For any test command: did it get as far as a result?"""
        where, step = self.where, result.stopped_in or key
        if step == "service_cmd" and (result.hung or result.timed_out):
            remedy = "It must return once its server is up: have that run as a daemon, or start it with &."
            return _broken(f"service_cmd did not return {where}.", result, remedy)
        if result.timed_out and step != "regression_cmd":  # what that one reached in its time still guards
            what = f"{step} was still running {where} after {duration(result.seconds)}."
            return _broken(what, result, "Narrow it to less work, or raise max_minutes.")
        if result.over:
            what, remedy = f"{step} {result.over.what} {where}.", f"Narrow it, or {result.over.remedy}."
            is_own = step == "falsify_cmd" and result.over.limit
            return self.doubt(what, result, remedy) if is_own else _broken(what, result, remedy)
        if not result.broken and not result.stopped_in:
            return None
        why = (result.broken or f"it exited {result.exit_code}").rstrip(".")
        what = (
            f"{step} failed {where}: {why}."
            if result.stopped_in
            else f"{key} gave no test result {where}: {why}."
        )
        if result.missing:
            built = "If a build makes it, give that as build_cmd. " * ("/" in result.missing and step == key)
            return _broken(what, result, built + _install(result.missing, where, self.seal))
        remedy = f"Mend {key}, so that it runs its tests."
        if result.stopped_in:
            remedy = f"Mend {step}. At home it runs offline, and cannot write to installed dependencies."
        elif cause := self._cause(result):
            remedy = f"It seems that {one_line(cause.what)}. {self._remedy(cause)}"
        return self.doubt(what, result, remedy) if result.exit_code else _broken(what, result, remedy)

    def same_red(self, home: CommandResult, host: CommandResult) -> SpikeError | None:
        if difference := surroundings.on_one_side(host, home, ("there", self.replayed)):
            what = f"The host has a failure of its own, which the agent would chase: {one_line(difference)}."
            return self.doubt(
                what, host, "Give the host what home has, with setup_cmd, host_tools or test_env."
            )
        difference = surroundings.on_one_side(home, host, (self.replayed, HOST))
        if difference and self.replayed != HOME:
            what = f"There is a failure {self.replayed} that no fix would mend: {one_line(difference)}."
            return self.doubt(what, home, "Have setup_cmd or host_tools supply what only the host has.")
        if difference:
            what = (
                f"Home has a failure of its own, which no fix on the host would mend: {one_line(difference)}."
            )
            return self.doubt(what, home, "Install here what setup_cmd gives the host, or pass --lend PATH.")
        return None

    def _cause(self, result: CommandResult) -> Cause | None:
        return (
            None
            if self.accept_red
            else next(surroundings.causes(Red(result, self.seal, NAMES), self.origin, self.read), None)
        )

    def _remedy(self, cause: Cause) -> str:
        install = _install(cause.lacks, self.where, self.seal) if cause.lacks else ""
        return f"{cause.remedy} {install}".strip()

    def doubt(self, what: str, result: CommandResult, remedy: str) -> SpikeError | None:
        way_out = "If this failure is the very bug, pass --accept-red. Otherwise:"
        return None if self.accept_red else _broken(what, result, f"{way_out}\n{remedy}")


def _broken(what: str, result: CommandResult, remedy: str) -> SpikeError:
    return SpikeError("baseline_broken", f"{what}\n{last_lines(plain_output(result.output))}".strip(), remedy)


def _install(name: str, where: Where, seal: Seal) -> str:
    if where == HOME and "/" in name and NAMES.is_source(name):
        return f"Correct the path, or if git ignores {basename(name)}, list it under include_paths."
    if where == HOME:
        return (
            f"The replay runs at home, so install {name} on PATH or in the project's .venv or node_modules. "
            "Or pass --replay-on local, which has setup_cmd and host_tools supply it."
        )
    if remedy := setup.toolchain_remedy(name):
        return remedy
    line = setup.supplying(name, seal.spike.falsify_cmd, seal.by_path, seal.spike.setup_cmd)
    if not line:
        return (
            f"Add what provides {name} to setup_cmd or host_tools in the spike file. If you have it at home, "
            "`remote-spike init --force` writes a file that mirrors your environment."
        )
    if seal.spike.setup_cmd:
        return (
            f"setup_cmd does not install {name}. Extend it, or replace it with this line:\nsetup_cmd: {line}"
        )
    return f"Add this line to the spike file, to install {name} on the host:\nsetup_cmd: {line}"
