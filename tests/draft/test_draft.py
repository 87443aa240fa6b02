"""A bug report becomes a spike, with scripted agents."""

import re
import shlex
import shutil
import subprocess
from types import SimpleNamespace

import pexpect
import pytest

from remote_spike.agents.replies import literal
from remote_spike.cli.ui.drafts import show
from tests.agents.leaks import holders
from tests.support.cli import COMMAND, EXAMPLES, HONEST, PROJECT, commit_all, contents, on, write_files

slow = pytest.mark.slow
NO_TEST = {name: text for name, text in PROJECT.items() if name.startswith("app/") or "__init__" in name}
FALSIFIER = "python -m unittest tests.test_refund"
CLAIM = "echo 'CLAIM: Totals keep their minus sign.'"


def case(*amounts):
    return (
        "import unittest\nfrom app.total import total\n\nclass T(unittest.TestCase):\n"
        f"    def test_it(self):\n        self.assertEqual(total({list(amounts)}), {sum(amounts)})\n"
    )


def drafts(files, falsifier=FALSIFIER, *more):
    writes = [f"printf %s {shlex.quote(text)} > {path}" for path, text in files.items()]
    lines = [f"echo {shlex.quote(line)}" for line in (f"**FALSIFIER:** `{falsifier}`", *more)]
    return "; ".join(['[ "$SPIKE_ROLE" = draft ] || exit 9', *writes, CLAIM, *lines])


RED = {"tests/test_refund.py": case(-350)}
HELD_OUT = ("HOLDOUT_PATHS: ./tests/test_more.py", "HOLDOUT_CMD: python -m unittest tests.test_more")


@pytest.fixture
def project(tmp_path):
    return write_files(tmp_path / "project", NO_TEST)


def draft(cli, host, project, agent, *flags):
    return cli(
        "draft",
        *on(host),
        project,
        "--bug",
        "-350 totals 350",
        "--agent-cmd",
        agent,
        "--yes",
        "--json",
        *flags,
    )


def test_a_report_becomes_a_spike_whose_held_out_tests_kill_a_recital(cli, host, project):
    files = {**RED, "tests/test_more.py": case(-77123), "tests/conftest.py": ""}
    agent = f'grep -q "350 totals" "$SPIKE_PROMPT_FILE" || exit; {HONEST}; '
    agent += f"{drafts(files, FALSIFIER, *HELD_OUT)}; cat tests/*.py"
    result = draft(cli, host, project, agent)

    assert result.code == 0, result
    assert (result.json["tests"], result.json["held_out"]) == (
        ["tests/test_refund.py"],
        ["tests/test_more.py"],
    )
    assert set(result.json["left_out"]) == {"app/total.py", "tests/conftest.py"}
    assert "350 != -350" in result.err
    assert contents(project).keys() - NO_TEST.keys() == {"HYPOTHESIS.md", *RED, "tests/test_more.py"}
    assert (project / "app/total.py").read_text() == NO_TEST["app/total.py"]
    assert not holders("77123", host.home)

    recital = "printf 'def total(cents):\\n    return -350\\n' > app/total.py"
    assert cli.run(host, project, recital).codes == ["holdout_failed"]
    honest = cli.run(host, project, HONEST).json
    assert honest["verdict"] == "ship"
    assert "holdout_seen" in str(honest["notes"])


@slow
def test_only_the_host_that_drafted_them_gets_the_note(cli, host, project):
    assert (
        draft(cli, host, project, drafts({**RED, "tests/test_more.py": case(-7)}, FALSIFIER, *HELD_OUT)).code
        == 0
    )
    assert "holdout_seen" not in cli.run("local", project, HONEST).out


@slow
@pytest.mark.parametrize(("agent", "why"), [
    (drafts({"tests/test_refund.py": case(350)}), "already passes"),
    (drafts({"tests/test_refund.py": "def broken(:"}), "syntax error"),
    (drafts({"tests/test_refund.py": "import nowhere"}, "pytest --tb=line tests"), "not installed"),
    (drafts(RED, "false"), "without the drafted test too"),
    (drafts({"app/other.py": "raise SystemExit(1)"}, "python app/other.py"), "no test that could be taken"),
    (f"{CLAIM}; echo 'FALSIFIER: <a one-line command>'", "no FALSIFIER: line"),
    ('echo "It works here." > "$SPIKE_GIVE_UP_FILE"', "It works here"),
])  # fmt: skip
def test_a_draft_that_is_not_fairly_red_writes_nothing(cli, project, agent, why):
    before = contents(project)
    result = draft(cli, "local", project, agent)
    assert (result.code, contents(project)) == (1, before), result
    assert re.search(why, result.json["error"]["detail"])


@slow
def test_nothing_is_overwritten_unasked(cli, project):
    write_files(project, {"tests/test_refund.py": case(1), "tests/test_more.py": case(2)})
    before = contents(project)
    assert (draft(cli, "local", project, drafts(RED)).code, contents(project)) == (1, before)

    added = {"tests/test_refund.py": case(1) + case(-1).replace("class T", "class U")}
    result = draft(cli, "local", project, drafts({**added, "tests/test_more.py": ""}, FALSIFIER, *HELD_OUT))
    assert (result.json["tests"], result.json["held_out"]) == (["tests/test_refund.py"], [])
    assert (project / "tests/test_more.py").read_text() == case(2)

    assert draft(cli, "local", project, drafts(RED)).error == "spike_file_exists"
    assert draft(cli, "local", project, drafts(RED), "--force").code == 0


