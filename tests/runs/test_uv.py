"""A first set-up installs with uv where that gives what pip would. The agents are scripted."""

import subprocess

import pytest

from remote_spike.ecosystems.python.setup import PIP_INSTALL, trying_first
from remote_spike.host.setup import uv
from tests.support.cli import HONEST, make_spike, write_files, write_programs
from tests.support.ssh import SshServer


def test_pips_settings_become_uvs_and_the_environment_wins():
    listing = """\
:env:.index-url='https://user:token@127.0.0.1/near'
global.index-url='https://127.0.0.1/far'
global.timeout='60'
install.find-links='\\n/one\\n/two'
list.format='columns'
"""
    assert uv.variables(listing) == {
        "UV_INDEX_URL": "https://user:token@127.0.0.1/near",
        "UV_FIND_LINKS": "/one,/two",
    }
    with pytest.raises(Exception, match="no match for pip's setting no-binary"):
        uv.variables("install.no-binary=':all:'")


@pytest.mark.parametrize(
    ("command", "faster", "said"),
    [
        (f"{PIP_INSTALL} 'a b' \\\n  c && echo next", "echo uv", "uv a b c|next"),
        (f"{PIP_INSTALL} a && echo next", "exec false", "-m venv .venv|-m pip install a|next"),
        ("python3 -m venv .venv &&\n.venv/bin/pip install a", "echo uv", "uv a"),
        (f"true || {PIP_INSTALL} a", "echo uv", "-m pip install a"),
    ],
)
def test_the_command_runs_as_written_unless_uv_has_done_its_opening(tmp_path, command, faster, said):
    write_programs(tmp_path, dict.fromkeys(["python3", ".venv/bin/python"], '#!/bin/sh\necho "$@"\n'))
    script = ["/bin/sh", "-c", trying_first(faster, command)]
    done = subprocess.run(script, cwd=tmp_path, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.stdout.splitlines() == said.split("|")


@pytest.mark.downloads
def test_uv_gives_the_environment_that_pip_does(cli, tmp_path):
    listing = ".venv/bin/pip list --format freeze; cat .venv/lib/*/*/six-*/INSTALLER"
    spike, seen = make_spike(tmp_path / "spike", setup_cmd=f"{PIP_INSTALL} six==1.17.0 -r more.txt"), []
    write_files(spike, {"more.txt": "idna\n"})
    for setting in ("", "prefer-binary = true"):
        with SshServer(tmp_path / f"host{len(seen)}") as server:
            server.give(write_files(server.home, {".config/pip/pip.conf": f"[install]\n{setting}\n"}))
            verdict = cli.run(server, spike, f"{listing}; {HONEST}").json
        seen.append((cli.state / "runs" / verdict["run"] / "logs/agent.log").read_text().split())
    assert [each.pop() for each in seen] == ["uv", "pip"]
    assert seen[0] == seen[1] and "six==1.17.0" in seen[0]
