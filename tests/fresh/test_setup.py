"""What set-up can reach in a fresh environment, and who gets a private index's login."""

import pytest

from tests.fresh.projects import SETUP, UPGRADE, make_project
from tests.support.cli import FIXED, HONEST, contents, make_spike, write_files
from tests.support.hosts import everything_on
from tests.support.sandboxes import NAMES, without_bubblewrap, working

FRESH = ("--replay-on", "local")
TOKEN = "tok_5f1e0c9b7a3d"


def stored(cli):
    return b"".join(content for content, _ in contents(cli.state).values())


@pytest.mark.parametrize("sandbox", NAMES)
def test_set_up_has_a_home_of_its_own_which_the_tests_see(cli, tmp_path, sandbox):
    working(sandbox)
    user = write_files(tmp_path / "user", {"diary": "private words", ".npmrc": "registry=ours\n"})
    env = {"HOME": str(user), "OWN_KEY": "private words"}
    if sandbox == "landlock":
        env["PATH"] = without_bubblewrap(tmp_path / "bin", cli.env["PATH"])
    setup = f"cat {user}/diary ~/.npmrc >seen; env >>seen; touch {user}/planted; echo made >~/tool"
    setup += f"; ln -s {user}/diary link; ln -s {user} node_modules; ln -s seen kept"
    packages, other = (
        ".venv/lib/python3/site-packages",
        write_files(tmp_path / "other", {"notes.py": "private words"}),
    )
    setup += f"; mkdir -p {packages}; touch .venv/pyvenv.cfg; echo {other} >{packages}/other.pth"
    falsifier = f"cat ~/tool kept; cat link node_modules/diary {other}/notes.py 2>/dev/null; exit 1"
    spike = make_spike(tmp_path / "spike", setup_cmd=setup, falsify_cmd=falsifier)
    found = cli("check", spike, *FRESH, "--json", env=env).json
    said = found["baseline"]["output"]
    assert (found["sandbox"], found["replayed_on"]) == (sandbox, "local")
    assert said.startswith("made\nregistry=ours\n") and "private words" not in said
    assert not (user / "planted").exists()


@pytest.mark.slow
@pytest.mark.usefixtures("sandboxed")
def test_a_second_run_starts_warm_from_nothing_that_a_patch_touched(cli, index, tmp_path):
    spike = make_project(tmp_path / "spike")
    for _ in range(2):
        index.served.clear()
        assert cli.run("local", spike, UPGRADE, *FRESH).code == 0
    assert sorted(name.split("-py3")[0] for name in index.served) == ["digits-0.1", "units-2.0"]


@pytest.mark.slow
@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize(("is_stored", "baselines"), [(False, 2), (True, 1)])
def test_a_later_command_repeats_the_baseline_only_if_it_must_build_anew(cli, tmp_path, is_stored, baselines):
    falsifier = "echo a baseline; python -m unittest tests.test_total"
    spike = make_spike(tmp_path / "spike", setup_cmd="date +%N >built", falsify_cmd=falsifier)
    assert cli("seal", spike, *FRESH).code == 0
    assert is_stored or cli("gc", "local").code == 0
    (spike / "app/total.py").write_text(FIXED)
    assert cli("judge", "--tree", ".", cwd=spike).code == 0
    assert next(cli.state.glob("runs/*/logs/home-baseline.log")).read_text().count("a baseline") == baselines


def test_the_agent_and_the_host_keep_no_trace_of_a_set_up_variable(cli, host, tmp_path):
    setup = 'mkdir .venv; echo "$INDEX_KEY" | tee .venv/settings ~/any-file; test "${#INDEX_KEY}" = 16'
    spike = make_spike(tmp_path / "spike", setup_cmd=setup)
    agent = f"env; cat .venv/settings ~/any-file; rm ~/any-file; {HONEST}"
    result = cli.run(host, spike, agent, "--setup-env", "INDEX_KEY", "--keep", env={"INDEX_KEY": TOKEN})
    assert result.code == 0, result
    assert "[INDEX_KEY]" in next(cli.state.glob("runs/*/logs/setup.log")).read_text()
    assert TOKEN.encode() not in stored(cli) + everything_on(host)


