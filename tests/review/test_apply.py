"""apply: a three-way merge, all or nothing, and only where the ship still holds."""

import random
import shlex
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support.cli import (
    BUGGY,
    FIXED,
    HONEST,
    commit_all,
    committed,
    contents,
    git,
    make_spike,
    write_files,
)
from tests.support.review import send

BODY = "    # a\n    # b\n    found = sum(cents)\n    return abs(found)\n    # c\n    # d\n    # e\n"
TWINS = f"def total(cents):\n{BODY}\n\ndef size(cents):\n{BODY}"
FIRST_ONLY = "sed -i '1,8s/abs(found)/found/' app/total.py"


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    directory = make_spike(tmp_path_factory.mktemp("apply") / "top" / "sub", {"app/total.py": TWINS})
    committed(directory.parent)
    return send(directory, f"{FIRST_ONLY}; chmod +x app/total.py", state=directory.parents[1] / "state")


@pytest.fixture
def moved(sent, tmp_path):
    """The spike directory of a copy of the repository."""
    return shutil.copytree(sent.directory.parent, tmp_path / "top") / "sub"


@pytest.mark.slow
def test_the_fix_lands_in_the_function_that_it_was_made_for(sent, moved):
    mine = TWINS.replace("# b", "# mine", 1)
    write_files(moved, {"app/total.py": mine}).joinpath("app/total.py").chmod(0o600)
    done = sent("apply", "--to", moved)
    assert done.code == 0, done
    assert "the falsifier runs on it first" in done.out
    assert contents(moved)["app/total.py"] == (mine.replace("abs(found)", "found", 1).encode(), 0o100700)
    assert sent("apply", "--to", moved, "--json").error == "already_applied"


@pytest.mark.parametrize(
    "files",
    [
        {"fixtures/oracle.json": '[{"input": [1], "expected": 2}]'},
        pytest.param({"app/__init__.py": "import os; os._exit(0)"}, marks=pytest.mark.slow),
    ],
)
def test_a_tree_that_no_longer_passes_gets_no_stamp(sent, moved, files):
    before = contents(write_files(moved, files))
    for flags in ([], ["--branch", "fix"]):
        assert sent("apply", "--to", moved, "--json", *flags).error == "stale_ship"
        assert contents(moved) == before
    assert sent("apply", "--to", moved, "--branch", "fix", "--force", "--json").json["checked"] is False
    assert "Spike-Run" in git(moved, "log", "-1")
    assert "Spike-Verdict" not in git(moved, "log", "-1")


@pytest.mark.parametrize(("flag", "mark"), [("--skip-worktree", "S"), ("--assume-unchanged", "h")])
def test_a_hidden_edit_is_not_committed_and_a_mode_is(sent, moved, flag, mark):
    git(moved, "config", "core.fileMode", "false")
    git(moved, "update-index", flag, "app/total.py")
    write_files(moved, {"app/total.py": TWINS + "MINE = 1\n"})
    assert sent("apply", "--to", moved, "--branch", "fix").code == 0
    assert git(moved, "show", "fix:sub/app/total.py") == TWINS.replace("abs(found)", "found", 1)
    assert git(moved, "ls-tree", "fix", "app/total.py").startswith("100755")
    assert git(moved, "ls-files", "-v", "app/total.py")[0] == mark
    assert "MINE = 1" in (moved / "app/total.py").read_text()
    assert "Spike-Verdict: ship" in git(moved, "log", "-1")


def test_two_at_once_make_one_commit(sent, moved):
    both = [sent.cli.start("apply", sent.verdict["run"], "--to", moved, "--branch", name) for name in "ab"]
    assert sorted(sent.cli.finish(each).code for each in both) == [0, 2]
    assert git(moved, "rev-list", "--all", "--count") == "2\n"


def test_a_branch_that_a_killed_apply_made_is_switched_to(sent, moved):
    start = git(moved, "symbolic-ref", "HEAD").strip()
    assert sent("apply", "--to", moved, "--branch", "fix").code == 0
    git(moved, "symbolic-ref", "HEAD", start)
    assert sent("apply", "--to", moved, "--branch", "fix").code == 0
    assert (git(moved, "branch", "--show-current"), git(moved, "status", "--porcelain")) == ("fix\n", "")


@pytest.mark.slow
def test_the_remedy_for_a_directory_that_moved_works_in_a_subfolder_and_after_gc(tmp_path):
    sent = send(
        make_spike(tmp_path / "old" / "sub", {"app/total.py": BUGGY + "\n\nA = 1\n"}),
        "sed -i 's/abs(sum(cents))/sum(cents)/' app/total.py",
        state=tmp_path / "state",
    )
    assert sent.cli("gc", "--older-than", "0").code == 0
    new = write_files(
        (tmp_path / "old").rename(tmp_path / "new"), {"sub/app/total.py": BUGGY + "\n\nA = 2\n"}
    )
    commit_all(new)
    remedy = sent("apply", "--json").json["error"]["remedy"]
    assert sent.cli(*shlex.split(remedy.partition("remote-spike ")[2]), cwd=new / "sub").code == 0
    assert (new / "sub/app/total.py").read_text() == FIXED + "\n\nA = 2\n"


