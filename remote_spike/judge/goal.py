"""The gate of a measured claim: do the runs of both trees show the goal, with the same output?"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import mean, median, stdev

from remote_spike.judge.interval import interval, pairs_needed
from remote_spike.judge.result import GateResult, broken
from remote_spike.model.measured import Goal, Measured
from remote_spike.model.verdict import Finding
from remote_spike.portable.meter import amount
from remote_spike.portable.results import printed
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.text import duration, last_lines, plain_output, plural

_UNCHECKED = Finding(
    "output_unchecked",
    "measure_cmd prints no result that is the same in every run, so its output does not show that the work "
    "is still done. Have it print one, such as a checksum, on a line of its own.",
)


@dataclass
class Compared:
    """The runs of measure_cmd so far. Each but `failed` got to its end, and so has a cost."""

    goal: Goal
    command: str
    pairs: list[tuple[CommandResult, CommandResult]] = field(default_factory=list)  # sealed, then patched
    sealed: list[CommandResult] = field(default_factory=list)  # those in pairs, and any more
    failed: CommandResult | None = None
    patch_failed: bool = False  # or else `failed` is of the sealed tree
    difference: str | None = None  # of the patched tree's output

    @property
    def costs(self) -> list[tuple[float, float]]:
        return [(self.goal.cost(before), self.goal.cost(after)) for before, after in self.pairs]

    @property
    def ratios(self) -> list[float]:
        return [before / after for before, after in self.costs]

    @property
    def outputs(self) -> list[str]:
        """Each different one of the sealed tree, once."""
        return list(dict.fromkeys(run.cost.printed for run in self.sealed if run.cost))

    @property
    def written(self) -> set[str]:
        """The watched files that the patched tree wrote to, and the sealed one did not."""
        usual = {path for run in self.sealed for path in run.written}
        return {path for _, after in self.pairs for path in after.written} - usual

    @property
    def seconds(self) -> float:
        """Spent on the pairs, builds and services included."""
        return sum(run.seconds for pair in self.pairs for run in pair)

    @property
    def measured(self) -> Measured | None:
        if self.failed or self.difference:
            return None
        goal, costs, ratios = self.goal, tuple(self.costs), self.ratios
        before, after = map(median, zip(*costs, strict=True))
        low, high = interval(ratios)
        return Measured(
            goal.kind, before, after, median(ratios), low, high, len(costs), goal.ratio, self.command, costs
        )


def goal_gate(compared: Compared) -> GateResult:
    if compared.failed and compared.patch_failed:
        return broken("output_changed", failure("With the patch", compared.failed))
    if compared.failed:
        return broken("too_noisy", failure("In one run without the patch", compared.failed))
    if not (found := compared.measured):
        return broken(
            "output_changed", f"With the patch, measure_cmd prints something else. {compared.difference}"
        )
    if found.high < found.goal:
        reached = f"It is {found.gain}, and the ratio is at most {found.high:.2f}."
        return broken("goal_missed", f"{reached} The goal is {compared.goal}.")
    if found.low < found.goal:
        return broken("too_noisy", _undecided(compared, found))
    if not printed.is_guarded(compared.outputs):
        return GateResult(detail=f"at least {found.low:.2f}x", warnings=(_UNCHECKED,))
    lines = plural(len(printed.steady_lines(compared.outputs)), "line")
    return GateResult(detail=f"at least {found.low:.2f}x, and {lines} of output stayed the same")


def failure(when: str, result: CommandResult) -> str:
    """How a run of measure_cmd went wrong, with the last that it said."""
    how = f"exits {result.exit_code}" if result.exit_code or result.green else "has a test that fails"
    how = f"is still running after {duration(result.seconds)}" if result.timed_out else how
    said = plain_output(f"{result.cost.printed if result.cost else ''}{result.output}")
    step = result.stopped_in or "measure_cmd"
    return f"{when}, {step} {result.over.what if result.over else how}.\n{last_lines(said, 8)}".strip()


def _undecided(compared: Compared, found: Measured) -> str:
    above = sum(ratio >= found.goal for ratio in compared.ratios) / found.runs
    ways = ["a quieter machine"]
    if needed := pairs_needed(max(above, 1 - above)):
        minutes = math.ceil(2 * needed * compared.seconds / found.runs / 60)
        ways.append(f"about {needed} pairs, for which `measure_budget: {minutes}m` leaves room")
    if (shown := math.floor(100 * found.low) / 100) > 1:
        ways.append(f"a goal of {shown:g}x, which these runs show")
    return (
        f"After {found.runs} pairs of runs the ratio lies between {found.low:.2f}x and {found.high:.2f}x, "
        f"and the goal is {compared.goal}. What would settle it: {'; or '.join(ways)}."
    )


def moved_work(compared: Compared) -> list[Finding]:
    """A warning if the build and the services, which are not counted, lost about what the command gained."""
    if not compared.measured:
        return []
    sealed, patched = zip(*compared.pairs, strict=True)
    gained = [old - new for old, new in zip(_counted(sealed), _counted(patched), strict=True)]
    lost = [new.seconds - old.seconds + gain for (old, new), gain in zip(compared.pairs, gained, strict=True)]
    whole = median(_counted(sealed))
    work = median(gained) if median(gained) > whole / 20 else whole  # memory may be saved with no time gained
    is_clear = mean(lost) > 2 * stdev(lost) / math.sqrt(len(lost))
    if not is_clear or median(lost) < work / 2:
        return []
    detail = (
        f"The build and the services take {amount('time', median(lost))} longer with the patch, where "
        f"measure_cmd took {amount('time', whole)} without it. They are not counted, and may now do its work."
    )
    return [Finding("work_moved", detail)]


def _counted(runs: Sequence[CommandResult]) -> list[float]:
    return [run.cost.seconds for run in runs if run.cost]
