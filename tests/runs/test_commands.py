"""The commands around a run."""

import json
import re
import subprocess
import sys

import pexpect
import pytest

from tests.support.cli import COMMAND, FIXED, HONEST, commit_all, contents, git, make_spike, on, write_files
from tests.support.hosts import jobs_on


@pytest.mark.slow
def test_demo_ships_one_and_kills_one(cli):
    result = cli("demo")
    assert result.code == 0
    assert re.findall(r"(?m)^(SHIP|KILL)", result.out) == ["SHIP", "KILL"]
    assert "scripted" in result.out


def test_init_writes_what_check_reads(cli, tmp_path):
    spike = make_spike(tmp_path / "spike", {".env": "KEY=1\n"})
    flags = [
        "--claim",
        "Fixes #4: signs",
        "--falsify",
        "python -m unittest tests.test_total",
        "--allow",
        "app/*.py",
    ]
    assert cli("init", spike, *flags, "--json").error == "spike_file_exists"
    (spike / "HYPOTHESIS.md").unlink()
    assert cli("init", spike, "--json").error == "usage"
    assert cli("init", spike, *flags).code == 0
    report = cli("check", spike, "--json").json
    assert (report["spike"]["claim"], report["spike"]["allowed_paths"]) == ("Fixes #4: signs", ["app/*.py"])
    assert (report["spike"]["max_seconds"], report["withheld"]) == (5400, [".env"])
    assert "app/total.py" in report["files"]
    assert report["baseline"]["red"] == ["tests/test_total.py::TotalTest::test_oracle"]


def test_check_adds_an_error_to_its_report_for_a_green_baseline(cli, tmp_path):
    result = cli("check", make_spike(tmp_path / "spike", {"app/total.py": FIXED}), "--json")
    assert result.error == "baseline_green"
    assert {"spike", "files", "withheld", "baseline"} <= result.json.keys()


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["run"], "no_host"),
        (["run", "local", "--no-such-flag"], "usage"),
        (["run", "local", "missing-folder", "--agent-cmd", "true"], "no_directory"),
        (["show"], "no_such_run"),
        (["show", "ffff"], "no_such_run"),
        (["judge"], "usage"),
    ],
)
def test_a_refusal_is_one_json_value(cli, tmp_path, arguments, error):
    assert cli(*arguments, "--json", cwd=tmp_path).error == error


def test_a_mistyped_configuration_key_is_refused(cli):
    write_files(cli.state, {"config.toml": "[limits]\nfetch_file = 3\n"})
    assert "fetch_files" in cli("list").err


@pytest.mark.slow
def test_list_show_and_the_evidence_file_agree(cli, tmp_path):
    spike = make_spike(tmp_path / "spike", evidence_path="evidence/result.json")
    first, second = cli.run("local", spike, "true").json, cli.run("local", spike, HONEST).json
    assert first["seal"] == second["seal"]
    assert cli("list", "--json", cwd=spike / "app").json == [second, first]
    assert cli("list", "--json", cwd=tmp_path).json == []
    assert cli("show", first["run"][:6], "--json").json == first
    assert json.loads((spike / "evidence/result.json").read_text()) == second
    assert re.search(r"red_to_green\s+held", cli("show", cwd=spike).out)


@pytest.mark.slow
def test_apply_works_in_a_subfolder_and_changes_nothing_on_a_conflict(cli, tmp_path):
    spike = make_spike(tmp_path / "repo" / "services" / "billing", allowed_paths="app/")
    commit_all(tmp_path / "repo")
    assert cli.run("local", spike, f"{HONEST}; echo 'VALUE = 2' > app/other.py").code == 0
    (spike / "app/other.py").write_text("VALUE = 3\n")
    before = contents(spike)
    assert cli("apply", "--json", cwd=spike).error == "patch_conflict"
    assert contents(spike) == before
    git(spike, "checkout", "app/other.py")
    assert cli("apply", cwd=spike).code == 0
    assert (spike / "app/total.py").read_text() == FIXED


@pytest.mark.slow
def test_apply_takes_only_a_ship_unless_forced(cli, tmp_path):
    spike = make_spike(tmp_path / "spike")
    assert cli.run("local", spike, f"{HONEST}; echo > tests/test_total.py").code == 3
    assert "tests/test_total.py" in cli("diff", cwd=spike).out
    assert cli("apply", "--json", cwd=spike).error == "not_a_ship"
    assert cli("apply", "--force", cwd=spike).code == 0
    assert (spike / "app/total.py").read_text() == FIXED
    assert "test_oracle" in (spike / "tests/test_total.py").read_text()


@pytest.mark.parametrize("how", ["tree", "patch"])
def test_work_by_hand_meets_the_same_gates(cli, tmp_path, how):
    spike = make_spike(tmp_path / "spike")
    commit_all(spike)

    def judged(files):
        git(spike, "checkout", ".")
        assert cli("seal", spike, "--json").json["verdict"] is None
        write_files(spike, files)
        (tmp_path / "fix.diff").write_text(git(spike, "diff"))
        return cli("judge", f"--{how}", "." if how == "tree" else tmp_path / "fix.diff", "--json", cwd=spike)

    assert judged({"fixtures/oracle.json": "[]"}).codes == ["witness_changed"]
    assert judged({"app/total.py": FIXED}).code == 0
    assert cli("judge", "--tree", ".", "--json", cwd=spike).error == "not_open"


