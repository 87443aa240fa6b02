"""A scripted challenger tries to break a fix."""

import shlex
import signal

import pytest

from remote_spike.draft.adopting import _also_running
from remote_spike.formats import spike_file
from tests.support.cli import HONEST, make_spike, on, wait_for
from tests.support.hosts import jobs_on
from tests.support.ssh import SshServer

slow = pytest.mark.slow
PARTIAL = "printf 'def total(cents):\\n    return cents[0] + cents[1]\\n' > app/total.py"
TEST = """import os, unittest
from app.total import total
class T(unittest.TestCase):
    def test_it(self):
        {}
"""


def finds(line, path="tests/test_three.py", head=""):
    return f"printf %s {shlex.quote(head + TEST.format(line))} > {path}; echo 'COUNTEREXAMPLE: {path}'"


THREE = finds("self.assertEqual(total([1, 2, 3]), 6, '<b>@all')")


def roles(fixer, challenger):
    return f'if [ "$SPIKE_ROLE" = challenge ]; then {challenger}; else {fixer}; fi'


def found(verdict, kind):
    return {each["code"]: each["detail"] for each in verdict[kind]}


def test_a_partial_fix_gets_its_counterexample_and_the_next_run_must_pass_it(cli, host, tmp_path):
    spike = make_spike(tmp_path / "spike")
    fresh = 'grep -q "^+.*cents.1" "$SPIKE_PATCH_FILE" && grep -q "cents.1" app/total.py'
    fresh += ' && ! ls "$SPIKE_SCRATCH"/idea'
    agent = roles(f'{PARTIAL}; touch "$SPIKE_SCRATCH/idea"', f"{fresh} || exit; {HONEST}; {THREE}")
    verdict = cli.run(host, spike, agent, "--challenge", "--strict").json

    assert verdict["verdict"] == "ship"
    warning = found(verdict, "warnings")["counterexample"]
    assert "3 != 6" in warning and "The old code passed it" in warning
    assert "cents[1]" in cli("diff", cwd=spike).out
    report = cli("report", cwd=spike).out
    assert "written by a model" in report and "total([1, 2, 3])" in report
    page = cli("report", "--format", "html", cwd=spike).out
    assert "total([1, 2, 3])" in page and "<b>@all" not in page

    for _ in range(2):
        assert cli(*warning.rpartition("remote-spike ")[2].split()).code == 0
    assert (spike / "HYPOTHESIS.md").read_text().count("test_three") == 1
    assert cli.run("local", spike, PARTIAL).json["verdict"] != "ship"


FLAKY = "at = os.environ['SPIKE_CACHE'] + '/at'; again = os.path.exists(at); open(at, 'w'); assert again"


@slow
@pytest.mark.parametrize(("challenger", "code", "why"), [
    ("echo '**COUNTEREXAMPLE:** none'", "challenged", "found nothing"),
    (f"{PARTIAL}; {THREE}", "challenged", "passes"),
    (f"{PARTIAL}; echo COUNTEREXAMPLE: app/total.py", "challenged", "no new test file"),
    ("echo COUNTEREXAMPLE: ../../etc/passwd", "challenged", "no new test file"),
    (finds("assert 0", "tests/conftest.py"), "challenged", "no new test file"),
    (finds("assert 0", head="import nowhere\n"), "challenged", "does not load"),
    (finds(FLAKY), "challenged", "is flaky"),
    ("echo It is wrong, trust me", "challenge_failed", "no COUNTEREXAMPLE"),
    ("exit 7", "challenge_failed", "exited 7"),
    ("sleep 300", "challenge_failed", "timeout"),
])  # fmt: skip
def test_nothing_else_changes_a_ship(cli, tmp_path, challenger, code, why):
    limit = "2s" if "sleep" in challenger else "1m"
    result = cli.run(
        "local", make_spike(tmp_path / "spike"), roles(HONEST, challenger), "--challenge-timeout", limit
    )
    assert (result.code, result.json["warnings"], result.json["counterexample"]) == (0, [], None)
    assert why in found(result.json, "notes")[code]
    assert "return sum(cents)" in cli("diff", result.json["run"]).out
    assert not list(cli.state.glob("local*/jobs/*"))


@slow
def test_a_patch_too_large_to_hand_over_ships_with_a_note(cli, tmp_path):
    agent = roles(f"{HONEST}; head -c 4000000 /dev/urandom > app/table.bin", THREE)
    verdict = cli.run(
        "local", make_spike(tmp_path / "spike", allowed_paths="app/"), agent, "--challenge"
    ).json
    assert verdict["verdict"] == "ship"
    assert "its patch is larger than 4" in found(verdict, "notes")["challenge_failed"]


