import pytest

from tests.agents.scripted import stand_in
from tests.support.cli import on
from tests.support.hosts import with_only_python
from tests.support.ssh import SshServer


def by_name(result):
    return {check["name"]: check for check in result.json["checks"]}


@pytest.mark.slow
def test_a_ready_host(cli, fresh_host):
    stand_in(fresh_host, "codex", "true", version="echo codex-cli 1.2.3")

    result = cli("doctor", *on(fresh_host), "--json")

    checks = by_name(result)
    assert (result.code, result.json["ready"]) == (0, True)
    names = [
        "connection",
        "python",
        "disk",
        "memory",
        "root",
        "containment",
        "agent",
        "credentials",
        "sandbox",
    ]
    assert list(checks) == names
    assert checks["agent"]["detail"] == "codex: codex-cli 1.2.3"
    assert checks["credentials"]["state"] == "warning"
    assert all(check["remedy"] for check in checks.values() if check["state"] != "ok")
    assert not list(fresh_host.home.glob(".remote-spike/jobs/*"))

    with (fresh_host.home / ".profile").open("a") as profile:
        profile.write("export OPENAI_API_KEY=the-hosts-own\n")
    text = cli("doctor", *on(fresh_host)).out
    assert "the host has OPENAI_API_KEY" in text
    assert "the-hosts-own" not in text


@pytest.mark.slow
def test_the_way_to_log_in_finds_an_agent_that_we_installed(cli, fresh_host):
    def remedy():
        return by_name(cli("doctor", *on(fresh_host), "--json"))["credentials"]["remedy"]

    stand_in(fresh_host, "codex", "true")
    assert "export PATH" not in remedy()

    tools = fresh_host.home / ".remote-spike/tools"
    (fresh_host.home / ".local").rename(tools)
    assert f'after: export PATH={tools}/bin:"$PATH"' in remedy()


def test_a_missing_agent_and_a_failed_install(cli, fresh_host):
    stand_in(fresh_host, "npm", "echo npm error network; exit 1")

    result = cli("doctor", *on(fresh_host), "--agent", "gemini", "--install", "--json")

    checks = by_name(result)
    assert (result.code, checks["install"]["state"], checks["agent"]["state"]) == (2, "problem", "problem")
    assert checks["install"]["detail"].endswith("did not install.\nnpm error network")
    assert "NODE_EXTRA_CA_CERTS" in checks["install"]["remedy"]
    assert checks["agent"]["remedy"] == "Get the install to work first."


def test_a_host_that_does_not_answer(cli, fresh_host):
    fresh_host.stop()
    result = cli("doctor", *on(fresh_host), "--json")
    assert result.error == "host_unreachable"
    assert [check["name"] for check in result.json["checks"]] == ["connection", "sandbox"]
    assert by_name(result)["connection"]["state"] == "problem"


@pytest.mark.downloads
@pytest.mark.timeout(900)
@pytest.mark.parametrize("package", ['npm = "cowsay@1.6.0"', 'pypi = "cowsay==6.1"'])
def test_install_puts_a_program_under_the_remote_root(cli, bare_host, tmp_path, package):
    book = tmp_path / "cow.toml"
    book.write_text(f'command = "cowsay"\nprobe = "cowsay --version"\n[install]\n{package}\n')
    doctor = ["doctor", *on(bare_host), "--agent", book, "--remote-root", "~/our root", "--json"]
    assert cli(*doctor).code == 2

    assert cli(*doctor, "--install").code == 0
    assert cli(*doctor).code == 0
    assert (bare_host.home / "our root/tools/bin/cowsay").exists()


@pytest.mark.downloads
@pytest.mark.parametrize(("python", "agent"), [("3.13", "aider"), ("3.9", "mini")])
def test_install_brings_the_runtime_that_an_agent_needs(cli, tmp_path, python, agent):
    with SshServer(tmp_path / "host") as host:
        with_only_python(host, python)
        result = cli("doctor", *on(host), "--agent", agent, "--install", "--json")
    assert by_name(result)["agent"]["state"] == "ok", result.out


def test_memory_is_what_the_account_may_use(cli):
    limit = ["sh", "-c", 'ulimit -d 409600 && exec "$@"', "sh"]
    assert "400 MB" in by_name(cli("doctor", "local", "--json", prefix=limit))["memory"]["detail"]


def test_a_node_that_is_too_old_for_the_agent_is_named(cli, fresh_host):
    stand_in(fresh_host, "node", "echo 0.72.0", version="echo v18.19.1")
    stand_in(fresh_host, "gemini", "")
    (fresh_host.home / ".local/bin/gemini").write_text("#!/usr/bin/env node\n")
    check = by_name(cli("doctor", *on(fresh_host), "--agent", "gemini", "--json"))["agent"]
    assert (check["state"], check["detail"]) == (
        "problem",
        "gemini needs Node.js 20 or newer, and gets v18.19.1.",
    )
