import pytest

from tests.support.cli import Cli
from tests.support.ssh import SshServer


@pytest.fixture
def cli(tmp_path):
    command = Cli(tmp_path / "state")
    yield command
    command.close()


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    """A real SSH server on loopback, shared by the tests that do it no harm."""
    with SshServer(tmp_path_factory.mktemp("host")) as server:
        yield server
