"""A state directory with a space in its path, as every Mac has."""

import pytest

from tests.support.cli import HONEST, Cli, make_spike

MAKEFILE = "test:\n\tcd $(CURDIR) && python -m unittest tests.test_total\n"


@pytest.fixture
def cli(tmp_path):
    command = Cli(tmp_path / "Application Support")
    yield command
    command.close()


def test_a_makefile_that_quotes_nothing_ships(cli, tmp_path_factory):
    directory = make_spike(tmp_path_factory.mktemp("spike"), {"Makefile": MAKEFILE}, falsify_cmd="make test")
    verdict = cli.run("local", directory, HONEST, "--no-sandbox").json
    assert verdict["verdict"] == "ship"
    assert {note["code"] for note in verdict["notes"]} == {"no_sandbox", "no_control"}

    (cli.state / "scratch.link/left-by-a-crash").mkdir()
    assert cli("gc").code == 0
    assert not list((cli.state / "scratch.link").iterdir())
