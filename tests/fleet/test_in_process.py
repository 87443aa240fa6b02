"""Runs, rejudges and nights whose tests at home are answered from a table, so that none is really run."""

from pathlib import Path

import pytest

from remote_spike.fleet import nightly, rejudge, rerun
from remote_spike.formats import spike_file
from remote_spike.model.errors import SpikeError
from remote_spike.model.limits import Limits
from remote_spike.model.route import Route
from remote_spike.model.run import AgentChoice, Plan, Rules
from remote_spike.model.watch import Watcher
from remote_spike.places import opening
from remote_spike.portable.results.result import CommandResult
from remote_spike.replay import place
from remote_spike.sandbox.none import NoSandbox
from remote_spike.store.home import Home
from remote_spike.trial import by_hand
from remote_spike.trial.opening import open_trial
from remote_spike.trial.trial import Trial
from tests.support.cli import BUGGY, FIXED, HONEST, make_spike

TEST = "tests/test_total.py::TotalTest::test_oracle"
RED = CommandResult(1, tests={TEST: "failed"}, messages={TEST: "AssertionError: 250 != -250"})
GREEN = CommandResult(0, tests={TEST: "passed"})
RULES = Rules(sandbox="off")
OUT_OF_SCOPE = f"{HONEST}; echo VALUE = 2 > app/other.py"


class Table(place.TestPlace):
    """It answers by the text of app/total.py: with each of that row's results in turn, and then the last."""

    sandbox = NoSandbox(why_no_better="a table answers")

    def __init__(self, home):
        self.home, self.rows, self.borrowed = home, {BUGGY: [RED], FIXED: [GREEN]}, ""

    def run(self, run):
        (entry,) = (each for each in run.tree if each.path == "app/total.py")
        row = self.rows[self.home.read(entry).decode()]
        return row.pop(0) if row[1:] else row[0]

    def surroundings(self, lent):
        return self.borrowed


@pytest.fixture
def table(tmp_path, monkeypatch):
    table = Table(Home(tmp_path / "state", Limits()))
    monkeypatch.setattr(opening, "SandboxedPlace", lambda *_: table)
    return table


@pytest.fixture
def spike(tmp_path):
    return make_spike(tmp_path / "spike", repeats=2, regression_cmd="none")


def opened(table, spike, agent=None):
    plan = agent and Plan(Route("local"), AgentChoice(command=agent))
    return open_trial(table.home, spike, spike_file.load(spike, 10_000), plan, RULES, (), Watcher())


def by_hand_run(table, spike, meanwhile=lambda: None):
    with opened(table, spike) as trial:
        trial.start()
        meanwhile()
        (spike / "app/total.py").write_text(FIXED)
        trial.hand_in(lambda: by_hand.from_tree(table.home, trial.run.seal, spike, 0))
    (spike / "app/total.py").write_text(BUGGY)
    return trial.run


def finished(trial):
    with trial:
        trial.finish()
    return trial.run


def judged_again(run, **how):
    return finished(Trial(rejudge.open_rejudge(run, RULES, Watcher(), **how), Watcher()))


@pytest.mark.parametrize(("before", "after", "codes"), [
    ([RED], [GREEN], set()),
    ([RED], [RED], {"still_red"}),
    ([RED], [GREEN, RED], {"flaky"}),
    ([RED, GREEN], [GREEN], {"flaky"}),
    ([RED], [CommandResult(0, tests={TEST: "skipped"})], {"tests_missing"}),
])  # fmt: skip
def test_a_table_takes_a_run_from_its_seal_to_a_verdict(table, spike, before, after, codes):
    table.rows = {BUGGY: list(before), FIXED: list(after)}
    verdict = by_hand_run(table, spike).verdict()
    assert (verdict.codes, verdict.verdict == "ship") == (codes, not codes)


def test_a_rejudge_ships_once_the_surroundings_are_put_back(table, spike):
    def install_the_fix():
        table.rows[BUGGY], table.borrowed = [GREEN], "upgraded"

    first = by_hand_run(table, spike, install_the_fix)
    assert first.verdict().codes == {"surroundings_changed"}

    table.rows[BUGGY] = [RED]
    second = judged_again(first).verdict()
    assert (second.verdict, second.rejudge_of, second.seal) == ("ship", first.id, first.record.seal)


def test_a_rejudge_of_todays_tree_seals_that_tree(table, spike):
    first = by_hand_run(table, spike)
    (spike / "app/other.py").write_text("VALUE = 2\n")
    second = judged_again(first, current=True)
    assert (second.verdict().verdict, second.verdict().changed) == ("ship", ("app/total.py",))
    assert table.home.read(second.seal.by_path["app/other.py"]) == b"VALUE = 2\n"

    (spike / "app/total.py").write_text(BUGGY.replace("abs", "round"))
    with pytest.raises(SpikeError, match=r"app/total\.py changed where the patch"):
        judged_again(first, current=True)


def test_a_rejudge_is_no_second_try_for_luck_and_takes_no_new_rules(table, spike):
    shipped = by_hand_run(table, spike)
    table.rows[FIXED] = [GREEN, RED, GREEN]
    with pytest.raises(SpikeError, match="by luck"):
        judged_again(by_hand_run(table, spike))
    make_spike(spike, repeats=1, regression_cmd="none")
    with pytest.raises(SpikeError, match="has changed repeats"):
        judged_again(shipped)


def test_a_night_reruns_a_kill_with_its_reason_until_its_attempts_are_spent(table, spike):
    first = finished(opened(table, spike, OUT_OF_SCOPE))
    (due,), left = nightly.survey(table.home, max_attempts=2)
    assert (due.run.id, due.attempts, left) == (first.id, 1, [])

    run = rerun.open_rerun(first, due.plan, RULES, rerun.following(first, ["Look at abs."]))
    assert [reason.code for reason in run.record.earlier_reasons] == ["out_of_scope"]
    verdict = finished(Trial(run, Watcher(), new=True)).verdict()
    assert (verdict.rerun_of, verdict.seal, verdict.hints) == (first.id, first.record.seal, ("Look at abs.",))

    due, (left,) = nightly.survey(table.home, max_attempts=2)
    assert (due, left.run, left.code) == ([], run.id, "attempt_limit")


def test_a_night_leaves_what_is_fixed_gone_or_dismissed(table, spike):
    run = finished(opened(table, spike, OUT_OF_SCOPE))

    def left():
        return [
            each.code
            for each in nightly.still_wanted(nightly.survey(table.home, 3)[0], lambda run: run.rules)[1]
        ]

    assert left() == []
    (spike / "app/total.py").write_text(FIXED)
    assert left() == ["already_green"]
    Path(spike, "HYPOTHESIS.md").unlink()
    assert left() == ["no_spike_file"]
    nightly.dismiss(run)
    assert nightly.survey(table.home, 3) == ([], [])