@pytest.mark.slow
@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize(("path", "code"), [(".:installed", 0), ("installed", 2)])
def test_tests_that_run_a_copy_which_set_up_made_start_no_clock(cli, tmp_path, path, code):
    falsifier = f"PYTHONPATH={path} python -P -m unittest discover -s tests"
    spike = make_spike(
        tmp_path / "spike", setup_cmd="mkdir installed; cp -R app installed", falsify_cmd=falsifier
    )
    found = cli("check", spike, *FRESH)
    assert (found.code, "a copy of the project" in found.err) == (code, bool(code)), found


@pytest.mark.slow
@pytest.mark.usefixtures("sandboxed", "index")
def test_a_falsifier_that_needs_no_source_is_no_sign_of_a_copy(cli, tmp_path):
    test = "import unittest, units\nclass T(unittest.TestCase):\n    def test(_): assert units.MAJOR > 1\n"
    spike = make_project(
        tmp_path / "spike", {"tests/test_major.py": test}, setup_cmd=f"cat app.py && {SETUP}"
    )
    assert cli("check", spike, *FRESH).code == 0


@pytest.mark.slow
@pytest.mark.usefixtures("sandboxed")
def test_a_set_up_that_fails_for_its_confinement_kills_no_patch(cli, tmp_path):
    setup = "grep -q 1.0 requirements.txt || touch /usr/ours"
    keys = {"setup_cmd": setup, "allowed_paths": "requirements.txt"}
    spike = make_spike(tmp_path / "spike", {"requirements.txt": "units==1.0\n"}, **keys)
    assert cli("seal", spike, *FRESH).code == 0
    (spike / "requirements.txt").write_text("units==2.0\n")
    waiting = cli("judge", "--tree", ".", cwd=spike)
    assert waiting.code == 4 and "only to the workspace" in waiting.err


@pytest.mark.slow
@pytest.mark.usefixtures("sandboxed")
def test_a_password_that_is_an_everyday_word_spoils_no_package(cli, tmp_path):
    setup = (
        "mkdir -p lib/site-packages; echo 'import secrets; secret = 1' >lib/site-packages/a.py; "
        'echo "//me:$INDEX_KEY@index" >>lib/site-packages/a.py; echo "key=$INDEX_KEY /secret/" >lib/settings'
    )
    falsifier = "cat lib/site-packages/a.py lib/settings; exit 1"
    spike = make_spike(tmp_path / "spike", setup_cmd=setup, falsify_cmd=falsifier)
    found = cli("check", spike, *FRESH, "--setup-env", "INDEX_KEY", "--json", env={"INDEX_KEY": "secret"})
    expected = ["import secrets; secret = 1", "//me:******@index", "key=****** /secret/"]
    assert found.json["baseline"]["output"].splitlines() == expected


def test_a_variable_must_be_named_and_set(cli, tmp_path):
    spike = make_spike(tmp_path / "spike")
    typed = cli("check", spike, "--setup-env", f"KEY={TOKEN}", "--json")
    assert typed.error == "usage" and TOKEN not in typed.out + typed.err
    assert cli("check", spike, "--setup-env", "NOT_SET", "--json").error == "env_missing"


@pytest.mark.slow
@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize("name", ["PIP_INDEX_URL", "logins"])
def test_set_up_on_a_patched_tree_gets_a_login_only_when_it_is_given_again(cli, index, tmp_path, name):
    index.password = TOKEN
    del cli.env["PIP_INDEX_URL"]
    if name == "logins":
        settings = write_files(tmp_path, {"pip.conf": f"[global]\nindex-url = {index.url}\n"}) / "pip.conf"
        cli.env["PIP_CONFIG_FILE"], first = str(settings), []
    else:
        cli.env[name], first = index.url, ["--setup-env", name]
    # Without the variable pip would turn to its usual index.
    setup = f'{{ test -n "$PIP_INDEX_URL$PIP_CONFIG_FILE" || cat ~/.config/pip/pip.conf; }} && {SETUP}'
    spike = make_project(tmp_path / "spike", setup_cmd=setup)
    waiting = cli.run("local", spike, UPGRADE, *FRESH, *first)
    assert waiting.code == 4 and f"--setup-env {name}" in waiting.err
    assert not any("2.0" in each for each in index.served)
    assert cli("attach", "--setup-env", name, cwd=spike).code == 0
    assert TOKEN.encode() not in stored(cli)
