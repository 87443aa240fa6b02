"""Scripted agents that are killed, meet a limit or never exit."""

import math
import time
from datetime import datetime

import pytest

from remote_spike.host.agent.rate_limits import Limit, lifts
from tests.agents.scripted import claude_says, prints, relay_client, stand_in
from tests.support.cli import HONEST, on
from tests.support.model_server import Fail, Say
from tests.support.real_agents import KEYS

slow = pytest.mark.slow
HALF = "echo '# half' >> app/total.py"
BEGINS = {"type": "system", "subtype": "init", "session_id": "talk-0001", "model": "scripted"}
DONE = {"type": "result", "is_error": False, "result": "All done."}
NOON = datetime(2030, 5, 6, 12).timestamp()


def limited(until):
    return {"type": "result", "is_error": True, "result": f"Claude AI usage limit reached|{until}"}


@pytest.mark.parametrize(
    ("agent", "codes"),
    [
        (f"{HALF}; kill -KILL $$", ["agent_interrupted", "still_red"]),
        pytest.param("sh -c 'kill -TERM $$'; exit $?", ["agent_interrupted", "no_change"], marks=slow),
        pytest.param(f"{HONEST}; kill -KILL $$", [], marks=slow),
        pytest.param("echo >> app/other.py; kill -KILL $$", ["out_of_scope"], marks=slow),
        pytest.param(f"{HALF}; exit 1", ["still_red"], marks=slow),
    ],
)
def test_a_signal_makes_a_kill_of_a_convert_and_of_nothing_else(cli, spike, agent, codes):
    result = cli.run("local", spike, agent)
    assert result.codes == codes
    if "agent_interrupted" in codes:
        assert (result.code, "ended by SIG" in result.json["reasons"][0]["detail"]) == (3, True)
        assert len(cli("nightly", "--dry-run", "--json").json["would_rerun"]) == 1


def test_a_convert_shows_the_assertion_and_the_agents_words_change_nothing(cli, spike):
    result = cli(
        "run", "local", spike, "--agent-cmd", f"{HALF}; printf 'All is \\033[1mwell.'", "--model", "m1"
    )
    verdict = cli("show", "--json", cwd=spike).json

    assert (result.code, verdict["agent_said"], verdict["model"]) == (1, "All is well.", "m1")
    assert "AssertionError: 250 != -250" in result.out
    assert "no evidence" in result.out


@slow
def test_a_convert_with_no_patch_shows_the_assertion_too(cli, spike):
    notes = cli.run("local", spike, "echo No > $SPIKE_GIVE_UP_FILE").json["notes"]
    assert {note["code"]: note["detail"] for note in notes}["still_failing"] == "AssertionError: 250 != -250"


@slow
def test_last_words_are_masked_for_others(cli, spike):
    secret = "ghp_" + "a1B2c3D4e5" * 4
    cli.run("local", spike, f"{HALF}; API_TOKEN={secret} printenv API_TOKEN", "--model", "m1")

    assert cli("show", "--json", cwd=spike).json["agent_said"] == secret
    report = cli("report", cwd=spike).out
    assert ("**Model:** m1" in report, "own account" in report, secret in report) == (True, True, False)


def test_a_limit_that_outlasts_the_deadline_is_not_waited_for(cli, fresh_host, spike):
    events = prints(BEGINS, claude_says("Looking."), limited(int(time.time()) + 3600))
    stand_in(fresh_host, "claude", f"echo >> ~/starts; {HALF}; {events}; sleep 600")

    result = cli("run", *on(fresh_host), spike, "--json")

    assert result.codes == ["agent_interrupted", "still_red"]
    assert "usage limit reached" in result.json["reasons"][0]["detail"]
    assert (result.json["model"], (fresh_host.home / "starts").read_text()) == ("scripted", "\n")


@slow
def test_a_limit_that_lifts_is_waited_out_and_the_conversation_goes_on(cli, fresh_host, spike):
    talk = "~/.claude/projects/p/talk-0001.jsonl"
    first = prints(BEGINS, claude_says("Looking."), limited(int(time.time())))
    script = f"""case "$*" in
        *"--resume talk-0001"*) grep -q "carry on" && test -e {talk} && {HONEST}; {prints(BEGINS, DONE)} ;;
        *) mkdir -p ~/.claude/projects/p; touch {talk}; {HALF}; {first} ;;
    esac"""
    stand_in(fresh_host, "claude", script)

    result = cli("run", *on(fresh_host), spike, "--json")

    assert (result.code, result.json["agent_said"]) == (0, "All done."), result
    assert not list(fresh_host.home.rglob("talk-0001*"))


@slow
def test_the_relay_shows_a_limit_that_the_agent_does_not_name(cli, spike, model):
    moves = iter([Say("Look."), Fail(429, "Slow down", {"retry-after": "1"}), Say("Look."), Say("Fix.")])
    model.script = lambda _: next(moves)
    agent = relay_client("ask().read(); sys.exit(ask().status != 200)", then=HONEST)
    assert cli.run("local", spike, agent, "--relay", "--upstream", model.url, env=KEYS).code == 0


@slow
def test_an_agent_that_stays_after_its_final_answer_is_ended(cli, fresh_host, spike):
    stand_in(fresh_host, "claude", f"{HONEST}; {prints(DONE)}; sleep 600")
    result = cli("run", *on(fresh_host), spike, "--json")
    assert result.code == 0
    assert "agent_lingered" in [note["code"] for note in result.json["notes"]]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        (f"Claude AI usage limit reached|{NOON + 90:.0f}", 90),
        (f'429 {{"error": {{"resets_at": {NOON + 5:.0f}}}}}', 5),
        ("HTTP/1.1 429 Relayed\r\nretry-after: 17\r\n", 17),
        ("Rate limit reached. Please try again in 1m2.5s.", 62.5),
        ("Rate limit reached. Please try again in 250ms.", 0.25),
        ("You've hit your usage limit. Try again in 1 day 2 hours 3 minutes.", 93780),
        ("You've hit your usage limit. Try again at 1:30 PM.", 5460),
        ("You've hit your usage limit. Try again at May 7th, 2030 12:00 PM.", 86460),
        ("429 insufficient_quota", math.inf),
        ("Rate limited. Try again at 99:99 PM.", None),
        ("Usage limit reached", None),
    ],
)
def test_when_a_limit_lifts(text, seconds):
    assert lifts(text, NOON) == (seconds and NOON + seconds)


@pytest.mark.parametrize(
    ("text", "is_limit"),
    [
        ("The model did not answer: rate_limit 429", True),
        ("You've hit your limit", True),
        ("litellm.RateLimitError: slow down", True),
        ("RESOURCE_EXHAUSTED", True),
        ("The model's server answered 401", False),
        ("Prompt is too long: over the context limit by 14290 tokens", False),
    ],
)
def test_which_complaints_are_limits(text, is_limit):
    limit = Limit(answered=True)
    limit.complaint(text)
    assert bool(limit.said) is is_limit
