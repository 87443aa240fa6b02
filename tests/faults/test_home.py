"""The controller dies, freezes, is doubled, or finds its notes harmed."""

import json
import os
import signal
import time

import pytest

from remote_spike.store import documents
from tests.faults.conftest import AGENT
from tests.faults.test_host import TOOLS, tools
from tests.faults.test_link import BULK
from tests.support.cli import freeze, wait_for
from tests.support.disks import small_disk
from tests.support.hosts import jobs_on, processes_in

slow = pytest.mark.slow


def kill(process):
    process.kill()
    process.communicate()


@pytest.mark.parametrize("phase", ["setup", "baseline", "agent", "falsifier"])
def test_killed_while_the_host_works(rig, phase):
    kill(rig.start(hold=phase))
    rig.release()
    rig.check_shipped(rig("attach"))


@pytest.mark.parametrize("direction", ["up", "down"])
def test_killed_during_a_transfer(rig, direction):
    rig.proxy.after(len(BULK) // 2, direction, rig.proxy.black_hole)
    run = rig.start(
        agent=f"cp bulk.bin app/blob; echo >> app/blob; {AGENT}",
        files={"bulk.bin": BULK},
        allowed_paths="app/, app/total.py",
    )
    wait_for(rig.proxy.triggered.is_set)
    kill(run)
    rig.proxy.heal()
    rig.check_shipped(rig("attach"))


@slow
def test_killed_during_the_replay(rig):
    run = rig.start(files={"nap": "1"})
    wait_for(lambda: rig.has("logs/home-replay.log"))
    kill(run)
    rig.check_shipped(rig("attach"))


def test_killed_between_the_clock_note_and_the_go(rig):
    run = rig.start(hold="baseline")
    rig.proxy.after(2000, "up", rig.proxy.black_hole)  # heartbeats are smaller than this, and the go larger
    rig.release()
    wait_for(rig.proxy.triggered.is_set)
    kill(run)
    assert rig.has("clock.json")
    assert not (rig.server.home / "starts").exists()
    rig.proxy.heal()
    rig.check_shipped(rig("attach"))


@slow
@pytest.mark.parametrize(
    ("flags", "finishes", "verdict", "reasons"),
    [
        ([], True, "ship", []),
        (["--strict-clock"], True, "kill", ["timebox_exceeded"]),
        ([], False, "kill", ["timebox_exceeded"]),
    ],
)
def test_frozen_past_the_deadline(rig, flags, finishes, verdict, reasons):
    run = rig.start(*flags, hold="agent", max_minutes="8s")
    freeze(run)
    if finishes:
        rig.release()
    time.sleep(15)
    run.send_signal(signal.SIGCONT)
    result = rig.cli.finish(run)
    rig.check(result, verdict, reasons)
    assert result.json["clock"] == "host"


@pytest.mark.parametrize(("wall", "clock"), [(-4 * 3600, "host"), (4 * 3600, "home")])
def test_homes_wall_clock_moves_while_its_steady_clock_does_not(rig, wall, clock):
    """Forwards, that is a laptop that slept; backwards, a clock that was set. The note is moved instead."""
    rig.cli.finish(rig.start("--detach"))
    note = json.loads((rig.folder / "clock.json").read_text())["value"]
    (rig.folder / "clock.json").write_bytes(documents.wrap({**note, "wall": note["wall"] + wall}))
    result = rig("attach")
    rig.check_shipped(result)
    assert result.json["clock"] == clock
    assert ("host_clock" in [note["code"] for note in result.json["notes"]]) == (clock == "host")


def test_two_controllers_give_one_verdict(rig):
    first = rig.start(hold="agent")
    second = rig.cli.start("attach", "--json", cwd=rig.directory)
    wait_for(lambda: rig.proxy.connections == 2)
    rig.release()
    results = [rig.cli.finish(first), rig.cli.finish(second)]
    assert results[0].json == results[1].json
    rig.check_shipped(results[0])


def test_cancel_ends_a_run_that_another_controller_follows(rig):
    first = rig.start(hold="agent")
    result = rig("cancel")
    assert rig.cli.finish(first).json == result.json
    rig.check(result, "kill", ["cancelled"])


@slow
def test_logs_follow_a_detached_run_to_its_end(rig):
    rig.cli.finish(rig.start("--detach", hold="agent"))
    logs = rig.cli.start("logs", "-f", "--step", "agent", cwd=rig.directory)
    assert logs.stdout.readline() == "before\n"
    rig.release()
    assert logs.stdout.read() == "after\n"
    assert rig("status").json["state"] == "ended"
    rig.check_shipped(rig("attach"))


def test_ctrl_c_before_the_clock_cleans_up(rig):
    run = rig.start(hold="setup")
    run.send_signal(signal.SIGINT)
    assert rig.cli.finish(run).json["error"]["code"] == "interrupted"
    assert (jobs_on(rig.server), rig("list").json) == ([], [])
    wait_for(lambda: not processes_in(rig.server))


def test_ctrl_c_before_the_host_has_been_heard_cleans_up_too(make_rig):
    rig = make_rig(path=TOOLS)
    hides = '[ -e ~/once ] && exec /usr/bin/python3 "$@"; touch ~/once; exec /usr/bin/python3 "$@" >/dev/null'
    tools(rig, {"python3": hides})
    run = rig.start()
    wait_for(lambda: jobs_on(rig.server))
    run.send_signal(signal.SIGINT)
    assert rig.cli.finish(run).json["error"]["code"] == "interrupted"
    assert jobs_on(rig.server) == []


@slow
def test_an_interrupted_set_up_is_ended_even_where_its_workspace_is_kept(rig):
    run = rig.start("--keep", hold="setup")
    run.terminate()
    assert rig.cli.finish(run).json["error"]["code"] == "interrupted"
    assert len(jobs_on(rig.server)) == 1
    wait_for(lambda: not processes_in(rig.server))


@slow
def test_a_run_that_nobody_prepares_is_not_waited_for_and_cancel_clears_its_host(rig):
    kill(rig.start(hold="setup"))
    assert "attach" in rig.cli("logs", "-f", cwd=rig.directory).err
    assert rig("cancel").error == "cancelled"
    assert jobs_on(rig.server) == []
    wait_for(lambda: not processes_in(rig.server))


@slow
def test_frozen_while_the_link_is_down(rig):
    """Time asleep is not time spent trying, so waking past the deadline with no network yet loses nothing."""
    run = rig.start("--patience", "6", hold="agent", max_minutes="10s")
    rig.proxy.refuse()
    rig.release()
    while "reconnecting" not in run.stderr.readline():
        assert run.poll() is None
    freeze(run)
    time.sleep(15)
    run.send_signal(signal.SIGCONT)
    time.sleep(1)
    rig.proxy.heal()
    rig.check_shipped(rig.cli.finish(run))


@pytest.mark.parametrize("name", ["clock.json", "seal.json", "run.json", "prepared.json"])
@pytest.mark.parametrize("harm", ["delete", pytest.param("edit", marks=slow)])
def test_damaged_notes_are_a_kill(rig, name, harm):
    run = rig.cli.finish(rig.start("--detach")).json["run"]
    path = rig.folder / name
    if harm == "delete":
        path.unlink()
    else:
        path.write_text(
            path.read_text()
            .replace("5400", "9400")
            .replace('"wall": 1', '"wall": 2')
            .replace("red", "rid", 1)
            .replace("failed", "passed")
        )
    result = rig("attach", run)
    assert (result.code, result.codes) == (3, ["seal_damaged"])
    assert (rig.server.home / "starts").read_text() == "started\n"


def test_altered_sealed_content_is_a_kill(rig):
    rig.cli.finish(rig.start("--detach"))
    (test,) = [path for path in (rig.cli.state / "content").iterdir() if b"test_oracle" in path.read_bytes()]
    test.write_text("")
    assert rig("attach").codes == ["seal_damaged"]


@slow
def test_a_full_disk_at_home_postpones_the_verdict(rig):
    with small_disk(rig.cli.state) as fill:
        run = rig.start(hold="agent")
        filler = fill()
        rig.release()
        full = rig.cli.finish(run)
        assert (full.code, full.json["verdict"]) == (4, None)
        assert "No space left" in full.err
        os.unlink(filler)
        rig.check_shipped(rig("attach"))


@pytest.mark.slow
def test_a_full_disk_at_home_never_says_that_the_clock_has_not_started(rig):
    with small_disk(rig.cli.state) as fill:
        rig.cli.finish(rig.start("--detach", hold="agent"))
        fill()
        for result in (rig("status"), rig("cancel")):
            assert (result.code, result.json["error"]["code"]) == (4, "disk_full")


@slow
def test_a_full_disk_at_home_before_the_clock_is_a_refusal(rig):
    with small_disk(rig.cli.state) as fill:
        fill()
        assert rig.cli.finish(rig.start()).error == "disk_full"
        assert not (rig.server.home / "starts").exists()
