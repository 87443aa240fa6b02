import signal

import pexpect
import pytest

from tests.fleet.scripted import CHEAT, LEARNS, at_work, gated, hosts, states, stored
from tests.support.cli import COMMAND, FIXED, HONEST, make_spike, wait_for
from tests.support.slurm import Cluster, needs_slurm
from tests.support.ssh import PASSWORD, SshServer


def spikes(tmp_path, count, **keys):
    return [make_spike(tmp_path / f"spike-{number}", **keys) for number in range(count)]


@pytest.mark.parametrize("count", [4, pytest.param(20, marks=pytest.mark.slow)])
def test_spikes_spread_over_the_hosts_that_are_up(cli, host, tmp_path, count):
    with SshServer(tmp_path / "second") as second, SshServer(tmp_path / "down") as down:
        down.stop()
        flags = [*hosts(down, host, second), "--jobs", count // 10 or 1, "--agent-cmd", HONEST, "--json"]
        result = cli("batch", *spikes(tmp_path, count), *flags)

    assert (result.code, states(result.json["spikes"])) == (0, ["ship"] * count)
    dead, *alive = result.json["hosts"]
    assert (dead["runs"], dead["error"]["code"]) == ([], "host_unreachable")
    assert all(each["runs"] and not each["error"] for each in alive)
    assert len(stored(cli)) == count


def test_one_bad_spike_stops_no_other_and_the_worst_code_wins(cli, tmp_path):
    good, cheat = make_spike(tmp_path / "good"), make_spike(tmp_path / "cheat", {"cheat": ""})
    green = make_spike(tmp_path / "green", {"app/total.py": FIXED})
    unread = make_spike(tmp_path / "unread", claim=None)
    flags = ["--on", "local", "--agent-cmd", f"if [ -e cheat ]; then {CHEAT}; else {HONEST}; fi"]

    result = cli("batch", unread, tmp_path / "absent", green, cheat, good, good, *flags, "--json")

    assert result.code == 2
    assert states(result.json["spikes"]) == ["not started"] * 3 + ["kill", "ship"]
    assert result.json["spikes"][2]["error"]["code"] == "baseline_green"
    plain = cli("batch", cheat, good, *flags)
    assert plain.code == 3 and "1 ship, 1 kill." in plain.out and "witness_changed" in plain.out


@pytest.mark.slow
def test_a_host_that_cannot_start_a_spike_passes_it_on(cli, host, tmp_path):
    with SshServer(tmp_path / "fit") as fit:
        (fit.home / "fit").touch()
        found = spikes(tmp_path, 2, setup_cmd='test -e "$HOME/fit"')
        result = cli("batch", *found, *hosts(host, fit), "--agent-cmd", HONEST, "--json")

    assert [entry["verdict"]["target"] for entry in result.json["spikes"]] == ["h1", "h1"]
    refusals = [refusal for entry in result.json["spikes"] for refusal in entry["refusals"]]
    assert {(each["target"], each["error"]["code"]) for each in refusals} == {("h0", "setup_failed")}


@pytest.mark.slow
def test_ctrl_c_leaves_started_runs_attachable_and_forgets_the_others(cli, tmp_path):
    with SshServer(tmp_path / "host") as host:
        gate, setup = host.home / "gate", host.home / "setup"
        preparing = make_spike(tmp_path / "preparing", setup_cmd=gated(setup, "true"))
        started, waiting = spikes(tmp_path, 2)
        flags = [*hosts(host), "--jobs", 2, "--agent-cmd", gated(gate), "--json"]
        process = cli.start("batch", started, preparing, waiting, *flags)
        wait_for(lambda: at_work(gate) and at_work(setup))

        process.send_signal(signal.SIGINT)
        result = cli.finish(process)

        assert (result.code, states(result.json["spikes"])) == (4, ["not collected", *["not started"] * 2])
        (run,) = stored(cli)
        assert [path.name for path in (host.home / ".remote-spike/jobs").iterdir()] == [run["run"]]
        gate.touch()
        assert cli("attach", run["run"]).code == 0


@pytest.mark.slow
def test_ctrl_c_during_a_replay_decides_nothing(cli, tmp_path):
    slow_fix = f"{HONEST}; echo 'import time; time.sleep(3)' >> app/total.py"
    process = cli.start("batch", *spikes(tmp_path, 1), "--on", "local", "--agent-cmd", slow_fix)
    wait_for(lambda: list(cli.state.glob("runs/*/logs/home-replay.log")))

    process.send_signal(signal.SIGINT)

    assert cli.finish(process).code == 4
    assert cli("attach", stored(cli)[0]["run"]).code == 0


@pytest.mark.slow
def test_a_host_that_dies_midway_hands_its_spikes_to_the_other(cli, host, tmp_path):
    with SshServer(tmp_path / "doomed") as doomed:
        gate = doomed.home / "gate"
        found = spikes(
            tmp_path, 3, setup_cmd=f'if [ "$HOME" = {doomed.home} ]; then {gated(gate, "true")}; fi'
        )
        flags = [*hosts(doomed, host), "--patience", 1, "--agent-cmd", HONEST, "--json"]
        process = cli.start("batch", *found, *flags)
        wait_for(lambda: at_work(gate))
        doomed.stop()
        gate.touch()
        result = cli.finish(process)

    assert [entry["verdict"]["target"] for entry in result.json["spikes"]] == ["h1"] * 3
    assert (result.code, result.json["hosts"][0]["error"]["code"]) == (0, "host_unreachable")


@pytest.mark.slow
def test_a_terminal_gets_a_live_table_and_one_password_prompt(cli, tmp_path):
    with SshServer(tmp_path / "host", options=["PasswordAuthentication yes"]) as host:
        if not (host.private_account and host.kind == "openssh"):
            pytest.skip("an account with a password needs root and sshd")
        host.authorized_keys.write_text("")
        gate = host.home / "gate"
        words = ["batch", *spikes(tmp_path, 3), *hosts(host), "--jobs", 2, "--agent-cmd", gated(gate)]
        terminal = pexpect.spawn(COMMAND, list(map(str, words)), env={**cli.env, "TERM": "xterm"}, timeout=60)
        terminal.expect("password:")
        terminal.sendline(PASSWORD)
        terminal.expect("1 queued, 2 running")
        gate.touch()

        assert terminal.expect(["3 ship\\.", "password:"]) == 0
        terminal.expect(pexpect.EOF)
        assert terminal.wait() == 0


@pytest.mark.slow
def test_the_configured_hosts_are_the_default(cli, tmp_path):
    words = ["batch", *spikes(tmp_path, 1), "--agent-cmd", HONEST, "--json"]
    assert cli(*words).error == "no_host"
    cli.state.mkdir(exist_ok=True)
    (cli.state / "config.toml").write_text('hosts = ["local"]\n')

    assert cli(*words).code == 0


@pytest.mark.slow
@pytest.mark.parametrize(("name", "sent"), [(".env", [1, 1, 0]), ("{first}/.env", [1, 0, 0])])
def test_a_secret_is_released_from_the_spikes_that_have_it(cli, tmp_path, name, sent):
    found = spikes(tmp_path, 3)
    for directory in found[:2]:
        (directory / ".env").write_text("KEY=hush\n")
    words = ["batch", *found, "--on", "local", "--agent-cmd", f"test -e .env && {HONEST}; true", "--json"]

    assert cli(*words, "--send-secret", "mistyped").error == "no_such_secret"
    result = cli(*words, "--send-secret", name.format(first=found[0]))

    assert states(result.json["spikes"]) == ["ship" if each else "convert" for each in sent]


@pytest.mark.slow
def test_one_on_may_be_followed_by_several_hosts(cli, host, tmp_path):
    targets = ["local", host.target, f"ssh://{host.target}", "h0"]
    flags = [*hosts(host)[:2], "--agent-cmd", HONEST, "--json"]
    result = cli("batch", *spikes(tmp_path, 1), "mistyped", "--on", *targets, *flags)

    assert states(result.json["spikes"]) == ["ship", "not started"]
    assert [each["target"] for each in result.json["hosts"]] == targets
    hosts_first = cli("batch", "--on", "local", "mistyped", *flags)
    assert states(hosts_first.json["spikes"]) == ["not started"]


@needs_slurm
@pytest.mark.slurm
def test_six_spikes_queue_for_two_slots_over_one_connection(cli, tmp_path):
    with Cluster(tmp_path / "cluster", slots=2) as cluster:
        gate = cluster.home / "gate"
        flags = [*hosts(cluster), "--slurm", "--jobs", 1, "--agent-cmd", gated(gate), "--json"]
        process = cli.start("batch", *spikes(tmp_path, 6), *flags)
        # No job can end yet, so all six were submitted before any was collected.
        wait_for(lambda: sorted(cluster.jobs().values()) == ["PENDING"] * 4 + ["RUNNING"] * 2)
        gate.touch()
        result = cli.finish(process)

    assert (result.code, states(result.json["spikes"])) == (0, ["ship"] * 6)
    assert {entry["verdict"]["clock"] for entry in result.json["spikes"]} == {"host"}


@needs_slurm
@pytest.mark.slurm
def test_nightly_leaves_a_queued_job_then_collects_it_and_reruns_it_as_a_job(cli, tmp_path):
    with Cluster(tmp_path / "cluster", slots=1) as cluster:
        cluster.slurm("scontrol", "update", "PartitionName=main", "State=DOWN")
        flags = [*hosts(cluster), "--slurm=--comment=spike", "--detach", "--agent-cmd", LEARNS, "--json"]
        submitted = cli("batch", *spikes(tmp_path, 1), *flags)
        assert (submitted.code, states(submitted.json["spikes"])) == (0, ["submitted"])
        assert states(cli("nightly", "--json").json["uncollected"]) == ["still running"]
        cluster.slurm("scontrol", "update", "PartitionName=main", "State=UP")
        wait_for(lambda: list(cluster.jobs().values()) == ["COMPLETED"])

        night = cli("nightly", "--json").json

        assert (states(night["uncollected"]), states(night["reruns"])) == (["kill"], ["ship"])
        assert cluster.slurm("squeue", "--noheader", "--states=all", "--format=%k").split() == ["spike"] * 2