def test_judge_names_the_open_seal_that_a_later_run_hides(cli, tmp_path):
    spike = make_spike(tmp_path / "spike")
    seal = cli("seal", "--json", cwd=spike).json["run"]
    assert cli("run", "local", "--agent-cmd", HONEST, cwd=spike).code == 0
    write_files(spike, {"app/total.py": FIXED})

    assert f"Seal {seal} is still open" in cli("judge", "--tree", ".", cwd=spike).err
    assert cli("judge", seal, "--tree", ".", cwd=spike).code == 0
    assert "Start from the unpatched tree" in cli("judge", "--tree", ".", cwd=spike).err


def test_work_by_hand_is_on_the_clock_and_a_bad_patch_costs_nothing(cli, tmp_path):
    spike = make_spike(tmp_path / "spike", max_minutes="1s")
    cli("seal", spike)
    assert cli("judge", "--patch", "HYPOTHESIS.md", "--json", cwd=spike).error == "bad_patch"
    subprocess.run(f"{HONEST}; sleep 1", shell=True, cwd=spike, check=True)
    assert cli("judge", "--tree", ".", "--json", cwd=spike).codes == ["timebox_exceeded"]


@pytest.mark.slow
def test_gc_frees_both_sides_and_spares_an_uncollected_run(cli, host, tmp_path):
    root = ["--remote-root", "tidy"]
    kept = cli.run(host, make_spike(tmp_path / "a", {"only-a": "a" * 9999}), HONEST, "--keep", *root).json[
        "run"
    ]
    waiting = cli.run(host, make_spike(tmp_path / "b"), HONEST, "--detach", *root).json["run"]
    freed = cli("gc", *on(host), *root, "--older-than", "0", "--json").json
    assert (freed["home"]["runs"], freed["host"]["runs"]) == ([kept], [kept])
    assert freed["home"]["bytes"] >= 9999
    assert [path.name for path in host.home.glob("tidy/*/*")] == [waiting]
    assert cli("attach", waiting).code == 0
    assert "+    return sum(cents)" in cli("diff", kept).out
    assert waiting not in jobs_on(host)


def test_the_hosts_cache_keeps_to_its_bound(cli, host, tmp_path):
    write_files(cli.state, {"config.toml": "[limits]\nhost_cache_bytes = 50000\n"})
    spike = make_spike(tmp_path / "spike", {f"data/{n}": str(n) * 20000 for n in range(6)})
    assert cli.run(host, spike, HONEST, "--remote-root", "bounded").code == 0
    assert 0 < sum(path.stat().st_size for path in host.home.glob("bounded/cache/*")) <= 50000


@pytest.mark.slow
def test_a_terminal_shows_the_time_left_and_ctrl_c_detaches(cli, host, tmp_path):
    spike = make_spike(tmp_path / "spike")
    arguments = ["run", *map(str, on(host)), str(spike), "--agent-cmd", "echo thinking hard; sleep 300"]
    terminal = pexpect.spawn(
        COMMAND, arguments, env={**cli.env, "TERM": "xterm"}, encoding="utf-8", timeout=60
    )
    terminal.expect("thinking hard")
    terminal.expect(r"1h\d+m\w* left")
    terminal.sendintr()
    terminal.expect("remote-spike attach")
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 4
    assert cli("status", "--json", cwd=spike).json["state"] == "running"
    assert cli("cancel", "--json", cwd=spike).codes == ["cancelled"]


@pytest.mark.parametrize("command", ["--help", "list", "show"])
def test_looking_never_loads_paramiko(cli, command):
    arguments = [sys.executable, "-X", "importtime", "-m", "remote_spike", command]
    imported = subprocess.run(arguments, env=cli.env, capture_output=True, text=True).stderr
    assert "remote_spike.cli.main" in imported
    assert "paramiko" not in imported


def test_an_ascii_locale_and_a_closed_stdin_make_no_difference(cli, tmp_path):
    spike = make_spike(tmp_path / "spike", {"app/é.txt": "one"}, allowed_paths="app/")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    closed = ["sh", "-c", 'exec "$@" <&-', "sh"]
    result = cli.run("local", spike, f"{HONEST}; rm app/*.txt", env=ascii_only, prefix=closed)
    assert (result.code, result.json["changed"]) == (0, ["app/total.py", "app/é.txt"])


def test_set_up_may_be_written_for_bash(cli, tmp_path):
    spike = make_spike(tmp_path / "spike", {"env.sh": "true"}, setup_cmd="source ./env.sh && [[ -d app ]]")
    assert cli.run("local", spike, HONEST).code == 0


def test_help_gives_values_and_limits_in_plain_words(cli):
    env = {"COLUMNS": "200", "NO_COLOR": "1"}
    text = "".join(cli(*command, "--help", env=env).out for command in ([], ["batch"]))
    assert re.search(r"--transport +fabric\|openssh ", text)
    assert re.search(r"--retries +N +After .* At most 20\. Default: 0\.", text)
    assert re.findall(r"[<>{}]", text) == []
