"""One run as a job on a real one-node cluster."""

import os
import shlex
import subprocess

import pytest

from remote_spike.host import slurm
from remote_spike.host.layout import JobFolder
from tests.agents.scripted import WRONG, by_round, told
from tests.support.cli import HONEST, make_spike, wait_for, write_programs
from tests.support.hosts import jobs_on, processes_of
from tests.support.slurm import Cluster, needs_slurm


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path / "cluster", slots=1) as started:
        yield started


def on_cluster(test):
    return pytest.mark.slurm(needs_slurm(test))


def close_queue(cluster, closed):
    cluster.slurm("scontrol", "update", "PartitionName=main", f"State={'DOWN' if closed else 'UP'}")


@on_cluster
def test_time_in_the_queue_is_not_on_the_clock(cli, cluster, tmp_path):
    spike = make_spike(tmp_path / "spike", max_minutes="4s")
    close_queue(cluster, True)
    agent = f'test "$SLURM_JOB_NAME" = mine && {HONEST}'
    assert cli.run(cluster, spike, agent, "--slurm=--job-name mine", "--detach").code == 0
    follower = cli.start("attach", "--json", cwd=spike)
    with pytest.raises(subprocess.TimeoutExpired):
        follower.wait(11)  # past the budget, and past the point at which home would stop an ordinary run
    status = cli("status", "--json", cwd=spike)
    assert (status.code, status.json["state"]) == (4, "running")
    assert "queue" in status.json["detail"]
    close_queue(cluster, False)
    verdict = cli.finish(follower).json
    assert (verdict["verdict"], verdict["clock"]) == ("ship", "host")
    assert verdict["elapsed_seconds"] < 4
    assert jobs_on(cluster) == []


@on_cluster
def test_a_job_goes_through_its_rounds_alone(cli, cluster, tmp_path):
    spike = make_spike(tmp_path / "spike")
    agent = by_round(WRONG, f"{told('7003 != 3')}; {HONEST}; spike-check")
    verdict = cli.run(cluster, spike, agent, "--slurm", "--rounds", 3).json
    assert (verdict["verdict"], verdict["rounds"]) == ("ship", 2)
    assert verdict["agent_said"].splitlines()[-3] == "Nothing is wrong."


@on_cluster
def test_a_job_keeps_its_own_deadline(cli, cluster, tmp_path):
    result = cli.run(cluster, make_spike(tmp_path / "spike", max_minutes="2s"), "sleep 300", "--slurm")
    assert result.codes == ["timebox_exceeded"]
    assert processes_of(result.json["run"]) == []


@on_cluster
@pytest.mark.parametrize("queued", [True, False])
def test_cancel_ends_the_job(cli, cluster, tmp_path, queued):
    spike = make_spike(tmp_path / "spike")
    close_queue(cluster, queued)
    cli.run(cluster, spike, "touch ~/working; sleep 300", "--slurm", "--detach")
    wait_for(lambda: queued or (cluster.home / "working").exists())
    assert cli("cancel", "--json", cwd=spike).codes == ["cancelled"]
    wait_for(lambda: not {"PENDING", "RUNNING"} & set(cluster.jobs().values()))


@on_cluster
def test_a_job_that_the_cluster_ends_is_lost_with_its_patch_kept(cli, cluster, tmp_path):
    spike = make_spike(tmp_path / "spike")
    cli.run(cluster, spike, f"{HONEST}; touch ~/working; sleep 300", "--slurm", "--detach")
    wait_for((cluster.home / "working").exists)
    cluster.slurm("scancel", *cluster.jobs())
    assert cli("attach", "--json", cwd=spike).codes == ["host_lost"]
    assert "+    return sum(cents)" in cli("diff", cwd=spike).out


@on_cluster
def test_options_that_the_cluster_refuses_never_start_the_clock(cli, cluster, tmp_path):
    assert (
        cli.run(cluster, make_spike(tmp_path / "spike"), HONEST, "--slurm=-p nowhere").error
        == "slurm_refused"
    )


@pytest.mark.parametrize("flags", [["--env", "HOME"], ["--strict-clock"]])
def test_what_cannot_work_in_a_job_is_refused(cli, tmp_path, flags):
    result = cli.run("local", make_spike(tmp_path / "spike"), HONEST, "--slurm", *flags)
    assert result.error == "usage"
    assert f"{flags[0]} cannot be used with --slurm" in result.err


def test_a_job_is_followed_on_its_own_cluster_with_the_logins_settings(tmp_path, monkeypatch):
    """With scripted commands, since a second real cluster would need an accounting database."""
    record = f'echo "$* $SLURM_CONF [$SQUEUE_STATES$SCANCEL_STATE]" >>{shlex.quote(str(tmp_path))}/asked'
    scripts = {
        "sbatch": "echo '7;far'",
        "squeue": f"{record}; echo 'CLUSTER: far'; echo $STATE",
        "scancel": record,
    }
    write_programs(tmp_path, {name: f"#!/bin/sh\n{script}\n" for name, script in scripts.items()})
    job = JobFolder(str(tmp_path), "job")
    os.makedirs(job.folder)
    login = {"PATH": str(tmp_path), "SLURM_CONF": "/site.conf"}
    slurm.submit(job, {"name": "work", "slurm": ["--clusters=near,far"]}, login)
    for name in ("SQUEUE_STATES", "SCANCEL_STATE"):
        monkeypatch.setenv(name, "PENDING")

    for state, active in (("RUNNING", True), ("COMPLETED", False), ("", False)):
        monkeypatch.setenv("STATE", state)
        assert slurm.Submission(job, "work").active() == active
    slurm.Submission(job, "work").cancel()

    asked = (tmp_path / "asked").read_text().splitlines()
    assert len(asked) == 4
    assert all(line.startswith("--clusters=far ") and line.endswith("7 /site.conf []") for line in asked)
