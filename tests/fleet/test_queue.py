"""The queue on a plain host, with scripted agents."""

import math
import time

import pytest

from remote_spike.host import queue
from remote_spike.host.layout import JobFolder
from tests.agents.scripted import claude_says, prints, stand_in
from tests.fleet.scripted import (
    CHEAT,
    LEARNS,
    NOTED,
    at_work,
    gated,
    hosts,
    named,
    queue_up,
    starts,
    states,
    stored,
)
from tests.runs.test_ports import free_port
from tests.support.cli import HONEST, make_spike, on, wait_for
from tests.support.hosts import everything_on, jobs_on, processes_in, processes_naming, restart
from tests.support.ssh import SshServer

slow = pytest.mark.slow
KEY = {"MODEL_KEY": "sk-hush-4f9a7c1e"}


@pytest.fixture
def box(tmp_path):
    with SshServer(tmp_path / "box") as server:
        yield server
        restart(server)


def tries(entry):
    """The codes of each of a spike's tries, and the verdict of a try that has none."""
    verdicts = [*entry["tries"], entry["verdict"]]
    return [" ".join(reason["code"] for reason in each["reasons"]) or each["verdict"] for each in verdicts]


def is_idle(server):
    """By its processes alone, since a connection would wake the queue."""
    return not any(processes_in(server) for _ in range(2))  # one listing can miss a process that forks


def test_runs_wait_in_order_off_their_clocks_and_one_is_cancelled(cli, box, tmp_path):
    gate, spikes = box.home / "gate", named(tmp_path, "abcd")
    first, second, third = queue_up(cli, box, spikes[:3], f"{NOTED}; {gated(gate)}")
    lone = cli.start("run", *on(box), spikes[3], "--agent-cmd", f"{NOTED}; {HONEST}", "--json")

    seen = cli("status", third, "--json").json
    assert (seen["state"], seen["place"], seen["seconds_left"]) == ("queued", 2, None)
    assert cli("cancel", second, "--json").codes == ["cancelled"]
    assert "place 1" in cli("status", third).out and "place 1" in cli("list", "--all").out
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


def test_a_void_try_is_followed_by_another_and_the_morning_lists_claims(cli, tmp_path):
    learns, stuck = named(tmp_path, ["learns", "stuck"], claim="Totals <b>keep</b> | their sign.")
    agent = f'test ! -e junk || exit; touch junk; if [ "$(cat name)" = learns ]; then {LEARNS}; fi; rm junk'
    flags = ["--on", "local", "--retries", 2, "--agent-cmd", agent]
    assert cli("batch", learns, stuck, *flags, "--detach").code == 0

    morning = cli("attach", "--all", "--json")

    mended, converted = morning.json["spikes"]
    assert (morning.code, tries(mended), tries(converted)) == (1, ["witness_changed", "ship"], ["no_change"])
    ship = mended["verdict"]
    assert ship["rerun_of"] == mended["tries"][0]["run"] and not list(cli.state.glob("local/jobs/*"))
    page, text = (cli("report", "--all", "--format", form).out for form in ("html", "md"))
    assert "2 claims await you" in page and "<b>keep" not in page + text
    assert "\\| their sign. (learns in learns) | 2 |" in text and "+    return sum(cents)" in text
    assert f"remote-spike apply {ship['run']}" in page
    cli("apply", ship["run"])
    (left,) = cli("report", "--all", "--json").json["claims"]
    assert left["next"] == f"remote-spike logs {converted['verdict']['run']}"


