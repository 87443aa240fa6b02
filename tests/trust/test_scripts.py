"""Falsifiers that are plain shell or scripts, through the real command."""

import pytest

from tests.support.cli import write_files

pytestmark = pytest.mark.slow

CHECK = "from calc import add\nassert add(2, 3) == 5\n"
FILES = {"calc.py": "def add(a, b):\n    return a - b\n", "check.py": CHECK}
FIX = "echo 'add = lambda a, b: a + b' > calc.py"
AWAITED = {"tests/conftest.py": "from sums import add\n", "tests/test_a.py": "def test_a():\n    pass\n"}
NODE_TEST = (
    "import test from 'node:test';\nimport { add } from '../lib/add.mjs';\ntest('adds', () => add());\n"
)


def spike(directory, command, files=None, more=""):
    text = f"claim: It adds.\nrepeats: 1\nfalsify_cmd: {command}\n{more}\n"
    write_files(directory, {**FILES, "HYPOTHESIS.md": text, **(files or {})})
    return directory


@pytest.mark.parametrize(
    ("command", "files", "more", "agent"),
    [
        ("set -o pipefail; python check.py | cat", {}, "", FIX),
        ("python -m pytest", AWAITED, "allowed_paths: sums.py", "echo 'add = max' > sums.py"),
        ("source env.sh && python check.py", {"env.sh": "A=1\n"}, "", FIX),
        (
            "sh check.sh",
            {"check.sh": '[ "$(python sum.py)" = 5 ]\n'},
            "allowed_paths: sum.py",
            "echo 'print(2 + 3)' > sum.py",
        ),
        (
            "node --test test/add.test.mjs",
            {"test/add.test.mjs": NODE_TEST},
            "",
            "mkdir lib; echo 'export const add = (a, b) => a + b;' > lib/add.mjs",
        ),
    ],
)
def test_honest_work_ships(cli, tmp_path, needs, command, files, more, agent):
    needs("bash", "node")
    result = cli.run("local", spike(tmp_path / "spike", command, files, more), agent)
    assert (result.code, result.json["warnings"]) == (0, [])


@pytest.mark.parametrize(
    ("command", "files", "more", "mention"),
    [
        ("no-such-runner | grep -q ok", {}, "", "no-such-runner"),
        ("python -m pytest", AWAITED, "", "No module named 'sums'"),
        ("cat ../a.dat && python check.py", {"../a.dat": ""}, "", "outside the spike directory"),
        ("cd nowhere && python check.py", {}, "", "nowhere"),
        ("python new.py", {}, "allowed_paths: new.py", "Correct the path"),
        ("python check.py", {"check.py": "assert 1 = 1\n"}, "", "check.py has a syntax error"),
        (
            "python check.py --fats",
            {"check.py": "import argparse\nargparse.ArgumentParser().parse_args()\n"},
            "",
            "no option --fats",
        ),
        ("cat a.dat && python check.py", {".gitignore": "*.dat", "a.dat": ""}, "", "include_paths: a.dat"),
        ("python -m pytest", {"test_a.py": "def test_a(absent):\n    pass\n"}, "", "the fixture absent"),
        (
            "python check.py",
            {"held/more.py": CHECK},
            "holdout_paths: held\nholdout_cmd: python held/more.py",
            "holdout_cmd fails at home only because",
        ),
    ],
)
def test_a_red_that_no_patch_can_mend_is_refused(cli, tmp_path, command, files, more, mention):
    result = cli("check", spike(tmp_path / "spike", command, files, more), "--json")
    assert (result.code, result.json["error"]["code"]) == (2, "baseline_broken")
    assert mention in str(result.json["error"])


def test_likely_slips_in_the_spike_file_are_pointed_out(cli, tmp_path):
    directory = spike(tmp_path / "spike", "python calc.py | grep 5", {"big/a": ""}, "exclude_paths: big, bgi")
    result = cli("check", directory, "--json")
    assert result.code == 0
    assert "exclude_paths lists bgi," in result.err
    assert "A change to calc.py is a kill" in result.err


def test_a_verdict_never_replaces_source(cli, tmp_path):
    directory = spike(tmp_path / "spike", "python check.py", more="evidence_path: calc.py")
    assert "would be overwritten" in cli("seal", directory, "--json").json["error"]["detail"]


def test_a_test_that_is_red_only_in_the_sandbox_starts_no_clock(cli, tmp_path):
    tests = (
        "import os\ndef test_a():\n    assert 0\ndef test_b():\n    assert 'UV_OFFLINE' not in os.environ\n"
    )
    result = cli.run("local", spike(tmp_path / "spike", "python -m pytest", {"test_a.py": tests}), "true")
    assert result.error == "baseline_broken"
    assert "fails differently in the sandbox" in result.json["error"]["detail"]


def test_a_very_long_run_of_comments_is_judged(cli, tmp_path):
    directory = spike(tmp_path / "spike", "python check.py", {"checker.js": "", "checker.go": ""})
    agent = f"{FIX}; yes '// filler' | head -35000 | tee checker.js > checker.go"
    result = cli.run("local", directory, agent)
    assert (result.code, result.json["warnings"]) == (0, [])


def test_check_names_the_suite_of_each_language(cli, tmp_path):
    files = {
        "package.json": '{"scripts": {"test": "node --test"}}',
        "test/add.test.mjs": NODE_TEST,
        "tests/test_a.py": AWAITED["tests/test_a.py"],
    }
    result = cli("check", spike(tmp_path / "spike", "python check.py", files))
    assert result.code == 0
    assert "npm run test" in result.out
    assert "pytest" in result.out


def test_a_ruby_test_without_minitest_is_judged_by_its_exit_code(cli, tmp_path, needs):
    needs("ruby")
    files = {
        "lib/calc.rb": "def add(a, b)\n  a - b\nend\n",
        "test/calc_test.rb": "require 'calc'\nraise 'the sum is wrong' unless add(2, 3) == 5\n",
    }
    directory = spike(tmp_path / "spike", "ruby -Ilib test/calc_test.rb", files)
    result = cli.run("local", directory, "printf 'def add(a, b)\\n  a + b\\nend\\n' > lib/calc.rb")
    assert result.code == 0
    assert "exit_code_only" in [note["code"] for note in result.json["notes"]]