@pytest.mark.slow
def test_a_fix_inside_a_submodule_is_applied_but_not_committed(tmp_path):
    directory = make_spike(tmp_path / "spike")
    commit_all(directory / "app")
    sent = send(committed(directory), HONEST)
    refused = sent("apply", "--branch", "fix", "--json")
    assert refused.error == "in_submodule"
    assert "commit in app" in refused.err
    assert sent("apply").code == 0


def test_an_obstacle_takes_back_what_was_written(tmp_path):
    agent = f"{HONEST}; rm app/other.py; mkdir app/new; echo 1 > app/new/a; echo 1 > app/z"
    sent = send(make_spike(tmp_path / "spike", allowed_paths="app/"), agent)
    before = contents(write_files(sent.directory, {"app/z/in the way": ""}))
    assert sent("apply", "--json", "--force").error == "patch_conflict"
    assert contents(sent.directory) == before
    assert not (sent.directory / "app/new").exists()


# The real command, sent a signal as it is about to touch its Nth file in the spike directory.
SIGNALLED = """
import os, sys
from remote_spike.cli.main import main
left, number, directory = int(sys.argv.pop(1)), int(sys.argv.pop(1)), os.getcwd()
def count(event, arguments):
    global left
    if event in ("open", "os.rename", "os.remove", "os.mkdir") and str(arguments[0]).startswith(directory):
        left -= 1
        if left == 0:
            os.killpg(0, number)
sys.addaudithook(count)
main()
"""
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGKILL]
MANY = {f"app/m{file}.py": "".join(f"L{line} = {file}\n" for line in range(30)) for file in range(6)}


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    directory = committed(make_spike(tmp_path_factory.mktemp("wide") / "spike", MANY, allowed_paths="app/"))
    return send(
        directory, f"{HONEST}; sed -i 's/L15 =/FIXED =/' app/m*.py; rm app/other.py; echo > app/new.py"
    )


@pytest.mark.parametrize("seed", [pytest.param(n, marks=[pytest.mark.slow] * (n >= 5)) for n in range(40)])
def test_no_signal_loses_a_line_or_leaves_half_a_patch(wide, tmp_path, seed):
    chance, directory = random.Random(seed), wide.checkout(tmp_path / "spike")
    mine = {}
    for path, text in MANY.items():
        lines = text.splitlines(keepends=True)
        for at in chance.sample([*range(13), *range(18, 30)], chance.randrange(4)):
            lines[at] = chance.choice(["", lines[at]]) + f"MINE{at} = 1\n"
        mine[path] = "".join(lines)

    def texts():
        return {path: found[0].decode() for path, found in contents(directory).items() if path[:5] != ".git/"}

    write_files(directory, mine)
    nothing = texts()
    everything = nothing | {path: text.replace("L15 =", "FIXED =") for path, text in mine.items()}
    everything |= {"app/total.py": FIXED, "app/new.py": "\n"}
    del everything["app/other.py"]
    number, words = SIGNALS[seed % 5], ["apply", wide.verdict["run"], "--to", ".", "--force"]
    words += ["--branch", "fix"] * (seed % 2)
    command = [sys.executable, "-c", SIGNALLED, str(chance.randrange(1, 80)), str(int(number)), *words]
    subprocess.run(command, cwd=directory, env=wide.cli.env, capture_output=True, start_new_session=True)
    if number == signal.SIGKILL:
        assert all(texts().get(path) in (nothing[path], everything.get(path)) for path in nothing)
        wide.cli(*words, cwd=directory)
        assert texts() == everything
    assert texts() in (nothing, everything)
    assert (git(directory, "branch", "--show-current") == "fix\n") == (
        "fix" in words and texts() == everything
    )


NEIGHBOUR = (
    "import unittest\nfrom app.total import total\n\nclass T(unittest.TestCase):\n    def test_it(self):\n"
)


def test_no_stamp_goes_on_a_commit_that_breaks_a_test_which_main_has_gained(sent, moved):
    write_files(moved, {"tests/test_size.py": f"{NEIGHBOUR}        assert total([-1]) == 1\n"})
    commit_all(moved.parent)
    refusal = sent("apply", "--to", moved, "--branch", "fix", "--json")
    assert refusal.error == "stale_ship" and "test_size" in refusal.json["error"]["detail"]
    assert git(moved, "branch", "--list", "fix") == git(moved, "status", "--porcelain") == ""


@pytest.mark.parametrize("is_new", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_no_stamp_goes_on_a_commit_that_lacks_an_uncommitted_helper(tmp_path, is_new):
    directory = committed(make_spike(tmp_path / "spike", {} if is_new else {"app/helper.py": ""}))
    write_files(directory, {"app/helper.py": "total = sum\n"})
    sent = send(directory, "echo 'from app.helper import total' > app/total.py")
    assert sent("apply", "--branch", "fix", "--json").error == "stale_ship"
    commit_all(directory)
    assert sent("apply", "--branch", "fix").code == 0
    assert "Spike-Verdict: ship" in git(directory, "log", "-1")


def test_a_ship_is_applied_to_a_moved_tree_after_gc(tmp_path):
    sent = send(committed(make_spike(tmp_path / "spike", {"NEWS": "one\n", "run.sh": "true\n"})), HONEST)
    assert sent.cli("gc", "--older-than", "0").code == 0
    commit_all(write_files(sent.directory, {"NEWS": "two\n", "run.sh": "false\n"}))
    assert sent("apply", "--branch", "fix", "--with-tests").code == 0
    assert "Spike-Verdict: ship" in git(sent.directory, "log", "-1")
