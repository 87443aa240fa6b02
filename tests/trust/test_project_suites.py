"""The project's own suite guards a patch that the falsifier leaves bare, or a warning says that none did."""

import json

import pytest

from tests.support.cli import HONEST, make_spike, write_files
from tests.support.runners import need

pytestmark = pytest.mark.usefixtures("sandboxed")

LINT = "! grep -q abs app/total.py"
BREAKS_THE_CHARGE = "sed -i 's/abs(sum(cents))/len(cents)/' app/total.py"
SCRIPTS = {"lib.sh": "one=2\ntwo=2\n", "one_test.sh": ". ./lib.sh; test $one = 1\n"}


def scripts(folder, recipe, keys=""):
    spike = f"claim: One is one.\nfalsify_cmd: sh one_test.sh\nrepeats: 1\n{keys}"
    files = {"two_test.sh": ". ./lib.sh; test $two = 2\n", "Makefile": f"check:\n\t{recipe}\n"}
    return write_files(folder, {**SCRIPTS, **files, "spike.md": spike})


def warnings(done):
    assert done.code == 0, done
    return [each["code"] for each in done.json["warnings"]]


def test_a_static_check_is_guarded_by_the_projects_tests(cli, tmp_path):
    spike = make_spike(tmp_path / "spike", falsify_cmd=LINT)
    assert cli.run("local", spike, BREAKS_THE_CHARGE).codes == ["regression"]
    assert warnings(cli.run("local", spike, HONEST)) == []


def test_a_suite_with_only_an_exit_code_guards(cli, tmp_path):
    spike = scripts(tmp_path / "spike", "sh two_test.sh")
    assert cli.run("local", spike, "sed -i 's/=2/=1/' lib.sh").codes == ["regression"]
    assert warnings(cli.run("local", spike, "sed -i 's/one=2/one=1/' lib.sh")) == []


def test_a_ship_that_nothing_guarded_says_so_and_strict_lets_it_pass(cli, tmp_path):
    fix = "sed -i 's/one=2/one=1/' lib.sh"
    done = cli.run("local", scripts(tmp_path / "red", "false"), fix, "--strict")
    assert warnings(done) == ["unguarded"]
    assert "regression_cmd: " in done.json["warnings"][0]["detail"]
    assert warnings(cli.run("local", scripts(tmp_path / "none", "false", "regression_cmd: none"), fix)) == []


@pytest.mark.slow
def test_a_package_that_depends_on_the_patched_one_is_tested(cli, tmp_path):
    need("npm")

    def package(name, value, **more):
        test = (
            f"require('node:test')('{name}', () => require('assert').equal(require('../a').{name}, {value}));"
        )
        manifest = {"name": name, "version": "1.0.0", "scripts": {"test": "node --test"}, **more}
        return {f"packages/{name}/package.json": json.dumps(manifest), f"packages/{name}/it.test.js": test}

    files = {
        "spike.md": "claim: It is one.\nfalsify_cmd: npm test -w packages/a\nrepeats: 1\n",
        "package.json": '{"private": true, "workspaces": ["packages/*"]}',
        "packages/a/index.js": "module.exports = { a: 2, b: 2 };\n",
        **package("a", 1),
        **package("b", 2, dependencies={"a": "1.0.0"}),
    }
    done = cli.run("local", write_files(tmp_path / "spike", files), "sed -i 's/2/1/g' packages/a/index.js")
    assert done.codes == ["regression"], done
