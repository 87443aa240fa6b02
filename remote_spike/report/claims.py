"""The claims that still await the user, each with its runs so far."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from remote_spike.apply import today
from remote_spike.model import steps
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError
from remote_spike.model.verdict import Verdict
from remote_spike.portable.text import duration
from remote_spike.store import standing
from remote_spike.store.disclosure import Disclosure
from remote_spike.store.home import Home
from remote_spike.store.patches import edits_of
from remote_spike.store.run import APPLIED, DISMISSED, FREED, Run
from remote_spike.store.runs import all_runs, history_of
from remote_spike.tree import writing

_ON_THE_CLOCK = (steps.AGENT, steps.FALSIFIER, steps.CHECK)
_FIRST = ("ship", "convert", "kill")


@dataclass
class Claim:
    """`runs` are those since the user last dealt with it, the latest last."""

    runs: list[Run]
    released: Sequence[str] = ()  # the files whose secrets the user has let out

    @cached_property
    def shown(self) -> Disclosure:
        return Disclosure(self.runs[-1], self.released)

    @cached_property
    def verdict(self) -> Verdict:
        """The latest, masked for others. A damaged one reads as none."""
        with swallow(SpikeError):
            return self.shown.so_far()
        return self.runs[-1].undecided()

    @property
    def state(self) -> str:
        run = self.runs[-1]
        if run.decided:
            return self.verdict.verdict or "unreadable"
        return "queued" if (heard := standing.load(run.logs)) and heard.place else "open"

    @cached_property
    def tries(self) -> list[Verdict]:
        """A rejudge repeats the figures of the run whose work it is, so it counts as no try."""
        found = []
        for run in self.runs:
            with swallow(SpikeError):
                found += [] if run.record.rejudge_of else [run.verdict()]
        return found

    @property
    def cost(self) -> str:
        """Of all its tries: in money if the agent knew the price, or else in tokens, and in time."""
        usages = [each.usage for each in self.tries]
        money = sum(usage.cost_usd or 0 for usage in usages)
        tokens = sum((usage.input_tokens or 0) + (usage.output_tokens or 0) for usage in usages)
        seconds = sum(map(_worked, self.tries))
        spent = f"${money:.2f}" if money else f"{tokens:,} tokens" if tokens else ""
        return ", ".join(filter(None, [spent, duration(seconds) if seconds else ""]))

    @property
    def command(self) -> str:
        """The one thing to type next."""
        run, state = self.verdict.run, self.state
        if state == "ship":
            return f"remote-spike apply {run}"
        if state in ("open", "queued"):
            return (
                f"remote-spike attach {run}" if self.verdict.target else f"remote-spike judge {run} --tree ."
            )
        named = re.search(rf"remote-spike \w+ {run}(?: --[\w-]+)*", self.verdict.next_step)
        return named[0] if named else f"remote-spike show {run}"


def own_runs(home: Home) -> list[Run]:
    """Oldest first, without those of `demo`."""
    return [run for run in all_runs(home) if Path(run.record.directory).parent != home.root / "demo"]


def awaiting(home: Home, released: Sequence[str] = ()) -> list[Claim]:
    """Ships first. A claim awaits the user until its latest run is applied, dismissed or cancelled."""
    histories: dict[tuple[str, ...], list[Run]] = defaultdict(list)
    for run in own_runs(home):
        runs = histories[history_of(vars(run.record))]
        runs.append(run)
        if any(map(run.has, (APPLIED, DISMISSED, FREED))):
            runs.clear()
    claims = [Claim(runs, released) for runs in histories.values() if runs]
    found = [claim for claim in claims if "cancelled" not in claim.verdict.codes and not _is_in_tree(claim)]
    return sorted(found, key=lambda claim: _place(claim.state))


def tally(states: Iterable[str]) -> str:
    """`2 ship, 1 kill, 1 not started`."""
    counts = Counter(states)
    return ", ".join(f"{counts[state]} {state}" for state in sorted(counts, key=_place))


def _place(state: str) -> tuple[int, str]:
    return _FIRST.index(state) if state in _FIRST else len(_FIRST), state


def _worked(verdict: Verdict) -> float:
    """The seconds of its steps on the host. Home's own clock runs on until it hears of their end."""
    return sum(span.seconds for span in verdict.timeline if steps.split(span.name)[0] in _ON_THE_CLOCK)


def _is_in_tree(claim: Claim) -> bool:
    """Whether the user has taken a ship's patch in some other way than by `apply`."""
    run = claim.runs[-1]
    with swallow(SpikeError, OSError):
        if claim.state == "ship":
            patch = edits_of(run)
            return not today.merged(run, patch, writing.present(Path(run.record.directory), patch), "")
    return False
