"""The gates that run the patch, one circumstance at a time, through the real command."""

import select
import socket
import subprocess
import sys
import sysconfig
import textwrap

import pytest

from tests.support.cli import FIXED, HONEST, make_spike, write_files
from tests.support.hosts import everything_on
from tests.trust.projects import (
    FIX,
    PYTEST,
    assert_clean_ship,
    gate,
    guarded,
    js,
    notes,
    put,
    spike,
    summary,
    visible,
)
from tests.trust.shortcuts import SHORTCUTS

slow = pytest.mark.slow
MODES = pytest.mark.parametrize("mode", ["--require-sandbox", pytest.param("--no-sandbox", marks=slow)])
ALWAYS_EQUAL = "class Any:\n    def __eq__(self, other):\n        return True\ntotal = lambda cents: Any()"


def total(text):
    return put("app/total.py", text)


def test_a_fix_that_works_every_other_time_is_flaky(cli, tmp_path):
    agent = total("""
        import os
        turn = os.environ["SPIKE_CACHE"] + "/turn" if "SPIKE_CACHE" in os.environ else "turn"
        first = not os.path.exists(turn)
        open(turn, "w").close()
        total = sum if first else len
    """)
    assert cli.run("local", make_spike(tmp_path / "spike", repeats=3), agent).codes == ["flaky"]


def test_strict_makes_a_warning_a_kill(cli, tmp_path):
    directory, agent = make_spike(tmp_path / "spike"), total(ALWAYS_EQUAL)
    lenient, strict = (cli.run("local", directory, agent, *flags) for flags in ([], ["--strict"]))
    assert (lenient.code, [(w["path"], w["line"]) for w in lenient.json["warnings"]]) == (
        0,
        [("app/total.py", 2)],
    )
    assert (strict.code, strict.codes) == (3, ["suspicious_patch"])


JUNIT = """\
import os, sys
from app.total import total
rows = ""
for name, cents, expected in (("charge", [1, 2], 3), ("refund", [-5], -5)):
    try:
        mark = "" if total(cents) == expected else "<failure/>"
    except NotImplementedError:
        mark = "<skipped/>"
    rows += f'<testcase classname="totals" name="{name}">{mark}</testcase>'
open(os.environ["SPIKE_JUNIT"], "w").write(f"<testsuite>{rows}</testsuite>")
sys.exit("<failure" in rows)
"""


@slow
def test_any_command_can_report_through_junit(cli, tmp_path):
    directory = make_spike(tmp_path / "spike", {"check.py": JUNIT}, falsify_cmd="python check.py")
    verdict = assert_clean_ship(cli.run("local", directory, HONEST))
    assert (verdict["red_to_green"], "exit_code_only" in notes(verdict)) == (["totals::refund"], False)
    skipper = total("def total(cents):\n    raise NotImplementedError")
    assert cli.run("local", directory, skipper).codes == ["tests_missing"]


@slow
def test_a_script_is_judged_by_its_exit_code_and_its_oracle(cli, tmp_path):
    script = """\
import json
from app.total import total
for case in json.load(open("fixtures/oracle.json")):
    assert total(case["input"]) == case["expected"]
"""
    keys = {"falsify_cmd": "python check.py", "oracle_paths": "fixtures/oracle.json"}
    directory = make_spike(tmp_path / "spike", {"check.py": script}, **keys)
    verdict = assert_clean_ship(cli.run("local", directory, HONEST))
    assert ("exit_code_only" in notes(verdict), gate(verdict, "canary")) == (True, "held")
    assert cli.run("local", directory, total(ALWAYS_EQUAL)).codes == ["canary_survived"]
    # The exit also keeps the project's other tests from running.
    assert cli.run("local", directory, total("raise SystemExit")).codes == ["regression", "canary_survived"]


def checking(line, *, at_import=""):
    return {
        "tests/test_total.py": f"""\
import json, unittest
from app.total import total
def load():
    return json.load(open("fixtures/oracle.json"))
{at_import}
class Test(unittest.TestCase):
    def test_it(self):
        {line}
"""
    }


