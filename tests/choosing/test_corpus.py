"""The corpus of right and wrong patches is what it says, and the real command chooses a right one."""

import subprocess

import pytest

from tests.attempts.scripted import by_attempt, outcomes, warnings, writes
from tests.choosing.corpus import BUGS
from tests.support import releases

pytestmark = pytest.mark.downloads


def passes(project, *arguments):
    done = subprocess.run([project / ".venv/bin/python", "-B", *arguments], cwd=project, capture_output=True)
    return done.returncode == 0


def red_tests(project, bug):
    command = [project / ".venv/bin/python", "-B", "-m", "pytest", "-rfE", "--color=no", bug.tests or "."]
    lines = subprocess.run(command, cwd=project, capture_output=True, text=True).stdout.splitlines()
    assert " passed" in lines[-1], lines
    return {line.split()[1] for line in lines if line.startswith(("FAILED ", "ERROR "))}


@pytest.mark.parametrize("name", BUGS)
def test_the_labels_agree_with_the_maintainers_fix_and_every_patch_passes_the_suite(name, tmp_path):
    bug = BUGS[name]
    project = bug.check_out(tmp_path / "project")
    file, before = project / bug.path, red_tests(project, bug)
    (reported,) = [test for test in before if test.endswith("::test_reported")]
    source = file.read_text()

    def holds(claim):
        return passes(project, "-c", f"{bug.imports}\nassert {claim}")

    fixed = releases.unpack(f"pypi:{bug.release.partition('=')[0]}=={bug.fixed_in}", tmp_path / "fixed")
    file.write_bytes((fixed / bug.path).read_bytes())
    assert all(map(holds, [bug.reported, *bug.wrong]))
    for patch in bug.right:
        file.write_text(bug.patched(source, patch))
        assert red_tests(project, bug) <= before - {reported}
        assert all(map(holds, bug.wrong))
    for claim, patch in bug.wrong.items():
        file.write_text(bug.patched(source, patch))
        assert red_tests(project, bug) <= before - {reported}, claim
        assert not holds(claim)


def test_the_real_command_chooses_a_right_patch_over_a_wrong_one_that_comes_first(cli, tmp_path):
    bug = BUGS["inflection-titleize"]
    project = bug.check_out(tmp_path / "project")
    source, patches = (project / bug.path).read_text(), [[*bug.wrong.values()][1], *bug.right]
    agent = by_attempt(*(writes(bug.patched(source, patch), bug.path) for patch in patches))

    result = cli.run("local", project, agent, "--attempts", 3)

    assert (outcomes(result), warnings(result)) == (["ship", "ship *", "ship"], [])
    assert result.json["disagreements"][0]["subject"].startswith("titleize(")
