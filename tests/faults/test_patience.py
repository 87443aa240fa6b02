"""No wait on a host is endless. The limits are shortened here, so these do without the command."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import pytest

from remote_spike.job import job as job_module
from remote_spike.job.job import Job, StopPolicy
from remote_spike.job.stage import Stage, Step, Tree
from remote_spike.model.errors import SpikeError
from remote_spike.model.limits import Limits
from remote_spike.model.route import Route
from remote_spike.model.watch import Watcher
from remote_spike.store.home import Home
from remote_spike.store.run import new_id
from remote_spike.transport.dial import Dialer

pytestmark = pytest.mark.slow


def job_on(route, tmp_path):
    home = Home(tmp_path / "state", Limits())
    return contextlib.closing(Job(home, Dialer(route, None), new_id(), tmp_path, Watcher()))


@pytest.mark.parametrize(("home_speaks", "ending"), [(True, 0), (False, -signal.SIGALRM)])
def test_long_work_on_the_host_ends_only_if_home_falls_silent(home_speaks, ending):
    busy = (
        "import time; from remote_spike.host import wire;"
        "wire._SILENCE_SECONDS, wire.HEARTBEAT_SECONDS = 3, 0.1; wire.Wire(b''); time.sleep(6)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", busy], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0
    ) as host:
        while host.poll() is None:
            with contextlib.suppress(BrokenPipeError):
                host.stdin.write(b"." * home_speaks)
            time.sleep(0.1)
    assert host.returncode == ending


def test_a_host_that_hangs_on_its_disk_is_given_up(tmp_path, monkeypatch):
    """Opening a named pipe blocks as a dead network mount does."""
    monkeypatch.setattr(job_module, "_MOST_BEATS_AFTER_STOP", 1)
    hang = Step(
        "hang",
        'mkfifo pipe; mv pipe "$STAGE"; sleep 1; touch "$STAGE.hung"; sleep 300',
        paths={"STAGE": "stages/s"},
    )

    class OnceHung(StopPolicy):
        def should_stop(self):
            return any(tmp_path.glob("state/local/jobs/*/stages/s.hung"))

    with job_on(Route("local"), tmp_path) as job:
        with pytest.raises(SpikeError, match="does not end the work"):
            job.run(Stage("s", [hang], seconds=120), Tree("tree", []), OnceHung())
        os.close(os.open(next(tmp_path.glob("state/local/jobs/*/stages/s")), os.O_RDWR))
        job.remove()
