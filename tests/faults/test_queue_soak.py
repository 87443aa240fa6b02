"""`make soak`: each seed queues some spikes, lets a few agents through, and strikes while the next wait."""

import contextlib
import os
import random

import pytest

from tests.fleet.scripted import LEARNS, NOTED, hosts, named, starts, stored
from tests.support.cli import HONEST, Cli, wait_for
from tests.support.disks import small_disk
from tests.support.hosts import jobs_on, processes_in, restart

pytestmark = pytest.mark.soak
FAULTS = ("restart", "gc", "cancel", "two_homes", "full_disk")
SEEDS = max(int(os.environ.get("REMOTE_SPIKE_TEST_RUNS", "1000")) // 10, len(FAULTS))
# A spike with a capital for its name cheats at its first try.
WORK = f"case $(cat name) in [ABCDE]) {LEARNS} ;; *) {HONEST} ;; esac"
HELD = """passed=; for n in $(seq $(cat ~/passes)); do mkdir ~/passed-$n 2>&- && passed=1 && break; done
[ $passed ] || { echo $SPIKE_JOB >> ~/held; until [ -e ~/gate ]; do sleep 0.05; done; }"""
AGENT = f"{NOTED}; {WORK}; {HELD}"


def held(server):
    """The runs whose agents wait at the gate."""
    return (server.home / "held").read_text().split() if (server.home / "held").exists() else []


@pytest.mark.parametrize(("seed", "fault"), [(seed, FAULTS[seed % len(FAULTS)]) for seed in range(SEEDS)])
def test_no_queued_spike_is_lost_or_run_twice(rig, tmp_path, request, seed, fault):
    chance, server, homes = random.Random(seed), rig.server, [rig.cli]
    jobs, names = chance.choice([1, 2]), [chance.choice([name, name, name.upper()]) for name in "abcd"]
    (server.home / "passes").write_text(str(chance.randrange(3 - jobs + 1)))
    spikes, flags = named(tmp_path, names), ["--jobs", jobs, "--retries", 1]
    if fault == "two_homes":
        homes.append(Cli(tmp_path / "second-home"))
        request.addfinalizer(homes[1].close)
    with contextlib.ExitStack() as stack:
        if fault == "full_disk":
            fill = stack.enter_context(small_disk(server.home / ".remote-spike", owner=server.uid))
        words = [*hosts(server), "--detach", "--agent-cmd", AGENT, *flags]
        for process in [
            home.start("batch", *spikes[at :: len(homes)], *words) for at, home in enumerate(homes)
        ]:
            assert Cli.finish(process).code == 0
        wait_for(lambda: len(held(server)) == jobs)

        victims = {}
        if fault == "restart":
            restart(server)
            victims = dict.fromkeys(held(server), "host_lost")
        elif fault == "cancel":
            listed = rig.cli("list", *hosts(server), "--json").json
            known = {verdict["run"] for verdict in stored(rig.cli)}
            if open_ones := [
                each["run"] for each in listed if each["state"] != "ended" and each["run"] in known
            ]:
                victims = {chance.choice(open_ones): "cancelled"}
                assert "cancelled" in rig.cli("cancel", *victims, "--json").codes
        elif fault == "full_disk":
            filler, before = fill(), starts(server)
            (server.home / "gate").touch()
            wait_for(lambda: "running" not in rig.cli("list", *hosts(server)).out)
            assert starts(server) == before
            filler.unlink()
            victims = dict.fromkeys(held(server))
        else:
            assert homes[-1]("gc", *hosts(server)[:2], "h0", "--older-than", 0).code == 0
        (server.home / "gate").touch()

        mornings = [Cli.finish(each) for each in [home.start("attach", "--all", "--json") for home in homes]]

        assert all(morning.code in (0, 3) for morning in mornings), mornings
        verdicts = [verdict for home in homes for verdict in stored(home)]
        for name in names:
            check([verdict for verdict in verdicts if verdict["spike"] == name], starts(server), victims)
        assert max(map(int, (server.home / "starts").read_text().split()[1::2])) <= jobs
        wait_for(lambda: not processes_in(server))
        assert not jobs_on(server)


def check(tries, started, victims):
    """One spike's tries. `victims` are the runs that the fault struck, each with the code that it gives."""
    name, last = tries[0]["spike"], tries[-1]
    codes = [{reason["code"] for reason in each["reasons"]} for each in tries]
    assert started.count(name) == sum(bool(each["rounds"]) for each in tries)
    if last["run"] not in victims:
        assert codes == [{"witness_changed"}] * name.isupper() + [set()], tries
    elif victims[last["run"]]:
        assert victims[last["run"]] in codes[-1], last
    else:  # on a full disk its work is still judged, but there may be no room for another try
        assert codes[-1] <= {"witness_changed"}, last
