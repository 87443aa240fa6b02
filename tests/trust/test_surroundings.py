"""Red and green come from the same surroundings, whatever the user installs meanwhile."""

import subprocess
import sys

import pytest

from tests.support.cli import HONEST, make_spike, write_files

slow = pytest.mark.slow

CASE = "import unittest\n{}\nclass Case(unittest.TestCase):\n    def test_it(self):\n        {}\n"
USES_RATES = {"tests/test_total.py": CASE.format("import rates", "self.assertEqual(rates.VAT, 20)")}


def environment(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return next(folder.glob("lib/*/site-packages"))


@pytest.fixture(params=["PYTHONPATH", pytest.param(".venv", marks=slow), pytest.param("PATH", marks=slow)])
def packages(request, cli, tmp_path):
    """A folder of packages that the tests borrow in one of three ways."""
    if request.param == ".venv":
        return environment(tmp_path / "spike/.venv")
    if request.param == "PATH":
        cli.env["PATH"] = f"{tmp_path}/active/bin:{cli.env['PATH']}"
        return environment(tmp_path / "active")
    cli.env["PYTHONPATH"] = str(tmp_path / "site")
    return tmp_path / "site"


def test_an_upgrade_that_turns_the_test_green_ships_no_comment(cli, tmp_path, packages):
    write_files(packages, {"rates/__init__.py": "VAT = 19\n"})
    spike = make_spike(tmp_path / "spike", USES_RATES)
    assert cli("seal", spike).code == 0
    write_files(packages, {"rates/__init__.py": "VAT = 20\n"})
    write_files(spike, {"app/total.py": "# no idea\n"})
    assert cli("judge", "--tree", ".", "--json", cwd=spike).codes == ["surroundings_changed"]


def test_a_night_leaves_such_a_kill_alone(cli, tmp_path):
    site = write_files(tmp_path / "site", {"rates.py": "VAT = 19\n"})
    spike = make_spike(tmp_path / "spike", USES_RATES, repeats=3)
    agent = f"echo 'VAT = 20 ' > {site}/rates.py; echo '# no idea' >> app/total.py"
    assert cli.run("local", spike, agent, env={"PYTHONPATH": str(site)}).codes == ["surroundings_changed"]
    night = cli("nightly", "--dry-run", "--json").json
    assert (night["would_rerun"], [each["code"] for each in night["left"]]) == ([], ["surroundings_changed"])


def test_an_install_costs_a_fix_nothing_and_wakes_the_tests_that_needed_it(cli, tmp_path):
    needs = "@unittest.skipUnless(__import__('importlib.util').util.find_spec('extra'), '')"
    other = CASE.format(f"from app.other import VALUE\n{needs}", "self.assertEqual(VALUE, 1)")
    files = {"tests/test_other.py": other, "tests/test_plain.py": CASE.format("", "pass")}
    spike, site = make_spike(tmp_path / "spike", files, allowed_paths="app/"), tmp_path / "site"
    cli.env["PYTHONPATH"] = str(write_files(site, {"first.py": ""}))
    result = cli.run("local", spike, f"touch {site}/unrelated.py; {HONEST}; echo VALUE = 2 > app/other.py")
    assert result.code == 0 and "has changed since the baseline" in result.err
    write_files(site, {"extra.py": ""})
    assert cli("rejudge", "--json", cwd=spike).codes == ["regression"]
