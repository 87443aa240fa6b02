"""Scripted agents that are told what is wrong, between rounds or by `spike-check`."""

import pytest

from tests.agents.leaks import holders
from tests.agents.scripted import WRONG, by_round, claude_says, prints, stand_in, told
from tests.support.cli import HONEST, commit_all, make_spike, on, wait_for

slow = pytest.mark.slow
BREAKS = "echo 'VALUE = 4242' > app/other.py"
MENDS = "echo 'VALUE = 1' > app/other.py"
NEIGHBOURS = {
    "tests/test_other.py": "import unittest\nfrom app.other import VALUE\n\n"
    "class Other(unittest.TestCase):\n    def test_value(self):\n        self.assertEqual(VALUE, 1)\n",
    "tests/test_old.py": "import unittest\n\n"
    "class Old(unittest.TestCase):\n    def test_long_red(self):\n        self.fail()\n",
}
TWO_KEYS = {"allowed_paths": None}
STATED = {"allowed_paths": None, "regression_cmd": "python -m unittest tests.test_other tests.test_old"}


def note_codes(result):
    return [note["code"] for note in result.json["notes"]]


@pytest.mark.parametrize(
    ("keys", "first", "second"),
    [
        pytest.param({}, WRONG, f"{told('7003 != 3')}; {HONEST}", id="red", marks=slow),
        pytest.param(
            TWO_KEYS,
            f"{HONEST}; {BREAKS}",
            f"{told('test_value', '4242 != 1', never=['test_long_red'])}; {MENDS}",
            id="neighbour",
        ),
        pytest.param(
            STATED, f"{HONEST}; {BREAKS}", f"{told('test_value')}; {MENDS}", id="stated", marks=slow
        ),
        pytest.param(
            {},
            f"{HONEST}; {BREAKS}",
            f"{told('app/other.py is out of scope')}; sed -n 's/.*Put it back: //p' $SPIKE_PROMPT_FILE | sh",
            id="scope",
            marks=slow,
        ),
        pytest.param(
            TWO_KEYS,
            "sed -i 's/case\\[\"expected\"\\]/250/' tests/test_total.py",
            f"{told('250 != -250', 'will be set aside')}; {HONEST}",
            id="rewritten test",
            marks=slow,
        ),
    ],
)
def test_an_agent_that_mends_what_it_is_told_ships_with_home_away(cli, host, tmp_path, keys, first, second):
    commit_all(spike := make_spike(tmp_path / "spike", NEIGHBOURS, **keys))
    run = cli.run(host, spike, by_round(first, second), "--rounds", 3, "--detach").json["run"]
    journal = host.home / f".remote-spike/jobs/{run}/logs/work.journal"
    wait_for(lambda: journal.exists() and '"ended"' in journal.read_text())

    result = cli("attach", "--json", cwd=spike)

    assert (result.code, result.json["rounds"]) == (0, 2), cli("logs", cwd=spike).out
    assert result.json["changed"] == ["app/total.py"]


@slow
@pytest.mark.parametrize(
    ("agent", "rounds", "codes"),
    [
        ("true", 1, ["no_change"]),
        (WRONG, 2, ["still_red"]),
        (
            by_round(WRONG, f"{WRONG}; echo '#' >> app/total.py; echo No > $SPIKE_GIVE_UP_FILE"),
            2,
            ["agent_gave_up"],
        ),
        ("echo '#' >> app/total.py", 4, ["still_red"]),
        (by_round(f"{WRONG}; kill -9 $$", HONEST), 2, []),
    ],
    ids=["no change", "the same again", "gives up", "to the last", "killed once"],
)
def test_when_the_rounds_end(cli, spike, agent, rounds, codes):
    cli.state.mkdir()
    (cli.state / "config.toml").write_text("rounds = 4\n")
    result = cli.run("local", spike, agent)
    assert (result.json["rounds"], result.codes) == (rounds, codes)


