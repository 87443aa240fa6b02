"""The queue on a plain host, with scripted agents."""

import contextlib
import os
import signal
import time

import pytest

from tests.fleet.scripted import gated, hosts
from tests.support.cli import HONEST, make_spike, on, wait_for
from tests.support.hosts import jobs_on, processes_in
from tests.support.ssh import SshServer

slow = pytest.mark.slow
# Each start is noted under the spike's name, with the number of agents that are then at work.
NOTED = "mkdir -p ~/busy; touch ~/busy/$$; echo $(cat name) $(ls ~/busy | wc -l) >> ~/starts"
DONE = "rm ~/busy/$$"


@pytest.fixture
def box(tmp_path):
    with SshServer(tmp_path / "box") as server:
        yield server
        restart(server)


def restart(server):
    """End all of the account's processes at one stroke, as a power cut does."""
    while found := processes_in(server):
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in found:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)


def named(tmp_path, names, **keys):
    return [make_spike(tmp_path / name, {"name": name}, id=name, **keys) for name in names]


def starts(server):
    path = server.home / "starts"
    return [line.split()[0] for line in path.read_text().splitlines()] if path.exists() else []


def queue_up(cli, server, spikes, agent, *flags, **how):
    """The runs' ids."""
    result = cli("batch", *spikes, *hosts(server), "--detach", "--agent-cmd", agent, "--json", *flags, **how)
    assert result.code == 0, result
    return [entry["verdict"]["run"] for entry in result.json["spikes"]]


def test_runs_wait_in_order_off_their_clocks_and_one_is_cancelled(cli, box, tmp_path):
    gate, spikes = box.home / "gate", named(tmp_path, "abcd")
    first, second, third = queue_up(cli, box, spikes[:3], f"{NOTED}; {gated(gate)}; {DONE}")
    lone = cli.start("run", *on(box), spikes[3], "--agent-cmd", f"{NOTED}; {HONEST}; {DONE}", "--json")

    seen = cli("status", third, "--json").json
    assert (seen["state"], seen["place"], seen["seconds_left"]) == ("queued", 2, None)
    assert cli("cancel", second, "--json").codes == ["cancelled"]
    assert "place 1" in cli("status", third).out
    wait_for(lambda: [each["place"] for each in cli("list", "--on", *on(box), "--json").json] == [2, 1, None])
    waited = time.time()
    gate.touch()

    last = cli.finish(lone).json
    assert (last["verdict"], last["clock"]) == ("ship", "host")
    assert cli("attach", third, "--json").json["elapsed_seconds"] < time.time() - waited
    assert cli("attach", first).code == 0
    assert (box.home / "starts").read_text() == "a 1\nc 1\nd 1\n"
    wait_for(lambda: not processes_in(box))
    assert not jobs_on(box)
