"""The host is wiped, filled, misconfigured, or has its supervisor killed."""

import json
import os
import shutil
import signal

import pytest

from tests.faults.conftest import AGENT
from tests.faults.test_link import BULK
from tests.support.cli import wait_for, write_programs
from tests.support.disks import small_disk
from tests.support.hosts import jobs_on, oldest_python, processes_in, processes_of
from tests.support.ssh import find_program, has_mount_namespaces, make_key

slow = pytest.mark.slow


def supervisors(rig, stage="work"):
    """The guardian's process id, and the supervisor's."""
    (journal,) = rig.server.home.glob(f".remote-spike/jobs/*/logs/{stage}.journal")
    return json.loads(journal.read_text().split("\n")[1])["pids"]


def wipe(rig, what):
    """At one stroke, since deleting file by file would race the supervisor."""
    next(rig.server.home.glob(what)).rename(rig.server.home / "wiped")


def tools(rig, scripts):
    """Put scripts first on the account's PATH. The server must have been made with `path=TOOLS`."""
    write_programs(rig.server.home, {name: f"#!/bin/sh\n{text}\n" for name, text in scripts.items()})


TOOLS = ".:/usr/bin:/bin"  # a session starts in the account's home


@pytest.mark.parametrize("what", [".remote-spike", ".remote-spike/jobs/*/tree"])
@pytest.mark.parametrize("detached", [False, pytest.param(True, marks=slow)])
def test_a_wiped_workspace_is_lost_and_never_started_again(rig, what, detached):
    run = rig.start(*["--detach"] * detached, hold="agent")
    result = rig.cli.finish(run) if detached else None
    wipe(rig, what)
    rig.release()
    result = rig("attach") if detached else rig.cli.finish(run)
    rig.check(result, "kill", ["host_lost"], patch=False)
    assert rig("attach").json == result.json


def test_a_wipe_before_the_clock_is_a_refusal(rig):
    run = rig.start(hold="setup")
    wipe(rig, ".remote-spike")
    assert rig.cli.finish(run).error == "host_lost"
    wait_for(lambda: not processes_in(rig.server))


@pytest.mark.parametrize(("victims", "reasons"), [([1], ["host_lost"]), ([0, 1], ["host_lost"]), ([0], [])])
def test_killed_supervisors_leave_no_process_and_lose_no_patch(rig, victims, reasons):
    run = rig.start(agent=f"(setsid sleep 300 &); {AGENT}", hold="agent")
    assert len(processes_of(rig.folder.name)) >= 2
    pids = supervisors(rig)
    for victim in victims:
        os.kill(pids[victim], signal.SIGKILL)
    if not reasons:
        rig.release()
    rig.check(rig.cli.finish(run), "kill" if reasons else "ship", reasons)


def test_an_agent_does_not_outlive_both_supervisors_while_home_is_away(rig):
    rig.cli.finish(rig.start("--detach", agent=f"(setsid sleep 300 &); {AGENT}", hold="agent"))
    assert len(processes_of(rig.folder.name)) >= 2
    for pid in supervisors(rig):
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not processes_in(rig.server))
    rig.check(rig("attach"), "kill", ["host_lost"])


@slow
def test_frozen_supervisors_buy_no_time(rig):
    run = rig.start(hold="agent", max_minutes="5s")
    for pid in supervisors(rig):
        os.kill(pid, signal.SIGSTOP)
    result = rig.cli.finish(run)
    rig.check(result, "kill", ["timebox_exceeded"])
    assert result.json["clock"] == "home"


def test_the_host_keeps_the_deadline_alone(rig):
    rig.cli.finish(rig.start("--detach", hold="agent", max_minutes="4s"))
    wait_for(lambda: not processes_in(rig.server))
    rig.check(rig("attach"), "kill", ["timebox_exceeded"])


@slow
def test_an_agent_that_fills_the_disk_loses_nothing(rig):
    with small_disk(rig.server.home / ".remote-spike", owner=rig.server.uid):
        agent = f'{AGENT}; cat /dev/zero > "$SPIKE_SCRATCH/filler"; true'
        rig.check(rig.cli.finish(rig.start(agent=agent)), "ship")


@slow
def test_a_disk_that_runs_no_programs_is_refused_before_the_clock(rig):
    with small_disk(rig.server.home / ".remote-spike", owner=rig.server.uid, flags="noexec"):
        result = rig.cli.finish(rig.start())
        assert not jobs_on(rig.server)
    assert result.error == "host_noexec"
    assert "noexec" in result.json["error"]["detail"] and "--remote-root" in result.out


FILL = 'cat /dev/zero > "$SPIKE_SCRATCH/filler"'


@slow
def test_a_full_disk_has_room_for_the_list_and_leaks_no_secret(rig):
    build = "mkdir build; for n in $(seq 200); do echo $n > build/$n; done"
    large = 'yes "# filler" | head -50000 >> app/total.py; echo "# $MY_TOKEN" >> app/total.py'
    with small_disk(rig.server.home / ".remote-spike", owner=rig.server.uid):
        agent, files = f"{AGENT}; {build}; {large}; {FILL}", {".gitignore": "build/\n"}
        result = rig.cli.finish(
            rig.start("--env", "MY_TOKEN", agent=agent, files=files, env={"MY_TOKEN": "t0k3n-9"})
        )
    rig.check(result, "ship")
    assert "host_disk_full" in [note["code"] for note in result.json["notes"]]
    assert rig("diff").json["patch"].endswith("+# [MY_TOKEN]\n")


