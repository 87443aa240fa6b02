"""Run measure_cmd without the patch and with it, in pairs, until the goal is decided or time is up."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Any

from remote_spike.judge.goal import Compared
from remote_spike.judge.interval import FEWEST_PAIRS, MOST_PAIRS, is_decided
from remote_spike.portable.changes import Entry
from remote_spike.portable.results.printed import first_difference
from remote_spike.portable.results.result import CommandResult
from remote_spike.replay.session import Session

_STEADY_RUNS = 8  # of the sealed tree that must agree on a line before it counts against a patch


class _Failed(Exception):
    pass


def run_once(session: Session, name: str, tree: Sequence[Entry], **how: Any) -> CommandResult:
    """One measured run. `how` are further fields of a `TestRun`."""
    spike = session.seal.spike
    assert spike.measure_cmd and spike.measure_goal
    return session.run(
        name, spike.measure_cmd, tree, spike.phase_limit, measure=spike.measure_goal.kind, **how
    )


def has_ended_well(result: CommandResult) -> bool:
    return result.green and result.cost is not None and not result.over


def compare(
    session: Session,
    sealed: Sequence[Entry],
    patched: Sequence[Entry],
    watched: Sequence[str] = (),
    chance: random.Random | None = None,
) -> Compared:
    """`chance` orders each pair. Writes to the `watched` files are listed in each run's result."""
    spike, chance = session.seal.spike, chance or random.SystemRandom()
    assert spike.measure_cmd and spike.measure_goal
    found = Compared(spike.measure_goal, spike.measure_cmd)

    def run(is_patched: bool) -> CommandResult:
        name, tree = ("measure-after", patched) if is_patched else ("measure-before", sealed)
        result = run_once(session, name, tree, watched=watched)
        if not has_ended_well(result):
            found.failed, found.patch_failed = result, is_patched
            raise _Failed
        found.sealed += [] if is_patched else [result]
        return result

    def difference(after: CommandResult) -> str | None:
        """What looks changed may only be unsteady, or follow the clock. More sealed runs would show that."""
        output = after.cost.printed if after.cost else ""
        for _ in range(max(_STEADY_RUNS - len(found.sealed), 1)):
            if not first_difference(found.outputs, output):
                return None
            run(is_patched=False)
        return first_difference(found.outputs, output)

    try:
        while not _is_over(found, spike.measure_budget):
            results = {is_patched: run(is_patched) for is_patched in chance.sample([False, True], 2)}
            found.pairs.append((results[False], results[True]))
            found.difference = difference(results[True])
    except _Failed:
        pass
    return found


def _is_over(found: Compared, budget: float) -> bool:
    if found.difference or len(found.pairs) >= MOST_PAIRS:
        return True
    is_late = len(found.pairs) >= FEWEST_PAIRS and found.seconds >= budget
    return is_late or is_decided(found.ratios, found.goal.ratio)
