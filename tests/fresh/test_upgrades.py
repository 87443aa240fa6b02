"""Patches that change dependencies, through the real command with a scripted agent and a real pip."""

import shutil

import pytest

from tests.fresh.projects import BUMP, SETUP, UPGRADE, make_project
from tests.support.cli import committed, contents
from tests.support.releases import sh

pytestmark = pytest.mark.usefixtures("sandboxed", "index")
FRESH = ("--replay-on", "local")


def codes(findings):
    return [each["code"] for each in findings]


def test_an_upgrade_waits_for_a_fresh_environment_and_ships_in_it(cli, tmp_path):
    spike = make_project(tmp_path / "spike")
    sh(spike, SETUP, cli.env)
    before = contents(spike)
    waiting = cli.run("local", spike, UPGRADE)
    assert (waiting.code, waiting.json["error"]["code"]) == (4, "needs_fresh_environment")
    assert "allowed_paths names requirements.txt" in waiting.err
    assert f"attach {waiting.json['run']} --replay-on local" in waiting.err

    verdict = cli("attach", *FRESH, "--json", cwd=spike).json
    assert (verdict["verdict"], verdict["replayed_on"], verdict["warnings"]) == ("ship", "local", [])
    assert verdict["packages"] == [
        {"name": "digits", "before": None, "after": "0.1"},
        {"name": "units", "before": "1.0", "after": "2.0"},
    ]
    assert "units 1.0 to 2.0" in cli("report", cwd=spike).out
    assert contents(spike) == before


@pytest.mark.slow
def test_the_night_lists_a_run_that_waits_and_check_warns_of_it(cli, tmp_path):
    spike = make_project(tmp_path / "spike")
    sh(spike, SETUP, cli.env)
    checked = cli("check", spike)
    assert "needs_fresh_environment" in checked.out + checked.err
    run = cli.run("local", spike, UPGRADE).json["run"]
    assert f"attach {run} --replay-on local" in cli("nightly").out.replace("\\", "")
    assert cli("nightly", *FRESH).code == 0
    assert cli("show", "--json", cwd=spike).json["verdict"] == "ship"


@pytest.mark.slow
def test_a_run_that_waits_can_be_cancelled(cli, tmp_path):
    spike = make_project(tmp_path / "spike")
    sh(spike, SETUP, cli.env)
    assert cli.run("local", spike, UPGRADE).code == 4
    assert cli("cancel", "--json", cwd=spike).codes == ["cancelled"]
    assert "+units==2.0" in cli("diff", cwd=spike).out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "reasons", "warnings"),
    [
        (f"{UPGRADE}; echo extra >>requirements.txt", [], ["new_dependency"]),
        ("echo units==3.0 >requirements.txt", ["still_red"], []),
        (BUMP, ["regression"], []),
    ],
    ids=["a new package", "no such version", "the bump alone"],
)
def test_a_patch_is_judged_on_its_own_packages(cli, tmp_path, agent, reasons, warnings):
    result = cli.run("local", make_project(tmp_path / "spike"), agent, *FRESH)
    assert (result.codes, codes(result.json["warnings"])) == (reasons, warnings)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["--no-sandbox"], []])
def test_a_bare_pip_install_leaves_the_active_environment_alone(cli, tmp_path, flags):
    setup = "pip install -q --retries 0 -r requirements.txt"
    spike = make_project(tmp_path / "spike", setup_cmd=setup)
    sh(spike, f"python3 -m venv .venv && .venv/bin/{setup}", cli.env)
    before, active = contents(spike), {"PATH": f"{spike}/.venv/bin:{cli.env['PATH']}"}
    assert cli("seal", spike, *FRESH, *flags, env=active).code == 0
    work = shutil.copytree(spike, tmp_path / "work", ignore=shutil.ignore_patterns(".venv"))
    sh(work, UPGRADE, cli.env)
    assert cli("judge", "--tree", work, cwd=spike, env=active).code == 0
    assert contents(spike) == before


@pytest.mark.slow
def test_the_tests_do_not_fall_back_on_the_projects_active_environment(cli, tmp_path):
    spike = make_project(tmp_path / "spike", setup_cmd="true")
    sh(spike, SETUP, cli.env)
    found = cli("check", spike, *FRESH, "--json", env={"PATH": f"{spike}/.venv/bin:{cli.env['PATH']}"})
    assert found.error == "baseline_broken" and "units" in found.out


@pytest.mark.slow
def test_an_index_that_is_down_postpones_the_verdict(cli, index, tmp_path):
    spike = make_project(tmp_path / "spike")
    assert cli.run("local", spike, UPGRADE, *FRESH, "--detach").code == 0
    index.is_down = True
    waiting = cli("attach", "--json", cwd=spike)
    assert (waiting.code, waiting.json["error"]["code"]) == (4, "setup_failed")
    index.is_down = False
    assert cli("attach", cwd=spike).code == 0


@pytest.mark.slow
def test_apply_and_verify_build_the_packages_that_they_need(cli, tmp_path):
    spike = committed(make_project(tmp_path / "spike"))
    assert cli.run("local", spike, UPGRADE, *FRESH).code == 0
    assert cli("bundle", "-o", bundle := tmp_path / "fix.zip", cwd=spike).code == 0
    assert cli("verify", bundle, spike, "--json").error == "needs_fresh_environment"
    assert cli("verify", bundle, spike, *FRESH, "--json").json["verified"]
    (spike / "moved.py").write_text("")
    assert cli("apply", "--json", cwd=spike).json["checked"]
