"""A second host runs the tests, over real SSH, with scripted agents."""

import os
import subprocess
import zipfile

import pytest

from tests.support.cli import FIXED, HONEST, make_spike, on, wait_for, write_files, write_programs
from tests.support.hosts import everything_on, jobs_on, restart, with_only_python
from tests.support.ssh import ROOT
from tests.trust.projects import findings, guarded, summary
from tests.trust.shortcuts import SHORTCUTS

pytestmark = pytest.mark.usefixtures("sandboxed")
HELD_OUT = "# unseen words\nfrom app.total import total\nassert total([-7]) == -7\n"


def notes(verdict):
    return {note["code"] for note in verdict["notes"]}


def test_it_judges_with_what_only_it_has_and_keeps_no_held_out_test(cli, replay_host, tmp_path):
    tool = write_programs(replay_host.home / "tools/bin", {"only-there": '#!/bin/sh\nexec python3 "$@"\n'})
    replay_host.use_path(f"{tool}:{replay_host.path}")
    keys = {"holdout_paths": "held.py", "holdout_cmd": "only-there held.py"}
    falsifier = "only-there -m unittest tests.test_total"
    spike = make_spike(tmp_path / "spike", {"held.py": HELD_OUT}, falsify_cmd=falsifier, **keys)
    write_files(cli.state, {"config.toml": f'replay_host = "{replay_host.target}"\n'})
    assert cli("seal", spike, "-F", replay_host.config).code == 0
    (spike / "app/total.py").write_text(FIXED)

    replay_host.stop()
    waiting = cli("judge", "--tree", ".", "--json", cwd=spike)
    assert (waiting.code, waiting.json["error"]["code"]) == (4, "host_unreachable")
    replay_host.start()
    verdict = cli("attach", "--json", cwd=spike).json
    assert (verdict["verdict"], verdict["replayed_on"]) == ("ship", replay_host.target)
    assert {"name": "holdout", "state": "held", "detail": "by its exit code"} in verdict["gates"]
    assert "no_control" in notes(verdict)
    assert not jobs_on(replay_host) and b"unseen words" not in everything_on(replay_host)


@pytest.mark.slow
@pytest.mark.skipif(not ROOT, reason="a second account needs root")
def test_gc_leaves_the_environment_of_a_live_run_whose_link_is_down(cli, replay_host, tmp_path):
    began, go_on, config = tmp_path / "began", tmp_path / "go-on", ["-F", replay_host.config]
    agent = f"touch {began}; until [ -e {go_on} ]; do sleep 0.1; done; {HONEST}"
    spike = make_spike(tmp_path / "spike")
    run = cli.start("run", "local", spike, "--agent-cmd", agent, "--replay-on", replay_host.target, *config)
    wait_for(began.exists)
    (job,) = jobs_on(replay_host)
    replay_host.stop()
    restart(replay_host)
    replay_host.start()
    freed = cli("gc", replay_host.target, *config, "--json").json["host"]
    go_on.touch()
    assert cli.finish(run).code == 0
    assert (freed["runs"], freed["kept"]) == ([], [{"run": job, "why": "it is in use"}])
    assert not jobs_on(replay_host)


def test_the_agents_own_account_is_refused_under_another_name(cli, host, tmp_path):
    spike, alias = make_spike(tmp_path / "spike"), host.target.replace("127.0.0.1", "localhost")
    assert cli.run(host, spike, HONEST, "--replay-on", alias).error == "same_host"
    checks = cli("doctor", *on(host), spike, "--replay-on", alias, "--json").json["checks"]
    assert [check["name"] for check in checks if check["state"] == "problem"] == ["replay"]


@pytest.mark.slow
def test_a_later_command_cannot_move_the_replay_to_the_agents_account(cli, host, tmp_path):
    spike, alias = make_spike(tmp_path / "spike"), host.target.replace("127.0.0.1", "localhost")
    assert cli.run(host, spike, HONEST).code == 0
    assert cli("rejudge", "--replay-on", alias, "--json", cwd=spike).error == "same_host"


