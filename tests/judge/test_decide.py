from dataclasses import replace

import pytest

from remote_spike.judge.decide import Check, by_gate, decide, is_killed
from remote_spike.model.verdict import GATES, Finding, Verdict

TEXTS = dict.fromkeys(("spike", "claim", "falsify_cmd", "seal", "directory", "created"), "")
DRAFT = Verdict(run="r1", target="local", budget_seconds=60, **TEXTS)
REPLAYED = Check("red_to_green")


def found(*codes):
    return Check("", tuple(Finding(code, "") for code in codes))


@pytest.mark.parametrize(("gate", "code"), [(gate, code) for gate in GATES for code in GATES[gate]])
def test_each_reason_breaks_its_own_gate_and_has_a_next_step(gate, code):
    verdict = decide(DRAFT, [REPLAYED, found(code)])
    converts = code in ("still_red", "no_change", "agent_gave_up")
    assert (verdict.verdict, verdict.status) == (("convert", "fail") if converts else ("kill", "kill"))
    assert is_killed([found(code)]) is not converts
    assert [each.name for each in verdict.gates if each.state == "broken"] == [gate]
    assert verdict.next_step and "{" not in verdict.next_step


def test_a_kill_outranks_a_convert_and_reasons_come_once_in_the_order_of_the_gates():
    verdict = decide(DRAFT, [found("regression", "still_red"), found("cancelled", "regression")])
    assert verdict.verdict == "kill"
    assert [reason.code for reason in verdict.reasons] == ["cancelled", "still_red", "regression"]


def test_a_ship_says_which_gates_ran():
    verdict = decide(DRAFT, [REPLAYED, *by_gate([], "scope"), Check("holdout", detail="none", ran=False)])
    assert (verdict.verdict, verdict.status) == ("ship", "pass")
    assert [gate.name for gate in verdict.gates] == list(GATES)
    assert [gate.name for gate in verdict.gates if gate.state != "not_run"] == ["scope", "red_to_green"]


@pytest.mark.parametrize("checks", [[], [Check("scope")], [Check("red_to_green", ran=False)]])
def test_nothing_ships_without_a_replay(checks):
    with pytest.raises(ValueError, match="replay"):
        decide(DRAFT, checks)


def test_work_by_hand_is_not_told_to_rerun_an_agent():
    assert "remote-spike seal" in decide(replace(DRAFT, target=None), [found("out_of_scope")]).next_step
