from dataclasses import replace

import pytest

from remote_spike.fleet.rerun import what_to_tell
from remote_spike.model.seal import Seal
from remote_spike.model.spike import Spike
from remote_spike.model.verdict import Finding, Verdict
from remote_spike.portable.changes import Entry
from tests.fleet.scripted import CHEAT, LEARNS, gated, stored
from tests.support.cli import HONEST, contents, make_spike


def test_a_rerun_has_the_same_seal_a_clean_workspace_and_the_reason(cli, host, tmp_path):
    spike = make_spike(tmp_path / "spike")
    first = cli.run(host, spike, f"test ! -e litter && touch litter && {LEARNS}").json
    (spike / "app/other.py").write_text("VALUE = 2\n")
    before = contents(spike)
    agent = f"test ! -e litter && grep -q 1 app/other.py && {LEARNS}"

    second = cli("rerun", "--agent-cmd", agent, "--json", cwd=spike)

    assert (first["verdict"], second.json["verdict"], second.code) == ("kill", "ship", 0)
    assert (second.json["seal"], second.json["rerun_of"]) == (first["seal"], first["run"])
    assert second.json["target"] == host.target
    assert "changed since the seal: app/other.py." in second.err
    assert contents(spike) == before


@pytest.mark.slow
def test_a_rerun_can_move_and_a_bad_target_leaves_no_run(cli, host, tmp_path):
    first = cli.run(host, make_spike(tmp_path / "spike"), LEARNS).json["run"]
    assert cli("rerun", first, "--on", "ssh://", "--json").error == "bad_target"
    assert len(stored(cli)) == 1

    moved = cli("rerun", first, "--on", "local", "--json")

    assert (moved.json["verdict"], moved.json["target"]) == ("ship", "local")
    assert "since the seal" not in moved.err


@pytest.mark.slow
def test_what_cannot_be_rerun_is_refused(cli, tmp_path):
    spike, gate = make_spike(tmp_path / "spike"), tmp_path / "gate"
    run = cli.run("local", spike, gated(gate, CHEAT), "--detach").json["run"]
    assert cli("rerun", run, "--json").error == "no_verdict"
    gate.touch()
    assert cli("attach", run).code == 3

    (cli.state / "runs" / run / "seal.json").write_text("{}")
    assert cli("rerun", run, "--json").error == "seal_damaged"


@pytest.mark.slow
def test_work_by_hand_needs_a_host(cli, tmp_path):
    spike = make_spike(tmp_path / "spike")
    cli("seal", spike)
    cli("judge", "--tree", ".", cwd=spike)

    assert cli("rerun", "--json", cwd=spike).error == "no_host"
    assert cli("rerun", "--on", "local", "--agent-cmd", HONEST, cwd=spike).code == 0


def test_the_agent_hears_nothing_of_held_out_tests_or_of_home():
    seal = Seal(Spike("c", "f", "id"), "spike.md", (), holdout=(Entry("tests/secret.py", "file", 0, ""),))
    reasons = (
        Finding("holdout_failed", "1 held-out test did not pass."),
        Finding("witness_changed", "tests/secret.py was written to while the tests ran"),
        Finding("host_lost", "No key in /home/me/.ssh"),
        Finding("out_of_scope", "app/other.py"),
    )
    blank = dict.fromkeys(("run", "spike", "claim", "falsify_cmd", "seal", "directory", "created"), "")
    kill = Verdict(**blank, budget_seconds=1, verdict="kill", reasons=reasons)

    told = what_to_tell(kill, seal)

    assert [reason.code for reason in told] == ["host_lost", "out_of_scope"]
    assert "/home/me" not in str(told)
    assert what_to_tell(replace(kill, verdict="convert"), seal) == []
