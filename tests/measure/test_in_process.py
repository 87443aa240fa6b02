"""Measured claims from the seal to the verdict, with a table of costs in the place of real runs."""

import itertools
import random
from dataclasses import replace

import pytest

from remote_spike.formats import spike_file
from remote_spike.model.errors import SpikeError
from remote_spike.model.limits import Limits
from remote_spike.places import opening
from remote_spike.portable.meter import Cost
from remote_spike.portable.results.result import CommandResult
from remote_spike.store.home import Home
from tests.fleet.test_in_process import GREEN, RED, Table, by_hand_run, judged_again
from tests.support.cli import BUGGY, FIXED, make_spike


def runs(*seconds, printed="sum 42\n", build=0.0):
    return itertools.cycle(CommandResult(0, each + build, cost=Cost(each, 0, printed)) for each in seconds)


def noisy(spread, printed="sum 42\n"):
    chance = random.Random(1)
    return runs(*(chance.uniform(1, spread) for _ in range(999)), printed=printed)


class Costs(Table):
    """Measured runs come from `costs`, by the text of app/total.py."""

    def __init__(self, home):
        super().__init__(home)
        self.rows, self.costs, self.order = {BUGGY: [GREEN], FIXED: [GREEN]}, {BUGGY: runs(1)}, []

    def run(self, run):
        if not run.measure:
            return super().run(run)
        (text,) = (self.home.read(each).decode() for each in run.tree if each.path == "app/total.py")
        self.order.append(text)
        return next(self.costs[text])


@pytest.fixture
def table(tmp_path, monkeypatch):
    table = Costs(Home(tmp_path / "state", Limits()))
    monkeypatch.setattr(opening, "SandboxedPlace", lambda *_: table)
    return table


def measured(tmp_path, **keys):
    own = {"falsify_cmd": None, "measure_cmd": "sh bench.sh", "measure_goal": "2x", "regression_cmd": "none"}
    return make_spike(tmp_path / "spike", {"bench.sh": ""}, **own | keys)


@pytest.mark.parametrize(("after", "expected", "said"), [
    (runs(0.4), "ship", ""),
    (runs(0.4, 0.4, 0.4, 0.4, 0.4, 3), "ship", ""),
    (runs(0.4, build=0.55), "ship work_moved", "550 ms longer"),
    (runs(0.4, build=0.1), "ship", ""),
    (runs(0.8), "convert goal_missed", "1.25x faster"),
    (runs(2), "convert goal_missed", "2.00x slower"),
    (runs(0.4, 0.6), "convert too_noisy", "a goal of 1.66x"),
    (runs(0.4, printed="sum 0\n"), "kill output_changed", "after:  sum 0"),
    (itertools.chain([next(runs(0.4))] * 5, [CommandResult(7)]), "kill output_changed", "exits 7"),
])  # fmt: skip
def test_the_costs_decide(table, tmp_path, after, expected, said):
    table.costs[FIXED] = after
    verdict = by_hand_run(table, measured(tmp_path, build_cmd="make")).verdict()
    findings = (*verdict.reasons, *verdict.warnings)
    assert " ".join([verdict.verdict, *(each.code for each in findings)]) == expected
    assert said in "".join(each.detail for each in findings)
    assert bool(verdict.measured) == (verdict.verdict != "kill")


def test_pairs_are_in_random_order_and_go_on_until_the_budget_is_spent(table, tmp_path):
    table.costs[FIXED] = runs(0.4, 0.6)
    assert by_hand_run(table, measured(tmp_path)).verdict().measured.runs == 80
    pairs = set(zip(table.order[4::2], table.order[5::2], strict=True))
    assert pairs == {(BUGGY, FIXED), (FIXED, BUGGY)}
    assert by_hand_run(table, measured(tmp_path, measure_budget="1s")).verdict().measured.runs == 10