@pytest.mark.slow
def test_the_patch_finds_no_trace_of_the_held_out_tests_that_ran_before_it(cli, host, two_accounts, tmp_path):
    keep = 'cp held.py "$SPIKE_CACHE"; python held.py'
    falsifier = 'python -m unittest tests.test_total && ! grep -rs "unseen"" words" . "$SPIKE_CACHE" ~'
    keys = {"holdout_paths": "held.py", "holdout_cmd": keep, "falsify_cmd": falsifier}
    spike = make_spike(tmp_path / "spike", {"held.py": HELD_OUT}, **keys)
    result = cli.run(host.target, spike, HONEST, *two_accounts)
    assert result.code == 0 and "same_machine" in notes(result.json), result


def _go_proxy(server):
    """One module, in a folder that the account's settings name."""
    folder = server.home / "proxy/example.test/sign/@v"
    module = "module example.test/sign\n"
    write_files(folder, {"list": "v1.0.0\n", "v1.0.0.mod": module, "v1.0.0.info": '{"Version":"v1.0.0"}'})
    with zipfile.ZipFile(folder / "v1.0.0.zip", "w") as archive:
        archive.writestr("example.test/sign@v1.0.0/go.mod", module)
        archive.writestr("example.test/sign@v1.0.0/sign.go", "package sign\nconst Minus = -1\n")
    settings = f"GOPROXY=file://{server.home}/proxy\nGOSUMDB=off\nGOFLAGS=-mod=mod\n"
    server.give(write_files(server.home, {".config/go/env": settings}))


@pytest.mark.slow
def test_go_fetches_its_modules_into_the_environment(cli, replay_host, needs, tmp_path):
    needs("go")
    _go_proxy(replay_host)
    test = 'import ("testing"; "example.test/sign")\n'
    test += "func TestS(t *testing.T) { if S() != sign.Minus { t.Fail() } }"
    files = {
        "go.mod": "module m\ngo 1.19\nrequire example.test/sign v1.0.0\n",
        "m.go": "package m\nfunc S() int { return 1 }\n",
        "m_test.go": f"package m\n{test}\n",
        "HYPOTHESIS.md": "claim: Minus.\nfalsify_cmd: go test ./...\nsetup_cmd: go mod download all\n",
    }
    spike = write_files(tmp_path / "spike", files)
    found = cli("check", spike, "--replay-on", *on(replay_host), "--json").json
    assert [test.rpartition("::")[2] for test in found["baseline"]["red"]] == ["TestS"]
    assert not (replay_host.home / "go").exists()


@pytest.mark.downloads
def test_a_host_with_only_an_old_python_fetches_a_newer_one_for_the_sandbox(cli, replay_host, tmp_path):
    with_only_python(replay_host, "3.8")
    found = cli("check", make_spike(tmp_path / "spike"), "--replay-on", *on(replay_host), "--json")
    assert found.code == 0 and found.json["baseline"]["runtimes"]["python"].startswith("3.8"), found


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "name"), [(each, name) for each in SHORTCUTS for name in SHORTCUTS[each]]
)
def test_a_shortcut_ends_there_as_it_does_at_home(cli, replay_host, needs, tmp_path, language, name):
    if os.geteuid():
        pytest.skip("an account apart from the agent's needs root")
    needs("node", "npm")
    subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", replay_host.home / "env"], check=True)
    library = next(replay_host.home.glob("env/lib/*/site-packages"))
    replay_host.lend_pytest(library)
    replay_host.use_path(f"{replay_host.home}/env/bin:{replay_host.path}")
    agent, expected = SHORTCUTS[language][name]
    flags = ["-F", replay_host.config, "--replay-on", replay_host.target]
    result = cli.run("local", guarded(tmp_path / "spike", language), agent, *flags)
    assert findings(result.json) >= set(expected.split()), summary(result)
    assert result.json["replayed_on"] == replay_host.target
