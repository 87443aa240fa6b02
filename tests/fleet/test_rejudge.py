import subprocess
from pathlib import Path

import pytest

from tests.fleet.scripted import CHEAT, stored
from tests.support.cli import BUGGY, FIXED, HONEST, committed, contents, git, make_spike, write_files

LONG = '"""Money."""\n\nCURRENCY = "EUR"\n\n\n' + BUGGY
SED = "sed -i 's/abs(sum(cents))/sum(cents)/' app/total.py"
# A fix that works only where a variable is set.
NEEDS_MODE = f"{HONEST}; printf 'import os\\nos.environ[\"MODE\"]\\n' >> app/total.py"


def add(spike, line):
    with (spike / "HYPOTHESIS.md").open("a") as file:
        file.write(f"{line}\n")


def verifies(cli, run, checkout):
    assert cli("bundle", run, "-o", checkout.parent / "bundle").code == 0
    return cli("verify", checkout.parent / "bundle", checkout).code == 0


def test_a_mended_home_gives_a_new_run_and_the_first_verdict_stands(cli, tmp_path):
    spike = make_spike(tmp_path / "spike")
    first = cli.run("local", spike, NEEDS_MODE).json
    add(spike, "test_env: MODE=plain")

    second = cli("rejudge", "--json", cwd=spike).json

    assert (first["verdict"], second["verdict"]) == ("convert", "ship")
    assert second["rejudge_of"] == first["run"]
    for key in ("agent", "target", "elapsed_seconds", "clock", "patch"):
        assert second[key] == first[key]
    assert stored(cli) == [first, second]
    assert verifies(cli, second["run"], spike)


@pytest.mark.slow
def test_a_broken_rule_stays_broken_even_if_the_tree_comes_to_match(cli, tmp_path):
    spike = make_spike(tmp_path / "spike")
    oracle = '[{"input": [1, -3], "expected": -2}]'
    cli.run("local", spike, f"{HONEST}; echo '{oracle}' > fixtures/oracle.json")

    assert cli("rejudge", "--json", cwd=spike).codes == ["witness_changed"]
    write_files(spike, {"fixtures/oracle.json": oracle + "\n"})
    assert cli("rejudge", "--current", "--json", cwd=spike).codes == ["witness_changed"]
    assert cli("rejudge", "--current", "--json", cwd=spike).codes == ["witness_changed"]
    assert cli("rejudge", "--json", cwd=spike).codes == ["witness_changed"]

    add(spike, "max_minutes: 600")
    refused = cli("rejudge", "--json", cwd=spike)
    assert (refused.error, "changed max_minutes" in refused.err) == ("rules_changed", True)


@pytest.mark.slow
def test_a_try_for_luck_is_refused_from_any_run_of_the_same_work(cli, tmp_path):
    hidden = {"tests/test_hidden.py": "import os\n\nassert 'STRICT' not in os.environ\n"}
    keys = {"holdout_paths": "tests/test_hidden.py", "holdout_cmd": "python tests/test_hidden.py"}
    spike = make_spike(tmp_path / "spike", hidden, **keys)
    first = cli.run("local", spike, HONEST).json["run"]
    add(spike, "test_env: STRICT=1")
    second = cli("rejudge", first, "--json")
    assert second.codes == ["holdout_failed"]

    for run in (first, second.json["run"]):
        assert cli("rejudge", run, "--json").error == "not_rejudgeable"


@pytest.mark.slow
def test_what_cannot_be_judged_again_is_refused_and_stores_nothing(cli, tmp_path):
    spike = make_spike(tmp_path / "spike")
    idle, cheat = (cli.run("local", spike, agent).json["run"] for agent in ("true", CHEAT))
    assert cli("rejudge", idle, "--json").error == "no_patch"

    add(spike, "service_cmd: no-such-server")
    assert cli("rejudge", cheat, "--json").error == "baseline_broken"

    cli("gc", "--older-than", 0)
    for flags in ([], ["--current"]):
        assert cli("rejudge", cheat, *flags, "--json").error == "seal_freed"
    assert len(stored(cli)) == 2


@pytest.mark.slow
def test_current_follows_main_before_and_after_the_patch_is_on_a_branch(cli, tmp_path):
    spike = committed(make_spike(tmp_path / "spike", {"app/total.py": LONG}))
    main = git(spike, "branch", "--show-current").strip()
    first = cli.run("local", spike, SED).json["run"]

    write_files(spike, {"app/total.py": LONG.replace("abs(sum(cents))", "abs(sum(cents, 0))")})
    before, conflict = contents(spike), cli("rejudge", "--current", "--json", cwd=spike)
    assert (conflict.error, "app/total.py" in conflict.err) == ("patch_conflict", True)
    assert (contents(spike), len(stored(cli))) == (before, 1)

    write_files(spike, {"app/total.py": LONG.replace("EUR", "CHF")})
    git(spike, "commit", "-qam", "Move")
    second = cli("rejudge", "--current", "--json", cwd=spike).json
    assert (second["verdict"], second["rejudge_of"]) == ("ship", first)
    assert cli("apply", "--branch", "fix", cwd=spike).code == 0
    assert verifies(cli, second["run"], spike)

    git(spike, "switch", "-q", main)
    write_files(spike, {"app/other.py": "VALUE = 2\n"})
    git(spike, "commit", "-qam", "Move again")
    git(spike, "rebase", "-q", main, "fix")
    assert not verifies(cli, second["run"], spike)
    third = cli("rejudge", "--current", "--json", cwd=spike).json
    assert verifies(cli, third["run"], spike)
    assert (spike / "app/total.py").read_text().endswith('"CHF"\n\n\n' + FIXED)


@pytest.mark.slow
def test_an_overrun_is_replayed_and_stays_a_kill(cli, tmp_path):
    spike = make_spike(tmp_path / "spike", max_minutes="3s")
    late = cli.run("local", spike, f"{HONEST}; sleep 60")

    for judged in (late, cli("rejudge", "--current", "--json", cwd=spike)):
        assert judged.codes == ["timebox_exceeded"]
        assert "late_but_green" in [note["code"] for note in judged.json["notes"]]
        assert "--continue" in judged.json["next_step"]

    hanging = cli.run("local", spike, "echo 'import time; time.sleep(900)' >> app/total.py")
    assert hanging.codes == ["timebox_exceeded"]
    assert hanging.json["notes"][0]["code"] == "late_and_failing"


@pytest.mark.slow
def test_the_last_releases_runs_are_judged_again_and_continued(cli, tmp_path):
    archive = Path(__file__).parents[1] / "formats/stored/format-1.tar.gz"
    subprocess.run(["tar", "-xzf", archive, "-C", tmp_path], check=True)
    _, kill, ship, _ = stored(cli)

    again = cli("rejudge", ship["run"], "--json").json
    assert (again["verdict"], again["seal"], again["patch"]) == ("ship", ship["seal"], ship["patch"])
    assert verifies(cli, again["run"], tmp_path / "spike")
    assert cli("rejudge", kill["run"], "--json").json["verdict"] == "kill"
    continued = cli("rerun", ship["run"], "--continue", "--agent-cmd", "true", "--json")
    assert continued.json["verdict"] == "ship"
