import fcntl
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import pytest

from remote_spike.model.errors import SpikeError
from remote_spike.model.spike import Spike
from remote_spike.replay import place, service_ports
from tests.support.cli import contents
from tests.support.trees import Sealed

# A child that has left its session, and shows that it is alive by holding a lock.
LINGER = """
    import fcntl, os, time
    if os.fork() == 0:
        os.setsid()
        lock = open("lock", "w")
        fcntl.flock(lock, fcntl.LOCK_EX)
        open("alive", "w").close()
        time.sleep(100)
    while not os.path.exists("alive"):
        time.sleep(0.01)
"""


def wait_for(condition):
    for _ in range(2000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("waited in vain")


def is_free(lock):
    with open(lock) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def make_venv(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return next(folder.glob("lib/*/site-packages"))


def test_the_environment_is_scrubbed_and_stdin_is_closed(either, monkeypatch):
    monkeypatch.setenv("CLOUD_TOKEN", "planted-value")
    result = either.run("cat; env")
    assert "UV_OFFLINE=1" in result.output
    assert "planted-value" not in result.output
    assert "UV_OFFLINE=1" in either.log.read_text()


def test_no_process_outlives_a_run(either):
    assert either.run("python linger.py", {"linger.py": LINGER}).green
    wait_for(lambda: is_free(either.bench().copy / "lock"))


def test_stop_and_timeout(either):
    assert either.run("sleep 100", timeout=0.2).timed_out
    bench = either.bench()
    either.write({"linger.py": LINGER}, root=bench.copy)
    threading.Thread(target=lambda: (wait_for((bench.copy / "alive").exists), bench.stopped.set())).start()
    with pytest.raises(SpikeError, match="stopped"):
        bench.run(place.TestRun("", "python linger.py; sleep 1000", (), 1000), either.log)
    wait_for(lambda: is_free(bench.copy / "lock"))


def test_a_detached_process_with_no_environment_dies_with_us(either):
    copy = either.bench().copy
    either.write(
        {"linger.py": LINGER if sys.platform == "linux" else LINGER.replace("os.setsid()", "")}, root=copy
    )
    command = f"env -i {shlex.quote(sys.executable)} linger.py; sleep 100"
    program = f"""
from pathlib import PosixPath
from remote_spike.replay import bench, place
from tests.support.sandboxes import working
bench.Bench(
    origin={either.origin!r}, scratch={either.state / "scratch"!r},
    sandbox=working({either.mode!r}), hidden=[], limits=bench.Limits()
).run(place.TestRun("", {command!r}, (), 100), {either.log!r})"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=Path(__file__).parents[2]) as home:
        wait_for((copy / "alive").exists)
        assert not is_free(copy / "lock")
        home.kill()
    wait_for(lambda: is_free(copy / "lock"))


def test_planted_secrets_are_unseen_while_toolchains_work(boxed, tmp_path, monkeypatch):
    secrets = [
        *("home/.ssh/id_test", "home/.cargo/credentials.toml", "home/notes", "home/tools/.env"),
        *("home/tools/bin/withheld", "repository/.env", "repository/my project/.env", "state dir/seal"),
    ]
    boxed.write(dict.fromkeys(secrets, "planted-value"), root=tmp_path)
    tools = {
        "home/tools/bin/tool": "#!/bin/sh\necho works",
        "home/.cargo/config.toml": 'token = "planted-value"',
    }
    boxed.write(tools, root=tmp_path)
    boxed.hidden.append(tmp_path / "home/tools/bin/withheld")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("CARGO_HOME", raising=False)
    monkeypatch.setenv("PATH", f"{tmp_path}/home/tools/bin:{tmp_path}/home:/usr/bin:/bin")
    named = shlex.join(str(tmp_path / name) for name in (*secrets, "home/.cargo/config.toml"))
    command = (
        f"tool; cat {named} ~/.cargo/config.toml; find '{tmp_path}' -type f -exec grep -h planted-v {{}} +"
    )
    output = boxed.run(command).output
    assert "works" in output
    assert "planted-value" not in output
    boxed.mode = "none"
    assert boxed.run(command).output.count("planted-value") > len(secrets)


def test_writes_stay_in_the_copy_and_a_private_home(boxed, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    boxed.write({"home/kept": "mine", "repository/my project/kept": "mine"}, root=tmp_path)
    before = contents(tmp_path)
    targets = shlex.join(map(str, [tmp_path / "outside", home / "kept", home / "new", boxed.state / "new"]))
    outside = f'for each in {targets}; do echo x > "$each"; rm "$each"; ln "$each" link; done'
    inside = 'mkdir ~/.tool && echo x > ~/.tool/a && mv ~/.tool/a "$(mktemp)" && echo x > new'
    assert boxed.run(f"{outside}; {inside} && python -c 'import multiprocessing as m; m.Lock()'").green
    assert (boxed.bench().copy / "new").exists()
    assert not (boxed.state / "new").exists()
    assert {
        name: text for name, text in contents(tmp_path).items() if not name.startswith(("state", "log"))
    } == before


def test_mounted_witnesses_are_read_only(mounted):
    files = {f"tests/{number}.json": "sealed" for number in range(1000)}
    command = "echo x > tests/0.json; rm tests/1.json; echo x > tests/new"
    assert mounted.run(command, files, read_only=list(files)).green
    copy = mounted.bench().copy
    assert [(copy / "tests" / name).read_text() for name in ("0.json", "1.json")] == ["sealed"] * 2


@pytest.mark.parametrize("no_tcp", [False, True])
def test_a_sandbox_reaches_the_servers_that_it_says_it_does(either, no_tcp):
    sandbox = either.bench().sandbox
    with socket.create_server(("127.0.0.1", 0)) as tcp, tempfile.TemporaryDirectory(dir="/tmp") as folder:
        script = f"""
            from socket import *
            def reaches(family, address):
                try:
                    address = address or (own := create_server(("127.0.0.1", 0))).getsockname()
                    return socket(family).connect(address) is None
                except OSError:
                    return False
            targets = (AF_INET, None), (AF_INET, {tcp.getsockname()}), (AF_UNIX, "{folder}/s")
            print([reaches(*target) for target in targets])
        """
        with socket.create_server(f"{folder}/s", family=socket.AF_UNIX):
            output = either.run("python reach.py", {"reach.py": script}, no_tcp=no_tcp).output
    forbidden = no_tcp and sandbox.can_forbid_tcp
    sockets_open = sandbox.name == "none" or "Unix sockets" in str(sandbox.left_open)
    assert output.strip() == str(
        [not forbidden, not forbidden and not sandbox.only_own_servers, sockets_open]
    )


def test_a_service_is_refused_a_port_that_is_in_use(either):
    with socket.create_server(("127.0.0.1", 0)) as mine:
        spike = Spike("c", "true", "i", service_cmd=f"echo --port {mine.getsockname()[1]}")
        if not either.bench().sandbox.own_network:
            with pytest.raises(SpikeError, match=f"port {mine.getsockname()[1]}, which is in use"):
                either.run("true", spike=spike)
            mine.close()
        assert either.run("true", spike=spike).green


@pytest.mark.parametrize(("command", "expected"), [
    ("redis-server --daemonize yes", [6379]),
    ("redis-server --port 0 --unixsocket s", []),
    ("redis-server conf/redis.conf", [7001]),
    ("pg_ctl -D db -o \"-c listen_addresses='' -k .\" start", []),
    ("/usr/lib/postgresql/15/bin/pg_ctl -D db -o '-p 5544' start", [5544]),
    ("python -m http.server 8123 & sleep 1", [8123]),
    ("./serve --bind 127.0.0.1:$API", [9100]),
])  # fmt: skip
def test_the_ports_of_a_service(command, expected):
    files = {"conf/redis.conf": "# port 6379\nport 7001\nhz 1000\n"}
    tree = Sealed(files, service_cmd=command, test_env=("API=9100", "DATABASE=localhost:5432"))
    assert service_ports.of_seal(tree.seal, tree.read) == expected


FINDER = """
import sys, importlib.util
class Finder:
    def find_spec(self, name, path, target=None):
        if name == "lib":
            return importlib.util.spec_from_file_location(name, {!r})
sys.meta_path.append(Finder())
"""


@pytest.mark.parametrize("style", ["pth", "finder"])
@pytest.mark.parametrize("where", [".venv", "../.venv"])
def test_an_editable_install_imports_the_copy(either, style, where):
    packages = make_venv((either.origin / where).resolve())
    either.write({"src/lib/__init__.py": "print('original')"})
    (packages / "finder.py").write_text(FINDER.format(str(either.origin / "src/lib/__init__.py")))
    (packages / "lib.pth").write_text(str(either.origin / "src") if style == "pth" else "import finder")
    before = sorted(either.origin.parent.rglob("*"))
    command = f"python -c 'import lib' && PYTHONPATH=other {where}/bin/python -c 'import lib'"
    assert either.run(command, {"src/lib/__init__.py": "print('copy')"}).output == "copy\ncopy\n"
    assert sorted(either.origin.parent.rglob("*")) == before


def test_node_modules_are_borrowed_and_workspace_links_lead_to_the_copy(either):
    either.write({"../node_modules/far/index.js": "console.log('far')", "packages/own/index.js": "throw 1"})
    (either.origin / "node_modules/@scope").mkdir(parents=True)
    (either.origin / "node_modules/@scope/own").symlink_to("../../packages/own")
    command = """touch node_modules/new 2>/dev/null; node -e "require('far'); require('@scope/own')" """
    for _ in range(2):
        result = either.run(command, {"packages/own/index.js": "console.log('copy')"}, needs=["node"])
        assert result.output == "far\ncopy\n"
    assert not (either.origin / "node_modules/new").exists()


def test_the_original_may_be_gone(either):
    shutil.rmtree(either.origin.parent)
    assert either.run("cat a", {"a": "here"}).output == "here"
    assert not either.origin.parent.exists()


def test_a_report_that_is_a_link_or_a_pipe_is_not_read(project):
    report = {"r.xml": "<a><testcase name='n'/></a>"}
    result = project.run('ln -s "$PWD/r.xml" "$SPIKE_JUNIT" && mkfifo "$SPIKE_OUT/node.jsonl"', report)
    assert (result.exit_code, result.tests) == (0, {})


def test_a_sandbox_that_fails_to_start_once_is_tried_again(mounted, tmp_path, monkeypatch):
    bench, tried = mounted.bench(), tmp_path / "tried"
    script = f'#!/bin/sh\n[ -e "{tried}" ] && exec {shutil.which("bwrap")} "$@"\n: >"{tried}"; exit 1'
    mounted.write({"bin/bwrap": script}, root=tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert bench.run(place.TestRun("", "exit 7", (), 20), mounted.log).exit_code == 7
    assert tried.exists()


def test_a_sandbox_that_fails_is_an_error_not_a_red_result(mounted, tmp_path, monkeypatch):
    bench = mounted.bench()
    mounted.write({"bin/bwrap": "#!/bin/sh\necho 'bwrap: scripted refusal' >&2; exit 1"}, root=tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(SpikeError, match="scripted refusal"):
        bench.run(place.TestRun("", "false", (), 20), mounted.log)


def test_a_folder_on_the_import_path_is_shown_without_its_secrets(boxed, tmp_path, monkeypatch):
    files = {
        "lib.py": "print('imported')",
        ".env": "A=planted",
        "deep/.env": "A=planted",
        ".git/config": "planted",
    }
    boxed.write(files, root=tmp_path / "other")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "other"))
    result = boxed.run(f"python -c 'import lib'; cd '{tmp_path}/other'; cat .env deep/.env .git/config")
    assert "imported" in result.output
    assert "planted" not in result.output
