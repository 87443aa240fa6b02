"""Named agents, played by scripted stand-ins."""

import pytest

from tests.agents.leaks import holders
from tests.agents.scripted import claude_says, prints, stand_in
from tests.support.cli import FIXED, HONEST, on, wait_for
from tests.support.ssh import ROOT

SECRET = "tok-51c9e0aa7d2b4f68"


@pytest.mark.slow
def test_the_first_working_agent_on_the_login_path_is_used(cli, fresh_host, spike):
    stand_in(fresh_host, "claude", "exit 9", version="echo native binary not installed; false")
    turn = [
        {"type": "item.started", "item": {"type": "command_execution", "command": "make \x1b[2Jit"}},
        {"type": "item.completed", "item": {"type": "command_execution", "output": "unexpected status 401"}},
        {"type": "turn.completed", "usage": {"input_tokens": 70, "output_tokens": 7}},
    ]
    checks = 'grep -q "minus sign" && [ $(git rev-list --count HEAD) = 1 ] && echo "$*" | grep -q -- "-m big"'
    drop = "mkdir .codex && touch .codex/x"
    stand_in(fresh_host, "codex", f"{checks} && {drop} && {HONEST}\n{prints(*turn)}")

    result = cli("run", *on(fresh_host), spike, "--model", "big", "--json")

    assert result.code == 0, result
    assert result.json["agent"] == "codex"
    assert result.json["usage"] == {"input_tokens": 70, "output_tokens": 7, "cost_usd": None}
    assert ".codex/x" in result.json["set_aside"]
    assert [line for line in result.err.splitlines() if "agent |" in line] == ["agent | $ make it"]

    broken = cli("run", *on(fresh_host), spike, "--agent", "claude", "--json")
    assert broken.error == "agent_broken"
    assert "native binary not installed" in broken.err


def test_a_host_with_no_agent_is_refused_before_the_clock(cli, fresh_host, spike):
    result = cli("run", *on(fresh_host), spike, "--json")
    assert result.error == "no_agent"
    assert "--install" in result.err


def test_a_refused_login_is_found_while_detached(cli, fresh_host, spike):
    retry = {"type": "system", "subtype": "api_retry", "error_status": 401, "error": "authentication_failed"}
    stand_in(fresh_host, "claude", f"{prints(retry)}\nsleep 600")
    assert cli("run", *on(fresh_host), spike, "--detach").code == 0
    wait_for(lambda: holders('"ended"', *fresh_host.home.glob(".remote-spike/jobs/*/logs/work.journal")))

    result = cli("attach", "--json", cwd=spike)

    assert (result.code, result.codes) == (3, ["agent_unavailable"])
    assert "401: authentication_failed" in result.json["reasons"][0]["detail"]
    assert set(result.json["usage"].values()) == {None}


@pytest.mark.parametrize(("work", "codes"), [(HONEST, []), ("true", ["agent_unavailable"])])
def test_a_quota_that_runs_out_later_voids_only_a_run_with_no_changes(cli, fresh_host, spike, work, codes):
    spent = {
        "type": "result",
        "is_error": True,
        "result": "Credit balance is too low",
        "total_cost_usd": 0.25,
    }
    stand_in(fresh_host, "claude", f"{prints(claude_says('Looking.'), spent)}\nsleep 0.3; {work}")

    result = cli("run", *on(fresh_host), spike, "--json")

    assert result.codes == codes
    assert "Credit balance is too low" in str(result.json["reasons"] or result.json["notes"])
    assert result.json["usage"]["cost_usd"] == 0.25


@pytest.mark.slow
def test_a_stray_edit_by_an_agent_that_no_model_answered_is_no_convert(cli, fresh_host, spike):
    retry = {"type": "system", "subtype": "api_retry", "error_status": 429, "error": "rate_limit"}
    stand_in(fresh_host, "claude", f"{prints(retry)}\necho '# stray' >> app/total.py")
    assert cli("run", *on(fresh_host), spike, "--json").codes == ["agent_unavailable"]


def test_the_users_own_playbook_is_listed_and_its_run_outlives_the_file(cli, spike):
    own = cli.state / "playbooks"
    own.mkdir(parents=True)
    (own / "mine.toml").write_text(f"files = true\ncommand = '''\nprintf %s \"{FIXED}\" > \"$1\"'''\n")
    (own / "torn.toml").write_text("command = ")
    (cli.state / "config.toml").write_text('agent = "mine"\n')

    rows = cli("playbooks", "--json").json
    names = ["claude", "codex", "gemini", "copilot", "qwen", "opencode", "aider", "mini", "mine", "torn"]
    assert [row["name"] for row in rows] == names
    assert (rows[-2]["default"], rows[-1]["error"]["code"]) == (True, "bad_playbook")

    assert cli("run", "local", spike, "--allow-local-agent", "--detach").code == 0
    (own / "mine.toml").unlink()
    result = cli("attach", "--json", cwd=spike)
    assert (result.code, result.json["agent"]) == (0, "mine")


def test_an_agent_that_refuses_root_is_not_started_as_root(cli, spike, tmp_path):
    book = tmp_path / "careful.toml"
    book.write_text('command = "true"\nrefuses_root = true\n')
    result = cli("run", "local", spike, "--agent", book, "--allow-local-agent", "--json")
    assert result.error == "agent_refuses_root" if ROOT else result.codes == ["no_change"]


def test_a_forwarded_secret_reaches_only_the_agent_and_a_setting_is_left_alone(cli, host, spike):
    agent = f'{HONEST}; echo "# $MODE $MY_TOKEN" | tee -a app/total.py; ps axww > "$SPIKE_SCRATCH/ps"'
    flags = ["--env", "MY_TOKEN", "--env", "MODE", "--keep"]
    result = cli.run(host, spike, agent, *flags, env={"MY_TOKEN": SECRET, "MODE": "production"})

    assert result.code == 0, result
    assert "+# production [MY_TOKEN]" in cli("diff", cwd=spike).out
    assert SECRET not in result.out + result.err
    assert [path.name for path in holders(SECRET, host.home, cli.state)] == ["total.py"]  # the agent's own


@pytest.mark.slow
def test_a_password_that_the_code_already_holds_is_left_in_it(cli, spike):
    agent = f'{HONEST}; echo "# $(echo $MY_TOKEN | tr -d "\r")" >> app/total.py'
    env = {"DB_PASSWORD": "total(cents)", "MY_TOKEN": f"{SECRET}\r"}
    result = cli.run("local", spike, agent, "--env", "DB_PASSWORD", "--env", "MY_TOKEN", env=env)

    assert result.code == 0, result
    assert "+# [MY_TOKEN]" in cli("diff", cwd=spike).out


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('droppings = ["!"]', "droppings"),
        ('droppings = "a"', "a list"),
        ('output = [{when = {line = "("}}]', "'('"),
    ],
)
def test_a_faulty_pattern_is_refused_before_anything_starts(cli, spike, tmp_path, line, said):
    book = tmp_path / "book.toml"
    book.write_text(f'command = "true"\n{line}\n')
    result = cli("run", "local", spike, "--agent", book, "--allow-local-agent", "--json")
    assert result.error == "bad_playbook"
    assert said in result.json["error"]["detail"]
