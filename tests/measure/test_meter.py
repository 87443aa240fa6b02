"""Single measured runs, in each sandbox that this machine has."""

import shlex
import threading

import pytest

from remote_spike.formats import spike_file
from remote_spike.model.limits import MB, Limits
from remote_spike.model.run import Rules
from remote_spike.model.watch import Watcher
from remote_spike.places.opening import open_session
from remote_spike.replay import quiet
from remote_spike.store import sealing
from remote_spike.store.home import Home
from tests.support.cli import make_spike


def holding(megabytes, then):
    return shlex.join(["python", "-c", f"import os, time; x = b'a' * {megabytes * MB}; {then}"])


def measure(tmp_path, sandbox, kind, *commands, **keys):
    home, spike = Home(tmp_path / "state", Limits()), make_spike(tmp_path / "spike", **keys)
    seal = sealing.seal(home, spike, spike_file.load(spike, 10_000), (), Watcher())
    with open_session(home, seal, spike, Rules(sandbox=sandbox)) as session:
        return [session.run("measure", each, seal.files, 60, measure=kind) for each in commands]


@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_a_run_sees_nothing_of_the_last_and_its_build_is_not_counted(tmp_path, sandbox):
    places = '. app "$HOME" "${TMPDIR:-/tmp}" "$SPIKE_CACHE" "$SPIKE_OUT"'
    command = f'for d in {places}; do cat "$d/kept"; echo 42 >"$d/kept" || exit; done; echo done'
    for result in measure(tmp_path, sandbox, "time", command, command, build_cmd="echo built; sleep 0.2"):
        assert (result.exit_code, result.cost.printed) == (0, "done\n")
        assert result.seconds - result.cost.seconds >= 0.2


@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_memory_is_that_of_all_its_processes_and_of_no_service(tmp_path, sandbox):
    def until(name):
        return f"until [ -e {name} ]; do sleep 0.02; done"

    def background(name, megabytes):
        return f"({holding(megabytes, f'os.mkdir({name!r}); time.sleep(60)')} &); {until(name)}"

    command = f"{background('a', 30)}; {background('b', 30)}; sleep 0.3"
    (result,) = measure(tmp_path, sandbox, "memory", command, service_cmd=background("up", 110))
    assert 60 * MB < result.cost.peak_bytes < 110 * MB


def test_a_change_in_the_middle_of_a_long_output_shows(tmp_path):
    commands = (f"seq 100000 | sed s/^50000$/{middle}/" for middle in (1, 1, 2))
    first, same, other = (each.cost.printed for each in measure(tmp_path, "auto", "time", *commands))
    assert first == same != other
    assert len(first) < 140_000


def test_a_measured_run_waits_for_other_tests_and_they_for_it(tmp_path):
    never, order = threading.Event(), []

    def take(name, alone):
        with quiet.turn(tmp_path, never, alone=alone):
            order.append(name)

    for holder_is_alone in (True, False):
        with quiet.turn(tmp_path, never, alone=holder_is_alone):
            waiter = threading.Thread(target=take, args=("waiter", not holder_is_alone))
            waiter.start()
            waiter.join(0.1)
            order.append("holder")
        waiter.join()
    with quiet.turn(tmp_path, never, alone=False):
        take("together", False)
    assert order == ["holder", "waiter", "holder", "waiter", "together"]
