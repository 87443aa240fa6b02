"""No wait on a host is endless. The limits are shortened here, so these drive a job without the command."""

import contextlib
import os

import pytest

from remote_spike.job import connection
from remote_spike.job import job as job_module
from remote_spike.job.job import Job, Minder
from remote_spike.job.stage import Stage, Step, Tree
from remote_spike.model.errors import LinkDown, SpikeError
from remote_spike.model.limits import Limits
from remote_spike.model.route import Route
from remote_spike.model.watch import Watcher
from remote_spike.store.home import Home
from remote_spike.store.run import new_id
from remote_spike.transport.dial import Dialer

pytestmark = pytest.mark.slow


def job_on(route, tmp_path):
    home = Home(tmp_path / "state", Limits())
    return contextlib.closing(Job(home, route, new_id(), tmp_path, Dialer(route, None), Watcher()))


def test_a_long_connect_timeout_is_not_taken_for_sleep(rig, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "_LONGEST_ATTEMPT_SECONDS", 2.5)
    with rig.server.config.open("a") as config:
        config.write("  ConnectTimeout 3\n")
    rig.proxy.black_hole()
    with job_on(Route(rig.target, str(rig.server.config)), tmp_path) as job, pytest.raises(LinkDown):
        job.connect()


def test_a_host_that_hangs_on_its_disk_is_given_up(tmp_path, monkeypatch):
    """Opening a named pipe blocks as a dead network mount does."""
    monkeypatch.setattr(job_module, "_MOST_BEATS_AFTER_STOP", 1)
    hang = Step(
        "hang",
        'mkfifo pipe; mv pipe "$STAGE"; sleep 1; touch "$STAGE.hung"; sleep 300',
        paths={"STAGE": "stages/s"},
    )

    class OnceHung(Minder):
        def should_stop(self):
            return any(tmp_path.glob("state/local/jobs/*/stages/s.hung"))

    with job_on(Route("local"), tmp_path) as job:
        with pytest.raises(SpikeError, match="does not end the work"):
            job.run(Stage("s", [hang], seconds=120), Tree("tree", []), OnceHung())
        os.close(os.open(next(tmp_path.glob("state/local/jobs/*/stages/s")), os.O_RDWR))
        job.remove()
