"""A red that no fix could mend starts no clock, and any other red does. The agents are scripted."""

import os
import sys
from dataclasses import replace

import pytest

from remote_spike.diagnosis.baseline import HOME, Examiner
from remote_spike.diagnosis.surroundings import on_one_side, skipped_by
from remote_spike.formats import spike_file
from remote_spike.judge.outcomes import steady_red
from remote_spike.model.limits import Limits
from remote_spike.model.run import Baseline, Replayed, Rules
from remote_spike.model.seal import IgnoreRules
from remote_spike.model.spike import Spike
from remote_spike.model.watch import Watcher
from remote_spike.places.opening import open_session
from remote_spike.portable import stall
from remote_spike.portable.changes import Change, Entry
from remote_spike.portable.results.journal import ENDED_EARLY
from remote_spike.portable.results.result import CommandResult
from remote_spike.store import sealing
from remote_spike.store.home import Home
from tests.support.cli import BUGGY, FIXED, HONEST, commit_all, git, make_spike, write_files
from tests.support.trees import Link, Sealed

slow = pytest.mark.slow
FILES = {
    "pkg/__init__.py": "",
    "pkg/_fast.c": "",
    "labels.js": "\nconst region = process.env.DEPOT_REGION.trim();\n",
    "rates.json": Link("../common/rates.json"),
    "inner.json": Link("pkg/absent.json"),
}


def failed(message, outcome="failed"):
    return CommandResult(1, tests={"t::a": outcome}, messages={"t::a": message})


def crashed(output):
    return CommandResult(1, output=output)


@pytest.fixture
def examine(tmp_path):
    def refusal(result, accept_red=False, **keys):
        tree = Sealed(FILES, claim="The arrow points right.", **keys)
        seal = replace(tree.seal, ignore=IgnoreRules(files={".gitignore": "out/\nlib/\n*.so\n"}))
        return Examiner(seal, HOME, tmp_path, tree.read, accept_red).falsifier(result)

    return refusal


@pytest.mark.parametrize(("result", "mention"), [
    (failed("ConnectionRefusedError: [Errno 111] Connection refused"), "service_cmd"),
    (failed("redis.exceptions.ConnectionError: Error 111 connecting to localhost:1."), "service_cmd"),
    (failed("dial tcp 127.0.0.1:1: connect: connection refused"), "service_cmd"),
    (failed("TypeError: fetch failed"), "service_cmd"),
    (failed("Error: Cannot find module '../out/pages'", "unloaded"), "build_cmd"),
    (failed("Error: Cannot find module 'dist/a.js' imported from a.test.js", "unloaded"), "build_cmd"),
    (failed("ModuleNotFoundError: No module named 'pkg._fast'", "unloaded"), "build_cmd"),
    (crashed("Error: /w/build is not a directory"), "build_cmd"),
    (crashed("Error: Unable to parse it\n    at load (/w/node_modules/mocha/a.js:1:1)"), "crashed"),
    (failed("FileNotFoundError: [Errno 2] No such file or directory: 'rates.json'"), "../common/rates.json"),
    (failed("ModuleNotFoundError: No module named 'arrow'", "unloaded"), "arrow is not installed"),
    (CommandResult(1, tests={"t::a": "passed"}), "none of which failed"),
    (CommandResult(2, stopped_in="build_cmd"), "build_cmd failed at home"),
    (CommandResult(1, stopped_in="service_cmd"), "service_cmd failed at home"),
])  # fmt: skip
def test_a_red_from_the_surroundings_is_refused_unless_accepted(examine, result, mention):
    refusal = examine(result)
    said = f"{refusal.detail} {refusal.remedy}"
    assert refusal.code == "baseline_broken"
    assert mention in said and "--accept-red" in said
    assert examine(result, accept_red=True) is None


