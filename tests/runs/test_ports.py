"""`service_cmd` never starts where its port is taken on the host."""

import socket

import pytest

from tests.support.cli import HONEST, make_spike, on, wait_for

SERVER = (
    "import socket, sys, time\ns = socket.create_server(('127.0.0.1', int(sys.argv[1])))\ntime.sleep(99)\n"
)


def spike_with_port(directory, port):
    return make_spike(directory, {"server.py": SERVER}, service_cmd=f"python3 server.py {port} &")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_a_server_of_the_users_is_refused_and_never_reached(cli, host, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mine:
        port = mine.getsockname()[1]
        dials = f"python3 -c 'import socket; socket.create_connection((\"127.0.0.1\", {port}))'; false"
        spike = make_spike(tmp_path / "spike", service_cmd=f"true --port {port}", falsify_cmd=dials)
        result = cli.run(host, spike, HONEST, "--accept-red")
        assert result.error == "port_in_use"
        mine.setblocking(False)
        with pytest.raises(BlockingIOError):
            mine.accept()


@pytest.mark.slow
def test_two_runs_take_turns_before_their_clocks(cli, host, tmp_path):
    port, go = free_port(), host.home / "ports-go"
    agent = f"touch {go}-asked; until [ -e {go} ]; do sleep 0.05; done; {HONEST}"
    flags = ["--agent-cmd", agent, "--json"]
    first = cli.start("run", *on(host), spike_with_port(tmp_path / "one", port), *flags)
    wait_for(host.home.joinpath("ports-go-asked").exists)
    second = cli.start("run", *on(host), spike_with_port(tmp_path / "two", port), *flags)
    wait_for(lambda: any("waiting" in log.read_text() for log in cli.state.glob("runs/*/logs/baseline.log")))
    assert len(list(cli.state.glob("runs/*/clock.json"))) == 1
    go.touch()
    assert [cli.finish(each).code for each in (first, second)] == [0, 0]