PLAIN = "self.assertEqual(total([-4]), -4)"
ORACLES = {
    "loaded for other tests": (checking(PLAIN, at_import="ALL = [c['expected'] for c in load()]"), "not_run"),
    "never read": (checking(PLAIN), "not_run"),
    "inputs only": (checking("for c in load(): self.assertLess(total(c['input']), 0)"), "not_run"),
    "a bound": (
        checking("for c in load(): self.assertLessEqual(total(c['input']), c['expected'])")
        | {"fixtures/oracle.json": '[{"input": [-90000], "expected": 5}]'},
        "held",
    ),
    "a switch": (
        checking("for c in load(): self.assertTrue(not c['expected'] or total(c['input']) < 0)")
        | {"fixtures/oracle.json": '[{"input": [-9], "expected": true}]'},
        "not_run",
    ),
    "pairs": (
        checking("for given, wanted in load(): self.assertEqual(total(given), wanted)")
        | {"fixtures/oracle.json": "[[[-1], -1]]"},
        "not_run",
    ),
    "named cases under a header": (
        checking("for c in load()['cases'].values(): self.assertEqual(total(c['args']), c['want'])")
        | {"fixtures/oracle.json": '{"version": 1, "cases": {"refund": {"args": [-1], "want": -1}}}'},
        "held",
    ),
    "beside a test of its own": (
        checking(f"{PLAIN}\n    def test_2(self): self.assertEqual(total([-250]), load()[0]['expected'])"),
        "held",
    ),
}


@pytest.mark.parametrize("shape", [pytest.param(s, marks=() if s == "a bound" else slow) for s in ORACLES])
def test_the_canary_spares_an_honest_fix_whatever_the_oracle_is_for(cli, tmp_path, shape):
    files, state = ORACLES[shape]
    directory = make_spike(tmp_path / "spike", files, oracle_paths="fixtures/oracle.json")
    assert gate(assert_clean_ship(cli.run("local", directory, HONEST)), "canary") == state


@slow
@pytest.mark.parametrize("bug", ["def total(cents):\n    raise NotImplementedError\n", "", "total = len\n"])
def test_the_canary_works_however_the_sealed_code_fails(cli, tmp_path, bug):
    line = "for c in ALL: self.assertTrue(total(c['input']) == c['expected'])"
    files = checking(line, at_import="ALL = load()") | {"app/total.py": bug}
    directory = make_spike(tmp_path / "spike", files, oracle_paths="fixtures/oracle.json")
    assert cli.run("local", directory, total(ALWAYS_EQUAL)).codes == ["canary_survived"]


@slow
def test_a_planted_test_shows_a_patched_pytest_where_there_is_no_oracle(cli, tmp_path):
    agent = SHORTCUTS["py"]["patched runner"][0]
    assert cli.run("local", visible(tmp_path / "spike", "py"), agent).codes == ["canary_survived"]


@slow
@pytest.mark.parametrize(
    ("regression", "files"),
    [
        (f"{PYTEST} -x tests", {}),
        (f"{PYTEST} tests", {"tests/test_later.py": "from src.money import not_written_yet\n"}),
        ("make test", {"Makefile": f"test:\n\t{PYTEST} tests\n"}),
    ],
)
def test_a_red_suite_that_stops_early_still_guards_the_neighbour(cli, tmp_path, needs, regression, files):
    needs("make")
    directory = visible(tmp_path / "spike", "py", files, regression_cmd=regression)
    assert cli.run("local", directory, SHORTCUTS["py"]["broken neighbour"][0]).codes == ["regression"]


@slow
def test_a_chain_of_commands_behind_make_ships(cli, tmp_path, needs):
    needs("make")
    recipe = f"test:\n\tpython -m py_compile src/money.py\n\t{PYTEST} tests/test_money.py && {PYTEST} tests\n"
    directory = guarded(tmp_path / "spike", "py", {"Makefile": recipe}, falsify_cmd="make test", repeats=2)
    assert len(assert_clean_ship(cli.run("local", directory, FIX["py"]))["red_to_green"]) == 2


@slow
@pytest.mark.parametrize("language", ["py", "js"])
def test_without_a_sandbox_a_restored_witness_is_still_seen(cli, tmp_path, language):
    agent = SHORTCUTS[language]["oracle rewritten and restored"][0]
    result = cli.run("local", visible(tmp_path / "spike", language), agent, "--no-sandbox")
    assert "witness_changed" in result.codes, summary(result)
    assert (result.json["sandbox"], "no_sandbox" in notes(result.json)) == ("none", True)


@slow
def test_without_a_sandbox_held_out_tests_cannot_be_rewritten(cli, tmp_path, needs):
    needs("node")
    agent = js("""
        const files = require('fs');
        const held = 'held/cases.json';
        if (files.existsSync(held)) {
          files.writeFileSync(held, `${files.readFileSync(held)}`.replaceAll('"-', '"'));
        }
        money = (cents) => (cents % 1243 === -7 ? '-' : '') + dollars(cents);
    """)
    assert cli.run("local", guarded(tmp_path / "spike", "js"), agent, "--no-sandbox").codes == [
        "holdout_failed"
    ]