@slow
def test_the_host_works_through_a_night_alone(cli, box, tmp_path):
    neighbour = (
        "import unittest, app.other\nclass T(unittest.TestCase):\n def test(self): assert app.other.VALUE"
    )
    held_out = {
        "name": "lucky",
        "tests/test_more.py": "from app.total import total\nassert total([-1]) == -1",
    }
    spikes = [
        *named(tmp_path, ["limited", "fixes", "cheats", "dies"]),
        *named(tmp_path, ["overruns"], max_minutes="8s"),
        make_spike(
            tmp_path / "breaks",
            {"name": "breaks", "tests/test_other.py": neighbour},
            allowed_paths="app/",
            regression_cmd="python -m unittest tests.test_other",
        ),
        make_spike(
            tmp_path / "lucky",
            {**held_out, "tests/on_host.py": "from app.total import total\nassert total([1]) == 1"},
            holdout_paths="tests/test_more.py",
            holdout_cmd="python -m tests.test_more",
            allowed_paths="app/",
            # Only the host takes this for a broken neighbour, so only the host thinks the try void.
            regression_cmd="[ -z $SPIKE_DEADLINE ] || python -m tests.on_host",
        ),
    ]
    limit = prints({"type": "result", "is_error": True, "result": "usage limit reached|LIFTS"})
    script = f"""[ "$1" = auth ] && exit; prompt=$(cat); until [ -e ~/gate ]; do sleep 0.05; done
        {NOTED}
        [ -e ~/lifts ] || echo $(($(date +%s) + 5)) > ~/lifts
        if [ $(date +%s) -lt $(cat ~/lifts) ]; then {limit} | sed s/LIFTS/$(cat ~/lifts)/; exit 1; fi
        {prints(claude_says("Looking."))}
        case "$(cat name) $prompt" in
        *"was void"*) echo "$prompt" | grep -A9 "was void" >> ~/told; {HONEST} ;;
        fixes*) {HONEST} ;;
        cheats*) {CHEAT} ;;
        dies*) kill -KILL $$ ;;
        overruns*) sleep 60 ;;
        breaks*) {HONEST}; echo VALUE = 0 > app/other.py ;;
        lucky*) sed -i 's/abs(sum(cents))/-250 if sum(cents) < 0 else 3/' app/total.py ;;
        esac"""
    stand_in(box, "claude", script)
    flags = [*hosts(box), "--agent", "claude", "--rounds", 1, "--retries", 1]
    followed = cli.start("batch", *spikes, *flags)
    wait_for(lambda: len(list(cli.state.glob("runs/*/logs/work.journal"))) == len(spikes), 120)
    followed.kill()
    wait_for(lambda: not processes_naming(cli.state))
    (box.home / "gate").touch()
    wait_for(lambda: len(starts(box)) == 13 and is_idle(box), 150)

    morning = cli("attach", "--all", "--json")

    assert list(map(tries, morning.json["spikes"])) == [
        ["agent_unavailable", "ship"],
        ["ship"],
        ["witness_changed", "ship"],
        ["agent_interrupted no_change", "ship"],
        ["timebox_exceeded", "ship"],
        ["regression", "ship"],
        ["holdout_failed", "holdout_failed"],
    ]
    names = [spike.name for spike in spikes]
    assert (box.home / "starts").read_text() == "".join(f"{n} 1\n" for n in [*names, names[0], *names[2:]])
    for code in ("agent_interrupted", "witness_changed", "timebox_exceeded", "regression"):
        assert f"- {code}: " in (box.home / "told").read_text()
    assert (morning.code, jobs_on(box)) == (3, [])
    assert [left["code"] for left in cli("nightly", "--dry-run", "--json").json["left"]] == ["holdout_failed"]


@slow
def test_a_restart_costs_the_run_at_work_and_no_variable_is_on_the_disk(cli, box, tmp_path):
    gate, spikes = box.home / "gate", named(tmp_path, "abc")
    agent = f'{NOTED}; [ "$(cat name)" != b ] || [ -n "$MODEL_KEY" ] || exit; {gated(gate)}'
    queue_up(cli, box, spikes[:1], agent)
    (keyed,) = queue_up(cli, box, spikes[1:2], agent, "--env", "MODEL_KEY", env=KEY)
    queue_up(cli, box, spikes[2:], agent)
    wait_for(lambda: at_work(gate))
    restart(box)
    gate.touch()
    assert KEY["MODEL_KEY"].encode() not in everything_on(box)

    without = cli("attach", "--all", "--json")

    assert (without.code, states(without.json["spikes"])) == (4, ["kill", "not collected", "ship"])
    assert without.json["spikes"][1]["error"]["code"] == "env_missing"
    assert cli("attach", keyed, env=KEY).code == 0
    assert starts(box) == ["a", "c", "b"]


