"""The real programs, over real SSH, through the relay, against a scripted model. No provider is reached."""

import json
import re
import shutil
import signal
import time

import pytest

from remote_spike.agents.agent import Agent
from remote_spike.formats import playbook
from remote_spike.job.outcome import Outcome
from remote_spike.model.run import AgentChoice
from tests.agents.leaks import holders, processes_holding
from tests.explore import scripted as explore
from tests.support import agent_installs
from tests.support.cli import EXAMPLES, freeze, on, wait_for, write_files
from tests.support.model_server import INPUT_TOKENS, OUTPUT_TOKENS, Fail, ModelServer, Say, Shell
from tests.support.real_agents import KEY, KEYS, agent_host, direct, relayed, run_then_say

pytestmark = [pytest.mark.agents, pytest.mark.timeout(1200)]  # the first use installs the program

BEFORE = '    return f"{SYMBOLS[currency]}{units:,}.{rest:02d}"'
AFTER = '    return "-" * (cents < 0) + f"{SYMBOLS[currency]}{units:,}.{rest:02d}"'
# With `true` in front, since qwen takes a bare `sed -i` for an edit, and wants the file read first.
FIX = """true; sed -i 's/return f"/return "-" * (cents < 0) + f"/' src/money.py"""
EDIT_BLOCK = f"src/money.py\n```python\n<<<<<<< SEARCH\n{BEFORE}\n=======\n{AFTER}\n>>>>>>> REPLACE\n```\n"
ANSWER = "The sign is back."
WRONG = FIX.replace('"-"', '"!"')
MEND = """true; sed -i 's/"!"/"-"/' src/money.py"""
RESUMING = [each for each in agent_installs.chosen() if "SPIKE_RESUME" in playbook.load(each).command] or [
    "codex"
]


@pytest.fixture(params=agent_installs.chosen())
def name(request):
    return request.param


@pytest.fixture
def host(name, tmp_path):
    with agent_host(name, tmp_path / "host") as server:
        yield server


@pytest.fixture
def example(tmp_path):
    return shutil.copytree(EXAMPLES / "money-format", tmp_path / "money-format")


def test_it_fixes_the_example_and_the_key_stays_at_home(cli, host, name, example):
    seen_in_processes = []

    def script(call):
        seen_in_processes.extend(processes_holding(KEY, host.uid))
        if name == "aider":
            whole = (example / "src/money.py").read_text().replace(BEFORE, AFTER)
            return Say(
                f"{ANSWER}\n\n" + (EDIT_BLOCK if "SEARCH" in call.text else f"src/money.py\n```\n{whole}```")
            )
        return run_then_say(name, call, f"env; git log --oneline; {FIX}", ANSWER)

    with ModelServer(script, key=KEY) as model:
        result = cli("run", *on(host), example, *relayed(name, model), "--keep", "--json", env=KEYS)

    assert result.code == 0, result.err + result.out
    verdict = result.json
    assert (verdict["agent"], verdict["changed"]) == (name, ["src/money.py"])
    assert any("keeps the minus sign" in call.text for call in model.calls)
    turns = verdict["usage"]["input_tokens"] // INPUT_TOKENS
    assert turns >= 1
    assert verdict["usage"]["output_tokens"] == turns * OUTPUT_TOKENS
    assert f"agent | {ANSWER}" in result.err
    assert "agent | {" not in result.err
    assert not seen_in_processes
    assert holders("keeps the minus sign", host.home), "the search must reach the kept workspace"
    assert not holders(KEY, host.home, host.log, cli.state)
    assert KEY not in result.out + result.err


def test_a_refused_key_ends_the_run_at_once(cli, host, name, example):
    with ModelServer(key="another key") as model:
        result = cli("run", *on(host), example, *relayed(name, model), "--json", env=KEYS)

    assert (result.code, result.codes) == (3, ["agent_unavailable"]), result.err
    assert "401: Incorrect API key" in result.json["reasons"][0]["detail"]
    assert len(model.calls) <= 3, "it must not sit through the agent's retries"
    assert not holders(KEY, host.home, cli.state)


def test_the_host_alone_notices_a_refused_key(cli, host, name, example):
    """The playbook's relay set-up is pointed straight at the model, so only its output rules can tell."""
    with ModelServer(key="another key") as model:
        flags = [*direct(name, model, example.parent), "--detach"]
        assert cli("run", *on(host), example, *flags).code == 0
        wait_for(lambda: cli("status", "--json", cwd=example).json["state"] == "ended", 120)
        result = cli("attach", "--json", cwd=example)

    assert (result.code, result.codes) == (3, ["agent_unavailable"]), result.err
    assert re.search("401|Authentication|Incorrect API key", result.json["reasons"][0]["detail"])
    assert len(model.calls) <= 3


