"""The tutorial's commands, as they stand in the page, on the real package and over real SSH."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import git, write_programs
from tests.support.hosts import make_bare
from tests.support.model_server import ModelServer
from tests.support.ssh import SshServer

pytestmark = pytest.mark.downloads

PAGE = Path(__file__).resolve().parents[2] / "docs/tutorial.md"
*STEPS, KILL, SHIP = re.findall(r"(?ms)^```sh\n(.*?)^```", PAGE.read_text())
SCRIPTED_CLAUDE = """#!/bin/sh
[ "$1" = --version ] && exec echo 2.1.0
sed -i '/"%f":/s/{6}/{1,6}/' parse.py
echo '{"type": "result", "is_error": false, "result": "Done."}'
"""
SCRIPTED_GH = """#!/bin/sh
case $1 in
repo) git init -q --bare ../origin.git && git remote add origin ../origin.git ;;
pr) cat > ../pull-request.md ;;
esac
"""


@pytest.fixture
def type_in(cli, tmp_path):
    """Run some of the page's blocks in one shell, in which `spike@box` is a bare account on loopback."""
    with SshServer(tmp_path / "host", path="/usr/bin:/bin") as server, ModelServer() as model:
        write_programs(make_bare(server).home / "python/bin", {"claude": SCRIPTED_CLAUDE})
        config = tmp_path / "ssh_config"
        config.write_text(f"HostName 127.0.0.1\nPort {server.port}\n{server.config.read_text()}")
        ssh = f'#!/bin/sh\nexec {shutil.which("ssh")} -F {shlex.quote(str(config))} "$@"\n'
        programs = write_programs(tmp_path / "bin", {"ssh": ssh, "gh": SCRIPTED_GH})
        identity = {
            f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
        }
        env = {
            **cli.env,
            **identity,
            "PATH": f"{programs}:{cli.env['PATH']}",
            "ANTHROPIC_API_KEY": "sk-scripted-0123456789",
            "ANTHROPIC_BASE_URL": model.url,
        }

        def run(*blocks, cwd=tmp_path):
            script = "".join(blocks).replace("spike@box", f"{server.user}@box")
            command = ["bash", "-e", "-o", "pipefail", "-c", script]
            return subprocess.run(
                command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
            )

        yield run


def test_from_a_bug_to_a_pull_request(type_in, tmp_path):
    done = type_in(*STEPS)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "2 tests red" in done.stdout and "SHIP" in done.stdout
    report = (tmp_path / "pull-request.md").read_text()
    assert "test_fraction[5-500000]" in report and "other tests still green" in report
    changed = git(tmp_path / "origin.git", "diff", "--name-only", "main", "short-fractions")
    assert changed.split() == ["parse.py", "tests/test_fractions.py"]

    git(project := tmp_path / "parse", "restore", "--source", "main", "parse.py")
    assert type_in(SHIP, cwd=project).returncode == 0
    killed = type_in(KILL, cwd=project)
    assert killed.returncode == 3 and "witness_changed" in killed.stdout
