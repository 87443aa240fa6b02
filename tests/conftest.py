import contextlib
import os
import signal

import pytest

from tests.support.cli import Cli
from tests.support.ssh import SshServer


def pytest_configure():
    """A suite that a shell starts in the background ignores SIGINT, and so would the commands it runs."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """With REMOTE_SPIKE_TEST_SAMPLE, a test that has a table of cases runs for the last one alone."""
    if os.environ.get("REMOTE_SPIKE_TEST_SAMPLE"):
        items[:] = {item.nodeid.partition("[")[0]: item for item in items}.values()


@pytest.fixture
def cli(tmp_path):
    command = Cli(tmp_path / "state")
    yield command
    command.close()


@pytest.fixture
def host(shared_server):
    """A real SSH server on loopback, shared by the tests that do it no harm.

    What one leaves at work there is stopped, or the next one's run would queue behind it.
    """
    yield shared_server
    for job in shared_server.home.glob(".remote-spike/jobs/*"):
        with contextlib.suppress(OSError):
            (job / "stop").touch()


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    with SshServer(tmp_path_factory.mktemp("host")) as server:
        server.lend_pytest()
        yield server


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything, so there a skipped test is a test that failed to run."""
    report = yield
    if report.skipped and os.environ.get("REMOTE_SPIKE_NO_SKIPS"):
        report.outcome = "failed"
    return report


pytest_make_collect_report = pytest_runtest_makereport
