"""Real projects ship from the spike file exactly as `init` wrote it, over SSH, on a bare account."""

import shutil

import pytest

from remote_spike.store.run import parse_seal
from tests.support.hosts import make_bare, with_only_python
from tests.support.real_projects import OTHERS, PYPI, prepare
from tests.support.ssh import SshServer

pytestmark = pytest.mark.downloads


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """One account for all, so that each package is downloaded once."""
    with SshServer(tmp_path_factory.mktemp("bare"), path="/usr/bin:/bin") as server:
        yield make_bare(server)


def initialised(cli, name, directory):
    if name in OTHERS and not shutil.which(OTHERS[name].needs):
        pytest.skip(f"{OTHERS[name].needs} is not installed")
    project = prepare(name, directory, cli.env)
    written = cli("init", directory, "--claim", "The test passes.", "--falsify", project.falsifier, "--json")
    assert written.json["notes"] == []
    print((directory / "HYPOTHESIS.md").read_text())
    return project


@pytest.mark.parametrize("name", [*OTHERS, *PYPI])
def test_the_fix_ships_and_applies(cli, bare, tmp_path, name):
    project = initialised(cli, name, tmp_path / "project")

    result = cli.run(bare, project.directory, project.agent(bare), "--require-sandbox")

    assert result.code == 0, result.json.get("error") or result.json["reasons"]
    assert result.json["changed"] == sorted(project.fix)
    seal = parse_seal((cli.state / "runs" / result.json["run"] / "seal.json").read_bytes())
    assert not seal.withheld
    assert cli("apply", result.json["run"], cwd=project.directory).code == 0
    assert {path: (project.directory / path).read_bytes() for path in project.fix} == project.fix


@pytest.mark.parametrize("python", ["3.8", "3.9"])
def test_a_node_project_ships_where_the_host_has_only_an_old_python(cli, tmp_path, python):
    project = initialised(cli, "ms", tmp_path / "project")
    with SshServer(tmp_path / "host") as server:
        with_only_python(server, python, "node*", "np[mx]", "corepack")
        result = cli.run(server, project.directory, project.agent(server))
    assert (result.code, result.json.get("changed")) == (0, ["index.js"]), result.json
    assert "Installing" in (cli.state / "runs" / result.json["run"] / "logs/tools.log").read_text()


def test_without_the_fix_it_converts(cli, bare, tmp_path):
    project = initialised(cli, "idna", tmp_path / "project")
    result = cli.run(bare, project.directory, "echo '# looked at' >> idna/core.py")
    assert (result.code, result.codes) == (1, ["still_red"])