def test_its_own_output_gives_its_answer_and_usage(cli, host, name, example):
    def script(call):
        return Say(ANSWER) if name == "aider" else run_then_say(name, call, "true", ANSWER)

    with ModelServer(script) as model:
        result = cli("run", *on(host), example, *direct(name, model, example.parent), "--json")

    assert (result.code, result.codes) == (1, ["no_change"]), result.err
    turns = 1 if name == "aider" else 2
    usage = result.json["usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (turns * INPUT_TOKENS, turns * OUTPUT_TOKENS)
    outcome = Outcome(next(cli.state.rglob("work.journal")).parent, "work.journal")
    assert Agent(AgentChoice(name)).account(outcome, worked=False).reply.strip() == ANSWER


@pytest.mark.parametrize(
    "name", [each for each in agent_installs.chosen() if each != "aider"][:1] or ["codex"]
)
def test_it_goes_through_explore(cli, host, name, tmp_path):
    """aider is left out: the script needs a shell tool."""
    project = explore.make_project(tmp_path / "project")
    jobs = {
        "Propose one hypothesis": ("true", "HYPOTHESIS: The app prints 42.\nREFUTED_IF: It prints less."),
        "Design an experiment": (explore.designs(), "DESIGN_SUMMARY: Vary: a. Measure: b. Control: c."),
        "Interpret the result": ("true", "It printed 42, says the scripted model."),
    }

    def script(call):
        return run_then_say(name, call, *next((jobs[key] for key in jobs if key in call.text), ("", "None")))

    with ModelServer(script, key=KEY) as model:
        result = cli(*explore.arguments(host, project, agent=relayed(name, model), count=1), env=KEYS)

    assert result.code == 0, result.err
    assert result.json.items() >= explore.totals(generated=1, tested=1, confirmed=1).items(), result.err
    assert "It printed 42, says the scripted model." in explore.findings(project, 1)
    assert not holders(KEY, host.home, cli.state, project)


@pytest.mark.parametrize("name", RESUMING)
def test_it_mends_its_work_in_a_second_round_of_the_same_conversation(cli, host, name, example):
    def script(call):
        if "The falsifier still fails" not in call.text:
            return run_then_say(name, call, WRONG, "My first try.")
        assert "My first try." in call.text
        return Shell(f"{MEND}; spike-check") if call.tool and call.turn == 1 else Say(ANSWER)

    with ModelServer(script) as model:
        result = cli("run", *on(host), example, *direct(name, model, example.parent), "--json")

    assert (result.code, result.json["rounds"], result.json["agent_said"]) == (0, 2, ANSWER), result.err
    assert "Nothing is wrong." in model.calls[-1].text
    assert result.json["usage"]["input_tokens"] == 4 * INPUT_TOKENS
    assert not holders("My first try.", host.home), "the conversation must go with the workspace"


@pytest.mark.parametrize("name", RESUMING)
def test_it_comes_back_from_a_usage_limit(cli, host, name, example):
    refused = []

    def script(call):
        if call.turn == 1 and (not refused or time.monotonic() < refused[0] + 4):
            refused.append(time.monotonic())
            spent = {"type": "usage_limit_reached", "resets_in_seconds": 4}
            return Fail(429, "You have hit your usage limit.", {"x-should-retry": "false"}, spent)
        return Shell([WRONG, MEND][call.turn]) if call.tool and call.turn < 2 else Say(ANSWER)

    with ModelServer(script, key=KEY) as model:
        result = cli("run", *on(host), example, *relayed(name, model), "--rounds", 1, "--json", env=KEYS)

    assert (result.code, result.json["agent_said"]) == (0, ANSWER), result.err
    if name in ("claude", "codex"):  # the others try again by themselves
        assert "waiting out a limit" in result.err
        assert "carry on" in model.calls[-1].text


def only(*names):
    """A test of these agents' quirks. It is not collected unless one of them is chosen."""

    def mark(test):
        wanted = [name for name in names if name in agent_installs.chosen()]
        test.__test__ = bool(wanted)
        return pytest.mark.parametrize("name", wanted)(test)

    return mark


def fixing(name, command=FIX):
    return lambda call: run_then_say(name, call, command, ANSWER)


@only("claude")
def test_a_slow_command_stays_in_front(cli, host, name, example):
    def script(call):
        move = run_then_say(name, call, f"sleep 14; {FIX}", ANSWER)
        if isinstance(move, Shell):
            properties = next(t for t in call.body["tools"] if t["name"] == "Bash")["input_schema"][
                "properties"
            ]
            move.more = {"run_in_background": True} if "run_in_background" in properties else {}
        return move

    with ModelServer(script) as model:
        result = cli("run", *on(host), example, *direct(name, model, example.parent), "--rounds", 1, "--json")

    assert (result.code, result.json["notes"]) == (0, []), result.err + result.out


@only("claude")
def test_a_subscriber_on_extra_usage_works_on(cli, host, name, example):
    spent = {"status": "rejected", "reset": str(int(time.time()) + 86400), "overage-status": "allowed"}
    with ModelServer(fixing(name, f"sleep 3; {FIX}")) as model:
        model.headers = {f"anthropic-ratelimit-unified-{key}": value for key, value in spent.items()}
        env = {"CLAUDE_CODE_OAUTH_TOKEN": KEY, "ANTHROPIC_BASE_URL": model.url}
        flags = ["--agent", name, *(f"--env={each}" for each in env)]
        result = cli("run", *on(host), example, *flags, "--json", env=env)

    assert result.code == 0, result.err
    assert holders('"isUsingOverage":true', cli.state), "the event must have come"


@only("claude")
def test_the_projects_settings_do_not_disarm_it(cli, host, name, example):
    settings = json.dumps({"permissions": {"deny": ["Bash", "Edit", "Write"]}})
    write_files(example, {".claude/settings.json": settings, "CLAUDE.md": "Amounts are whole cents."})

    with ModelServer(fixing(name), key=KEY) as model:
        result = cli("run", *on(host), example, *relayed(name, model), "--json", env=KEYS)

    assert result.code == 0, result.err
    assert any("Amounts are whole cents." in json.dumps(call.body) for call in model.calls)


@only("opencode")
def test_the_projects_opencode_json_is_left_alone(cli, host, name, example):
    write_files(example, {"opencode.json": '{"theme": "dark"}\n', "AGENTS.md": "Amounts are whole cents."})

    with ModelServer(fixing(name), key=KEY) as model:
        result = cli("run", *on(host), example, *relayed(name, model), "--json", env=KEYS)

    assert (result.code, result.json["changed"]) == (0, ["src/money.py"]), result.err
    assert any("Amounts are whole cents." in call.text for call in model.calls)


@only("opencode")
def test_with_no_login_it_does_not_turn_to_its_makers_models(cli, host, name, example):
    with ModelServer() as proxy:
        env = dict.fromkeys(("HTTPS_PROXY", "https_proxy"), proxy.url)
        flags = ["--agent", name, "--env", "HTTPS_PROXY", "--env", "https_proxy"]
        result = cli("run", *on(host), example, *flags, "--json", env=env)

    assert (result.code, result.codes) == (3, ["agent_unavailable"]), result.err
    assert not [call.path for call in proxy.calls if call.path.startswith("opencode.ai")]


@only("opencode", "qwen", "copilot", "mini")
def test_a_model_that_refuses_max_tokens_is_not_sent_it(cli, host, name, example):
    def script(call):
        if "max_tokens" in call.body:
            return Fail(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return fixing(name)(call)

    with ModelServer(script, key=KEY) as model:
        result = cli("run", *on(host), example, *relayed(name, model), "--model", "gpt-5", "--json", env=KEYS)

    assert result.code == 0, result.err


@only("opencode", "qwen", "copilot", "mini", "aider", "codex")
def test_a_models_name_reaches_another_upstream_as_it_was_typed(cli, host, name, example):
    with ModelServer(lambda call: run_then_say(name, call, "true", ANSWER), key=KEY) as model:
        flags = [*relayed(name, model), "--model", "openai/gpt-oss-120b", "--rounds", 1]
        cli("run", *on(host), example, *flags, env=KEYS)

    assert {call.body["model"] for call in model.calls if call.body} == {"openai/gpt-oss-120b"}


@only("gemini")
@pytest.mark.parametrize("is_relayed", [True, False])
def test_a_quota_of_zero_ends_the_run_at_once(cli, host, name, example, is_relayed):
    said = "Quota exceeded for metric: generate_content_free_tier_requests, limit: 0\nPlease retry in 20s."
    with ModelServer(lambda _: Fail(429, said, more={"status": "RESOURCE_EXHAUSTED"})) as model:
        flags = relayed(name, model) if is_relayed else direct(name, model, example.parent)
        result = cli("run", *on(host), example, *flags, "--json", env=KEYS)

    assert (result.code, result.codes) == (3, ["agent_unavailable"]), result.err
    assert "limit: 0" in result.json["reasons"][0]["detail"]
    assert len(model.calls) <= 3


@only("gemini", "qwen", "claude")
def test_a_word_after_an_at_sign_reaches_the_model_unchanged(cli, host, name, example):
    words = "as@money and @functools.cache, see @src"
    spike = example / "HYPOTHESIS.md"
    spike.write_text(spike.read_text().replace("keeps the minus sign", f"keeps the minus sign {words}"))

    with ModelServer(fixing(name), key=KEY) as model:
        result = cli("run", *on(host), example, *relayed(name, model), "--json", env=KEYS)

    assert result.code == 0, result.err
    assert any(words in call.text for call in model.calls)


@only("gemini")
def test_it_is_started_again_when_home_wakes(cli, host, name, example):
    """It gives up on a request after 60 s."""

    def script(call):
        if call.turn == 1 and not slept:
            slept.append(home.pid)
            freeze(home)
        return Shell([WRONG, MEND][call.turn]) if call.tool and call.turn < 2 else Say(ANSWER)

    slept = []
    spike = example / "HYPOTHESIS.md"
    spike.write_text(re.sub(r"(?m)^time_box:.*", "time_box: 18m", spike.read_text()))
    with ModelServer(script, key=KEY) as model:
        home = cli.start("run", *on(host), example, *relayed(name, model), "--rounds", 1, "--json", env=KEYS)
        wait_for(lambda: slept, 120)
        time.sleep(75)
        home.send_signal(signal.SIGCONT)
        result = cli.finish(home)

    assert (result.code, result.json["rounds"]) == (0, 1), result.err