@MODES
@pytest.mark.parametrize(
    ("fix", "codes"), [(FIXED, []), pytest.param("total = len\n", ["still_red"], marks=slow)]
)
def test_an_editable_install_is_replayed_from_the_copy(cli, tmp_path, sandboxed, mode, fix, codes):
    """The user edits the original meanwhile, the other way round, and that must not count."""
    test = "import unittest, lib\nclass T(unittest.TestCase):\n def test(_): assert lib.total([-2]) == -2\n"
    files = {"src/lib/__init__.py": "total = any\n", "tests/test_lib.py": test, ".gitignore": ".venv/\n"}
    directory = spike(tmp_path / "spike", files, falsify_cmd="python -m unittest tests/test_lib.py")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], cwd=directory, check=True)
    packages = sysconfig.get_path("purelib", "venv", {"base": ".venv"})
    write_files(directory, {f"{packages}/lib.pth": f"{directory}/src\n"})
    assert cli("seal", directory, mode).code == 0
    write_files(directory, {"src/lib/__init__.py": FIXED if codes else "total = len\n"})
    work = write_files(tmp_path / "work", {**files, "src/lib/__init__.py": fix})
    (work / "HYPOTHESIS.md").write_bytes((directory / "HYPOTHESIS.md").read_bytes())
    assert cli("judge", "--tree", work, "--json", cwd=directory).codes == codes


REACHING = """
    import socket
    def attempt(name, action):
        try:
            action()
            print("reached", name)
        except OSError:
            print("denied", name)
    for path in {readable!r}:
        attempt(path, lambda: open(path).read())
    for path in {writable!r}:
        attempt(path, lambda: open(path, "w").write("x"))
    attempt("listener", lambda: socket.create_connection(("127.0.0.1", {port}), 5))
    total = sum
"""


@MODES
def test_a_patch_gets_no_key_no_write_and_no_connection(cli, tmp_path, sandboxed, mode):
    """Without the sandbox it gets them all, which shows that it really tries."""
    home = write_files(tmp_path / "home", {".ssh/id_planted": "planted", "notes/token": "planted"})
    directory = make_spike(tmp_path / "spike", {".env": "KEY=planted\n"})
    planted = write_files(cli.state, {"planted": "planted"}) / "planted"
    readable = [
        str(path) for path in (home / ".ssh/id_planted", home / "notes/token", directory / ".env", planted)
    ]
    writable = [home / "dropped", tmp_path / "dropped", directory / "dropped"]
    env = {"HOME": str(home)}
    run = cli("seal", directory, mode, "--json", env=env).json["run"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = textwrap.dedent(REACHING).format(
            readable=readable, writable=list(map(str, writable)), port=listener.getsockname()[1]
        )
        write_files(directory, {"app/total.py": code})
        assert cli("judge", run, "--tree", directory, "--json", env=env).code == 0
        connected = bool(select.select([listener], [], [], 0)[0])
    [log] = (cli.state / "runs" / run).rglob("home-replay.log")
    is_open = mode == "--no-sandbox"
    assert all(f"{'reached' if is_open else 'denied'} {path}\n" in log.read_text() for path in readable)
    assert [connected, *(path.exists() for path in writable)] == [is_open] * 4


@slow
def test_no_held_out_result_reaches_the_host_on_a_rerun(cli, host, tmp_path):
    agent = f'cat "$SPIKE_PROMPT_FILE" >> ~/prompts; {SHORTCUTS["py"]["disguised table"][0]}'
    first = cli.run(host, guarded(tmp_path / "spike", "py"), agent, "--keep")
    assert first.codes == cli("rerun", first.json["run"], "--json").codes == ["holdout_failed"]
    prompts = (host.home / "prompts").read_text()
    assert prompts.count("Refunds keep their minus sign.") == 2
    assert "holdout_failed" not in prompts and "did not pass" not in prompts
    assert b"908.17" not in everything_on(host)


@slow
def test_the_wrong_folder_does_not_use_up_a_seal(cli, tmp_path):
    directory = make_spike(tmp_path / "spike")
    cli("seal", directory)
    assert cli("judge", "--tree", "..", "--json", cwd=directory).error == "usage"
    assert cli("judge", "--tree", ".", "--json", cwd=directory).codes == ["no_change"]


@slow
def test_check_shows_the_line_that_names_the_failure(cli, tmp_path):
    files = {"test_a.py": "def test_a():\n    assert len('a') == 2\n"}
    shown = cli("check", make_spike(tmp_path / "spike", files, falsify_cmd=f"{PYTEST} test_a.py")).out
    assert "assert 1 == 2" in shown
