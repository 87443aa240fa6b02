"""Before the clock: the sealed tree against itself, to see whether measure_cmd could show the goal at all."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from itertools import permutations
from statistics import median

from remote_spike.judge.goal import failure
from remote_spike.judge.interval import FEWEST_PAIRS, MOST_PAIRS, pairs_needed
from remote_spike.measure.pairs import has_ended_well, run_once
from remote_spike.model.errors import SpikeError
from remote_spike.model.measured import Goal, Kind
from remote_spike.model.run import Baseline
from remote_spike.model.watch import Watcher
from remote_spike.portable.meter import amount
from remote_spike.portable.results.printed import is_guarded
from remote_spike.portable.results.result import CommandResult
from remote_spike.replay.session import Session

_FEWEST_RUNS, _MOST_RUNS = 4, 12
_SHORTEST = {"time": 0.1, "memory": 0.02}  # seconds; below these, start-up or the gap between looks decides
_LEAST_SEEN = {"time": 0.002, "memory": 2**20}  # seconds or bytes that a patch must still take
_PHASE = "self-check"
_COMPILES = r"\b(?:go (?:run|test)|cargo (?:run|test|bench))\b"
_CALIBRATES = r"-m timeit(?!.* -n)|\s-bench\b(?!.*benchtime.\d+x)|--benchmark-|\bcargo bench|\bhyperfine"
_CAUTIONS = {
    _COMPILES: "measure_cmd compiles, from empty caches, and that is measured too. Compile in build_cmd.",
    _CALIBRATES: "measure_cmd chooses its own number of loops, so faster code may not end sooner. Set one.",
}


@dataclass(frozen=True)
class Noise:
    """The sealed tree's costs, in seconds or bytes."""

    kind: Kind
    costs: tuple[float, ...]
    output_checked: bool

    def __str__(self) -> str:
        usual, least, most = (amount(self.kind, pick(self.costs)) for pick in (median, min, max))
        return f"{usual} without a patch ({least} to {most} in {len(self.costs)} runs)"


def self_check(session: Session, baseline: Baseline, watcher: Watcher) -> Noise | None:
    """None if the spike measures nothing. Raises if no clock may start."""
    if not (goal := session.seal.spike.measure_goal):
        return None
    for pattern, caution in _CAUTIONS.items():
        if re.search(pattern, session.seal.spike.measure_cmd or ""):
            watcher.say(caution)
    watcher.begin(_PHASE)
    runs: list[CommandResult] = []
    budget = session.seal.spike.measure_budget
    with session.after(baseline):
        while len(runs) < _FEWEST_RUNS or (
            len(runs) < _MOST_RUNS and _needed(runs, goal) > _room(runs, budget)
        ):
            runs.append(_run(session))
            _check_long_enough(runs, goal)
    outputs = [run.cost.printed for run in runs if run.cost]
    noise = Noise(goal.kind, tuple(map(goal.cost, runs)), is_guarded(outputs))
    _check_steady_enough(runs, goal, budget, noise)
    watcher.end(_PHASE, str(noise))
    if not noise.output_checked:
        watcher.say("measure_cmd prints no steady result, so a ship will have the warning output_unchecked.")
    return noise


def _run(session: Session) -> CommandResult:
    result = run_once(session, "measure-before", session.seal.files)
    if not has_ended_well(result):
        remedy = (
            "It must exit 0 before the patch and after it. Each measured run starts offline, from a fresh "
            "copy with an empty home and empty caches: put what it needs first in build_cmd."
        )
        raise SpikeError("baseline_broken", failure("Without a patch", result), remedy)
    return result


def _check_long_enough(runs: list[CommandResult], goal: Goal) -> None:
    seconds = min(run.cost.seconds for run in runs if run.cost)
    cost = median(map(goal.cost, runs))
    short = max(_SHORTEST[goal.kind] / max(seconds, 0.001), _LEAST_SEEN[goal.kind] * goal.ratio / cost)
    if short > 1 and len(runs) >= _FEWEST_RUNS:
        took = amount("time", seconds) + f" and {amount(goal.kind, cost)}" * (goal.kind == "memory")
        detail = f"measure_cmd takes only {took}, which is too short to show {goal}."
        remedy = f"Give it about {math.ceil(4 * short)} times the work, with a larger input or a loop."
        raise SpikeError("too_noisy", detail, remedy)


def _check_steady_enough(runs: list[CommandResult], goal: Goal, budget: float, noise: Noise) -> None:
    """So few runs give only a rough figure, so it takes twice the room to refuse."""
    if (needed := _needed(runs, goal)) > 2 * _room(runs, budget):
        remedy = "Give it the same work in every run, use a quieter machine, or set a larger goal."
        if needed <= MOST_PAIRS:
            minutes = math.ceil(2 * needed * median(run.seconds for run in runs) / 60)
            remedy += f" Or give it time: `measure_budget: {minutes}m`"
        raise SpikeError("too_noisy", f"measure_cmd is too noisy to show {goal}: it takes {noise}.", remedy)


def _needed(runs: list[CommandResult], goal: Goal) -> float:
    """How many pairs it would take to tell no gain at all from the goal."""
    short = [first / second < goal.ratio for first, second in permutations(map(goal.cost, runs), 2)]
    return pairs_needed(sum(short) / len(short)) or math.inf


def _room(runs: list[CommandResult], budget: float) -> float:
    """How many pairs fit in the budget."""
    return max(budget / (2 * median(run.seconds for run in runs) or 1), FEWEST_PAIRS)
