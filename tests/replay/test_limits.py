"""A test command that takes too much disk or memory, or starts too many processes, is ended."""

import pytest

from remote_spike.model.limits import MB, Limits
from remote_spike.replay.usage import Gauge
from tests.support.cli import FIXED, HONEST, make_spike, write_files
from tests.support.disks import small_disk

WAIT = "; sleep 60"
TAKE = "python -c 'import time; kept = b\"x\" * {} * 2**20; time.sleep({})'"


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("head -c 30000000 /dev/zero > big", "replay_disk_bytes"),
        ('head -c 30000000 /dev/zero > "${TMPDIR:-/tmp}/big"' + WAIT, "replay_disk_bytes"),
        (f"{TAKE.format(60, 60)} & {TAKE.format(60, 60)}", "replay_memory_bytes"),
        ("for n in $(seq 50); do sleep 60 & done" + WAIT, "replay_processes"),
    ],
)
def test_each_limit_holds_in_each_sandbox(either, command, limit):
    either.limits = Limits(replay_disk_bytes=MB, replay_memory_bytes=100 * MB, replay_processes=40)
    result = either.run(command)
    assert (result.green, result.timed_out, result.over.limit) == (False, False, limit)


def test_space_that_another_program_frees_hides_no_writing(tmp_path):
    (work := tmp_path / "work").mkdir()
    (others := tmp_path / "others").write_bytes(bytes(47 * MB))
    gauge = Gauge(Limits(replay_disk_bytes=MB), None, [work])
    others.unlink()
    (work / "big").write_bytes(bytes(2 * MB))
    assert gauge.on_disk().limit == "replay_disk_bytes"


def test_memory_that_forked_workers_share_counts_once(project):
    project.limits = Limits(replay_memory_bytes=200 * MB)
    shared = "import os, time; kept = b'x' * 80 * 2**20; os.fork(); os.fork(); time.sleep(1)"
    assert project.run("python shared.py", {"shared.py": shared}).green


def with_writing(megabytes):
    """A scripted agent whose fix also writes that much whenever it is loaded at home."""
    writing = (
        "import os\nif 'SPIKE_DEADLINE' not in os.environ:\n    with open('junk', 'wb') as junk:\n"
        f"        for _ in range({megabytes}):\n            junk.write(bytes(2**20))\n"
    )
    return f"cat > app/total.py <<'END'\n{writing}{FIXED}END"


def test_a_patch_past_a_limit_is_killed_and_ships_once_that_is_raised(cli, tmp_path):
    write_files(cli.state, {"config.toml": f"[limits]\nreplay_disk_bytes = {MB}\n"})
    killed = cli.run("local", make_spike(tmp_path / "spike"), with_writing(30))
    assert (killed.code, killed.codes) == (3, ["replay_limit"])
    assert "raise limits.replay_disk_bytes" in killed.json["reasons"][0]["detail"]
    (cli.state / "config.toml").unlink()
    assert cli("rejudge", killed.json["run"], "--json").json["verdict"] == "ship"


@pytest.mark.slow
def test_unpatched_code_past_a_limit_is_refused_unless_that_is_the_bug(cli, tmp_path):
    write_files(cli.state, {"config.toml": f"[limits]\nreplay_memory_bytes = {100 * MB}\n"})
    leak = "import time\ndef total(cents):\n    kept = b'x' * 150 * 2**20\n    time.sleep(2)\n"
    spike = make_spike(tmp_path / "spike", {"app/total.py": leak})
    refused = cli.run("local", spike, HONEST)
    assert refused.error == "baseline_broken" and "limits.replay_memory_bytes" in refused.out
    assert cli.run("local", spike, HONEST, "--accept-red").json["verdict"] == "ship"
    assert cli.run("local", spike, "echo >> app/total.py", "--accept-red").codes == ["still_red"]


@pytest.mark.slow
def test_a_patch_that_fills_the_disk_gets_its_verdict(cli, host, tmp_path):
    with small_disk(cli.state, 32):
        result = cli.run(host, make_spike(tmp_path / "spike"), with_writing(10**6))
        assert (result.code, result.codes) == (3, ["replay_limit"])
        assert "filled the disk" in result.json["reasons"][0]["detail"]
        assert "junk.write" in cli("diff", result.json["run"]).out


@pytest.mark.slow
def test_a_disk_too_small_for_the_unpatched_tests_too_is_no_fault_of_the_patch(cli, host, tmp_path):
    falsifier = "head -c 12000000 /dev/zero > built && python -m unittest tests.test_total"
    with small_disk(cli.state, 32):
        spike = make_spike(tmp_path / "spike", falsify_cmd=falsifier)
        run = cli.run(host, spike, HONEST, "--detach").json["run"]
        (cli.state / "filler").write_bytes(bytes(24 * MB))
        assert cli("attach", run, "--json").json["error"]["code"] == "disk_full"
        (cli.state / "filler").unlink()
        assert cli("attach", run).code == 0
