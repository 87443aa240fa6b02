"""One suite over every transport, and what each does when the link fails."""

import os
import random
import shutil
import threading

import pytest

from remote_spike.model.errors import LinkDown
from remote_spike.model.route import Route
from remote_spike.transport.dial import Dialer
from tests.support.proxy import Proxy
from tests.support.ssh import ROOT, SshServer, find_program
from tests.transport.dialling import (
    configure,
    connects,
    dialer,
    needs_namespaces,
    needs_sshd,
    output,
    read_all,
    read_to_mark,
    refusal,
    start,
)


@pytest.fixture(params=["fabric", "openssh", "local"])
def dialling(request):
    if request.param == "local":
        return Dialer(Route("local"), None)
    return dialer(request.getfixturevalue("server"), request.param)


@pytest.fixture
def proxy(server):
    with Proxy(server.port) as running:
        yield running


def test_bytes_pass_both_ways_at_once_despite_a_flood_of_stderr(dialling):
    data = random.Random(0).randbytes(6 << 20)
    program = (
        "sys.stderr.write('x' * (20 << 20) + 'last words')\n"
        "for _ in range(96): sys.stdout.buffer.write(sys.stdin.buffer.read(1 << 16))\n"
        "sys.exit(7)"
    )
    with start(dialling, program) as stream:
        read_to_mark(stream)
        threading.Thread(target=stream.send, args=(data,)).start()
        assert read_all(stream) == data
        status, stderr = stream.ending()
    assert status == 7
    assert stderr.endswith("last words")
    assert len(stderr) < 1 << 20


def test_a_large_first_message_arrives(dialling):
    assert output(dialling, f"print(len('{'x' * 3_000_000}'))") == "3000000"


def test_closing_wakes_a_reader_and_stops_a_writer(dialling):
    with start(dialling, "sys.stdin.read()") as stream:
        read_to_mark(stream)
        assert stream.receive(0) is None
        assert stream.receive(0.01) is None
        threading.Timer(0.05, stream.close).start()
        assert stream.receive(30) == b""
        with pytest.raises(LinkDown):
            stream.send(b"late")


def test_the_local_command_is_out_of_reach_of_ctrl_c():
    assert int(output(Dialer(Route("local"), None), "print(os.getsid(0))")) != os.getsid(0)


def test_a_host_without_python_is_an_ending_and_no_link_failure(tmp_path, transport):
    with SshServer(tmp_path, path="/nonexistent") as server, start(dialer(server, transport), "") as stream:
        read_all(stream)
        status, stderr = stream.ending()
    assert status == 127
    assert "python3" in stderr


def installed(program):
    return pytest.mark.skipif(not find_program(program), reason=f"needs {program}")


@pytest.mark.parametrize(
    "host",
    [
        pytest.param({"kind": "dropbear"}, marks=[installed("dropbear"), needs_namespaces]),
        pytest.param({"shell": "fish"}, marks=installed("fish")),
        pytest.param({"shell": "tcsh"}, marks=installed("tcsh")),
        {"kind": "asyncssh"},
    ],
    ids=str,
)
def test_other_servers_and_shells_log_in_an_ordinary_user(tmp_path, host):
    with SshServer(tmp_path, **host) as server:
        seen = output(dialer(server, "fabric"), "print(os.getuid(), os.environ['HOME'], os.environ['SHELL'])")
    assert seen == f"{server.uid} {server.home} {shutil.which(host.get('shell', 'bash'))}"
    assert not ROOT or server.uid != 0


def test_a_cut_link_ends_the_stream_and_the_dialer_opens_another(server, proxy, transport):
    dialling = dialer(server, transport, port=proxy.port)
    for cut in (proxy.cut, server.restart):
        with start(dialling, "sys.stdin.read()") as stream:
            read_to_mark(stream)
            cut()
            assert read_all(stream) == b""
            assert stream.ending()[0] is None
    proxy.refuse()
    assert isinstance(refusal(dialling), LinkDown)
    proxy.heal()
    assert connects(dialling)


def refusals_along_the_handshake(server, transport, fault):
    with Proxy(server.port) as proxy:
        assert connects(dialer(server, transport, port=proxy.port))
        total = proxy.bytes_down
    # The last few hundred bytes are the command's own.
    for count in (0, 10, *range(total - 700, 0, -total // 6)):
        with Proxy(server.port) as proxy:
            proxy.after(count, "down", getattr(proxy, fault))
            yield refusal(dialer(server, transport, port=proxy.port))


@needs_sshd
def test_a_cut_anywhere_in_the_handshake_is_a_link_failure(server, transport, capfd):
    assert {type(error) for error in refusals_along_the_handshake(server, transport, "cut")} == {LinkDown}
    assert capfd.readouterr().err == ""


@needs_sshd
@pytest.mark.slow
def test_silence_anywhere_in_the_handshake_times_out(server, transport):
    configure(server, "ConnectTimeout 1")
    errors = refusals_along_the_handshake(server, transport, "black_hole")
    assert {type(error) for error in errors} == {LinkDown}


@pytest.mark.slow
def test_sending_into_silence_gives_up(server, proxy, transport):
    with start(dialer(server, transport, port=proxy.port), "sys.stdin.read()") as stream:
        read_to_mark(stream)
        proxy.black_hole()
        with pytest.raises(LinkDown):
            stream.send(bytes(32 << 20))


@pytest.mark.parametrize("command", ["exit 1", "printf SSH-2.", "no-such-proxy-program"])
def test_a_dying_proxy_command_is_a_link_failure(server, command):
    configure(server, f"ProxyCommand sh -c '{command}'")
    assert isinstance(refusal(dialer(server)), LinkDown)


@needs_sshd
def test_an_account_that_may_run_nothing_is_no_link_failure(tmp_path, transport):
    with SshServer(tmp_path, options=["MaxSessions 0"]) as server:
        assert refusal(dialer(server, transport)).code == "ssh_failed"