@slow
def test_an_agent_with_no_room_to_write_is_no_convert(rig):
    with small_disk(rig.server.home / ".remote-spike", owner=rig.server.uid):
        agent = f"echo started >> ~/starts; {FILL}; sed -i s/abs// app/total.py; true"
        rig.check(rig.cli.finish(rig.start(agent=agent)), "kill", ["host_lost"], patch=False)


@slow
def test_a_workspace_whose_changes_could_not_be_listed_stays(rig):
    result = rig.cli.finish(rig.start(agent=f'{AGENT}; mkdir "$SPIKE_SCRATCH/../changes.draft"'))
    rig.check(result, "kill", ["host_lost"], patch=False)
    assert jobs_on(rig.server) == [result.json["run"]]


@slow
def test_a_host_with_no_room_for_the_tree_is_a_refusal(rig):
    with small_disk(rig.server.home / ".remote-spike", 2, owner=rig.server.uid):
        assert rig.cli.finish(rig.start(files={"bulk.bin": BULK})).error == "host_disk_full"
        assert not list(rig.server.home.glob(".remote-spike/jobs/*"))


@pytest.mark.parametrize("offset", ["+7h", pytest.param("-7h", marks=slow)])
def test_the_hosts_wall_clock_is_hours_off(make_rig, offset):
    if not shutil.which("faketime"):
        pytest.skip("faketime is not installed")
    rig = make_rig(path=TOOLS)
    tools(rig, {"python3": f'exec faketime -m --exclude-monotonic -f {offset} /usr/bin/python3 "$@"'})
    result = rig.cli.finish(rig.start(agent=f"date +%s > ~/date; {AGENT}", max_minutes="2m"))
    rig.check_shipped(result)
    assert abs(int((rig.server.home / "date").read_text()) - rig.folder.stat().st_mtime) > 6 * 3600


@pytest.mark.parametrize("transport", ["fabric", "openssh"])
def test_a_changed_key_or_a_wrong_one_is_refused_at_once(rig, transport):
    make_key(rig.server.key.with_name("other"))
    rig.server.authorized_keys.write_text(rig.server.key.with_name("other.pub").read_text())
    assert rig.cli.finish(rig.start("--transport", transport)).error == "auth_failed"
    rig.server.change_host_key()
    result = rig.cli.finish(rig.start("--transport", transport))
    assert result.error == "host_key_changed"
    assert "ssh-keygen" in result.json["error"]["remedy"]
    assert rig.proxy.connections == 2


def test_a_key_that_changes_during_a_run_is_never_trusted(rig):
    run = rig.start(hold="agent")
    rig.server.change_host_key()
    rig.proxy.cut()
    result = rig.cli.finish(run)
    assert result.codes == ["host_lost"]
    assert "ssh-keygen" in result.json["reasons"][0]["detail"]


@pytest.mark.parametrize("transport", ["fabric", "openssh"])
def test_a_host_without_python(make_rig, transport):
    rig = make_rig(path="/nowhere")
    result = rig.cli.finish(rig.start("--transport", transport, files={"bulk.bin": BULK}))
    assert result.error == "no_python"
    assert rig.proxy.connections == 1


@pytest.mark.parametrize("options", [{"kind": "dropbear"}, {"shell": "fish"}, {"shell": "tcsh"}], ids=str)
def test_other_servers_and_shells(make_rig, options):
    (program,) = options.values()
    if not find_program(program) or (program == "dropbear" and not has_mount_namespaces()):
        pytest.skip(f"{program} cannot run here")
    rig = make_rig(**options)
    rig.check_shipped(rig.cli.finish(rig.start()))


def test_python_3_8_on_the_host(make_rig):
    rig = make_rig(path=TOOLS)
    own = shutil.copytree(
        oldest_python(),
        rig.server.home / "py",
        ignore=shutil.ignore_patterns("test", "site-packages", "*.a", "*.pyc"),
    )
    python = f'LD_LIBRARY_PATH={own}/lib PYTHONHOME={own} exec {own}/bin/python3.8 "$@"'
    tools(rig, {"python3": python})
    (rig.server.home / ".bash_profile").write_text('PATH="$HOME:$PATH"\n')
    result = rig.cli.finish(rig.start())
    rig.check_shipped(result)
    assert result.json["runtimes"]["host"]["python"].startswith("3.8.")
    assert "runtimes_differ" in [note["code"] for note in result.json["notes"]]


@slow
def test_a_secret_stays_out_of_a_patch_that_is_saved_after_a_restart(rig):
    env = {"SOME_KEY": "a-scripted-secret"}
    agent = f"echo $SOME_KEY > app/key.txt; {AGENT}"
    run = rig.start(
        "--env", "SOME_KEY", agent=agent, hold="agent", env=env, allowed_paths="app/, app/total.py"
    )
    for pid in supervisors(rig):
        os.kill(pid, signal.SIGKILL)
    rig.check(rig.cli.finish(run), "kill", ["host_lost"])
    assert "+[SOME_KEY]" in rig("diff").json["patch"]
