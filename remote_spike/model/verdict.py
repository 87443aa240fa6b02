"""Verdicts. `judge.gates` lists the gates and their reasons."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, field
from typing import Literal

from remote_spike.model.attempts import Disagreement
from remote_spike.model.challenge import Counterexample
from remote_spike.model.measured import Measured

Decision = Literal["ship", "convert", "kill"]
GateState = Literal["held", "broken", "not_run"]

STATUS: dict[Decision, str] = {"ship": "pass", "convert": "fail", "kill": "kill"}
EXIT_CODES: dict[Decision | None, int] = {"ship": 0, "convert": 1, "kill": 3, None: 4}


@dataclass(frozen=True)
class Finding:
    """A reason, a warning or a note. `path` and `line` say where, if it is about one place."""

    code: str
    detail: str
    path: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Gate:
    name: str
    state: GateState
    detail: str = ""  # what was checked, or why nothing was


@dataclass(frozen=True)
class Usage:
    """What the agent spent. Unknown is None, never 0."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


@dataclass(frozen=True)
class Span:
    """One phase, in seconds from the start of the clock: negative before it."""

    name: str
    start: float
    seconds: float


@dataclass(frozen=True)
class PackageChange:
    """A package that came, went or moved with the patch. Its version is None where it was not installed."""

    name: str
    before: str | None
    after: str | None

    def __str__(self) -> str:
        if self.before and self.after:
            return f"{self.name} {self.before} to {self.after}"
        return f"{self.name} {self.before or self.after} {'removed' if self.before else 'added'}"


@dataclass(frozen=True)
class Try:
    """An earlier run that a rerun follows, and its time on the clock if that is known."""

    run: str
    seconds: float | None


@dataclass(frozen=True)
class Attempt:
    """One of a run's several attempts. Only the chosen one has met the held-out tests."""

    attempt: int
    agent: str | None
    verdict: Decision | None
    reasons: tuple[Finding, ...]
    chosen: bool

    def __str__(self) -> str:
        codes = ", ".join(dict.fromkeys(reason.code for reason in self.reasons))
        agent = textwrap.shorten(self.agent or "", 40, placeholder="…")
        outcome = f"{self.verdict} for {codes}" if codes else self.verdict
        return f"{self.attempt}: {outcome}{', chosen' * self.chosen}" + f" ({agent})" * bool(agent)


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """`verdict.json`. A run that has not ended is shown in the same shape, with `verdict` None."""

    format: int = 1
    run: str
    spike: str
    claim: str
    falsify_cmd: str
    verdict: Decision | None = None
    status: str | None = None
    reasons: tuple[Finding, ...] = ()
    warnings: tuple[Finding, ...] = ()
    notes: tuple[Finding, ...] = ()
    counterexample: Counterexample | None = None
    attempts: tuple[Attempt, ...] = ()  # empty unless there were several
    disagreements: tuple[Disagreement, ...] = ()  # the plainest first
    gates: tuple[Gate, ...] = ()
    changed: tuple[str, ...] = ()  # the patch
    updated: tuple[str, ...] = ()  # the expectations in the patch, which other tests needed
    rejected: tuple[str, ...] = ()  # changed witnesses, lockfiles and claim documents
    set_aside: tuple[str, ...] = ()
    hunks: int = 0
    lines_added: int = 0
    lines_removed: int = 0
    patch: str | None = None  # "sha256:…" of patch.diff
    baseline_red: tuple[str, ...] = ()
    red_to_green: tuple[str, ...] = ()
    measured: Measured | None = None
    seal: str
    base_commit: str | None = None
    directory: str
    created: str
    target: str | None = None
    agent: str | None = None
    model: str | None = None
    rounds: int | None = None
    agent_said: str | None = None  # its own account, which is never evidence
    budget_seconds: int | float
    elapsed_seconds: float | None = None
    clock: Literal["home", "host"] | None = None
    timeline: tuple[Span, ...] = ()
    sandbox: str | None = None
    replayed_on: str | None = None  # `home`, `local` or a replay host
    packages: tuple[PackageChange, ...] = ()
    lent: tuple[str, ...] = ()  # the user's paths that the tests at home saw, beyond the usual
    runtimes: dict[str, dict[str, str]] = field(default_factory=dict)  # under "home" and "host"
    spike_file: str | None = None
    rerun_of: str | None = None
    rejudge_of: str | None = None
    continued_from: str | None = None
    hints: tuple[str, ...] = ()
    earlier_tries: tuple[Try, ...] = ()  # oldest first
    total_seconds: float | None = None  # of this try and the earlier ones
    usage: Usage = Usage()
    next_step: str = ""
    strength: str = ""  # of a ship, in one line

    @property
    def codes(self) -> set[str]:
        return {reason.code for reason in self.reasons}