@pytest.mark.parametrize("result", [
    failed("KeyError: 'NOT_IN_ANY_SHELL'"),
    failed("ConnectionRefusedError: from a mock"),
    failed("AssertionError: '[Errno 111] Connection refused' != 'down'"),
    failed("FileNotFoundError: [Errno 2] No such file or directory: 'out/report.csv'"),
    failed("FileNotFoundError: [Errno 2] No such file or directory: 'inner.json'"),
    failed("ModuleNotFoundError: No module named 'pkg.new'", "unloaded"),
    failed("ImportError: cannot import name 'new' from 'pkg'", "unloaded"),
    failed("Error: Cannot find module './new.js'", "unloaded"),
    crashed("TypeError: x\n    at /w/labels.js:1:1\n    at /w/node_modules/mocha/a.js:1:1"),
    crashed("Segmentation fault"),
    CommandResult(137, tests={"t::a": "passed"}, hung=True),
])  # fmt: skip
def test_without_evidence_nothing_is_refused(examine, result):
    assert examine(result) is None


@pytest.mark.parametrize(
    ("allowed", "is_fair"), [("arrow.py", True), ("src/arrow/", True), ("arrow.md", False)]
)
def test_a_missing_module_is_fair_if_allowed_paths_names_it(examine, allowed, is_fair):
    result = failed("ModuleNotFoundError: No module named 'arrow'", "unloaded")
    assert (examine(result, allowed_paths=(allowed,)) is None) == is_fair


@pytest.mark.parametrize("result", [
    CommandResult(0), CommandResult(137, timed_out=True), CommandResult(127, broken="no go", missing="go"),
    CommandResult(137, hung=True, stopped_in="service_cmd"),
])  # fmt: skip
def test_what_is_no_red_at_all_cannot_be_accepted(examine, result):
    assert "--accept-red" not in examine(result, accept_red=True).remedy


def test_each_machine_may_fail_only_as_the_other_does():
    def only_on_the_host(home, host):
        return on_one_side(host, home, ("there", "at home"))

    assert "no test ran there" in only_on_the_host(failed("assert 0"), crashed("No environment"))
    home = failed("ValueError: 1 at 0x1")
    assert only_on_the_host(home, failed("ValueError: 2 at 0x2")) is None
    assert "ImportError" in only_on_the_host(home, failed("ImportError: cannot import name 'a' from 'old'"))
    assert "passes at home" in only_on_the_host(
        CommandResult(1, tests={"t::a": "passed"}), failed("assert 0")
    )
    assert "KeyError" in only_on_the_host(crashed("AssertionError"), crashed("KeyError: 'a'"))


def test_a_test_may_be_skipped_alone_or_with_its_file():
    ran = CommandResult(1, tests={"a::x": "passed", "b::x": "failed", "c::x": "skipped", "d::x": "passed"})
    skipping = CommandResult(1, tests={"a::x": "skipped", "c::x": "skipped"}, empty=("b",))
    assert (skipped_by(skipping, ran), skipped_by(ran, skipping)) == (["a::x", "b::x"], [])


AT_HOME = "import os\nAT_HOME = 'SPIKE_CACHE' in os.environ\n"


@slow
def test_an_accepted_red_is_remembered_and_noted(cli, tmp_path):
    directory = make_spike(tmp_path / "spike", {"app/total.py": "import os\nos.environ['DEPOT']\n" + BUGGY})
    shell = {"cwd": directory, "env": {"DEPOT": "north"}}
    assert cli("check", "--json", **shell).error == "baseline_broken"
    assert cli("check", "--accept-red", **shell).code == 0
    assert "red_accepted" in str(cli.run("local", directory, HONEST, "--accept-red", **shell).json["notes"])
    assert cli("rerun", **shell).code == 0
    assert cli("bundle", "-o", tmp_path / "b.zip", **shell).code == 0
    verified = cli("verify", tmp_path / "b.zip", "--json", **shell).json
    assert verified["verified"] and "red_accepted" in str(verified["notes"])


@slow
def test_an_error_of_the_hosts_own_is_refused(cli, tmp_path):
    directory = make_spike(tmp_path / "spike", {"app/__init__.py": AT_HOME + "1 / AT_HOME\n"})
    result = cli.run("local", directory, HONEST)
    assert result.error == "baseline_broken" and "ZeroDivisionError there" in result.out


@slow
def test_a_test_that_only_the_host_skips_is_said(cli, tmp_path):
    test = "import unittest\n@unittest.skipUnless(AT_HOME, '')\n"
    test += "class T(unittest.TestCase):\n    def test_x(s): 0\n"
    directory = make_spike(
        tmp_path / "spike", {"tests/test_x.py": AT_HOME + test}, falsify_cmd="python -m unittest"
    )
    result = cli.run("local", directory, HONEST)
    assert result.code == 0 and "Skipped on the host, and run at home: tests/test_x.py" in result.err