@pytest.mark.parametrize("service", [None, pytest.param("true", marks=slow)])
def test_an_edit_made_while_spike_check_runs_is_kept(cli, tmp_path, service):
    waits = "touch $SPIKE_SCRATCH/testing; until [ -e $SPIKE_SCRATCH/edited ]; do sleep 0.05; done"
    files = {
        "rates.csv": "vat,19\n",
        "old.txt": "",
        "test.sh": f'[ -z "$SLOWLY" ] || {{ {waits}; }}\ngrep 20 *.csv\n',
    }
    spike = make_spike(tmp_path / "spike", files, falsify_cmd="sh test.sh", service_cmd=service, **TWO_KEYS)
    agent = """SLOWLY=1 spike-check & until [ -e $SPIKE_SCRATCH/testing ]; do sleep 0.05; done
        echo vat,20 > rates.csv; echo {} > app/new.json; rm old.txt; touch $SPIKE_SCRATCH/edited; wait"""
    result = cli.run("local", spike, agent)
    assert (result.code, result.json["changed"]) == (0, ["app/new.json", "old.txt", "rates.csv"])


def test_the_host_runs_no_stale_bytecode(cli, tmp_path):
    """The fix keeps the size and the date of a file that has been compiled."""
    agent = """sed -i 's/abs(sum/int(sum/; s/int/abs/' app/total.py; python -c 'import app.total'
        cp -p app/total.py $SPIKE_SCRATCH/old; sed -i 's/abs/int/' app/total.py
        ls app/__pycache__ && touch -r $SPIKE_SCRATCH/old app/total.py"""
    result = cli.run("local", make_spike(tmp_path / "spike"), agent, env={"PYTHONDONTWRITEBYTECODE": ""})
    assert "total.cpython" in cli("logs", result.json["run"], "--step", "agent").out
    assert (result.code, "host_red" in note_codes(result)) == (0, False)


def test_gc_during_a_round_leaves_the_check_its_sealed_files(cli, tmp_path):
    spike = make_spike(tmp_path / "spike", NEIGHBOURS, **TWO_KEYS)
    first = f"{HONEST}; {BREAKS}; REMOTE_SPIKE_HOME={cli.state} remote-spike gc local --older-than 0"
    second = f"{told('passed before your changes', never=['test_long_red'])}; {MENDS}"
    result = cli.run("local", spike, by_round(first, second), "--rounds", 2)
    assert (result.code, result.json["rounds"]) == (0, 2)
    assert cli("gc", "local").code == 0 and not list(cli.state.glob("local/cache/*"))


@slow
def test_the_work_of_a_cut_round_is_replayed_and_can_be_continued(cli, tmp_path):
    spike = make_spike(tmp_path / "spike", max_minutes="12s")
    result = cli.run("local", spike, by_round(WRONG, f"{HONEST}; sleep 600"), "--rounds", 2)
    assert result.codes == ["still_red"] and {"round_dropped", "late_but_green"} <= set(note_codes(result))
    assert "--continue" in result.json["next_step"]
    assert "+    return sum(cents)" in cli("diff", "--set-aside", cwd=spike).out
    assert cli("rerun", "--continue", "--agent-cmd", "true", cwd=spike).code == 0


@slow
def test_a_round_that_the_deadline_cuts_is_dropped(cli, tmp_path):
    spike = make_spike(tmp_path / "spike", max_minutes="12s")
    agent = by_round(f"{WRONG}; echo First.", f"{HONEST}; {BREAKS}; echo Second.; sleep 600")

    result = cli.run("local", spike, agent, "--rounds", 2)

    assert (result.codes, result.json["rounds"], result.json["agent_said"]) == (["still_red"], 2, "First.")
    assert {"round_dropped", "late_and_failing"} <= set(note_codes(result))
    assert "4242" in cli("diff", "--set-aside", cwd=spike).out
    assert "7000" in cli("diff", cwd=spike).out


@slow
def test_a_named_agent_gets_rounds_and_its_running_total_is_counted_once(cli, fresh_host, spike):
    def ends(cost):
        begins = {"type": "system", "subtype": "init", "session_id": "talk-0001"}
        return prints(begins, claude_says("Hm."), {"type": "result", "total_cost_usd": cost})

    second = f'[ "$SPIKE_RESUME" = talk-0001 ] && grep -q 7003 && {HONEST}; {ends(0.75)}'
    stand_in(fresh_host, "claude", by_round(f"{WRONG}; {ends(0.5)}", second))

    result = cli("run", *on(fresh_host), spike, "--json")

    assert (result.code, result.json["rounds"], result.json["usage"]["cost_usd"]) == (0, 2, 0.75)
    assert "round 2" in result.err


