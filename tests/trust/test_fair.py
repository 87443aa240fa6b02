"""Verdicts that hang on how tests are told apart, and on how often the baseline is red."""

import json

import pytest

from remote_spike.store import documents
from tests.support.cli import HONEST, make_spike

slow = pytest.mark.slow
TWO_KEYS = {"allowed_paths": None}


def test_a_check_after_the_tests_is_part_of_the_regression_command(cli, tmp_path):
    lint = "! grep -n sloppy app/total.py"
    spike = make_spike(tmp_path / "spike", regression_cmd=f"python -m unittest && {lint}")
    done = cli.run("local", spike, f"{HONEST}; echo '# sloppy' >> app/total.py")
    assert done.codes == ["regression"]
    assert "3:# sloppy" in done.json["reasons"][0]["detail"]


def test_a_baseline_that_turns_green_is_flaky(cli, tmp_path):
    """At home, the build cache is all that one run leaves to the next. The control leaves nothing."""
    script = (
        'test -z "$SPIKE_CACHE" && exit 1; echo >> "$SPIKE_CACHE/n"; test $(wc -l < "$SPIKE_CACHE/n") -gt 2'
    )
    spike = make_spike(tmp_path / "spike", {"test.sh": script}, falsify_cmd="sh test.sh", repeats=4)
    done = cli.run("local", spike, "echo '# a comment' >> app/total.py")
    assert done.codes == ["flaky"]
    assert "no patch" in done.json["reasons"][0]["detail"]


def test_a_baseline_with_the_ids_of_an_earlier_release_is_run_again(cli, tmp_path):
    spike = make_spike(tmp_path / "spike")
    run = cli.run("local", spike, HONEST, "--detach").json["run"]
    path = cli.state / "runs" / run / "prepared.json"
    prepared = json.loads(path.read_text())["value"]
    prepared["baseline"] = {"falsifier": {"exit_code": 1, "tests": {"an old id": "failed"}}}
    path.write_bytes(documents.wrap(prepared))
    assert cli("attach", run).code == 0


@slow
def test_the_latest_run_does_not_follow_the_wall_clock(cli, tmp_path):
    spike = make_spike(tmp_path / "spike")
    killed = cli.state / "runs" / cli.run("local", spike, "touch stray").json["run"]
    for name in ("run.json", "verdict.json"):  # as if the clock had been ahead, and was then set back
        document = json.loads((killed / name).read_text())
        document.get("value", document)["created"] = "2999-01-01T00:00:00+00:00"
        (killed / name).write_bytes(
            documents.wrap(document["value"]) if "value" in document else json.dumps(document).encode()
        )
    shipped = cli.run("local", spike, HONEST)
    assert cli("apply", "--json", cwd=spike).json["run"] == shipped.json["run"]
    assert "Nothing to do" in cli("nightly").out


def crate(name, value):
    test = "#[cfg(test)]\nmod tests { #[test] fn it_works() { assert_eq!(super::value(), 1); } }\n"
    return {
        f"{name}/Cargo.toml": f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n',
        f"{name}/src/lib.rs": f"pub fn value() -> u8 {{ {value} }}\n{test}",
    }


@slow
@pytest.mark.parametrize("suite", ["cargo test --workspace", "cargo test -p one; cargo test -p two"])
def test_two_crates_tests_of_one_name_stay_apart(cli, tmp_path, needs, suite):
    needs("cargo")
    files = {"Cargo.toml": '[workspace]\nmembers = ["one", "two"]\n', **crate("one", 2), **crate("two", 1)}
    keys = {"falsify_cmd": "cargo test -p one", "regression_cmd": suite}
    agent = "sed -i 's/{ 2 }/{ 1 }/' one/src/lib.rs; sed -i 's/{ 1 }/{ 3 }/' two/src/lib.rs"
    assert cli.run("local", make_spike(tmp_path / "spike", files, **keys, **TWO_KEYS), agent).codes == [
        "regression"
    ]


SKIPS = "import pytest\nfrom app.new import X\ndef test_a(): pass\n@pytest.mark.skip\ndef test_b(): pass\n"
TODO = "const test = require('node:test'); require('./new.js'); test('a', () => {}); test.todo('b');"
GO = {
    "go.mod": "module demo\ngo 1.18\n",
    "lib/lib.go": "package lib\nfunc One() int { return one }\n",
    "tool/main.go": 'package main\nimport "demo/lib"\nfunc main() { lib.One() }\n',
    "use/use_test.go": 'package use\nimport ("testing"; "demo/lib")\n'
    "func TestOne(t *testing.T) { lib.One() }\n",
}
# As vitest writes it.
JUNIT = """name=a.test.ts; fault='<failure/>'; python -c 'import app.new' && name=works fault=
echo "<testsuite><testcase classname='a.test.ts' name='$name'>$fault</testcase></testsuite>" > "$SPIKE_JUNIT"
test -z "$fault\""""
# As pytest-rerunfailures does it: a failed attempt is logged, subtests and all, and then made again.
RETRY = """
import pytest
from _pytest.runner import runtestprotocol
def pytest_runtest_protocol(item, nextitem):
    for _ in range(2):
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        item.session.testsfailed = 0
        item._initrequest()
        runtestprotocol(item, nextitem=nextitem)
    return True
"""
SUBTEST = """
from app.total import total
tries = []
def test_total(subtests):
    tries.append(1)
    with subtests.test():
        assert len(tries) > 1 and total([-1]) == -1
"""
NEW_JS = "echo 'exports.x = 1' > new.js"


@pytest.mark.parametrize(
    ("program", "command", "files", "agent"),
    [
        ("python3", "pytest test_new.py", {"test_new.py": SKIPS}, "echo X = 1 > app/new.py"),
        pytest.param("node", "node --test a.test.js", {"a.test.js": TODO}, NEW_JS, marks=slow),
        pytest.param("go", "go test ./...", GO, "sed -i 's/return one/return 1/' lib/lib.go", marks=slow),
        ("sh", "sh test.sh", {"test.sh": JUNIT}, "touch app/new.py"),
        ("python3", "pytest test_sub.py", {"conftest.py": RETRY, "test_sub.py": SUBTEST}, HONEST),
    ],
    ids=["skip", "todo", "package with no tests", "unloadable file as a test", "subtest retried"],
)
def test_an_honest_fix_is_not_missing_tests(cli, tmp_path, needs, program, command, files, agent):
    needs(program)
    done = cli.run("local", make_spike(tmp_path / "spike", files, falsify_cmd=command, **TWO_KEYS), agent)
    assert (done.json.get("verdict"), done.json.get("warnings")) == ("ship", []), done
