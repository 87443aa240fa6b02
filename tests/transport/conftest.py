import os
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from tests.support.ssh import SshServer


@pytest.fixture(autouse=True)
def no_real_agent(monkeypatch):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)


@pytest.fixture
def server(tmp_path):
    with SshServer(tmp_path / "server") as running:
        yield running


@pytest.fixture(params=["fabric", "openssh"])
def transport(request):
    return request.param


@pytest.fixture
def sockets():
    """A folder whose path is short enough for a Unix socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        yield Path(directory)


@pytest.fixture
def agent(sockets):
    """An SSH agent of the test's own. `agent(*keys)` adds keys and returns its socket."""
    path = sockets / "agent"
    process = subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.DEVNULL)
    while not path.exists():
        time.sleep(0.01)

    def add(*keys):
        environment = {**os.environ, "SSH_AUTH_SOCK": str(path)}
        subprocess.run(["ssh-add", "-q", *keys], env=environment, check=True)
        return path

    yield add
    process.terminate()
    process.wait()
