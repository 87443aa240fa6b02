"""`doctor --install` on a host with no Node.js, against a scripted mirror."""

import functools
import hashlib
import shutil
import subprocess
import sys
import tarfile
from http.server import SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest

from tests.support.agent_installs import PINS
from tests.support.cli import on, write_files, write_programs
from tests.support.proxy import Listener
from tests.support.ssh import SshServer

SCRIPTED_NPM = """\
#!/bin/sh
[ "$1" = install ] || exit 0
printf '#!/usr/bin/env node\\n' > bin/cow && chmod +x bin/cow
"""


@pytest.fixture
def mirror(tmp_path):
    release = tmp_path / "mirror/latest-v24.x"
    release.mkdir(parents=True)
    programs = {"bin/node": "#!/bin/sh\necho 1.6.0\n", "lib/npm": SCRIPTED_NPM}
    build = write_programs(tmp_path / "build", programs)
    (build / "bin/npm").symlink_to("../lib/npm")
    lines = []
    for system in ("aix-ppc64", f"{sys.platform}-arm64", f"{sys.platform}-x64"):
        archive = release / f"node-v24.1.0-{system}.tar.gz"
        with tarfile.open(archive, "w:gz") as file:
            file.add(build, f"node-v24.1.0-{system}")
        lines.append(f"{hashlib.sha256(archive.read_bytes()).hexdigest()}  {archive.name}\n")
    (release / "SHASUMS256.txt").write_text("".join(lines))
    handler = functools.partial(SimpleHTTPRequestHandler, directory=release.parent)

    def serve(connection):
        with connection:
            handler(connection, connection.getpeername(), None)

    listener = Listener(0, serve)
    yield SimpleNamespace(url=f"http://127.0.0.1:{listener.port}", release=release)
    listener.close()


@pytest.fixture
def host(tmp_path, mirror):
    with SshServer(tmp_path / "host") as server:
        programs = server.home / "bin"
        programs.mkdir()
        for name in ("python3", "sh", "env", "mkdir", "chmod", "rm", "ln"):
            (programs / name).symlink_to(shutil.which(name, path=server.path))
        for script in (".profile", ".bashrc"):
            (server.home / script).write_text(f"export PATH={programs} NODEJS_ORG_MIRROR={mirror.url}\n")
        yield server


@pytest.fixture
def doctor(cli, host, tmp_path):
    book = tmp_path / "cow.toml"
    book.write_text('command = "cow"\nprobe = "cow --version"\n[install]\nnpm = "cow"\nnode = 20\n')
    return functools.partial(cli, "doctor", *on(host), "--agent", book, "--remote-root", "~/our root")


@pytest.mark.slow
@pytest.mark.parametrize("has_old_node", [False, True])
def test_node_comes_with_the_agent(doctor, host, has_old_node):
    for name in ("node", "npm") * has_old_node:
        write_programs(host.home / "bin", {name: "#!/bin/sh\necho v18.19.1; exit 1\n"})
    assert doctor().code == 2

    assert doctor("--install").code == 0
    assert "cow: 1.6.0" in doctor().out


def test_a_download_that_does_not_match_its_hash_is_not_installed(doctor, host, mirror):
    for archive in mirror.release.glob("*.tar.gz"):
        archive.write_bytes(archive.read_bytes() + b"\0")

    result = doctor("--install", "--json")

    assert result.code == 2
    assert "does not match its published hash" in result.out
    assert [path.name for path in (host.home / "our root/tools").rglob("*")] == ["bin"]


@pytest.mark.downloads
def test_npm_12_runs_the_agents_own_install_script(cli, tmp_path):
    newer = ["-c", "conda-forge", "nodejs=24"]
    subprocess.run(["micromamba", "create", "-q", "-y", "-p", tmp_path / "npm", *newer], check=True)
    env = {**cli.env, "PATH": f"{tmp_path}/npm/bin:{cli.env['PATH']}"}
    subprocess.run(
        ["npm", "install", "--global", "--prefix", tmp_path / "npm", "npm@12"], env=env, check=True
    )
    book = 'command = "claude"\nprobe = "claude --version"\n[install]\nnpm = "{}"\n'.format(PINS["claude"][1])
    flags = ["--agent", write_files(tmp_path, {"claude.toml": book}) / "claude.toml", "--install", "--json"]
    result = cli("doctor", "local", *flags, env=env)
    assert [check["state"] for check in result.json["checks"] if check["name"] == "agent"] == ["ok"], result
