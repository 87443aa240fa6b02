import pytest

from tests.support.cli import HONEST, commit_all, make_spike
from tests.support.review import send


@pytest.fixture(scope="session")
def shipped(tmp_path_factory):
    """An honest run of a committed project. Tests only read it."""
    directory = make_spike(
        tmp_path_factory.mktemp("shipped") / "ledger", allowed_paths="app/, tests/test_more.py"
    )
    commit_all(directory)
    return send(directory, HONEST)


@pytest.fixture(scope="session")
def bundle(shipped):
    return shipped.bundle(shipped.directory.parent / "fix.zip")


@pytest.fixture
def checkout(shipped, tmp_path):
    return shipped.checkout(tmp_path / "elsewhere")
