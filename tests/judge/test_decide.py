from dataclasses import replace

import pytest

from remote_spike.judge.decide import decide, is_killed
from remote_spike.judge.gates import GATES, Facts
from remote_spike.model.run import Baseline, Replayed
from remote_spike.model.verdict import Finding, Verdict
from remote_spike.portable.results.result import CommandResult

TEXTS = dict.fromkeys(("spike", "claim", "falsify_cmd", "seal", "directory", "created"), "")
DRAFT = Verdict(run="r1", target="local", budget_seconds=60, **TEXTS)
RED = Facts(changes_read=True, has_patch=True, baseline=Baseline(CommandResult(1)))
GREEN = replace(RED, replayed=Replayed((CommandResult(0),)))


def found(*codes):
    return replace(GREEN, measures=True, reasons=tuple(Finding(code, "") for code in codes))


@pytest.mark.parametrize(("gate", "code"), [(gate.name, code) for gate in GATES for code in gate.reasons])
def test_each_reason_breaks_its_own_gate_and_has_a_next_step(gate, code):
    verdict = decide(DRAFT, found(code))
    converts = code in (
        "still_red",
        "no_change",
        "agent_gave_up",
        "expectations_changed",
        "goal_missed",
        "too_noisy",
    )
    assert (verdict.verdict, verdict.status) == (("convert", "fail") if converts else ("kill", "kill"))
    assert is_killed(found(code)) is not converts
    assert [each.name for each in verdict.gates if each.state == "broken"] == [gate]
    assert verdict.next_step and "{" not in verdict.next_step


def test_a_kill_outranks_a_convert_and_reasons_come_once_in_the_order_of_the_gates():
    verdict = decide(DRAFT, found("regression", "still_red", "cancelled", "regression"))
    assert verdict.verdict == "kill"
    assert [reason.code for reason in verdict.reasons] == ["cancelled", "still_red", "regression"]


def test_a_ship_says_which_gates_ran():
    verdict = decide(DRAFT, GREEN)
    assert (verdict.verdict, verdict.status) == ("ship", "pass")
    assert [gate.name for gate in verdict.gates] == [gate.name for gate in GATES if gate.name != "measure"]
    ran = [gate.name for gate in verdict.gates if gate.state != "not_run"]
    assert ran == ["one_claim", "witnesses", "scope", "red_to_green"]


@pytest.mark.parametrize("facts", [Facts(), RED])
def test_nothing_ships_without_a_replay(facts):
    with pytest.raises(ValueError, match="replay"):
        decide(DRAFT, facts)


def test_work_by_hand_is_not_told_to_rerun_an_agent():
    assert "remote-spike seal" in decide(replace(DRAFT, target=None), found("out_of_scope")).next_step


def test_a_replay_that_ran_out_of_time_still_reports_a_rewritten_witness():
    facts = replace(RED, replayed=Replayed((), rewritten=("oracle.json",), out_of_time=True))
    assert decide(DRAFT, facts).codes == {"witness_changed", "timebox_exceeded"}
