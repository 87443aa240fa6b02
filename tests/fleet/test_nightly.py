import json
import shlex
import shutil
from pathlib import Path

import pytest

from remote_spike.store import documents
from tests.fleet.scripted import CHEAT, LEARNS, as_cron_would, at_work, gated, states, stored
from tests.support.cli import HONEST, make_spike, on, wait_for, write_files, write_programs
from tests.support.ssh import SshServer


@pytest.fixture
def own_host(tmp_path):
    with SshServer(tmp_path / "host") as server:
        yield server


def night(cli, *flags):
    result = as_cron_would(cli, "nightly", "--json", *flags)
    assert result.code == 0, result
    return result.json


@pytest.mark.slow
def test_a_run_lost_to_a_wiped_host_is_settled_rerun_and_ships(cli, own_host, tmp_path):
    gate, inbox = own_host.home / "gate", tmp_path / "inbox"
    agent = f'if grep -q host_lost "$SPIKE_PROMPT_FILE"; then {HONEST}; else {gated(gate)}; fi'
    first = cli.run(own_host, make_spike(tmp_path / "spike"), agent, "--detach").json
    wait_for(lambda: at_work(gate))
    shutil.rmtree(own_host.home / ".remote-spike")

    done = night(cli, "--notify", f"tee {shlex.quote(str(inbox))}")

    assert (states(done["uncollected"]), states(done["reruns"])) == (["kill"], ["ship"])
    lost, again = stored(cli)
    assert lost["reasons"][0]["code"] == "host_lost"
    assert (again["rerun_of"], again["seal"]) == (first["run"], first["seal"])
    assert inbox.read_text() == Path(done["digest"]).read_text()
    assert "\n1 ship.\n" in inbox.read_text()
    assert "Nothing to do." in as_cron_would(cli, "nightly").out
    assert len(stored(cli)) == 2


@pytest.mark.slow
def test_a_cheat_gets_one_try_a_night_until_the_limit(cli, host, tmp_path):
    spike = make_spike(tmp_path / "spike")
    cli.run(host, spike, CHEAT)

    assert len(night(cli, "--dry-run")["would_rerun"]) == len(stored(cli)) == 1
    nights = [night(cli) for _ in range(3)]

    assert [states(each["reruns"]) for each in nights] == [["kill"], ["kill"], []]
    assert [[left["code"] for left in each["left"]] for each in nights] == [[], *[["attempt_limit"]] * 2]
    assert "remote-spike rerun" not in Path(nights[1]["digest"]).read_text()
    assert len(night(cli, "--dry-run", "--max-attempts", 4)["would_rerun"]) == 1
    (spike / "app/other.py").write_text("VALUE = 2\n")
    cli.run(host, spike, CHEAT)
    assert len(night(cli, "--dry-run")["would_rerun"]) == 1, "a new seal has attempts of its own"


def test_two_at_once_do_the_work_once(cli, tmp_path):
    gate = tmp_path / "gate"
    cli.run("local", make_spike(tmp_path / "spike"), LEARNS.replace(HONEST, gated(gate)))
    both = [cli.start("nightly", "--json") for _ in range(2)]
    wait_for(lambda: at_work(gate) and any(process.poll() is not None for process in both))
    gate.touch()

    results = [cli.finish(process) for process in both]

    assert sorted((each.code, each.json["busy"]) for each in results) == [(0, False), (0, True)]
    assert [run["verdict"] for run in stored(cli)] == ["kill", "ship"]


@pytest.mark.slow
def test_a_dead_host_costs_no_attempt_and_stops_nobody_else(cli, own_host, tmp_path):
    cli.run(own_host, make_spike(tmp_path / "a", id="same"), LEARNS)
    cli.run("local", make_spike(tmp_path / "b", id="same"), LEARNS)
    own_host.stop()

    done = night(cli, "--max-attempts", 2)

    assert states(done["reruns"]) == ["not started", "ship"]
    assert done["hosts"][0]["error"]["code"] == "host_unreachable"
    assert states(night(cli, "--max-attempts", 2, "--on", "local")["reruns"]) == ["ship"]


@pytest.mark.slow
def test_work_that_may_be_going_on_is_neither_awaited_nor_killed(cli, own_host, tmp_path):
    gate = own_host.home / "gate"
    cli.run(own_host, make_spike(tmp_path / "spike"), gated(gate), "--detach")

    assert states(night(cli)["uncollected"]) == ["still running"]
    own_host.stop()
    assert states(night(cli)["uncollected"]) == ["not collected"]
    own_host.start()
    gate.touch()
    assert wait_for(lambda: states(night(cli)["uncollected"]) == ["ship"])


@pytest.mark.slow
def test_past_the_deadline_a_silent_host_is_lost_but_one_that_refuses_the_key_is_not(cli, own_host, tmp_path):
    run = cli.run(own_host, make_spike(tmp_path / "spike", max_minutes="2s"), HONEST, "--detach").json["run"]
    wait_for(lambda: cli("status", run, "--json").json["seconds_left"] == 0)
    own_host.authorized_keys.write_text("")

    (refused,) = night(cli)["uncollected"]
    assert (refused["state"], refused["error"]["code"]) == ("not collected", "auth_failed")

    own_host.stop()
    done = night(cli)
    assert [reason["code"] for reason in done["uncollected"][0]["verdict"]["reasons"]] == ["host_lost"]
    assert states(done["reruns"]) == ["not started"]


