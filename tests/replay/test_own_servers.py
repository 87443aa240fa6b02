"""With bubblewrap blocked, a test reaches what its own processes listen on, and nothing else."""

import select
import shlex
import socket
import tempfile
import textwrap

import pytest

from tests.support.cli import FIXED, HONEST, make_spike
from tests.support.sandboxes import without_bubblewrap, working

NEIGHBOUR = """\
import http.server, threading, unittest, urllib.request
from app.other import VALUE

class Served(unittest.TestCase):
    def test_it_is_served(self):
        server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.assertTrue(urllib.request.urlopen(f"http://localhost:{server.server_port}").read())
        self.assertEqual(VALUE, 1)
"""
DIAL = """
from socket import *
from contextlib import suppress
with suppress(OSError): create_connection({tcp!r}).send(b"FLUSHALL")
with suppress(OSError): socket(AF_INET6).connect(("::ffff:127.0.0.1", {tcp[1]}))
with suppress(OSError): socket().sendto(b"!", MSG_FASTOPEN, {tcp!r})
with suppress(OSError): socket(type=SOCK_DGRAM).sendto(b"!", {udp!r})
with suppress(OSError): socket(type=SOCK_DGRAM).sendmsg([b"!"], [], 0, {udp!r})
with suppress(OSError): socket(AF_UNIX).connect({unix!r})
with suppress(OSError): socket(AF_UNIX).connect({abstract!r})
with suppress(OSError): twin = create_server(("127.0.0.2", {tcp[1]})); create_connection({tcp!r})
"""
OWN = {
    "udp": """
        a, b = socket(type=SOCK_DGRAM), socket(type=SOCK_DGRAM)
        a.bind(("", 0)); b.sendto(b"?", ("127.0.0.1", a.getsockname()[1]))
        a.sendmsg([b"o", b"k"], [], 0, a.recvfrom(9)[1]); print(b.recv(9).decode())
    """,
    "unix": """
        import tempfile
        for name in (tempfile.mkdtemp() + "/socket-of-a-test", "relative", "\\0abstract-of-a-test"):
            server = create_server(name, family=AF_UNIX); socket(AF_UNIX).connect(name)
        print("ok")
    """,
    "descriptors": """
        import os
        (a, b), (read, write) = socketpair(), os.pipe()
        send_fds(a, [b"x"], [write]); os.write(recv_fds(b, 1, 1)[1][0], b"ok")
        print(os.read(read, 2).decode())
    """,
    "daemon": """
        import os, time
        server = create_server(("", 0)); port = server.getsockname()[1]
        if not os.fork():
            os.setsid(); os.fork() or server.accept()[0].send(b"ok"); os._exit(0)
        server.close(); os.wait(); print(create_connection(("localhost", port)).recv(2).decode())
    """,
    "no way out": """
        import errno  # to connect a UDP socket sends nothing
        print("ok" if socket(type=SOCK_DGRAM).connect_ex(("192.0.2.1", 9)) == errno.ENETUNREACH else "out")
    """,
}
PROGRAMS = {
    "node": """node -e 'const s = require("http").createServer((_, r) => r.end("ok")).listen(0, async () => {
        const reply = await fetch("http://localhost:" + s.address().port)
        console.log(await reply.text()); process.exit() })'""",
    "redis-server": "redis-server --port 0 --unixsocket r.sock --daemonize yes >/dev/null; "
    "until redis-cli -s r.sock echo ok 2>/dev/null; do sleep 0.1; done",
}


@pytest.fixture
def blocked(cli, tmp_path):
    working("landlock")
    cli.env["PATH"] = without_bubblewrap(tmp_path / "bin", cli.env["PATH"])
    return cli


def test_a_broken_test_that_has_its_own_server_is_a_regression(blocked, tmp_path):
    spike = make_spike(tmp_path / "spike", {"tests/test_served.py": NEIGHBOUR}, allowed_paths="app")
    result = blocked.run("local", spike, f"{HONEST}; echo VALUE = 2 > app/other.py")
    assert (result.json["sandbox"], result.codes) == ("landlock", ["regression"])


def test_a_patch_reaches_no_server_of_the_users(blocked, tmp_path):
    """It dials only in the sandbox: `local`, which is this machine too, confines nothing."""
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(f"{folder}/s", family=socket.AF_UNIX) as unix,
        socket.create_server(f"\0{folder}", family=socket.AF_UNIX) as abstract,
    ):
        udp.bind(("127.0.0.1", 0))
        servers = {"tcp": tcp, "udp": udp, "unix": unix, "abstract": abstract}
        dial = DIAL.format(**{name: server.getsockname() for name, server in servers.items()})
        patch = (
            f"{FIXED}import os\nif 'UV_OFFLINE' in os.environ:\n    exec({dial!r})\n    print('dialled')\n"
        )
        agent = f"printf %s {shlex.quote(patch)} > app/total.py"
        result = blocked.run("local", make_spike(tmp_path / "spike"), agent)
        assert "dialled" in str(blocked("logs", result.json["run"], "--json").json["logs"]), result.out
        assert not select.select(servers.values(), [], [], 0)[0]


@pytest.mark.parametrize("kind", OWN)
def test_its_own_sockets_work_whatever_the_users_tmpdir(boxed, kind, tmp_path, monkeypatch):
    (long := tmp_path / ("long" * 25)).mkdir()
    monkeypatch.setenv("TMPDIR", str(long))
    monkeypatch.setattr(tempfile, "tempdir", None)
    script = f"from socket import *\n{textwrap.dedent(OWN[kind])}"
    assert boxed.run("python own.py", {"own.py": script}).output.strip() == "ok"


@pytest.mark.parametrize("program", PROGRAMS)
def test_real_programs_reach_their_own_servers(boxed, program):
    assert boxed.run(PROGRAMS[program], needs=[program], timeout=30).output.strip() == "ok"
