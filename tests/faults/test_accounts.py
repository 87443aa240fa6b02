"""The account's login scripts, locale and folders are not as we would have them."""

import shutil
import subprocess

import pytest

from tests.agents.scripted import stand_in
from tests.faults.conftest import AGENT
from tests.support.cli import wait_for, write_files
from tests.support.hosts import processes_in

pytestmark = pytest.mark.slow
WHEN_INTERACTIVE = "case $- in *i*) {};; esac\n"


@pytest.mark.parametrize("script", ["read answer; read another", "cd /"])
def test_a_login_script_that_asks_or_wanders(rig, script):
    write_files(rig.server.home, {".bashrc": script})
    rig.check(rig.cli.finish(rig.start("--remote-root", "it's $here")), "ship")
    assert (rig.server.home / "it's $here/cache").is_dir()


@pytest.mark.parametrize("script", ["exec sh", "exit 0"])
def test_a_login_script_that_never_runs_our_command_is_named(rig, script):
    write_files(rig.server.home, {".bashrc": script})
    result = rig.cli.finish(rig.start())
    assert result.error == "no_python"
    assert "login scripts" in result.json["error"]["remedy"]


@pytest.mark.parametrize("ending", ["exec sh", "sh", "exit 1", "sleep 300"])
def test_the_login_path_is_found_however_an_interactive_login_ends(rig, ending):
    stand_in(rig.server, "helper", AGENT)
    with (rig.server.home / ".profile").open("a") as profile:
        profile.write(WHEN_INTERACTIVE.format(ending))
    rig.check_shipped(rig.cli.finish(rig.start(agent="helper")))


def test_only_a_link_that_starts_work_logs_in_interactively(rig):
    write_files(rig.server.home, {".profile": "echo login >> ~/logins"})
    rig.cli.finish(rig.start("--detach"))
    assert rig("status").code == 4
    rig.check_shipped(rig("attach"))
    assert (rig.server.home / "logins").read_text() == "login\n"


def test_names_keep_their_bytes_under_a_latin_1_locale(rig):
    if not shutil.which("localedef"):
        pytest.skip("localedef is not installed")
    codes = "".join(f"<U{n:04X}> /x{n:02x}\n" for n in range(256))
    locale = {
        "map": f"<code_set_name> ISO-8859-1\n<escape_char> /\nCHARMAP\n{codes}END CHARMAP\n",
        "source": "LC_CTYPE\nEND LC_CTYPE\n",
        ".bashrc": "export LOCPATH=$HOME LC_CTYPE=latin",
    }
    home = write_files(rig.server.home, locale)
    subprocess.run(["localedef", "-c", "-f", "./map", "-i", "./source", "./latin"], cwd=home)
    encoding = "python3 -c 'import sys; print(sys.getfilesystemencoding())' > ~/encoding"
    agent = f"{encoding}; cat app/é日本.txt > app/日本é.txt; {AGENT}"
    run = rig.start(agent=agent, files={"app/é日本.txt": "text\n"}, allowed_paths="app/, app/total.py")
    result = rig.cli.finish(run)
    rig.check_shipped(result)
    assert (home / "encoding").read_text() == "iso8859-1\n"
    assert result.json["changed"] == ["app/total.py", "app/日本é.txt"]


def test_a_root_that_has_other_uses_loses_nothing_to_gc(rig):
    theirs = {"cache/model.bin": "weights", "cache/pip/wheel": "wheel", "jobs/2024010112/result": "42"}
    home = write_files(rig.server.home, theirs)
    subprocess.run(["touch", "-t", "202001010000", home / "jobs/2024010112"], check=True)
    rig.server.give(home)
    rig.check(rig.cli.finish(rig.start("--remote-root", "~", "--keep")), "ship")
    freed = rig("gc", rig.target, "-F", rig.server.config, "--remote-root", "~").json["host"]
    assert freed["runs"] == [rig.folder.name]
    left = [path for top in ("cache", "jobs") for path in (home / top).rglob("*") if path.is_file()]
    assert {str(path.relative_to(home)): path.read_text() for path in left} == theirs


def test_colons_cannot_split_the_workspaces_path(rig):
    assert rig.cli.finish(rig.start("--remote-root", "box:/data")).error == "usage"
    rig.directory = rig.directory.with_name("spike 12:30")
    setup = "mkdir -p .venv/bin; ln -s /bin/sh .venv/bin/own-sh"
    run = rig.start(agent=f"own-sh -c true || exit; {AGENT}", setup_cmd=setup)
    rig.check_shipped(rig.cli.finish(run))


def test_looking_under_another_root_is_no_wipe(rig):
    rig.cli.finish(rig.start("--detach"))
    assert rig("attach", "--remote-root", "elsewhere").error == "usage"
    rig.check_shipped(rig("attach", "--remote-root", "~/.remote-spike/"))


def test_a_key_that_stops_working_postpones_the_verdict(rig):
    """As when the laptop wakes with its SSH agent locked."""
    run, keys = rig.start(hold="agent"), rig.server.authorized_keys.read_text()
    rig.server.authorized_keys.write_text("")
    rig.proxy.cut()
    waiting = rig.cli.finish(run)
    assert (waiting.code, waiting.json["error"]["code"]) == (4, "auth_failed")
    connections = rig.proxy.connections
    assert "Authentication" in rig.cli("logs", "-f", cwd=rig.directory).err
    assert rig.proxy.connections == connections + 1
    rig.server.authorized_keys.write_text(keys)
    rig.release()
    wait_for(lambda: not processes_in(rig.server))
    rig.check_shipped(rig("attach"))