@slow
def test_a_falsifier_that_is_a_script_is_challenged_by_one(cli, tmp_path):
    check = "from app.total import total\nassert total({}) == {}\n"
    spike = make_spike(
        tmp_path / "spike", {"check.py": check.format([1, -3], -2)}, falsify_cmd="python check.py"
    )
    script = shlex.quote(check.format([-1, -1, -1], -3))
    challenger = f"printf %s {script} > test_it.py; echo COUNTEREXAMPLE: test_it.py"
    verdict = cli.run("local", spike, roles(PARTIAL, challenger), "--challenge").json
    assert "did not pass it either" in found(verdict, "warnings")["counterexample"]


@slow
def test_only_a_ship_is_challenged_and_the_configuration_can_ask_for_it(cli, tmp_path):
    spike, agent = make_spike(tmp_path / "spike"), roles(PARTIAL, THREE)
    cli.state.mkdir()
    (cli.state / "config.toml").write_text("challenge = true\n")
    assert cli.run("local", spike, agent).json["counterexample"]
    assert "challenge" not in str(cli.run("local", spike, agent, "--no-challenge").json["notes"])
    assert "challenge" not in str(cli.run("local", spike, "true").json["notes"])


@slow
@pytest.mark.parametrize("then", ["attach", "cancel"])
def test_it_goes_on_detached_and_a_cancel_keeps_the_ship(cli, tmp_path, then):
    spike = make_spike(tmp_path / "spike")
    agent = roles(PARTIAL, f"echo >> ~/begun; while [ ! -e ~/go ]; do sleep 0.05; done; {THREE}")
    with SshServer(tmp_path / "host") as host:
        assert cli("run", *on(host), spike, "--agent-cmd", agent, "--challenge", "--detach").code == 0
        first = cli.start("attach", cwd=spike)
        wait_for((host.home / "begun").exists)
        first.send_signal(signal.SIGINT)
        assert cli.finish(first).code == 4
        if then == "attach":
            (host.home / "go").touch()
        verdict = cli(then, "--json", cwd=spike).json

        assert (verdict["verdict"], bool(verdict["counterexample"])) == ("ship", then == "attach")
        assert ((host.home / "begun").read_text(), jobs_on(host)) == ("\n", [])


@pytest.mark.parametrize(("written", "command", "falsifier"), [
    ("Run `pytest a` first.\n\n**Falsify cmd:** `pytest a`\n", "pytest b", "pytest a && pytest b"),
    ("falsify_cmd: cd x && pytest a\n", "cd x && pytest b", "cd x && pytest a && pytest b"),
    ("falsify_cmd: |\r\n  make\r\n  pytest a\r\n", "make\npytest b", "make\npytest a && pytest b"),
])  # fmt: skip
def test_adoption_keeps_the_spike_file_as_it_was_laid_out(written, command, falsifier):
    source = spike_file.parse(f"claim: It holds.\n\n{written}".encode(), "spike.md", "x")
    content = _also_running(source, command)
    assert spike_file.parse(content, "spike.md", "x").spike.falsify_cmd.strip() == falsifier
    assert content.replace(b" && pytest b", b"") == source.content


def test_a_rejudge_starts_no_challenger_and_keeps_what_the_first_one_found(cli, host, tmp_path):
    spike = make_spike(tmp_path / "spike")
    first = cli.run(host, spike, roles(PARTIAL, THREE), "--challenge").json
    dialled = host.connections
    second = cli("rejudge", "--json", cwd=spike).json
    assert second["counterexample"] == first["counterexample"] is not None
    assert host.connections == dialled


def test_the_challenger_has_the_fixers_services_variables_and_check(cli, host, tmp_path):
    keys = {"service_cmd": "echo $GREETING > ready.flag", "test_env": "GREETING=hello"}
    spike = make_spike(tmp_path / "spike", {".gitignore": "ready.flag\n"}, **keys)
    ready = 'grep -q hello ready.flag && grep -q GREETING=hello "$SPIKE_PROMPT_FILE"'
    agent = f"""{ready} || exit; [ "$SPIKE_ROLE" ] || {HONEST}; spike-check && echo 'COUNTEREXAMPLE: none'"""
    verdict = cli.run(host, spike, agent, "--challenge").json
    assert (verdict["verdict"], verdict["notes"][-1]["code"]) == ("ship", "challenged"), verdict["notes"]
