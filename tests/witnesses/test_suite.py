import json

import pytest

from remote_spike.formats.spike_file import parse
from remote_spike.witnesses.commands import Commands
from remote_spike.witnesses.suite import find, guards, nearest_first
from tests.support.trees import Sealed

CASE = "import unittest\nclass T(unittest.TestCase): ...\nunittest.main()"
PY = {"tests/test_a.py": CASE, "tests/test_b.py": CASE}
JS = {"test/a.test.js": "require('node:test')", "test/b.test.js": "it('b')", "test/helper.js": ""}
GO = {"go.mod": "module m", "a/a_test.go": "func TestA(t)\nfunc TestB(t)", "b/b_test.go": "func TestC(t)"}
CRATE = {"Cargo.toml": '[package]\nname = "one"', "src/lib.rs": "", "tests/a.rs": ""}
CRATES = {**CRATE, "two/Cargo.toml": '[package]\nname = "two"', "two/src/lib.rs": ""}
RB = {"test/a_test.rb": "", "test/b_test.rb": "", "test/test_helper.rb": ""}
LOADER = "'ARGV.shift(2).each { |file| require File.expand_path(file) }'"


def regression_cmd(tree):
    found = next((each for each in guards(tree.seal, tree.read) if not each.declared), None)
    return found.command if found and not found.adds_nothing else tree.seal.spike.regression_cmd


def scripted(line):
    return {**JS, "package.json": json.dumps({"scripts": {"test": line}})}


@pytest.mark.parametrize(
    ("files", "falsifier", "expected"),
    [
        (PY, "pytest tests/test_a.py::test_x -q", "pytest -q"),
        (PY, "pytest --cov tests tests/test_a.py --cov -k x", "pytest --cov tests --cov"),
        (
            PY,
            'A="$PWD/x y" uv run --with pytest pytest -q tests/test_a.py',
            'A="$PWD/x y" uv run --with pytest pytest -q',
        ),
        (
            PY,
            "pytest -kx -m 'not net' --tb short -c tests/x.ini",
            "pytest -m 'not net' --tb short -c tests/x.ini",
        ),
        (PY, ". env.sh; cd tests && pytest -v test_a.py 2>&1 | tail -3", ". env.sh; cd tests && pytest -v"),
        (PY, "(cd tests && pytest -v test_a.py) && true", "(cd tests && pytest -v) && true"),
        (PY, "pip install pytest && pytest \\\n tests/test_a.py # one", "pip install pytest && pytest"),
        (PY, "cat >a <<'E'\nimport pytest\nE\npytest -k x", "cat >a <<'E'\nimport pytest\nE\npytest"),
        (PY, "sh <<E\ncd tests\npytest test_a.py\nE", "cd tests && pytest"),
        ({**PY, "Makefile": "t:\n\tB=2 pytest -q $(T)\n"}, "A=1 make t T=x", "export A=1; B=2 pytest -q"),
        (PY, "python -m unittest -v tests.test_a.T", "python -m unittest -v tests/test_a.py tests/test_b.py"),
        ({**PY, "tests/__init__.py": ""}, "python -m unittest tests.test_a", "python -m unittest"),
        (
            PY,
            "python -m unittest discover -s tests -p test_a.py",
            "python -m unittest discover -s tests -p 'test*.py'",
        ),
        (PY, "python tests/test_a.py T.test_x", "python -m unittest tests/test_a.py tests/test_b.py"),
        (PY, "./manage.py test tests.test_a --settings s -v 2", "./manage.py test --settings s -v 2"),
        (
            JS,
            "node --import tsx --test test/a.test.js",
            "node --import tsx --test test/a.test.js test/b.test.js",
        ),
        (JS, "node test/a.test.js", "node --test test/a.test.js test/b.test.js"),
        (JS, "npx jest --ci a.test -t 'x y'", "npx jest --ci"),
        (JS, "pnpm vitest run test/a.test.js", "pnpm vitest run"),
        (
            JS,
            "npx mocha -r test/helper.js test/a.test.js -g x",
            "npx mocha -r test/helper.js test/a.test.js test/b.test.js",
        ),
        (JS, "npx ava test/a.test.js --match=x", "npx ava"),
        (JS, "npx tap test/a.test.js", "npx tap"),
        (scripted("jest"), "npm test -- --ci test/a.test.js", "npm test -- --ci"),
        (scripted("mocha test"), "yarn test -g x", "yarn test"),
        (scripted("ava test/a.test.js"), "npm test", "ava"),
        (GO, "go test -tags x -run TestA ./a", "go test -tags x ./..."),
        (GO, "cd a && go test", "cd a && go test ../..."),
        (CRATE, "cargo +stable test -F f --test a x -- --exact", "cargo +stable test -F f --"),
        (CRATES, "cargo nextest run -p two -E 'test(x)'", "cargo nextest run --workspace"),
        (
            {},
            "cmake --build b && ctest --test-dir b -R x -LE slow",
            "cmake --build b && ctest --test-dir b -LE slow",
        ),
        (RB, "ruby -Ilib test/a_test.rb -n x", f"ruby -Ilib -e {LOADER} test/a_test.rb test/b_test.rb"),
        (RB, "bundle exec rake test TEST=test/a_test.rb", "bundle exec rake test"),
        # The falsifier runs every test there is, or no runner that we know.
        (PY, "pytest -q", None),
        (PY, "pytest tests", None),
        ({"test_a.py": CASE}, "python -m unittest test_a", None),
        ({**PY, "Makefile": "t:\n\tpytest tests\n"}, "make t", None),
        (scripted("node --test test/"), "npm test", None),
        (GO, "go test ./...", None),
        (CRATE, "cargo test", None),
        (PY, "grep -q pytest x || echo pytest", None),
    ],
)
def test_the_suite_keeps_the_falsifiers_launcher_variables_and_folder(files, falsifier, expected):
    tree = Sealed(files, falsifier)
    assert regression_cmd(tree) == expected


