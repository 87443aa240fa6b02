"""What the agent flags and the configuration come to, and what is refused before anything connects."""

import pytest

from remote_spike.agents.agent import Agent
from remote_spike.cli.flags.agent import AgentFlags
from remote_spike.formats import config, playbook
from remote_spike.job.variables import is_secret
from remote_spike.model.errors import SpikeError, as_refusal
from remote_spike.model.route import Route
from remote_spike.model.run import AgentChoice
from remote_spike.relay.providers import KEY_VARIABLES, PROVIDERS
from tests.agents.scripted import stand_in
from tests.support.cli import HONEST, on, write_files

BOX = Route("me@box")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "folders", lambda: [tmp_path])
    for name in (*KEY_VARIABLES, *(provider.address_variable for provider in PROVIDERS.values())):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ({"agent": "claude", "agent_cmd": "true"}, "Give one"),
        ({"agent_cmd": ""}, "empty"),
        ({"agent": "clod"}, "Choose one of aider, claude"),
        ({"agent": "nowhere/mine.toml"}, "cannot be read"),
        ({"max_tokens": 5}, "Add --relay"),
        ({"upstream": "http://localhost:1"}, "Add --relay"),
        ({"relay": True, "upstream": "localhost:1"}, "http or https"),
        ({"relay": True, "upstream": "http://me:hunter2@localhost"}, "no user name"),
        ({"relay": True, "env": ["OPENAI_API_KEY"]}, "keeps at home"),
        ({"relay": True, "agent": "codex"}, "needs OPENAI_API_KEY,"),
        ({"relay": True}, "needs ANTHROPIC_API_KEY or OPENAI_API_KEY"),
        ({"relay": True, "agent": "mini", "upstream": "http://localhost:1"}, "Pass --model"),
        ({"env": ["KEY=hunter2"]}, "only a variable's name"),
        ({"env": ["NOT_SET_ANYWHERE"]}, "Export NOT_SET_ANYWHERE"),
    ],
)
def test_refusals(flags, said):
    with pytest.raises(SpikeError, match=said) as refusal:
        Agent(AgentFlags(**flags).choice(BOX)).check_home()
    assert "hunter2" not in str(refusal.value)


def test_the_relay_refuses_to_detach_and_a_named_agent_refuses_local(cli, spike):
    detached = cli.run("local", spike, "true", "--relay", "--detach")
    assert detached.error == "usage"
    assert "awake" in detached.err
    assert cli("run", "local", spike, "--json").error == "local_agent"


def test_an_agent_that_is_logged_in_comes_before_one_that_is_only_installed(cli, fresh_host, spike):
    stand_in(fresh_host, "claude", "exit 1")
    stand_in(fresh_host, "codex", HONEST)
    write_files(fresh_host.home, {".codex/auth.json": "{}"})
    verdict = cli("run", *on(fresh_host), spike, "--json").json
    assert (verdict["agent"], verdict["verdict"]) == ("codex", "ship")


def test_the_configured_model_goes_only_with_the_configured_agent(folder):
    (folder / "config.toml").write_text('agent = "codex"\nmodel = "big"\n')
    assert AgentFlags().choice(BOX) == AgentChoice("codex", model="big")
    assert AgentFlags(model="small").choice(BOX) == AgentChoice("codex", model="small")
    assert AgentFlags(agent="claude").choice(BOX) == AgentChoice("claude")


def test_a_rerun_keeps_its_choice():
    earlier = AgentChoice("codex", model="big", env=("A",), relay=True, max_tokens=9)
    assert AgentFlags().choice(BOX, earlier) == earlier
    assert AgentFlags(max_tokens=20).choice(BOX, earlier).max_tokens == 20


def test_another_agent_keeps_the_relay_and_its_cap_but_not_the_model_or_the_variables():
    relayed = {"relay": True, "upstream": "http://localhost:1", "max_tokens": 9}
    earlier = AgentChoice("codex", model="big", env=("A",), **relayed)
    assert AgentFlags(agent="claude").choice(BOX, earlier) == AgentChoice("claude", **relayed)
    assert AgentFlags(agent_cmd="true").choice(BOX, earlier) == AgentChoice(command="true", **relayed)
    assert AgentFlags(agent="claude", max_tokens=20).choice(BOX, earlier).max_tokens == 20


def test_the_relay_looks_only_for_agents_whose_key_is_here(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "scripted")
    assert [book.name for book in Agent(AgentChoice(relay=True)).candidates()] == ["codex"]


def test_a_configured_file_is_never_taken_from_the_working_directory(folder):
    (folder / "config.toml").write_text('agent = "mine.toml"\n')
    assert AgentFlags().choice(BOX).name == str(folder / "mine.toml")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('modle = "x"', "Did you mean model"),
        ('hosts = "box"', "hosts should be a list"),
        ('challenge = "maybe"', "challenge should be true or false"),
        ('[limits]\nlog_bytes = "1GB"', "limits.log_bytes should be a whole number"),
        ("[limits]\nlog_bytes = 0", "positive"),
        ("format = 2", "Upgrade"),
        ('format = "1"', "Write format = 1"),
        ("agent = ", "cannot be read"),
    ],
)
def test_a_bad_configuration(folder, text, said):
    (folder / "config.toml").write_text(text)
    with pytest.raises(SpikeError, match=said):
        config.load()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("git = true", "command is missing"),
        ('command = "x"\n[relay]\nprovider = "other"', "relay.provider should be 'anthropic', "),
        ('command = "x"\n[[output]]\nwhen = {}\nfailur = "x"', "Did you mean failure"),
        ('command = "x"\n[[output]]\nwhen = { line = "(" }', "no regular expression"),
    ],
)
def test_a_bad_playbook(folder, text, said):
    (folder / "mine.toml").write_text(text)
    with pytest.raises(SpikeError, match=said):
        playbook.load(str(folder / "mine.toml"))


def test_a_missing_playbook_is_named_and_a_hidden_file_is_none(folder):
    with pytest.raises(SpikeError, match="Check that path"):
        playbook.load(str(folder / "absent.toml"))
    (folder / "playbooks").mkdir()
    (folder / "playbooks/._mine.toml").write_bytes(b"\0\5\26\7")
    assert len(playbook.load_all()) == 8


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("OPENAI_API_KEY", "sk-abc123", True),
        ("DB_PASSWORD", "swordfish", True),
        ("ANYTHING", "ghp_16C7e42F292c", True),
        ("DATABASE_URL", "postgres://me:pw@db/app", True),
        ("HOOK", "https://hooks.example/T024/B0Xk29dAq", True),
        ("MY_ENV", "sk-abc123", True),
        ("CI_PROJECT", "glpat-Zx81kQm2Lp0aTr7Vb3Nc9Wd4Ye", True),
        ("MODE", "production", False),
        ("STAGE", "production", False),
        ("AUTH_ENABLED", "true", False),
        ("ANTHROPIC_MODEL", "claude-sonnet-4-5", False),
        ("MAX_OUTPUT_TOKENS", "128000", False),
        ("OPENAI_BASE_URL", "http://localhost:8000/v1", False),
    ],
)
def test_which_forwarded_values_are_secrets(name, value, secret):
    assert is_secret(name, value) is secret


def test_a_fault_of_the_disk_is_told_without_its_number():
    refusal = as_refusal(PermissionError(13, "Permission denied", "config.toml"))
    assert refusal.detail == "At home: Permission denied: 'config.toml'."
