import pytest

from remote_spike.portable.results.result import CommandResult
from remote_spike.probe import scripts
from tests.support.runners import check_trials, need

TESTS = """
    add_test("a b" true)
    add_test(bad sh -c "echo why; exit 1")
    add_test(crashes sh -c "kill -SEGV $$")
    add_test(off true)
    add_test(skips sh -c "exit 77")
    add_test(set-up false)
    add_test(needs-it true)
    add_test(second-try sh -c "test -e tried || { : >tried; exit 1; }")
    set_tests_properties(off PROPERTIES DISABLED 1)
    set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
    set_tests_properties(set-up PROPERTIES FIXTURES_SETUP f)
    set_tests_properties(needs-it PROPERTIES FIXTURES_REQUIRED f)
"""


def test_results(either):
    command = "ctest -Q -j 3 --stop-on-failure --repeat until-pass:2 -O own.log; grep -c Failed own.log"
    result = either.run(command, {"CTestTestfile.cmake": TESTS}, needs=["ctest"])
    assert result.tests == {
        **dict.fromkeys(["ctest::a b", "ctest::second-try"], "passed"),
        **dict.fromkeys(["ctest::bad", "ctest::crashes", "ctest::set-up", "ctest::needs-it"], "failed"),
        **dict.fromkeys(["ctest::off", "ctest::skips"], "skipped"),
    }
    assert "why" in result.messages["ctest::bad"]
    assert int(result.output) > 0


def test_filters_junit_and_faults(project):
    command = "ctest -R '^a' --output-junit \"$SPIKE_JUNIT\""
    assert project.run(command, {"CTestTestfile.cmake": TESTS}, needs=["ctest"]).tests == {
        "ctest::a b": "passed"
    }
    assert project.run("ctest -R nothing").broken
    assert project.run("ctest --test-dir absent").broken


def test_a_program_that_was_not_built_stands_for_its_tests():
    log = b"1/1 Test #1: unit_NOT_BUILT ......\n[HANDLER_OUTPUT] \n***Not Run   0.00 sec\n"
    assert scripts.read("ctest", CommandResult(8), {"ctest-1.txt": log}).tests == {"ctest": "unloaded"}


@pytest.mark.slow
def test_trials(cli, host, tmp_path):
    need("cmake", "cc")
    files = {
        ".gitignore": "out/\n",
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.20)
            project(one C)
            enable_testing()
            add_executable(test_one test_one.c one.c)
            add_test(NAME is_one COMMAND test_one)
        """,
        "one.c": "int one(void) { return 2; }\n",
        "test_one.c": "int one(void);\nint main(void) { return one() != 1; }\n",
    }
    check_trials(
        *(
            cli,
            host,
            tmp_path / "project",
            files,
            "cmake -B out && cmake --build out && ctest --test-dir out",
        ),
        source="one.c",
        fixed="int one(void) { return 1; }\n",
        leaves="#include <stdlib.h>\nint one(void) { exit(0); }\n",
        test="ctest::is_one",
    )