@pytest.mark.parametrize(
    ("files", "falsifier", "test", "expected"),
    [
        (PY, "cd tests && pytest -k x", "tests/test_b.py::T::x", "cd tests && pytest test_b.py"),
        (PY, "python manage.py test -k x", "tests/test_b.py::T::x", "python manage.py test tests.test_b"),
        (scripted("jest"), "npm test -- -t x", "test/b.test.js::x", "npm test -- test/b.test.js"),
        (GO, "go test ./... -run TestA", "m/a::TestA/x", "go test -run '^(TestA|TestB)$' ./a"),
        (CRATES, "cargo test x", "cargo::src/lib.rs (two)::x", "cargo test -p two --lib"),
        (CRATES, "cargo test x", "cargo::tests/a.rs::x", "cargo test -p one --test a"),
        (CRATES, "cargo nextest run x", "cargo::two::tests::x", "cargo nextest run -p two --lib"),
        (RB, "ruby test/a_test.rb -n x", "test/a_test.rb::A::x", "ruby test/a_test.rb"),
    ],
)
def test_a_tests_own_file_can_be_run_alone(files, falsifier, test, expected):
    tree = Sealed(files, falsifier)
    found = find(tree.seal, tree.read)
    assert found.command_for(found.files_of([test])) == expected


def test_a_suite_is_passed_over_only_if_the_falsifiers_ids_bear_that_out():
    tree = Sealed(PY, "pytest --unknown tests tests/test_a.py")
    found = find(tree.seal, tree.read)
    assert not found.adds_nothing_beyond(["tests/test_a.py::a"])
    assert found.adds_nothing_beyond(["tests/test_a.py::a", "tests/test_b.py::b"])


def test_no_held_out_test_or_command_leads_into_the_suite():
    held = {"holdout": {"test/h.test.js": "it('h')"}, "holdout_cmd": "node --test test/h.test.js"}
    tree, grep = Sealed(JS, "node --test test/a.test.js", **held), Sealed(JS, "grep a b", **held)
    assert regression_cmd(tree) == "node --test test/a.test.js test/b.test.js"
    assert regression_cmd(grep) is None


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("none", None),
        ("`None`  # too slow", None),
        ("", "pytest"),
        ("n/a", "pytest"),
        ("make all", "make all"),
    ],
)
def test_the_spike_file_may_state_a_command_or_opt_out(line, expected):
    text = f"claim: c\nfalsify_cmd: x\nregression_cmd: {line}\nregression_budget: 45s\n"
    text += "Regression bug: it broke\n"
    spike = parse(text.encode(), "spike.md", "id").spike
    tree = Sealed(PY, "pytest -k x", regression_cmd=spike.regression_cmd, default_suite=spike.default_suite)
    assert (regression_cmd(tree), spike.regression_budget) == (expected, 45)


def test_the_nearest_files_come_first():
    files = {
        "a/test_far.py": "",
        "pay/test_near.py": "",
        "b/test_user.py": "import money",
        "c/test_money.py": "",
    }
    tree = Sealed(files)
    assert nearest_first(files, ["pay/money.py"], Commands(tree.seal, tree.read)) == list(reversed(files))


TOX = {**PY, "tox.ini": "[testenv]\ncommands = pytest {posargs}\n"}
HATCH = {**PY, "hatch.toml": '[envs.default.scripts]\ntest = "pytest {args:tests}"\n'}
NPM = {**JS, "package.json": '{"scripts": {"test": "node --test"}}'}


@pytest.mark.parametrize(
    ("falsifier", "files", "suites"),
    [
        ("pytest -k 'not slow and add'", PY, ["pytest -k 'not slow'"]),
        ("tox -e py -- tests/test_a.py", TOX, ["tox -e py --"]),
        ("hatch run test tests/test_a.py", HATCH, ["hatch run test"]),
        ("hatch run test tests/test_a.py -m ''", HATCH, ["hatch run test"]),
        ("pytest tests/test_a.py && go test ./a", PY | GO, ["pytest", ": && go test ./..."]),
        ("mvn test -Dtest=OneTest -pl one", {}, ["mvn test"]),
        ("./gradlew :one:test --tests One", {}, ["./gradlew test"]),
        ("npx eslint .", NPM, ["npm run test"]),
        ("mypy .", {"Makefile": "check:\n\t./run\n"}, ["make check"]),
    ],
)
def test_no_choice_of_the_falsifiers_narrows_the_suites(falsifier, files, suites):
    tree = Sealed(files, falsify_cmd=falsifier)
    assert [each.command for each in guards(tree.seal, tree.read)][: len(suites)] == suites
