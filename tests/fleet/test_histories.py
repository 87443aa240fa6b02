import pytest

from tests.fleet.scripted import CHEAT, LEARNS
from tests.support.cli import FIXED, HONEST, TEST, make_spike, write_files


def plan_for_tonight(cli):
    found = cli("nightly", "--dry-run", "--json").json
    return [each["claim"] for each in found["would_rerun"]], [each["code"] for each in found["left"]]


@pytest.mark.slow
def test_a_new_claim_in_the_same_file_has_a_history_of_its_own(cli, tmp_path):
    spike = make_spike(tmp_path / "spike", claim="The old claim.")
    old = cli.run("local", spike, LEARNS).json["run"]
    cli.run("local", make_spike(spike, claim="The new claim."), HONEST)

    assert "Earlier tries" not in cli("report", cwd=spike).out
    assert plan_for_tonight(cli) == (["The old claim."], [])
    listed = cli("list", cwd=spike).out
    assert listed.index("The new claim.") < listed.index("The old claim.")

    assert cli("dismiss", old, "--json").json["claim"] == "The old claim."
    assert plan_for_tonight(cli) == ([], [])
    assert "witness_changed, dismissed" in cli("list", cwd=spike).out
    cli("rerun", old, "--agent-cmd", CHEAT)
    assert plan_for_tonight(cli) == (["The old claim."], [])


@pytest.mark.slow
def test_a_night_spends_no_agent_on_what_was_fixed_by_hand_or_deleted(cli, tmp_path):
    spike = make_spike(tmp_path / "spike")
    cli.run("local", spike, CHEAT)
    write_files(
        spike, {"tests/test_total.py": TEST.replace("    def test_or", "    @unittest.skip\n    def test_or")}
    )
    assert plan_for_tonight(cli)[1] == []

    write_files(spike, {"tests/test_total.py": TEST, "app/total.py": FIXED})
    night = cli("nightly", "--json").json
    assert (night["reruns"], [each["code"] for each in night["left"]]) == ([], ["already_green"])

    (spike / "HYPOTHESIS.md").unlink()
    assert plan_for_tonight(cli) == ([], ["no_spike_file"])


@pytest.mark.slow
def test_a_bare_command_lists_the_spikes_that_it_could_mean(cli, tmp_path):
    top = make_spike(tmp_path / "top")
    write_files(top, {"spikes/a.md": (top / "HYPOTHESIS.md").read_text()})
    runs = {
        name: cli("seal", name, "--json", cwd=top).json["run"] for name in ("HYPOTHESIS.md", "spikes/a.md")
    }

    bare = cli("show", "--json", cwd=top)
    assert bare.error == "ambiguous_spike"
    assert all(run in bare.err for run in runs.values())
    for reference, file in (("a", "spikes/a.md"), *((name, name) for name in runs)):
        assert cli("show", reference, "--json", cwd=top).json["run"] == runs[file]

    (top / "HYPOTHESIS.md").unlink()
    assert cli("show", "--json", cwd=top).json["run"] == runs["spikes/a.md"]
