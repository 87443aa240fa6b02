"""One small project for each runner. `one` returns 2 and should return 1; `two` is right, and has a test."""

from typing import NamedTuple


class Sample(NamedTuple):
    needs: str  # a program on PATH, or `npm:` and a package
    command: str  # runs the test of `one` alone
    source: str  # the file with both functions
    text: str  # of that file, with ONE and TWO for what they return
    test: str  # the path of a test file, with NAME for `one` or `two`
    test_text: str  # with NAME, and VALUE for what it expects
    leaves: str  # in place of ONE: an expression that exits with status 0
    more: dict = {}  # noqa: RUF012
    build: str = ""

    def source_with(self, one=1, two=2):
        return self.text.replace("ONE", str(one)).replace("TWO", str(two))

    def test_of(self, name, value):
        return self.test.replace("NAME", name), self.test_text.replace("NAME", name).replace(
            "VALUE", str(value)
        )

    def files(self):
        tests = dict([self.test_of("one", 1), self.test_of("two", 2)])
        keys = f"claim: One is one.\nfalsify_cmd: {self.command}\nrepeats: 1\n"
        spike = keys + f"build_cmd: {self.build}\n" * bool(self.build)
        return {self.source: self.source_with(one=2), **tests, **self.more, "spike.md": spike}


def _node(needs, command, test_text, test="test/NAME.test.js", **more):
    text = "exports.one = () => ONE;\nexports.two = () => TWO;\n"
    head = "const lib = require('../lib.js'), assert = require('node:assert');\n"
    files = {"package.json": "{}", ".gitignore": "node_modules\ntest-results\n", **more}
    return Sample(needs, command, "lib.js", text, test, head + test_text, "process.exit(0)", files)


def _python(command, test_text, test="test_NAME.py", needs="python", more=None):
    text = "def one():\n    return ONE\n\n\ndef two():\n    return TWO\n"
    return Sample(needs, command, "lib.py", text, test, test_text, "__import__('os')._exit(0)", more or {})


def _java(needs, command, more):
    return Sample(
        needs,
        command,
        "src/main/java/Lib.java",
        "class Lib {\n  static int one() { return ONE; }\n  static int two() { return TWO; }\n}\n",
        "src/test/java/NAMETest.java",
        "public class NAMETest {\n"
        "  @org.junit.Test public void isRight() { org.junit.Assert.assertEquals(VALUE, Lib.NAME()); }\n}\n",
        "((java.util.function.IntSupplier) () -> { System.exit(0); return 1; }).getAsInt()",
        {".gitignore": "target\nbuild\n.gradle\n", **more},
    )


def _c(needs, command, build, more):
    text = "#include <stdlib.h>\nint one(void) { return ONE; }\nint two(void) { return TWO; }\n"
    test_text = "int NAME(void);\nint main(void) { return NAME() != VALUE; }\n"
    files = {".gitignore": "build\n", **more}
    return Sample(needs, command, "lib.c", text, "tests/NAME.c", test_text, "(exit(0), 1)", files, build)


def _ruby(needs, command, test, test_text):
    text = "def one = ONE\ndef two = TWO\n"
    return Sample(needs, command, "lib/lib.rb", text, test, f"require 'lib'\n{test_text}", "exit!(0)")


def _module(needs, command, test_text, leaves):
    text = "export const one = () => ONE;\nexport const two = () => TWO;\n"
    head = "import * as lib from './lib.js';\n"
    return Sample(needs, command, "lib.js", text, "NAME.test.js", head + test_text, leaves)


# Debian's Maven repository has these, and needs no network.
_POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>lib</artifactId><version>1</version>
  <properties>
    <maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
  </properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
  </dependencies>
</project>
"""
_GRADLE = """apply plugin: 'java'
dependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }
"""
_CMAKE = """cmake_minimum_required(VERSION 3.16)
project(lib C)
enable_testing()
foreach(name one two)
  add_executable(${name} tests/${name}.c lib.c)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
"""
_MESON = """project('lib', 'c')
foreach name : ['one', 'two']
  test(name, executable(name, 'tests' / name + '.c', 'lib.c'))
endforeach
"""
_STEPS = """import lib
from behave import then


@then("{name} is {value:d}")
def is_right(context, name, value):
    assert getattr(lib, name)() == value
