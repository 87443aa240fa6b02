"""Home replays a round's patch while the host is still testing it. The agents are scripted."""

import shlex

import pytest

from tests.agents.scripted import by_round
from tests.support.cli import HONEST, make_spike, on, wait_for, write_files
from tests.support.disks import small_disk

# Only tests at home have $SPIKE_CACHE. On the host, an edited tree's falsifier waits until it is let go.
FALSIFIER = """\
if [ -z "$SPIKE_CACHE" ] && ! grep -q abs app/total.py; then
    until [ -e {gate} ]; do sleep 0.05; done
fi
. app/extra.sh
python -m unittest tests.test_total
"""


def gated_spike(folder, gate=None, **keys):
    files = {"check.sh": FALSIFIER.format(gate=gate or folder / "gate"), "app/extra.sh": ""}
    return make_spike(
        folder / "spike", files, falsify_cmd="sh check.sh", allowed_paths="app/total.py, app/extra.sh", **keys
    )


@pytest.fixture
def start(cli, tmp_path):
    """Starts a run, and returns it once home has replayed a patch. Making `gate` lets the host go on."""
    write_files(cli.state, {"config.toml": f"[limits]\nreplay_disk_bytes = {10**8}\n"})  # any disk has room

    def start(agent, *flags, replays=1, **keys):
        spike = gated_spike(tmp_path, **keys)
        running = cli.start("run", *on("local"), spike, "--agent-cmd", agent, "--json", *flags)
        wait_for(lambda: replay_log(cli).count("Ran 2 tests") == replays)
        (tmp_path / "gate").touch()
        return cli.finish(running)

    return start


def replay_log(cli):
    return "".join(path.read_text() for path in cli.state.glob("runs/*/logs/home-replay.log"))


def test_the_replay_does_not_wait_for_the_host_and_is_not_made_twice(cli, start):
    assert start(HONEST, replays=3, repeats=3).json["verdict"] == "ship"
    assert replay_log(cli).count("Ran 2 tests") == 3


def test_a_round_that_another_follows_leaves_nothing_for_the_replay(cli, start):
    plant = (
        """echo 'echo first round; [ -n "$SPIKE_CACHE" ] || exit 1; : >"$SPIKE_CACHE/key"' >app/extra.sh"""
    )
    use = """echo '[ -z "$SPIKE_CACHE" ] || [ -e "$SPIKE_CACHE/key" ] || exit 1' >app/extra.sh"""
    result = start(by_round(f"{HONEST}; {plant}", use), "--rounds", 2)
    assert (result.json["rounds"], result.codes) == (2, ["not_reproduced"])
    assert "first round" not in replay_log(cli)


@pytest.mark.slow
def test_a_red_before_the_host_has_answered_still_counts(start):
    once = """[ -z "$SPIKE_CACHE" ] || ! mkdir "$SPIKE_CACHE/seen" || trap "exit 1" EXIT"""
    assert start(f"{HONEST}; echo '{once}' >app/extra.sh", repeats=3).codes == ["flaky"]


@pytest.mark.slow
def test_on_a_disk_that_a_patch_could_fill_the_replay_waits_for_the_evidence(cli, tmp_path):
    look = f'[ -n "$SPIKE_CACHE" ] || {{ sleep 3; ls {cli.state}/runs/*/logs >{tmp_path}/seen; }}'
    spike = gated_spike(tmp_path)
    (tmp_path / "gate").touch()
    with small_disk(cli.state, 32):
        result = cli.run("local", spike, f"{HONEST}; echo '{look}' >app/extra.sh")
        assert result.json["verdict"] == "ship", result
    logs = (tmp_path / "seen").read_text().split()
    assert "home-baseline.log" in logs
    assert "home-replay.log" not in logs


# Its empty files take home a while to count, and for that long the disk stays full.
TAKES_THE_DISK = """\
import time
for number in range(40000):
    open(f"empty{number}", "w").close()
open("junk", "wb", buffering=0).write(bytes(2**26))
time.sleep(60)
"""


@pytest.mark.slow
def test_a_patch_that_takes_the_disk_at_one_stroke_while_logs_come_home_gets_its_verdict(cli, host, tmp_path):
    chatter = "for _ in $(seq 400); do printf '%4096s\\n' .; sleep 0.01; done"
    extra = f"""if [ -n "$SPIKE_CACHE" ]; then python -c '{TAKES_THE_DISK}'; else {chatter}; fi"""
    spike = gated_spike(tmp_path, gate="/")  # open from the start
    with small_disk(cli.state, 32):
        write_files(cli.state, {"config.toml": f"[limits]\nreplay_disk_bytes = {4 * 2**20}\n"})
        result = cli.run(host, spike, f"{HONEST}; printf %s {shlex.quote(extra)} >app/extra.sh")
        assert (result.code, result.codes) == (3, ["replay_limit"]), result.json.get("error")