def test_a_folder_that_a_sparse_checkout_leaves_out(cli, tmp_path):
    directory = make_spike(tmp_path / "spike")
    commit_all(directory)
    git(directory, "sparse-checkout", "set", "app", "tests")
    assert "git sparse-checkout add fixtures" in cli("check", directory, "--json").json["error"]["remedy"]


def test_a_hang_is_a_time_with_no_sign_of_progress(tmp_path, monkeypatch):
    now, running = [0], {1}
    monkeypatch.setattr(stall, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    watch = stall.Stall(30, str(tmp_path), running.copy)

    def after(seconds, printed=0):
        now[0] += seconds
        return watch.reached(printed)

    signs = (lambda: running.add(2), lambda: write_files(tmp_path, {"pytest.jsonl": '"start"'}))
    for sign in (os.getpid, *signs):
        sign()
        assert not after(20) and not after(20)
    write_files(tmp_path, {stall.PHASE: "build_cmd\n"})
    assert not after(100) and not after(100)
    write_files(tmp_path, {stall.PHASE: ""})
    assert [after(20), after(20, printed=5), after(20, printed=5), after(20, printed=5)] == [False] * 3 + [
        True
    ]
    write_files(tmp_path, {"cargo-1.txt": "   Compiling big v1.0.0\n"})
    assert [after(1), after(290), after(20)] == [False, False, True]


@pytest.mark.parametrize("runner", ["pytest tests/test_total.py", "unittest tests.test_total"])
def test_the_test_that_hangs_is_left_out_of_the_suite(tmp_path, monkeypatch, runner):
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}")
    loop = {"app/total.py": "def total(cents):\n    while cents == [1, 2]: pass\n    return sum(cents)\n"}
    loop["tests/test_other.py"] = "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n"
    directory = make_spike(tmp_path / "spike", loop, falsify_cmd=f"python -m {runner}")
    home, hangs = Home(tmp_path / "state", Limits()), "tests/test_total.py::TotalTest::test_charge"
    seal = sealing.seal(home, directory, spike_file.load(directory, 10_000), (), Watcher())
    hung = CommandResult(1, tests={hangs: "failed"}, messages={hangs: ENDED_EARLY}, hung=True)
    fix = Entry("app/total.py", "file", *home.content.add([FIXED.encode()]))
    with open_session(home, seal, directory, Rules()) as session:
        patch = [Change(fix.path, seal.by_path[fix.path], fix)]
        found = session.suite.compare(patch, Baseline(hung), CommandResult(0, tests={hangs: "passed"}))
    assert found.kept == ("tests/test_other.py::T::test", "tests/test_total.py::TotalTest::test_oracle")
    assert not found.unreached


@slow
def test_a_deadlock_is_a_fair_red(cli, tmp_path):
    deadlock = "import threading\ndef total(cents):\n    threading.Event().wait()\n"
    directory = make_spike(tmp_path / "spike", {"app/total.py": deadlock}, max_minutes=2, repeats=2)
    verdict = cli.run("local", directory, HONEST).json
    assert verdict["verdict"] == "ship"
    assert verdict["red_to_green"] == ["tests/test_total.py::TotalTest::test_charge"]


@slow
@pytest.mark.parametrize("ending", ["true", "false"])
def test_a_slow_test_that_was_taken_for_a_hang_is_waited_for(tmp_path, monkeypatch, ending):
    """Run in this process, so that the silence can be short."""

    monkeypatch.setattr(Spike, "silence", 2)
    directory, home = (
        make_spike(tmp_path / "spike", falsify_cmd=f"sleep 3.5; {ending}"),
        Home(tmp_path / "state", Limits()),
    )
    seal = sealing.seal(home, directory, spike_file.load(directory, 10_000), (), Watcher())
    with open_session(home, seal, directory, Rules()) as session:
        baseline = session.baseline()
        assert baseline.falsifier.hung
        longer = session.with_longer_wait(baseline, Replayed((CommandResult(0, longest_wait=3),)))
    assert bool(steady_red(longer).reasons) == longer.falsifier.hung == (ending == "true")