def test_spike_check_names_what_is_wrong_and_leaves_the_agent_and_its_tree_alone(cli, tmp_path):
    writes = "import os\nassert 'MY_TOKEN' not in os.environ\nopen('app/made.bin', 'w').close()\n"
    files = {**NEIGHBOURS, "tests/test_writes.py": writes, ".gitignore": "out/\n"}
    spike = make_spike(tmp_path / "spike", files)
    agent = f"""sleep 600 & mkdir out; touch out/ignored.py; {BREAKS}
        spike-check; echo "first $?"; {HONEST}; {MENDS}
        spike-check; echo "second $?"; kill $! && echo alive"""

    result = cli.run("local", spike, agent, "--env", "MY_TOKEN", env={"MY_TOKEN": "tok-51c9e0aa7d2b"})

    first, second = cli("logs", "--step", "agent", cwd=spike).out.split("first 1\n")
    assert ("app/other.py is out of scope" in first, "250 != -250" in first) == (True, True)
    assert "ignored.py" not in first
    assert second.startswith("Nothing is wrong.") and second.endswith("second 0\nalive\n")
    assert (result.code, result.json["rounds"], result.json["changed"]) == (0, 1, ["app/total.py"])


@slow
def test_a_neighbour_is_found_where_the_tests_import_the_workspace_by_its_full_path(cli, host, tmp_path):
    """As they do after an editable install."""
    test = "import sys, unittest\nsys.path.append(open('where').read().strip())\nfrom far import VALUE\n"
    test += "class Far(unittest.TestCase):\n    def test_far(self):\n        self.assertEqual(VALUE, 1)\n"
    files = {"src/far.py": "VALUE = 1\n", "tests/test_far.py": test, "where": "src\n"}
    spike = make_spike(tmp_path / "spike", files, setup_cmd='echo "$PWD/src" > where', **TWO_KEYS)
    first, second = (
        f"{HONEST}; echo 'VALUE = 2' > src/far.py",
        f"{told('test_far')}; echo 'VALUE = 1' > src/far.py",
    )
    result = cli.run(host, spike, by_round(first, second), "--rounds", 2)
    assert (result.code, result.json["rounds"]) == (0, 2)


@slow
def test_nothing_on_the_host_names_a_held_out_test_but_the_spike_file(cli, fresh_host, tmp_path):
    files = {"hidden/test_veiled.py": NEIGHBOURS["tests/test_other.py"], "keys/shrouded.pem": "x"}
    keys = {"holdout_paths": "hidden/", "holdout_cmd": "python -m unittest hidden/test_v*d.py", **TWO_KEYS}
    commit_all(spike := make_spike(tmp_path / "spike", files, **keys))
    (spike / ".git/info/exclude").write_text("test_veiled.py\nshrouded.pem\n*.junk\n")
    agent = by_round(WRONG, f"{told(never=['hidden', 'held'])}; {HONEST}; {BREAKS}")

    result = cli.run(fresh_host, spike, agent, "--rounds", 3, "--keep")

    assert (result.codes, result.json["rounds"]) == (["holdout_failed"], 2)
    assert holders("junk", fresh_host.home)
    assert not holders("veiled", fresh_host.home) + holders("shrouded", fresh_host.home)


@slow
def test_an_agent_is_idle_only_once_it_neither_prints_nor_writes(cli, spike):
    busy = "for n in 1 2 3 4 5; do sleep 0.5; {}; done"
    agent = f"{busy.format('printf .')}; {busy.format('date > $SPIKE_SCRATCH/x')}; {HONEST}; sleep 600"
    result = cli.run("local", spike, agent, "--idle", "2s")
    assert (result.code, "agent_idle" in note_codes(result)) == (0, True)


@pytest.mark.parametrize("flags", [["--idle", "soon"], ["--rounds", "0"], ["--detach", "--notify", "cat"]])
def test_a_bad_flag_is_refused(cli, spike, flags):
    assert cli.run("local", spike, "true", *flags).error == "usage"
