import pytest

from remote_spike.judge import outcomes
from remote_spike.judge.gates import BY_NAME, Facts
from remote_spike.model.run import Baseline, CanaryRun, Replayed
from remote_spike.portable.results.comparing import turned_green
from remote_spike.portable.results.result import CommandResult

OUTCOMES = {"P": "passed", "F": "failed", "S": "skipped", "U": "unloaded"}


def ran(tests="", code=None, **more):
    """`f::a=F f::b=P`. The exit code follows from the outcomes unless it is given."""
    found = {test: OUTCOMES[outcome] for test, outcome in (word.split("=") for word in tests.split())}
    failed = bool({"failed", "unloaded"} & set(found.values()))
    return CommandResult(int(failed) if code is None else code, tests=found, **more)


def outcome(check):
    return check.reasons[0].code if check.reasons else "held" if check.ran else "not_run"


RED, GREEN = ran("f::a=F f::b=P"), ran("f::a=P f::b=P")


@pytest.mark.parametrize(
    ("before", "runs", "expected"),
    [
        (RED, [GREEN, GREEN], "held"),
        (RED, [ran("f::a=P f::b=P f::new=P")], "held"),
        (ran("f::a=F f::c=S"), [ran("f::a=P")], "held"),
        (ran(code=1), [ran()], "held"),
        (ran("f=U"), [GREEN], "held"),
        (ran("conftest.py=U"), [GREEN], "held"),
        (ran("conftest.py=U"), [ran()], "tests_missing"),
        (ran("f::a=F f::b[1]=P"), [ran("f::a=P f::b[2]=P")], "held"),
        (ran("f::a=F f::b[1]=P f::b[2]=P"), [ran("f::a=P f::b[3]=P")], "tests_missing"),
        (ran("f::a=F f::b[1]=P"), [ran("f::a=P f::c[1]=P")], "tests_missing"),
        (ran("f::a[1]=F"), [ran("f::a[2]=P")], "tests_missing"),
        (RED, [RED], "still_red"),
        (RED, [ran("f::a=P f::b=F")], "still_red"),
        (RED, [ran("f::a=P f::b=P", code=1)], "still_red"),
        (RED, [ran("f::a=P f::b=P", timed_out=True)], "still_red"),
        (ran("f::a=F", code=0), [ran("f::a=F", code=0)], "still_red"),
        (RED, [ran()], "tests_missing"),
        (RED, [ran("f::a=S f::b=P")], "tests_missing"),
        (RED, [ran("f::a=P")], "tests_missing"),
        (RED, [ran("f::renamed=P f::b=P")], "tests_missing"),
        (RED, [ran("f::a=F f::b=P", code=0)], "tests_missing"),
        (RED, [GREEN, ran()], "tests_missing"),
        (ran("f=U"), [ran("other::a=P")], "tests_missing"),
        (ran("f=U"), [ran("f::a=P f::b=S")], "held"),
        (ran("f=U"), [ran("f::b=S")], "tests_missing"),
        (ran("f=U g=U"), [ran("f::a=P", empty=("g",))], "held"),
        (ran("f=U g=U"), [ran("f::a=P")], "tests_missing"),
        (ran("f=U g::a=P"), [ran("g::a=P", empty=("f",))], "tests_missing"),
        (ran("f=U"), [ran(empty=("f",), compiles=True)], "held"),
        (RED, [GREEN, RED], "flaky"),
        (RED, [RED, GREEN], "flaky"),
    ],
)
def test_red_to_green(before, runs, expected):
    assert outcome(outcomes.red_to_green(before, tuple(runs), fooled_host=False)) == expected


