import json
import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remote_spike.portable.results.result import CommandResult
from remote_spike.probe import scripts

slow = pytest.mark.slow

NODE = """
    import { describe, it, test } from 'node:test';
    import assert from 'node:assert';
    test('twin', () => {});
    test('twin', () => assert.equal(1, 2));
    describe('group', () => { it('inner', async () => {}); it.skip('later', () => {}); });
"""


@pytest.mark.parametrize(
    "command", ["node --test", "node --test --test-reporter=spec", "node test/a.test.mjs", "npm test"]
)
def test_node(boxed, command):
    package = json.dumps({"scripts": {"test": "NODE_OPTIONS=--no-warnings node --test"}})
    result = boxed.run(command, {"test/a.test.mjs": NODE, "package.json": package}, needs=["node", "npm"])
    assert result.tests == {
        "test/a.test.mjs::twin": "passed",
        "test/a.test.mjs::twin #2": "failed",
        "test/a.test.mjs::group > inner": "passed",
        "test/a.test.mjs::group > later": "skipped",
    }, result.output
    assert "inner" in result.output
    assert "node" in result.runtimes


@pytest.mark.parametrize(
    ("library", "tests"),
    [
        ("process.exit(0)", {}),
        ("throw new Error('no export')", {"a.test.js": "unloaded"}),
        ("exports.f = () => process.exit(0)", {}),
        ("exports.f = () => {}", {"a.test.js::first": "passed", "a.test.js::second": "passed"}),
        (
            "exports.f = () => require('child_process').spawnSync('node', ['inner.js'])",
            {"a.test.js::first": "passed", "a.test.js::second": "passed"},
        ),
    ],
)
def test_node_and_what_the_source_does(project, library, tests):
    files = {
        "lib.js": library,
        "inner.js": "require('node:test')('inner', () => { throw new Error() })",
        "a.test.js": """
            const test = require('node:test'), lib = require('./lib.js');
            test('first', () => {});
            test('second', () => { lib.f() });
        """,
    }
    result = project.run("node --test", files, needs=["node"])
    assert (result.tests, result.broken) == (tests, None)


@pytest.mark.parametrize(
    "command", ["node --test", "node --test absent.js", "node absent.js", "npm run absent"]
)
def test_broken_node_commands(project, command):
    assert project.run(command, {"package.json": "{}"}, needs=["node", "npm"]).broken


@slow
def test_node_without_isolation(boxed):
    found = (shutil.which("node", path=folder) for folder in os.get_exec_path())
    able = (
        node for node in found if node and b"--test-isolation" in subprocess.check_output([node, "--help"])
    )
    node = next(able, None) or pytest.skip("no Node.js on PATH has --test-isolation")
    command = f"{node} --test --test-isolation=none"
    files = {"test/a.test.mjs": NODE, "test/b.test.mjs": "throw new Error('no export')"}
    result = boxed.run(command, files)
    assert result.tests == boxed.run(f"{node} --test").tests, result.output
    assert sorted(result.red) == ["test/a.test.mjs::twin #2", "test/b.test.mjs"]
    leaves = "import test from 'node:test'; test('leaves', () => process.exit(0))"
    assert boxed.run(f"{command} test/b.test.mjs", {"test/b.test.mjs": leaves}).cut_short


CRATE = """
/// ```
/// assert_eq!(demo::one(), 1);
/// ```
pub fn one() -> u8 { VALUE }
#[cfg(test)]
mod tests {
    #[test] fn is_one() { println!("noise"); assert_eq!(super::one(), 1); }
    #[test] #[should_panic] fn panics() { panic!() }
}
"""


@slow
@pytest.mark.parametrize("command", ["cargo test -q", "cargo test --color always -- --nocapture"])
def test_cargo(either, command):
    def run(value):
        manifest = '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2021"'
        files = {"Cargo.toml": manifest, "src/lib.rs": CRATE.replace("VALUE", value)}
        return either.run(f"{command} && test -d target/debug", files, needs=["cargo"])

    assert run("absent()").tests == {"cargo": "unloaded"}
    unit = "cargo::src/lib.rs::tests::"
    doc = "cargo::doc::src/lib.rs - one"  # a later target, which cargo by itself would not reach
    assert run("2").tests == {f"{unit}is_one": "failed", f"{unit}panics": "passed", doc: "failed"}
    assert run("std::process::exit(0)").tests == {}
    green = run("1")
    assert green.green, green.output
    assert set(green.tests) == {f"{unit}is_one", f"{unit}panics", doc}
    assert not list(either.origin.iterdir())


