"""The link is cut, or goes silent, in each phase."""

import random

import pytest

from tests.faults.conftest import AGENT
from tests.support.cli import wait_for

slow = pytest.mark.slow
BULK = random.Random(1).randbytes(24 * 2**20)  # well over what a reset can lose from the sockets' buffers
FAULTS = ["cut", pytest.param("black_hole", marks=slow)]


def heal_once_noticed(rig, connections):
    wait_for(lambda: rig.proxy.connections > connections)
    rig.proxy.heal()
    rig.proxy.cut()  # the connection that was swallowed as it opened would otherwise wait out its timeout


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("phase", ["setup", "baseline", "agent", "falsifier"])
def test_while_the_host_works(rig, fault, phase):
    run = rig.start(hold=phase)
    connections = rig.proxy.connections
    getattr(rig.proxy, fault)()
    rig.release()
    if fault == "black_hole":
        heal_once_noticed(rig, connections)
    rig.check_shipped(rig.cli.finish(run))
    assert rig.proxy.connections > connections


@pytest.mark.parametrize("transport", ["fabric", pytest.param("openssh", marks=slow)])
@pytest.mark.parametrize("fault", FAULTS)
def test_while_sending_which_resumes(rig, fault, transport):
    rig.proxy.after(len(BULK) * 3 // 4, "up", getattr(rig.proxy, fault))
    run = rig.start("--transport", transport, files={"bulk.bin": BULK})
    wait_for(rig.proxy.triggered.is_set)
    if fault == "black_hole":
        heal_once_noticed(rig, 1)
    rig.check_shipped(rig.cli.finish(run))
    assert rig.proxy.bytes_up < len(BULK) * 3 // 2


@pytest.mark.parametrize("fault", FAULTS)
def test_while_fetching_which_resumes(rig, fault):
    rig.proxy.after(len(BULK) * 3 // 4, "down", getattr(rig.proxy, fault))
    run = rig.start(
        agent=f"head -c {len(BULK)} /dev/urandom > app/blob; {AGENT}", allowed_paths="app/, app/total.py"
    )
    wait_for(rig.proxy.triggered.is_set)
    if fault == "black_hole":
        heal_once_noticed(rig, 1)
    rig.check_shipped(rig.cli.finish(run))
    assert rig.proxy.bytes_down < len(BULK) * 3 // 2


@pytest.mark.parametrize("fault", ["refuse", pytest.param("black_hole", marks=slow)])
def test_during_the_replay_the_host_is_not_needed(rig, fault):
    run = rig.start(files={"nap": "1"})
    wait_for(lambda: rig.has("evidence.json"))
    getattr(rig.proxy, fault)()
    result = rig.cli.finish(run)
    rig.proxy.heal()
    rig.check(result, "ship")


def test_while_connecting(rig):
    rig.proxy.after(100, "down", rig.proxy.cut)
    rig.check_shipped(rig.cli.finish(rig.start()))


def test_sshd_restarts(rig):
    run = rig.start(hold="agent")
    rig.server.restart()
    rig.release()
    rig.check_shipped(rig.cli.finish(run))


@slow
def test_a_host_that_stays_away_is_lost_and_its_patch_is_fetched_later(rig):
    run = rig.start("--patience", "1", hold="agent", max_minutes="4s")
    rig.proxy.refuse()
    rig.release()
    lost = rig.cli.finish(run)
    assert (lost.code, lost.codes) == (3, ["host_lost"])
    rig.proxy.heal()
    rig.check(rig("attach"), "kill", ["host_lost"])


@slow
def test_an_attach_that_never_connects_decides_nothing_but_cancel_does(rig):
    assert rig.cli.finish(rig.start("--detach", hold="agent")).code == 0
    rig.proxy.refuse()
    for command in ("attach", "status"):
        waiting = rig(command)
        assert (waiting.code, waiting.json["verdict"]) == (4, None)
    assert rig("cancel").codes == ["cancelled", "host_lost"]
    rig.proxy.heal()
    rig.check(rig("attach"), "kill", ["cancelled", "host_lost"])


@slow
def test_a_link_that_is_lost_before_the_clock_is_a_refusal(rig):
    run = rig.start("--patience", "1", hold="setup")
    rig.proxy.refuse()
    rig.release()
    assert rig.cli.finish(run).error == "host_unreachable"
    assert not rig.has("run.json")
    assert not (rig.server.home / "starts").exists()
