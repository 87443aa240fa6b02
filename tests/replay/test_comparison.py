"""How the default suite is run and rerun, against a scripted runner with a clock of its own."""

from collections import Counter
from types import SimpleNamespace

import pytest

from remote_spike.judge.suite import cut_off, default_suite
from remote_spike.portable.results.journal import ENDED_EARLY
from remote_spike.portable.results.result import CommandResult
from remote_spike.replay import comparison
from remote_spike.witnesses.suite import find
from tests.support.trees import Sealed

A, B, C = (f"test_{name}.py" for name in "abc")
HANGS = 10**6


class Runner:
    """Each file has one test. Its turns, taken in a ring, are outcomes or the seconds that a pass takes."""

    def __init__(self, before, after):
        self.turns, self.calls = {"sealed": before, "patched": {**before, **after}}, Counter()
        self.now, self.commands = 0, []

    def __call__(self, _name, command, tree, seconds):
        self.commands.append((tree, command))
        deadline, tests, messages = self.now + seconds, {}, {}
        for file in command.split()[1:] or self.turns[tree]:
            turns, test = self.turns[tree][file], f"{file}::test"
            turn = turns[self.calls[tree, file] % len(turns)]
            self.calls[tree, file] += 1
            if turn == "crashes":
                return CommandResult(2)
            self.now += turn if isinstance(turn, int) else 1
            if self.now > deadline:
                self.now, tests[test], messages[test] = deadline, "failed", ENDED_EARLY
                return CommandResult(137, seconds, timed_out=True, tests=tests, messages=messages)
            if turn != "gone":
                tests[test] = "passed" if isinstance(turn, int) else turn
                messages |= {test: "AssertionError"} if turn == "failed" else {}
        return CommandResult(int(bool(messages)), tests=tests, messages=messages)


@pytest.fixture
def compare(monkeypatch):
    def run(before, after, budget=600):
        runner = Runner({A: [1], B: [1], C: [1], **before}, after)
        monkeypatch.setattr(comparison, "clock", SimpleNamespace(now=lambda: runner.now))
        tree = Sealed(dict.fromkeys((A, B, C), ""), "pytest -k x")
        found = find(tree.seal, tree.read)
        scope = comparison.Scope(found, found.command, found.suite.files)
        first = comparison.Allowance(runner, budget).run("", scope.command, "sealed")
        both = comparison.Comparison(scope, runner, budget, "sealed", "patched", lambda f: sorted(f)[::-1])
        check = default_suite(both.against(first))
        assert runner.now <= 4 * budget
        return {each.code: each.detail for each in check.reasons + check.notes}, runner.commands

    return run


def test_a_sound_patch_costs_one_run(compare):
    assert compare({}, {}) == ({}, [("sealed", "pytest"), ("patched", "pytest")])


@pytest.mark.parametrize("seconds", [1, 100, 250])
@pytest.mark.parametrize("turn", ["failed", "skipped", "gone", "crashes", HANGS])
def test_failing_skipping_vanishing_and_hanging_all_break_a_test(compare, turn, seconds):
    found, _ = compare({A: [seconds]}, {B: [turn]})
    assert list(found) == ["regression"]
    assert turn == "crashes" or f"{B}::test" in found["regression"]


@pytest.mark.parametrize(
    ("before", "after", "code"),
    [
        ([1], ["failed", 1], "regression_flaky"),
        ([1], ["failed"] * 4 + [1], "regression_flaky"),
        ([1, 1, "failed"], ["failed"], "regression_flaky"),
        ([1], [HANGS, 1], "regression_flaky"),
        (["failed"], ["failed"], "regression_left_out"),
        (["crashes"], ["crashes"], "regression_left_out"),
    ],
)
def test_a_flaky_or_red_neighbour_is_named_and_kills_nothing(compare, before, after, code):
    found, _ = compare({C: before}, {C: after})
    assert list(found) == [code] and C in found[code]


def test_a_long_suite_is_rerun_only_where_it_broke(compare):
    _, commands = compare({A: [200]}, {B: ["failed"]})
    assert {command for _, command in commands[2:]} == {f"pytest {B}"}


def test_past_the_budget_the_nearest_tests_still_run(compare):
    assert list(compare({A: [HANGS]}, {C: ["failed"]}, 20)[0]) == ["regression"]
    found, _ = compare({A: [HANGS]}, {}, 20)
    assert list(found) == ["regression_partial"] and A in found["regression_partial"]


def test_one_file_that_brings_the_runner_down_does_not_shield_the_rest(compare):
    assert "regression" in compare({C: ["crashes"]}, {A: ["failed"]})[0]


@pytest.mark.parametrize(
    ("before", "after", "code"),
    [
        ({B: [HANGS]}, {}, "regression_partial"),
        ({B: [HANGS]}, {A: ["failed"]}, "regression"),
        ({B: [1]}, {B: [HANGS]}, "regression"),
    ],
)
def test_a_stated_command_that_the_budget_ends(before, after, code):
    runner = Runner({A: [1], **before}, after)
    check = cut_off(*(runner("", "pytest", tree, 20) for tree in ("sealed", "patched")))
    assert [each.code for each in check.reasons + check.notes] == [code]
