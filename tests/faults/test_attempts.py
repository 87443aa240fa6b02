"""A fault costs no other attempt its patch."""

import pytest

from tests.attempts.scripted import REWORDED, by_attempt, outcomes, writes
from tests.support.cli import HONEST, wait_for
from tests.support.hosts import jobs_on

pytestmark = pytest.mark.slow
PLAIN = {"falsify_cmd": "python -m unittest tests.test_total", "setup_cmd": None}
HELD = f"{writes(REWORDED)}; sh pause.sh agent"


def test_a_lost_link_and_a_crashed_attempt(rig):
    agent = by_attempt("kill -9 $PPID $$", HELD, HONEST)
    run = rig.start("--attempts", 3, agent=agent, hold="agent", **PLAIN)
    rig.proxy.cut()
    rig.release()
    result = rig.cli.finish(run)
    assert outcomes(result) == ["kill host_lost", "ship *", "ship"]
    assert jobs_on(rig.server) == []


def test_detached_attempts_wait_their_turn_and_a_cancel_keeps_every_patch(rig):
    agent = by_attempt(HONEST, HELD, HELD)
    detached = rig.cli.finish(
        rig.start("--attempts", 3, "--detach", "-j", 1, agent=agent, hold="agent", **PLAIN)
    )
    assert (detached.code, detached.json["verdict"]) == (0, None)
    assert rig("status").json["state"] == "running"
    assert rig("logs", "--attempt", 3).json["logs"].keys().isdisjoint({"agent"})
    assert "for cent in" in rig("diff", "--attempt", 2).json["patch"]

    result = rig("cancel")

    assert outcomes(result) == ["ship *", "kill cancelled", "kill cancelled"]
    assert "for cent in" in rig("diff", "--attempt", 2).json["patch"]
    assert jobs_on(rig.server) == []


def test_a_home_that_dies_is_followed_by_another(rig):
    run = rig.start("--attempts", 2, agent=by_attempt(HONEST, HELD), hold="agent", **PLAIN)
    wait_for(lambda: rig.has("attempts/1/verdict.json"))
    run.kill()
    rig.release()
    assert outcomes(rig("attach")) == ["ship *", "ship"]


def test_an_attempt_that_cannot_be_prepared_starts_no_clock(rig):
    setup = "mkdir ~/only-once"
    result = rig.cli.finish(
        rig.start("--attempts", 2, agent="touch ~/began", **{**PLAIN, "setup_cmd": setup})
    )
    assert result.error == "setup_failed"
    assert not (rig.server.home / "began").exists()
    assert (rig("list").json, jobs_on(rig.server)) == ([], [])