def test_output_that_only_looked_steady_guards_nothing_and_kills_nothing(table, tmp_path):
    first, later = (next(runs(1, printed=text)) for text in ("a b\n", "b a\n"))
    table.costs = {BUGGY: itertools.cycle([first] * 9 + [later]), FIXED: runs(0.1, printed="b a\n")}
    verdict = by_hand_run(table, measured(tmp_path)).verdict()
    assert (verdict.verdict, [each.code for each in verdict.warnings]) == ("ship", ["output_unchecked"])


def test_a_failure_without_the_patch_is_not_the_patchs_fault(table, tmp_path):
    table.costs = {BUGGY: itertools.chain([next(runs(1))] * 6, [CommandResult(1)]), FIXED: runs(0.1)}
    assert by_hand_run(table, measured(tmp_path)).verdict().codes == {"too_noisy"}


@pytest.mark.parametrize(("before", "code", "said"), [
    (iter([CommandResult(1, output="no such file")]), "baseline_broken", "no such file"),
    (runs(0.01), "too_noisy", "40 times the work"),
    (noisy(30), "too_noisy", "too noisy to show 1.05x faster"),
])  # fmt: skip
def test_a_command_that_cannot_show_the_goal_starts_no_clock(table, tmp_path, before, code, said):
    table.costs[BUGGY] = before
    with pytest.raises(SpikeError, match=said) as refusal:
        by_hand_run(table, measured(tmp_path, measure_goal="5% faster"))
    assert refusal.value.code == code


def test_a_falsifier_beside_the_goal_must_go_from_red_to_green(table, tmp_path):
    spike, table.costs[FIXED] = measured(tmp_path, falsify_cmd="python -m unittest"), runs(0.1)
    with pytest.raises(SpikeError, match="already passes"):
        by_hand_run(table, spike)
    table.rows = {BUGGY: [RED], FIXED: [RED]}
    assert by_hand_run(table, spike).verdict().codes == {"still_red"}
    assert FIXED not in table.order
    table.rows[FIXED] = [GREEN]
    verdict = by_hand_run(table, spike).verdict()
    assert (verdict.verdict, verdict.measured.ratio, len(verdict.red_to_green)) == ("ship", 10, 1)


def test_a_missed_goal_is_measured_again_only_against_another(table, tmp_path):
    table.costs[FIXED] = runs(0.6)
    missed = by_hand_run(table, spike := measured(tmp_path))
    measured(tmp_path, measure_goal="twice as fast", measure_budget="9m")
    with pytest.raises(SpikeError, match="by luck"):
        judged_again(missed)
    measured(tmp_path, measure_goal="1.5x")
    shipped = judged_again(missed)
    assert (shipped.verdict().verdict, shipped.seal.spike) == ("ship", spike_file.load(spike, 999).spike)
    measured(tmp_path)
    with pytest.raises(SpikeError, match="by luck"):
        judged_again(shipped)


def test_only_a_witness_that_the_sealed_tree_leaves_alone_counts_as_written(table, tmp_path):
    def writing(seconds, *paths):
        return itertools.repeat(replace(next(runs(seconds)), written=paths))

    table.costs = {BUGGY: writing(1, "bench.sh"), FIXED: writing(0.1, "bench.sh")}
    assert by_hand_run(table, measured(tmp_path)).verdict().verdict == "ship"
    table.costs[BUGGY] = runs(1)
    assert by_hand_run(table, measured(tmp_path)).verdict().codes == {"witness_changed"}


def test_init_writes_a_measured_claim_that_reads_back(cli, tmp_path):
    flags = ("--claim", "Quick.", "--measure-cmd", "sh bench.sh", "--setup-cmd", "", "--json")
    assert cli("init", tmp_path, *flags, "--measure-goal", "30%").error == "bad_spike_file"
    assert cli("init", tmp_path, *flags, "--measure-goal", "30% faster").code == 0
    spike = spike_file.load(tmp_path, 999).spike
    assert (spike.measure_cmd, spike.measure_goal.ratio, spike.has_falsifier) == ("sh bench.sh", 1.3, False)