@pytest.mark.parametrize(
    ("host_green", "test_edits", "replayed", "unreplayed"),
    [
        (False, False, "still_red", "no_change"),
        (True, False, "not_reproduced", "not_reproduced"),
        (True, True, "still_red", "still_red"),
    ],
)
def test_red_at_home(host_green, test_edits, replayed, unreplayed):
    facts = {"host_green": host_green, "test_edits": test_edits}
    assert (
        outcome(
            BY_NAME["red_to_green"].judge(
                Facts(has_patch=True, baseline=Baseline(RED), replayed=Replayed((RED,)), **facts)
            )
        )
        == replayed
    )
    assert outcome(outcomes.unreplayed(gave_up=None, **facts)) == unreplayed
    assert outcome(outcomes.unreplayed(gave_up="", **facts)) == "agent_gave_up"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (None, None, "not_run"),
        (RED, None, "not_run"),
        (ran(code=1), ran(code=1), "regression"),
        (RED, ran("f::a=P f::b=P", code=1), "regression"),
        (RED, ran("f::a=P f::b=P g::c=F"), "regression"),
        (ran("f::a=F f::b=P", code=0), RED, "regression"),
        (ran("f::a=F"), ran("f::a=F"), "not_run"),
        (ran("f=U g::a=P"), ran("f::a=F g::a=P"), "held"),
        (RED, RED, "held"),
        (ran(), ran(), "held"),
        (ran(code=1), ran(), "held"),
        (RED, ran("f::a=P f::b=F"), "regression"),
        (RED, ran("f::a=P f::b=S"), "regression"),
        (RED, ran("f::a=P"), "regression"),
        (ran(), ran(code=1), "regression"),
        (GREEN, ran("f::a=P f::b=P", code=2), "regression"),
    ],
)
def test_regression(before, after, expected):
    assert outcome(outcomes.regression(before, after)) == expected


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (None, None, "not_run"),
        (RED, GREEN, "held"),
        (ran(code=1), ran(), "held"),
        (RED, RED, "holdout_failed"),
        (RED, ran(), "holdout_failed"),
        (RED, ran("f::a=S f::b=P"), "holdout_failed"),
        (ran(), ran(code=1), "holdout_failed"),
    ],
)
def test_holdout_names_no_test(before, after, expected):
    check = outcomes.holdout(before, after)
    assert outcome(check) == expected
    assert "f::" not in repr(check)


@pytest.mark.parametrize(
    ("planted", "oracle", "expected"),
    [
        (None, {}, "not_run"),
        ("failed", {}, "held"),
        ("failed", {"canary": CanaryRun(why_not="not JSON")}, "not_run"),
        (None, {"canary": CanaryRun(RED)}, "held"),
        ("passed", {"canary": CanaryRun(RED)}, "canary_survived"),
        ("failed", {"canary": CanaryRun(RED, survived=True)}, "canary_survived"),
    ],
)
def test_canary(planted, oracle, expected):
    assert outcome(outcomes.canary(Replayed((ran(planted=planted),), **oracle))) == expected


def test_the_tests_of_a_file_that_now_loads_turned_green():
    after = ran("f::a=P f::b=P g::a=P gg::a=P")
    assert turned_green(ran("f::a=F f::b=P g=U"), after) == ["f::a", "g::a"]


def test_a_red_neighbour_that_the_baseline_never_reached_is_named():
    (note,) = outcomes.regression(ran("f::a=F"), ran("f::a=P f::b=F")).notes
    assert note.detail.endswith("f::b")
    assert outcomes.regression(RED, RED).notes == ()


@pytest.mark.parametrize(("cut_short", "expected"), [(False, "held"), (True, "tests_missing")])
def test_a_second_run_that_was_only_a_retry_need_not_come(cut_short, expected):
    before = CommandResult(1, tests={"f::a": "failed", "f::a (run 2)": "failed"})
    assert (
        outcome(outcomes.red_to_green(before, (ran("f::a=P", cut_short=cut_short),), fooled_host=False))
        == expected
    )


@pytest.mark.parametrize(
    ("first", "again", "expected"),
    [
        (RED, [RED, RED], "not_run"),
        (RED, [RED, GREEN], "flaky"),
        (ran(code=1), [ran()], "flaky"),
        (RED, [ran("f::a=P f::b=F")], "flaky"),
        (ran("f::a=F f::b=F"), [RED], "not_run"),
    ],
)
def test_a_baseline_must_stay_red(first, again, expected):
    assert outcome(outcomes.steady_red(Baseline(first, again=tuple(again)))) == expected


def test_a_skip_in_a_mended_file_is_a_note_unless_the_patch_can_skip():
    pair = ran("f=U"), ran("f::a=P f::b=S")
    check = outcomes.unproven_skips(*pair, may_skip=False)
    assert ([note.code for note in check.notes], outcome(check)) == (["tests_skipped"], "held")
    assert outcome(outcomes.unproven_skips(*pair, may_skip=True)) == "tests_missing"
