import pytest

from remote_spike.witnesses.discover import Witnesses
from tests.support.trees import Sealed

FILES = {
    **dict.fromkeys(["check.py", "check.js", "app.py", "cases.txt", "report.xml", "src/tool.py"], ""),
    **dict.fromkeys(
        ["pkg/__init__.py", "pkg/__main__.py", "pkg/verify.py", "web/verify.js", "web/boot.js"], ""
    ),
    "package.json": '{"scripts": {"test": "npm run inner", "inner": "node check.js", "x": "node app.py"}}',
    "web/package.json": '{"scripts": {"test": "jest"}, "jest": {"setupFiles": ["<rootDir>/boot.js"]}}',
    "Makefile": "PY = python3\nrun:\n\t$(PY) app.py\ntest: verify\nverify:\n\t@$(PY) check.py\n",
    "ci/run.sh": 'cd "$(dirname "$0")/.."\n# app.py isn\'t run\npython check.py 2>&1 | tee log\n',
    "compare.sh": "python app.py | diff - cases.txt\n",
    "judge.py": "assert ok",
    "after.sh": "python app.py; python judge.py\ngrep -q ok report.xml\n",
    "lookup.sh": 'grep -qx "$(date)" cases.txt\n',
}


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("python ./check.py --cases=cases.txt", "check.py cases.txt"),
        ("pytest 'check.py::test_a[x=1]' --junitxml report.xml", "check.py"),
        ("python check.py <cases.txt >report.xml", "check.py cases.txt"),
        ("python -m unittest pkg.verify.Case.test_a", "pkg/verify.py"),
        ("python -m pkg", "pkg/__main__.py"),
        ("pytest -p pkg.verify", "pkg/verify.py"),
        ("(cd web && node verify.js); node $PWD/check.js", "web/verify.js check.js"),
        ("bash -ec 'cd web; node verify'", "web/verify.js"),
        ("npm test", "check.js"),
        ("npm --prefix web test", "web/boot.js"),
        ("node --test 'web/v*.js'", "web/verify.js"),
        ("make test", "check.py"),
        ("sh ci/run.sh", "ci/run.sh check.py"),
        ("sh compare.sh", "compare.sh cases.txt"),
        ("sh after.sh", "after.sh judge.py"),
        ("sh lookup.sh", "lookup.sh cases.txt"),
        ("PYTHONPATH=src pytest src pkg --cov=app -k app -m app", ""),
        ("go test ./...", ""),
        ("mypy app.py && python -m doctest app.py", ""),
        ("python -c 'import app; assert app.ok()'", ""),
        ("python check.py 'unbalanced", "check.py"),
    ],
)
def test_named_files(command, named):
    tree = Sealed(FILES, command)
    assert Witnesses(tree.seal, tree.read).commands.named & tree.seal.by_path.keys() == set(named.split())


@pytest.mark.parametrize(("allowed", "doubtful"), [((), ["app.py"]), (("app.py",), []), (("src",), [])])
def test_a_named_program_that_may_be_the_thing_to_fix(allowed, doubtful):
    tree = Sealed(FILES, "python app.py | python judge.py && python check.py", allowed_paths=allowed)
    assert Witnesses(tree.seal, tree.read).doubtful == doubtful


def test_read_only_lists_the_most_important_first_and_nothing_that_tests_write():
    witnesses = ["z.json", "tests/test_b.py", "tests/data.csv", "tests/test_a.py", "conftest.py"]
    others = ["src/a.py", "tests/app.sqlite3", "tests/run.log", "uv.lock"]
    tree = Sealed(dict.fromkeys(witnesses + others, ""), "pytest tests/test_b.py", oracle_paths=("z.json",))
    assert Witnesses(tree.seal, tree.read).read_only == witnesses


def test_a_falsifier_with_a_long_recipe_hides_no_other_commands_witness():
    recipe = "".join(f"\techo {number}\n" for number in range(300))
    tree = Sealed({"Makefile": f"all:\n{recipe}", "judge.py": ""}, "make", regression_cmd="python judge.py")
    assert Witnesses(tree.seal, tree.read).role("judge.py") == "named"


@pytest.mark.parametrize(
    ("command", "name", "text"),
    [
        ("make", "Makefile", "all:\n" + "".join(f"\techo {number}\n" for number in range(300)) + "\t"),
        ("sh all.sh", "all.sh", "echo\n" * 60_000),
    ],
    ids=["many lines", "many bytes"],
)
def test_what_is_too_long_to_follow_still_makes_witnesses(command, name, text):
    tree = Sealed({name: f"{text}python judge.py\n", "judge.py": "", "app.py": ""}, command)
    assert [Witnesses(tree.seal, tree.read).role(path) for path in ("judge.py", "app.py")] == ["named", None]