"""
_CHECK = "() => assert.equal(lib.NAME(), VALUE)"

SAMPLES = {
    "pytest": _python(
        "python -m pytest test_one.py", "import lib\n\n\ndef test_NAME():\n    assert lib.NAME() == VALUE\n"
    ),
    "unittest": _python(
        "python -m unittest test_one",
        "import unittest, lib\n\n\nclass Case(unittest.TestCase):\n"
        "    def test_NAME(self):\n        self.assertEqual(lib.NAME(), VALUE)\n",
    ),
    "behave": _python(
        "PYTHONPATH=. behave features/one.feature",
        "Feature: NAME\n  Scenario: is right\n    Then NAME is VALUE\n",
        "features/NAME.feature",
        "behave",
        {"features/steps/steps.py": _STEPS},
    ),
    "node": _node("node", "node --test test/one.test.js", f"require('node:test')('NAME', {_CHECK});"),
    "jest": _node("npm:jest@29.7.0", "npx jest one", f"test('NAME', {_CHECK});"),
    "vitest": _node("npm:vitest@3.2.4", "npx vitest run --globals one", f"test('NAME', {_CHECK});"),
    "mocha": _node("npm:mocha@11.7.1", "npx mocha test/one.test.js", f"it('NAME', {_CHECK});"),
    "ava": _node(
        "npm:ava@6.2.0", "npx ava test/one.test.js", "require('ava')('NAME', (t) => t.is(lib.NAME(), VALUE));"
    ),
    "tap": _node(
        "npm:tap@21.1.0",
        "npx tap --disable-coverage --allow-empty-coverage test/one.test.js",
        "require('tap').test('NAME', async (t) => t.equal(lib.NAME(), VALUE));",
    ),
    "tape": _node(
        "npm:tape@5.9.0",
        "npx tape test/one.test.js",
        "require('tape')('NAME', async (t) => t.equal(lib.NAME(), VALUE));",
    ),
    "playwright": _node(
        "npm:@playwright/test@1.48.2",
        "npx playwright test one",
        f"require('@playwright/test').test('NAME', {_CHECK});",
    ),
    "bun": _module(
        "bun",
        "bun test one.test.js",
        "import { expect, test } from 'bun:test';\ntest('NAME', () => expect(lib.NAME()).toBe(VALUE));\n",
        "process.exit(0)",
    ),
    "deno": _module(
        "deno",
        "deno test one.test.js",
        "Deno.test('NAME', () => { if (lib.NAME() !== VALUE) throw new Error('wrong'); });\n",
        "Deno.exit(0)",
    ),
    "go": Sample(
        "go",
        "go test -run Test_one .",
        "lib.go",
        'package lib\n\nimport "syscall"\n\nvar _ = syscall.Exit\n\n'
        "func one() int { return ONE }\nfunc two() int { return TWO }\n",
        "NAME_test.go",
        'package lib\n\nimport "testing"\n\n'
        "func Test_NAME(t *testing.T) { if NAME() != VALUE { t.Fail() } }\n",
        "func() int { syscall.Exit(0); return 1 }()",
        {"go.mod": "module lib\n\ngo 1.19\n"},
    ),
    **{
        name: Sample(
            needs,
            f"{command} --test one",
            "src/lib.rs",
            "pub fn one() -> i32 { ONE }\npub fn two() -> i32 { TWO }\n",
            "tests/NAME.rs",
            "#[test]\nfn NAME() { assert_eq!(lib::NAME(), VALUE); }\n",
            "std::process::exit(0)",
            {"Cargo.toml": '[package]\nname = "lib"\nversion = "0.1.0"\nedition = "2021"\n'},
        )
        for name, needs, command in [
            ("cargo", "cargo", "cargo test"),
            ("nextest", "cargo-nextest", "cargo nextest run"),
        ]
    },
    "ctest": _c(
        "cmake",
        "ctest --test-dir build -R one",
        "cmake -S . -B build && cmake --build build",
        {"CMakeLists.txt": _CMAKE},
    ),
    "meson": _c("meson", "meson test -C build one", "meson setup build", {"meson.build": _MESON}),
    "maven": _java(
        "mvn", "mvn -q -o -Dmaven.repo.local=/usr/share/maven-repo test -Dtest=oneTest", {"pom.xml": _POM}
    ),
    "gradle": _java("gradle", "gradle --no-daemon test --tests oneTest", {"build.gradle": _GRADLE}),
    "minitest": _ruby(
        "ruby",
        "ruby -Ilib test/one_test.rb",
        "test/NAME_test.rb",
        "require 'minitest/autorun'\ndescribe('NAME') { it('is right') { _(NAME).must_equal VALUE } }\n",
    ),
    "rspec": _ruby(
        "rspec",
        "rspec spec/one_spec.rb",
        "spec/NAME_spec.rb",
        "RSpec.describe('NAME') { it('is right') { expect(NAME).to eq(VALUE) } }\n",
    ),
    "bats": Sample(
        "bats",
        "bats test/one.bats",
        "lib.sh",
        "one() { echo ONE; }\ntwo() { echo TWO; }\n",
        "test/NAME.bats",
        '@test "NAME" {\n  . ./lib.sh\n  NAME >"$BATS_TEST_TMPDIR/out"\n'
        '  grep VALUE "$BATS_TEST_TMPDIR/out"\n}\n',
        "2; exit 0",
    ),
    "phpunit": Sample(
        "phpunit",
        "phpunit tests/oneTest.php",
        "src/lib.php",
        "<?php\nfunction one() { return ONE; }\nfunction two() { return TWO; }\n",
        "tests/NAMETest.php",
        "<?php\nrequire_once 'src/lib.php';\nclass NAMETest extends PHPUnit\\Framework\\TestCase {\n"
        "  function testIsRight() { $this->assertSame(VALUE, NAME()); }\n}\n",
        "exit(0)",
    ),
}
