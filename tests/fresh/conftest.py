import pytest

from tests.fresh.projects import WHEELS
from tests.support.index import Index
from tests.support.ssh import ROOT, SshServer
from tests.trust.conftest import needs, sandboxed  # noqa: F401


@pytest.fixture
def index(cli):
    """The only one that pip is told of at home."""
    with Index(WHEELS) as served:
        cli.env = {name: value for name, value in cli.env.items() if not name.startswith("PIP_")}
        cli.env["PIP_INDEX_URL"] = served.url
        yield served


@pytest.fixture
def replay_host(tmp_path):
    """Under root it is another account than the `host`."""
    with SshServer(tmp_path / "replay-host", uid=61235) as server:
        yield server


@pytest.fixture
def two_accounts(host, replay_host):
    """Flags for a run on `host` that is replayed on `replay_host`."""
    if not (ROOT and host.private_account):
        pytest.skip("a second account needs root")
    config = replay_host.directory / "both"
    own = replay_host.config.read_text().replace("Host *", "Host second")
    where = f"  HostName 127.0.0.1\n  Port {replay_host.port}\n  User {replay_host.user}\n"
    config.write_text(own + where + host.config.read_text())
    return ["-F", config, "--replay-on", "second"]