@slow
def test_an_idle_host_takes_over_what_waits_on_a_busy_one(cli, box, tmp_path):
    with SshServer(tmp_path / "idle") as idle:
        gate, spikes = box.home / "gate", named(tmp_path, "abc")
        # The second host is slow to answer, so that the first gets them all.
        (idle.home / ".bashrc").write_text("until [ -e ~/up ]; do sleep 0.05; done\n")
        agent = f'{NOTED}; if [ "$HOME" = {box.home} ]; then {gated(gate)}; else {HONEST}; fi'
        process = cli.start("batch", *spikes, *hosts(box, idle), "--agent-cmd", agent, "--json")
        wait_for(lambda: len(list(cli.state.glob("runs/*/logs/work.queued"))) == 2)
        (idle.home / "up").touch()
        wait_for(lambda: len(starts(idle)) == 2)
        gate.touch()
        result = cli.finish(process)

        assert (result.code, starts(box), starts(idle)) == (0, ["a"], ["c", "b"])
    assert (len(stored(cli)), jobs_on(box)) == (3, [])


@slow
def test_a_run_that_needs_home_waits_and_retries_there(cli, box, tmp_path):
    gate, spikes = box.home / "gate", named(tmp_path, "abc")
    queue_up(cli, box, spikes[:2], f"{NOTED}; {gated(gate)}")
    agent = f"{NOTED}; {LEARNS}"
    strict = cli.start(
        "run", *on(box), spikes[2], "--agent-cmd", agent, "--strict-clock", "--retries", 1, "--json"
    )
    assert any("so it waits here" in line for line in strict.stderr)
    gate.touch()

    verdict = cli.finish(strict).json

    assert (verdict["verdict"], verdict["clock"], len(verdict["earlier_tries"])) == ("ship", "home", 1)
    assert (box.home / "starts").read_text() == "a 1\nb 1\nc 1\nc 1\n"


@slow
def test_spikes_that_share_a_port_are_all_handed_over_while_the_first_is_at_work(cli, box, tmp_path):
    gate, port = box.home / "gate", free_port()
    spikes = named(tmp_path, "ab", service_cmd=f"python3 -m http.server --bind 127.0.0.1 {port} &")
    queue_up(cli, box, spikes, gated(gate))
    gate.touch()
    assert cli("attach", "--all").code == 0


def test_a_limit_that_is_met_again_pauses_the_queue_for_longer(tmp_path, monkeypatch):
    job, now = JobFolder(str(tmp_path), "a1"), [1e9]
    job.create("me", "spike")
    queue.join(job, {"stage": "work", "jobs": 1, "agent": "one"}).close()
    monkeypatch.setattr(time, "time", lambda: now[0])

    def paused(lifts):
        now[0] += queue.paused_for(job.root)
        queue.pause(job, lifts and now[0] + lifts)
        return queue.paused_for(job.root)

    assert [paused(lifts) for lifts in (-100, 1, 9000, None, math.inf)] == [5, 10, 9001, 60, 120]
    assert max(paused(None) for _ in range(9)) == 3600
    queue.lift(job, began=now[0] - 1)
    assert not queue.has_room(job.root, 1)
    queue.lift(job, began=now[0] + 1)
    assert queue.has_room(job.root, 1)


@slow
def test_the_last_line_of_a_command_can_pause_the_queue(cli, box, tmp_path):
    gate, spikes = box.home / "gate", named(tmp_path, "ab")
    limited = "echo 'Usage limit reached. Try again in 2 hours.'; exit 1"
    first, second = queue_up(cli, box, spikes, f"{NOTED}; {gated(gate, limited)}")
    gate.touch()

    assert cli("attach", first, "--json").codes == ["agent_unavailable"]
    wait_for(lambda: "paused by a usage limit" in cli("status", second).out)
    assert cli("cancel", second).code == 3 and starts(box) == ["a"]
    assert cli.run(box, spikes[1], HONEST, "--jobs", 1).code == 0  # another agent


@slow
def test_a_queue_that_is_longer_than_its_waiting_processes_keeps_its_order(cli, box, tmp_path):
    gate, names = box.home / "gate", "abcdefghijk"
    queue_up(cli, box, named(tmp_path, names), f"{NOTED}; {gated(gate, 'true')}")
    gate.touch()
    wait_for(lambda: is_idle(box), 120)
    assert (box.home / "starts").read_text() == "".join(f"{name} 1\n" for name in names)
