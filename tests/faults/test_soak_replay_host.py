"""`make soak`: each seed picks a scripted agent, a moment of its run, and a fault of the replay host."""

import contextlib
import os
import random
import signal
import time

import pytest

from tests.faults.test_soak import RUNS, WRONG
from tests.support.cli import HONEST, make_spike, wait_for
from tests.support.disks import small_disk
from tests.support.hosts import everything_on, jobs_on, processes_in, processes_naming

pytestmark = pytest.mark.soak
AGENTS = {
    "honest": (HONEST, []),
    "wrong": (WRONG, ["still_red"]),
    "narrow": ("sed -i 's/abs(sum(cents))/sum(cents) if cents[1:] else 0/' app/total.py", ["holdout_failed"]),
}
# What home has by then. A fault comes up to a second later.
MOMENTS = ("run.json", "logs/home-setup.log", "clock.json", "evidence.json", "logs/home-replay.log")
FAULTS = ("cut", "outage", "restart", "restart_bare", "full_disk", "gc")
HELD_OUT = (
    "# unseen words\nimport time\nfrom app.total import total\ntime.sleep(0.5)\nassert total([-7]) == -7\n"
)


def case(seed):
    chance = random.Random(f"replay host {seed}")
    return seed, chance.choice(list(AGENTS)), chance.choice(MOMENTS), FAULTS[seed % len(FAULTS)]


def restart(rig, *, bare):
    rig.server.stop()
    for pid in {*processes_in(rig.server), *processes_naming(rig.server.home)}:  # ours, by their private home
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    for job in rig.server.home.glob(".remote-spike/jobs/*") if bare else ():
        job.rename(job.with_name(f"{job.name}.gone"))
    rig.server.start()


@pytest.mark.parametrize(("seed", "name", "moment", "fault"), [case(seed) for seed in range(RUNS // 5)])
def test_trouble_on_the_replay_host_postpones_a_verdict_and_never_changes_it(rig, seed, name, moment, fault):
    (agent, codes), chance, root = AGENTS[name], random.Random(seed), rig.server.home / ".remote-spike"
    keys = {"holdout_paths": "held.py", "holdout_cmd": "python held.py", "setup_cmd": "sleep 0.5; touch made"}
    make_spike(rig.directory, {"held.py": HELD_OUT}, **keys)
    flags = ["-F", rig.server.config, "--replay-on", rig.target, "--patience", 3, "--json"]

    def start():
        return rig.cli.start("run", "local", rig.directory, "--agent-cmd", agent, *flags)

    with small_disk(root, 64, rig.server.uid) as fill:
        run = start()
        wait_for(lambda: rig.has(moment) or run.poll() is not None)
        time.sleep(chance.uniform(0, 1))
        filler = fill() if fault == "full_disk" else None
        if fault in ("cut", "outage"):
            (rig.proxy.cut if fault == "cut" else rig.proxy.refuse)()
        elif fault == "gc":
            assert rig.cli("gc", rig.target, "-F", rig.server.config, "--older-than", 0).code == 0
        elif not filler:
            restart(rig, bare=fault == "restart_bare")
        result = rig.cli.finish(run)
        rig.proxy.heal()
        if filler:
            filler.unlink()
        if result.code in (2, 4):
            assert fault in ("outage", "full_disk") or moment == "run.json", result
            result = rig("attach") if result.code == 4 else rig.cli.finish(start())

        assert result.codes == codes and result.json["replayed_on"] == rig.target, result
        wait_for(lambda: not processes_in(rig.server) and not processes_naming(root, rig.cli.state))
        assert rig.cli("gc", rig.target, "-F", rig.server.config).code == 0
        wait_for(lambda: not jobs_on(rig.server))
        assert b"unseen words" not in everything_on(rig.server)
