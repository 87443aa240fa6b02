"""The real programs draft and challenge, over real SSH, against a scripted model. No provider is reached."""

import json
import shlex

import pytest

from tests.agents.leaks import holders
from tests.draft.test_challenge import PARTIAL, THREE
from tests.draft.test_draft import FALSIFIER, HELD_OUT, NO_TEST, RED, case
from tests.support import agent_installs
from tests.support.cli import HONEST, make_spike, on, write_files
from tests.support.model_server import ModelServer
from tests.support.real_agents import KEY, KEYS, agent_host, relayed, run_then_say

pytestmark = [pytest.mark.agents, pytest.mark.timeout(1200)]
WITH_A_SHELL = [name for name in agent_installs.chosen() if name != "aider"] or ["codex"]


@pytest.mark.parametrize("name", WITH_A_SHELL)
def test_it_drafts_and_challenges_and_the_host_keeps_no_held_out_test(cli, name, tmp_path):
    project, files = (
        write_files(tmp_path / "project", NO_TEST),
        {**RED, "tests/test_more.py": case(-7712377123)},
    )
    jobs = {
        "Turn a bug report": (
            "; ".join(f"printf %s {shlex.quote(text)} > {path}" for path, text in files.items()),
            "\n".join(["CLAIM: Totals keep their sign.", f"FALSIFIER: {FALSIFIER}", *HELD_OUT]),
        ),
        "Try to show that they failed": (THREE, "COUNTEREXAMPLE: tests/test_three.py"),
        "one claim to make true": (
            PARTIAL.replace("cents[0] + cents[1]", "sum(cents[:2])"),
            "A private idea.",
        ),
    }

    def script(call):
        return run_then_say(name, call, *next((jobs[key] for key in jobs if key in call.text), ("", "None")))

    with agent_host(name, tmp_path / "host") as host, ModelServer(script, key=KEY) as model:
        agent = [*relayed(name, model), "--json"]
        drafted = cli(
            "draft", *on(host), project, "--bug", "Refunds count as charges.", "--yes", *agent, env=KEYS
        )
        assert drafted.code == 0, drafted
        assert not holders("7712377123", host.home)
        result = cli("run", *on(host), project, "--challenge", *agent, env=KEYS)

    assert result.code == 0, result
    assert result.json["counterexample"]["passed_before"]
    assert not any("A private idea" in call.text for call in model.calls if "that they failed" in call.text)


@pytest.mark.skipif("claude" not in WITH_A_SHELL, reason="claude was not chosen")
def test_claudes_own_settings_do_not_bypass_the_relay(cli, tmp_path):
    def script(call):
        return run_then_say("claude", call, HONEST, "Done.")

    with (
        agent_host("claude", tmp_path / "host") as host,
        ModelServer(script, key=KEY) as model,
        ModelServer() as other,
    ):
        own = {"ANTHROPIC_BASE_URL": other.url, "ANTHROPIC_AUTH_TOKEN": "the host's"}
        write_files(
            host.home, {".claude/settings.json": json.dumps({"env": own, "apiKeyHelper": "echo helped"})}
        )
        host.give(host.home)
        result = cli("run", *on(host), make_spike(tmp_path / "spike"), *relayed("claude", model), env=KEYS)

    assert (result.code, other.calls) == (0, []), result