@pytest.mark.slow
def test_what_is_left_alone(cli, tmp_path):
    held_out = {"tests/test_more.py": "from app.total import total\nassert total([-1]) == 7\n"}
    keys = {"holdout_paths": "tests/test_more.py", "holdout_cmd": "python -m tests.test_more"}
    assert cli.run("local", make_spike(tmp_path / "luck", held_out, **keys), HONEST).codes == [
        "holdout_failed"
    ]
    assert cli.run("local", make_spike(tmp_path / "convert"), "true").code == 1
    assert cli.run("local", make_spike(tmp_path / "mended"), CHEAT).code == 3
    assert cli.run("local", tmp_path / "mended", HONEST).code == 0
    assert cli.run("local", make_spike(tmp_path / "gone"), CHEAT).code == 3
    shutil.rmtree(tmp_path / "gone")
    cli.run("local", make_spike(tmp_path / "cancelled"), "sleep 60", "--detach")
    assert cli("cancel", cwd=tmp_path / "cancelled").code == 3
    cli("seal", make_spike(tmp_path / "hand"))
    (tmp_path / "hand/fixtures/oracle.json").write_text("[]")
    assert cli("judge", "--tree", ".", cwd=tmp_path / "hand").code == 3
    cli("seal", make_spike(tmp_path / "open"))
    assert cli("demo").code == 0

    done = night(cli)

    assert done["reruns"] == done["uncollected"] == []
    assert [left["code"] for left in done["left"]] == ["holdout_failed", "no_directory"]


@pytest.mark.slow
def test_a_run_that_is_being_prepared_is_not_disturbed(cli, host, tmp_path):
    gate = host.home / f"{tmp_path.name}-gate"
    spike = make_spike(tmp_path / "spike")
    cli.run(host, spike, CHEAT)
    make_spike(spike, setup_cmd=gated(gate, "true"))
    live = cli.start("run", *on(host), spike, "--agent-cmd", HONEST)
    wait_for(lambda: at_work(gate))

    done = night(cli)
    gate.touch()

    assert done["reruns"] == done["uncollected"] == done["left"] == []
    assert cli.finish(live).code == 0


@pytest.mark.slow
def test_a_forwarded_variable_comes_from_the_env_file_and_is_never_stored(cli, host, tmp_path):
    secret, keys = "value-of-the-night-key", tmp_path / "keys"
    agent = f'test -n "$NIGHT_KEY" && {LEARNS}'
    cli.run(host, make_spike(tmp_path / "spike"), agent, "--env", "NIGHT_KEY", env={"NIGHT_KEY": secret})
    keys.write_text(f"# for the agent\nexport NIGHT_KEY='{secret}'\n")

    (without,) = night(cli)["reruns"]
    assert without["state"] == "not started" and "NIGHT_KEY" in without["error"]["detail"]
    assert "--env-file" in without["remarks"][1]
    assert states(night(cli, "--env-file", keys)["reruns"]) == ["ship"]
    assert not [
        path for path in cli.state.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()
    ]

    keys.write_text(f"{secret}\n")
    refused = cli("nightly", "--env-file", keys, "--json")
    assert refused.error == "bad_env_file" and secret not in refused.out + refused.err


@pytest.mark.slow
def test_an_agents_file_name_stays_text_in_the_digest(cli, tmp_path):
    cli.run("local", make_spike(tmp_path / "spike"), "touch '`![x](y)\n# z'")

    write_files(tmp_path / "spike", {"moved.txt": ""})

    result = cli("nightly", "--notify", "exit 7")

    assert "; `remote-spike run` would seal afresh" in result.out
    (line,) = [line for line in result.out.splitlines() if "![x](y)" in line]
    assert line.startswith("  - out_of_scope: `` ") and line.endswith(" ``") and "# z" in line
    assert result.code == 2 and "exited 7" in result.err


@pytest.mark.slow
def test_a_night_runs_the_tests_with_the_path_that_the_user_had(cli, host, tmp_path):
    tool = host.home / tmp_path.name / "bin/check"
    write_programs(tool.parent, {tool.name: "#!/bin/sh\nexec python3 -m unittest\n"})
    spike = make_spike(
        tmp_path / "spike", falsify_cmd=f'if [ "$HOME" = {host.home} ]; then {tool}; else check; fi'
    )
    assert (
        cli.run(host, spike, LEARNS, "--no-sandbox", env={"PATH": f"{tool.parent}:{cli.env['PATH']}"}).code
        == 3
    )

    assert states(night(cli)["reruns"]) == ["ship"]


@pytest.mark.slow
def test_a_run_whose_controller_died_before_the_clock_is_listed_for_a_day(cli, tmp_path):
    gate = tmp_path / "gate"
    spike = make_spike(tmp_path / "spike", setup_cmd=gated(gate, "true"))
    controller = cli.start("run", "local", spike, "--agent-cmd", HONEST)
    wait_for(lambda: at_work(gate))
    controller.kill()
    gate.touch()
    cli.finish(controller)
    assert [left["code"] for left in night(cli)["left"]] == ["abandoned"]

    (path,) = cli.state.glob("runs/*/run.json")
    record = json.loads(path.read_bytes())["value"]
    path.write_bytes(documents.wrap(record | {"created": "2020-01-01T00:00:00+00:00"}))

    assert len(night(cli, "--dry-run")["left"]) == 1
    assert night(cli)["left"] == stored(cli) == []


@pytest.mark.slow
def test_a_run_with_a_damaged_clock_note_gets_its_verdict(cli, tmp_path):
    run = cli.run("local", make_spike(tmp_path / "spike"), HONEST, "--detach").json["run"]
    (cli.state / "runs" / run / "clock.json").write_text("{}")

    done = night(cli)

    assert (states(done["uncollected"]), done["reruns"]) == (["kill"], [])
    assert [left["code"] for left in done["left"]] == ["seal_damaged"]