GO_TEST = """
    package demo
    import "testing"
    func TestOne(t *testing.T) {
        t.Run("a case", func(t *testing.T) { if One() != 1 { t.Fatal("not one") } })
    }
    func TestLater(t *testing.T) { t.Skip() }
"""


@slow
@pytest.mark.parametrize("command", ["go test ./...", "go test -json ./..."])
def test_go(boxed, command):
    def run(source, command=command):
        files = {"go.mod": "module demo\ngo 1.18", "a.go": f"package demo\n{source}", "a_test.go": GO_TEST}
        return boxed.run(command, files, needs=["go"])

    unloaded = run("")
    assert unloaded.tests == {"demo": "unloaded"}
    assert "One" in unloaded.messages["demo"]
    red = run("func One() int { return 2 }")
    assert red.red == ["demo::TestOne", "demo::TestOne/a_case"]
    assert "not one" in red.messages["demo::TestOne/a_case"]
    for _ in range(2):
        green = run("func One() int { return 1 }")
        assert green.green
        assert "(cached)" not in green.output
        assert green.tests == {**dict.fromkeys(red.red, "passed"), "demo::TestLater": "skipped"}
    assert run("func One() int { return 1 }", "go test -run Nothing").broken
    assert run("func One() int { return 1 }", "go test ./absent").broken


def test_junit(project):
    report = """<testsuite><testcase classname="c" name="n"/>
        <testcase classname="c" name="n"><failure><![CDATA[<!DOCTYPE html>]]></failure></testcase>
    </testsuite>"""
    result = project.run('cp r.xml "$SPIKE_JUNIT"', {"r.xml": report})
    assert result.tests == {"c::n": "passed", "c::n #2": "failed"}
    assert not result.green


@pytest.mark.parametrize("prolog", ["", "<!-- <a> -->", "<?xml version='1.0'?>"])
def test_a_doctype_is_refused(prolog):
    report = f'{prolog}<!DOCTYPE a [<!ENTITY e "x">]><a><testcase name="&e;"/></a>'
    result = scripts.read("x", CommandResult(0), {"junit.xml": report.encode()})
    assert result.tests == {}
    assert result.broken


PIECES = [
    *(
        b'["w","passed","a",""]',
        b'["w","planted","","x"]',
        b'["w","failed","\\ud800\\u001b",""]',
        b"[" * 3000,
    ),
    *(b'["w","end","",""]', b"[1,2,3,4]", b"<a><testcase/></a>", b"=== RUN   T", b"FAIL\tp", b'{"Time":1}'),
    *(b"   Doc-tests a", b"running 1 test", b"test a ... ", b"<?xml version='1.0' encoding='x'?>"),
]
NAMES = ["root", "pytest.jsonl", "node.jsonl", "pytest.xml", "junit.xml", "go-1.txt", "cargo-1.txt"]
CONTENTS = st.lists(st.sampled_from(PIECES) | st.binary(max_size=20)).map(b"\n".join)


@settings(derandomize=True, deadline=None, database=None)
@given(st.dictionaries(st.sampled_from(NAMES), CONTENTS), st.text(), st.sampled_from([0, 1, 127]))
def test_any_report_reads_as_printable_results(reports, output, exit_code):
    result = scripts.read("x", CommandResult(exit_code, output=output), reports)
    assert b"\x1b" not in "".join([*result.tests, *result.messages.values(), result.output]).encode()


@pytest.mark.parametrize(
    ("case", "runners"),
    [
        ('name="lib &gt; is one" classname="a.js"', ("jest",)),
        ('name="lib is one" classname="lib"', ("jest",)),
        ('name="should be equal" file="a.js"', ("jest",)),
        ('name="is two" classname="Other"', ("jest", "junit")),
    ],
)
def test_junit_that_repeats_a_runner_is_not_counted_again(case, runners):
    reports = {
        "jest.jsonl": b'["w", "passed", "a.js::lib > is one", ""]\n["w", "end", "", ""]',
        "junit.xml": f"<a><testcase {case}/></a>".encode(),
    }
    result = scripts.read("x", CommandResult(0), reports)
    assert (result.runners, len(result.tests)) == (runners, len(runners))
