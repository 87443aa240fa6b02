"""Tools from conda-forge on a host account that lacks them."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from remote_spike.agents.workspace import Workspace
from remote_spike.host import gc, leases
from remote_spike.host.layout import JobFolder
from remote_spike.host.objects import key_of
from remote_spike.host.setup import toolchains
from remote_spike.model.run import AgentChoice
from tests.support.cli import HONEST, commit_all, make_spike, write_files, write_programs
from tests.support.hosts import without
from tests.support.ssh import SshServer
from tests.support.trees import Sealed

GO = {
    "spike.md": "claim: Ports are numbers.\nfalsify_cmd: go test ./...\nhost_tools: golang\nrepeats: 1\n",
    "go.mod": "module example.com/port\n\ngo 1.19\n",
    # `net` is built with cgo wherever Go believes that it has a C compiler.
    "port.go": 'package port\n\nimport "net"\n\n'
    'func Join() string { return net.JoinHostPort("a", "http") }\n',
    "port_test.go": 'package port\n\nimport "testing"\n\n'
    'func TestJoin(t *testing.T) {\n\tif Join() != "a:80" {\n\t\tt.Fatal(Join())\n\t}\n}\n',
}
# Debian's `venv` without python3-venv makes the environment, and then fails for want of pip.
NO_PIP = """\
import subprocess, sys
subprocess.run([sys.executable, "-I", "-m", "venv", "--without-pip", *sys.argv[1:]], check=True)
sys.exit(sys.executable.endswith("home/bin/python3"))
"""


def new_job(root, name):
    job = JobFolder(str(root), name)
    job.create("owner", "spike")
    return job


def installed(job):
    toolchain = leases.lease(job, "0" * 16)
    write_files(Path(toolchain.prefix), {"bin/tool": "tool", "lib/tool.pyc": "bytecode"})
    toolchain.record()
    return toolchain


def test_a_toolchain_has_one_job_at_a_time_and_gc_takes_only_idle_ones(tmp_path):
    first, second = new_job(tmp_path, "a1"), new_job(tmp_path, "b2")
    one, other = installed(first), installed(second)
    assert one.prefix != other.prefix
    gc.remove_job(first)
    assert gc.trim_cache(str(tmp_path), 100) == 0
    assert gc.trim_cache(str(tmp_path), 1) == len("toolbytecode")
    assert not os.path.exists(one.folder) and other.mend("$^")


def test_the_cache_gives_way_as_far_as_the_disk_is_short(tmp_path, monkeypatch):
    jobs = new_job(tmp_path, "a1"), new_job(tmp_path, "b2")
    toolchains = list(map(installed, jobs))
    for job in jobs:
        gc.remove_job(job)
    for short, left in ((0, 2), (1, 1), (2**20, 0)):
        monkeypatch.setattr(shutil, "disk_usage", lambda _, short=short: SimpleNamespace(free=2**31 - short))
        gc.make_room(str(tmp_path))
        assert sum(os.path.exists(each.folder) for each in toolchains) == left


@pytest.mark.parametrize(("path", "sound"), [("bin/new", True), ("lib/tool.pyc", True), ("bin/tool", False)])
def test_no_edit_to_a_toolchain_is_lent_again(tmp_path, path, sound):
    toolchain = installed(new_job(tmp_path, "a1"))
    write_files(Path(toolchain.prefix), {path: "edit"})
    assert toolchain.mend(r"\.pyc$") is sound
    assert os.path.exists(f"{toolchain.prefix}/{path}") is not sound


def test_tools_come_first_but_stand_in_for_no_agent_or_its_interpreter(tmp_path, monkeypatch):
    job = new_job(tmp_path / "root", "a1")
    toolchain = leases.lease(job, key_of([os.uname().machine, "node"])[:16])
    theirs = {name: f"#!/bin/sh\necho conda {name}\n" for name in ("node", "coder", "absent")}
    own = {"node": "#!/bin/sh\necho own node; node\n", "coder": "#!/usr/bin/env node\n"}
    write_programs(Path(toolchain.prefix, "bin"), theirs)
    write_programs(tmp_path / "bin", own)
    toolchain.record()
    gc.remove_job(job)
    job = new_job(tmp_path / "root", "b2")
    monkeypatch.setenv("SPIKE_PROGRAM", job.path("program.py"))
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.defpath}")
    plan = {"specs": ["node"], "wishes": [], "fix_ups": {}, "disposable": "$^", "agents": ["coder", "absent"]}
    monkeypatch.setattr(toolchains.conda, "install", None)  # it is installed already
    assert toolchains.main(plan) == 0

    def said(command, for_agent):
        variables = toolchains.with_tools(job, dict(os.environ), for_agent=for_agent)
        return subprocess.run(command, shell=True, env=variables, capture_output=True, text=True).stdout

    assert said("node; coder", for_agent=False) == "conda node\nconda coder\n"
    assert said("coder; absent", for_agent=True) == "own node\nconda node\n"


def test_a_challenger_or_a_drafter_is_shielded_from_the_tools_too():
    class Unreachable:
        home, is_local = SimpleNamespace(read=None), False

        def run(self, stage, *_):
            raise InterruptedError(stage.steps[0].command)

    seal = Sealed({}, host_tools=("codex",)).seal
    with pytest.raises(InterruptedError) as sent:
        Workspace(Unreachable(), seal, Path("spike")).find_agent(AgentChoice(command="coder --go"))
    plan = json.loads(shlex.split(str(sent.value).splitlines()[0])[-1])
    assert {"coder", "codex"} <= set(plan["agents"])


@pytest.mark.slow
def test_a_tool_that_nobody_asked_for_is_no_failure_and_is_not_tried_twice(cli, tmp_path):
    spike = make_spike(tmp_path / "spike", {"release.sh": "git describe\n"})
    commit_all(spike)
    with SshServer(tmp_path / "host") as server:
        without(server, "git")
        write_files(server.home, {".config/pip/pip.conf": "[global]\nno-index = true\n"})
        runs = [cli.run(server, spike, HONEST).json for _ in range(2)]
    assert [each["verdict"] for each in runs] == ["ship", "ship"]
    logs = [cli.state / "runs" / each["run"] / "logs/tools.log" for each in runs]
    assert [log.exists() and "without git" in log.read_text() for log in logs] == [True, False]


@pytest.mark.downloads
def test_a_go_project_ships_on_an_account_with_no_go_and_no_compiler(cli, tmp_path):
    spike, fix = write_files(tmp_path / "spike", GO), "sed -i s/http/80/ port.go && go version"
    with SshServer(tmp_path / "host") as server:
        without(server, "go", "gofmt", "cc", "*gcc*", "clang*")
        runs = [cli.run(server, spike, fix).json for _ in range(2)]
        unknown = cli.run(server, make_spike(tmp_path / "other", host_tools="go=0.0.1"), HONEST)
    assert [each.get("verdict") for each in runs] == ["ship", "ship"], runs
    logs = [cli.state / "runs" / each["run"] / "logs" for each in runs]
    assert all("FAIL: TestJoin" in (each / "baseline.log").read_text() for each in logs)
    assert [any("Installing" in p.read_text() for p in each.glob("tools.log")) for each in logs] == [
        True,
        False,
    ]
    assert unknown.error == "setup_failed" and "host_tools" in unknown.out


@pytest.mark.downloads
def test_a_host_with_no_git_and_no_pip_gets_git_and_homes_python(cli, tmp_path):
    setup = "python3 -m venv .venv && .venv/bin/python -V && git describe --always"
    spike = make_spike(tmp_path / "spike", setup_cmd=setup)
    commit_all(spike)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", spike / ".venv"], check=True)
    settings = spike / ".venv/pyvenv.cfg"
    settings.write_text(f"version = 3.13.0\n{settings.read_text()}")
    with SshServer(tmp_path / "host") as server:
        without(server, "git", "pip*")
        write_files(server.home, {"broken/venv.py": NO_PIP})
        with (server.home / ".bash_profile").open("a") as profile:
            profile.write(f"export PYTHONPATH={server.home}/broken\n")
        verdict = cli.run(server, spike, HONEST).json
    assert verdict.get("verdict") == "ship", verdict
    assert "Python 3.13" in (cli.state / "runs" / verdict["run"] / "logs/setup.log").read_text()


@pytest.mark.downloads
def test_a_host_with_no_make_and_no_compiler_gets_them(cli, tmp_path):
    files = {
        "spike.md": "claim: Two is even.\nfalsify_cmd: ./check\nbuild_cmd: make\nrepeats: 1\n",
        "Makefile": "check: check.c even.c\n\t$(CC) -o $@ $^\n",
        "check.c": "int even(int);\nint main(void) { return !even(2); }\n",
        "even.c": "int even(int n) { return n % 2; }\n",
    }
    with SshServer(tmp_path / "host") as server:
        without(server, "make", "gmake", "cc", "*gcc*", "clang*")
        result = cli.run(server, write_files(tmp_path / "spike", files), "sed -i 's/n % 2/!(&)/' even.c")
    assert (result.json.get("verdict"), result.json.get("changed")) == ("ship", ["even.c"]), result.json