@slow
def test_held_out_tests_that_cannot_run_are_left_out(cli, project):
    result = draft(
        cli, "local", project, drafts({**RED, "tests/test_more.py": "import nowhere"}, FALSIFIER, *HELD_OUT)
    )
    assert "nowhere is not installed" in result.json["left_out"]["tests/test_more.py"]
    assert "holdout" not in (project / "HYPOTHESIS.md").read_text()
    assert not (project / "tests/test_more.py").exists()


@slow
def test_with_no_sandbox_only_a_person_can_let_the_command_run(cli, project, tmp_path):
    sign = tmp_path / "ran"
    agent = drafts(RED, f"touch {shlex.quote(str(sign))}; {FALSIFIER}")
    assert draft(cli, "local", project, agent, "--no-sandbox").error == "sandbox_unavailable"
    assert not sign.exists()

    command = shlex.join(
        [str(COMMAND), "draft", "local", "--bug-file", "-", "--no-sandbox", "--agent-cmd", agent]
    )
    with pexpect.spawn(
        "sh", ["-c", f"echo wrong sign | {command}"], cwd=project, env=cli.env, timeout=60
    ) as terminal:
        for question, has_run in (("Run them", False), ("Write these tests", True)):
            terminal.expect(question)
            assert (sign.exists(), (project / "HYPOTHESIS.md").exists()) == (has_run, False)
            terminal.sendline("y")
        terminal.expect("Next: remote-spike run local")


@slow
def test_a_named_draft_gives_the_paths_that_it_wrote(cli, project):
    flags = ("--name", "refunds", "--bug", "-350 totals 350", "--agent-cmd", drafts(RED), "--yes")
    result = cli("draft", "local", *flags, cwd=project)
    assert "Wrote spikes/refunds.md, tests/test_refund.py" in result.out
    assert "Next: remote-spike run local spikes/refunds.md" in result.out
    assert (project / "spikes/refunds.md").is_file()


@slow
def test_a_finding_of_explore_is_a_report(cli, project):
    finding = {
        "HYPOTHESIS.md": "Claim: Signs are lost.\nStatus: Confirmed\n",
        "FINDINGS.md": "```\nIn 9 of 9.\n",
    }
    write_files(project / "hypotheses/h2-signs", finding)
    agent = f'grep -A9 "^\\`\\`\\`\\`" "$SPIKE_PROMPT_FILE" | grep -q "In 9 of 9" || exit; {drafts(RED)}'
    flags = ("draft", "local", project, "--agent-cmd", agent, "--yes", "--json", "--from")
    assert "Choose among h2" in cli(*flags, "h1").json["error"]["remedy"]
    assert cli(*flags, "H2").code == 0


@pytest.mark.parametrize(("flags", "why"), [
    (("--yes",), "one bug report"),
    (("--yes", "--bug", "x" * 70_000), "larger than"),
    pytest.param(("--yes", "--bug-file", "-"), "empty", marks=slow),
    pytest.param(("--bug", "x"), "no terminal", marks=slow),
], ids=["none", "large", "empty", "unattended"])  # fmt: skip
def test_a_mistake_is_refused_before_an_agent_is_paid(cli, project, flags, why):
    result = cli("draft", "local", project, "--agent-cmd", "true", "--json", *flags)
    assert (result.code, why in result.json["error"]["detail"]) == (2, True)


@pytest.mark.parametrize(("line", "value"), [
    ("PATH: `a b`.", "a b"), ("- **PATH**: a", "a"), ("`PATH: a`", "a"), ("PATH: None.", ""),
    ("PATH: test `date` = x", "test `date` = x"), ("PATH: pytest .", "pytest ."),
])  # fmt: skip
def test_a_reply_may_be_in_markdown(line, value):
    assert literal(f"PATH: an earlier thought\n{line}\n", "PATH") == value


@slow
def test_the_example_goes_from_a_report_to_a_pull_request(cli, tmp_path):
    folder = shutil.copytree(EXAMPLES / "bug-report", tmp_path / "bug-report")
    commit_all(folder)
    recipe = (folder / "README.md").read_text().partition("```sh")[2].partition("```")[0]
    done = subprocess.run(["sh", "-ec", recipe], cwd=folder, env=cli.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(
        r"(?s)SHIP.*counterexample: .*old code passed it.*Adopted.*SHIP.*found nothing", done.stdout
    )
    assert (
        subprocess.run(["python3", "-m", "unittest", "-q"], cwd=folder, capture_output=True).returncode == 0
    )


def test_no_part_of_a_drafted_line_is_hidden_from_whoever_approves_it(capsys):
    patch = b'+title = "\x1b]"; act(); bell = "\x07"\r\n'

    show(SimpleNamespace(left_out={}), patch, SimpleNamespace(left_behind=0), as_json=False)

    assert capsys.readouterr().out == '+title = "\\x1b]"; act(); bell = "\\x07"\n'
