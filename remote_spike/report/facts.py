"""What every format says of a run, worded once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from remote_spike.ecosystems.registry import worth_naming
from remote_spike.judge.gates import BY_NAME, EXPECTATIONS_CHANGED
from remote_spike.model.attempts import plainest
from remote_spike.model.debug import log_swallowed
from remote_spike.model.errors import SpikeError
from remote_spike.model.route import HOME, LOCAL
from remote_spike.model.verdict import Gate, Usage, Verdict
from remote_spike.portable.text import duration, plural
from remote_spike.store.disclosure import Disclosure
from remote_spike.store.run import Run
from remote_spike.store.runs import history_of, listing

_MEANINGS = {
    "ship": "The falsifier was red before the patch and green after it, in a fresh copy of the sealed tree. "
    "Every gate that ran held.",
    "convert": "A clean negative: the rules were kept, and the falsifier is still red.",
    "kill": "The trial is void: it shows nothing about the claim.",
}
_MEASURED = {
    True: "The goal was met beyond noise, in interleaved runs on fresh copies of the sealed tree. "
    "Every gate that ran held.",
    False: "The rules were kept, and the goal is not shown.",
}
_ASKING = (
    "The red tests went green, and other tests need new expectations. If those are right, "
    "`remote-spike rejudge --accept` ships them with the fix."
)
_PLACES = {HOME: "home, with the user's own packages", LOCAL: "home, in a fresh environment (local)"}
ACCOUNT = "The agent's own account, which is no evidence"


class Attempt(NamedTuple):
    run: str
    outcome: str  # a verdict, or why there is none to give
    codes: tuple[str, ...] = ()


class Facts:
    """`released` are the files whose secrets the user has let out."""

    def __init__(self, run: Run, released: Sequence[str]) -> None:
        self.run = run
        self.shown = Disclosure(run, released)
        self.verdict = verdict = self.shown.verdict()
        is_asking = verdict.verdict == "convert" and EXPECTATIONS_CHANGED in verdict.codes
        self.meaning = _ASKING if is_asking else _MEANINGS.get(verdict.verdict or "", "")
        has_goal = any(gate.name == "measure" for gate in verdict.gates)
        if has_goal and verdict.verdict != "kill" and not is_asking and "still_red" not in verdict.codes:
            self.meaning = _MEASURED[verdict.verdict == "ship"]
        self.gates = tuple(_explained(gate, verdict) for gate in verdict.gates)
        lines = f"{plural(verdict.hunks, 'hunk')}, +{verdict.lines_added:,} -{verdict.lines_removed:,}"
        self.patch = f"{plural(len(verdict.changed), 'file')}, {lines}" if verdict.changed else "none"
        budget, elapsed = duration(verdict.budget_seconds), verdict.elapsed_seconds
        clock = "home's" if verdict.clock == "home" else "the host's"
        self.time = (
            f"unknown, of {budget}" if elapsed is None else f"{brief(elapsed)} of {budget}, by {clock} clock"
        )
        asked = {reason.path for reason in verdict.reasons if reason.code == EXPECTATIONS_CHANGED}
        self.set_aside = worth_naming([path for path in verdict.set_aside if path not in asked])
        self.earlier = _earlier(run)
        self.differing = plainest(verdict.disagreements)

    @property
    def rows(self) -> list[tuple[str, str]]:
        """The circumstances, as labels and plain text."""
        verdict = self.verdict
        is_home = verdict.replayed_on in (None, HOME)
        rows = [
            ("Agent", verdict.agent or ("" if verdict.target else "none: judged from a patch or a tree")),
            ("Model", verdict.model or ""),
            ("Rounds", str(verdict.rounds or "")),
            *(("Hint", hint) for hint in verdict.hints),
            ("All tries", _tries(verdict)),
            ("Started from", f"the patch of run {verdict.continued_from}" if verdict.continued_from else ""),
            ("Rejudge of", f"run {verdict.rejudge_of}, whose work this is" if verdict.rejudge_of else ""),
            ("Usage", _usage(verdict.usage) if verdict.target else ""),
            ("Replayed on", _PLACES.get(verdict.replayed_on or "", verdict.replayed_on or "")),
            *(("Package", str(change)) for change in verdict.packages),
            (
                f"Runtime {'at home' if is_home else 'of the replay'}",
                _runtimes(verdict.runtimes.get("home", {})),
            ),
            ("Runtime on the host", _runtimes(verdict.runtimes.get("host", {})) if verdict.target else ""),
            ("Sandbox", verdict.sandbox or ""),
            (ACCOUNT, " ".join((verdict.agent_said or "").split())),
        ]
        return [(label, text) for label, text in rows if text]


def brief(seconds: float) -> str:
    """A duration that keeps its fractions while they matter."""
    return f"{max(seconds, 0):.{1 + (seconds < 1)}f}s" if seconds < 9.95 else duration(seconds)


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"


def _explained(gate: Gate, verdict: Verdict) -> Gate:
    if gate.state == "broken":
        return Gate(
            gate.name,
            gate.state,
            ", ".join(code for code in BY_NAME[gate.name].reasons if code in verdict.codes),
        )
    by_hand = gate.name == "host" and not verdict.target
    usual = BY_NAME[gate.name].means if gate.state == "held" else "no host" if by_hand else "not reached"
    # The time is given once, and more exactly than the clock gate words it.
    own = "" if gate.name == "clock" and gate.state == "held" else gate.detail
    return Gate(gate.name, gate.state, own or usual)


def _tries(verdict: Verdict) -> str:
    if not verdict.earlier_tries or verdict.total_seconds is None:
        return ""
    times = [*(each.seconds for each in verdict.earlier_tries), verdict.elapsed_seconds]
    each = " + ".join("unknown" if seconds is None else brief(seconds) for seconds in times)
    return f"{brief(verdict.total_seconds)} over {len(times)} tries: {each}"


def _runtimes(versions: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in sorted(versions.items())) or "unknown"


def _usage(usage: Usage) -> str:
    parts = [
        usage.input_tokens is not None and f"{usage.input_tokens:,} tokens in",
        usage.output_tokens is not None and f"{usage.output_tokens:,} tokens out",
        usage.cost_usd is not None and f"{usage.cost_usd:.2f} USD",
    ]
    return ", ".join(part for part in parts if part) or "not reported"


def _earlier(run: Run) -> tuple[Attempt, ...]:
    """Every earlier try at this claim, the latest first. A reviewer should know of more than the reruns."""
    record = run.record
    names = [each["run"] for each in listing(run.home) if history_of(each) == history_of(vars(record))]
    names = names[names.index(run.id) + 1 :] if run.id in names else []
    names += [record.rerun_of] if record.rerun_of else []
    return tuple(_attempt(Run(run.home, name)) for name in dict.fromkeys(names))


def _attempt(run: Run) -> Attempt:
    try:
        verdict = run.verdict()
    except SpikeError as error:
        log_swallowed(error)
        return Attempt(run.id, "unreadable")
    outcome = verdict.verdict or ("no verdict" if run.folder.exists() else "no longer stored")
    return Attempt(run.id, outcome, tuple(dict.fromkeys(reason.code for reason in verdict.reasons)))
