"""What a new user types, and what a very large patch or suite does."""

import sys

import pytest

from tests.support.cli import HONEST, make_spike, write_files

slow = pytest.mark.slow
# A small parent of its own, since a process's peak starts from its parent's.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"""


@slow
def test_a_configured_host_and_a_subfolder_are_enough(cli, tmp_path):
    spike = make_spike(tmp_path / "spike")
    assert cli("run", "--agent-cmd", HONEST, "--json", cwd=spike).error == "no_host"
    cli.state.mkdir(exist_ok=True)
    (cli.state / "config.toml").write_text('host = "local"\n')
    verdict = cli("run", "--agent-cmd", HONEST, "--json", cwd=spike / "app").json
    assert (verdict["verdict"], verdict["target"], verdict["directory"]) == ("ship", "local", str(spike))
    assert cli("doctor", "--json", cwd=spike).json["target"] == "local"


@slow
def test_the_search_for_a_spike_stays_in_the_repository(cli, tmp_path):
    (inner := make_spike(tmp_path / "spike") / "vendor/other/.git").mkdir(parents=True)
    assert cli("check", "--json", cwd=inner.parent).error == "no_spike_file"


def test_swapped_arguments_are_named(cli, tmp_path):
    assert "The host comes first: me@127.0.0.1 ." in cli("run", ".", "me@127.0.0.1", cwd=tmp_path).err


@slow
def test_help_is_a_command(cli):
    assert "--challenge" in cli("help", "run").out
    assert "Follow a run" in cli("help").out


@pytest.mark.parametrize(
    "words",
    [
        ("run", "local"),
        pytest.param(
            ("explore", "local", "--select", "all", "--approve", "all", "--commit", "later"), marks=slow
        ),
        pytest.param(("draft", "local", "--bug", "x", "--yes"), marks=slow),
    ],
)
def test_the_home_directory_is_never_sent(cli, tmp_path, words):
    spike = make_spike(tmp_path / "users")
    flags = ["--force"] * (words[0] == "draft")
    result = cli(*words, *flags, "--agent-cmd", HONEST, "--json", cwd=spike, env={"HOME": str(spike / "app")})
    assert result.error == "home_directory"
    assert not list(cli.state.glob("local/cache/*"))


@slow
def test_too_many_files_are_traced_to_their_folder(cli, tmp_path):
    cli.state.mkdir()
    (cli.state / "config.toml").write_text("[limits]\nfetch_files = 5\n")
    agent = f"{HONEST}; mkdir thumbnails; cd thumbnails; touch 1.svg 2.svg 3.svg 4.svg 5.svg"
    verdict = cli.run("local", make_spike(tmp_path / "spike", allowed_paths=None), agent).json
    assert "The most is in thumbnails/" in verdict["reasons"][0]["detail"]


@slow
def test_show_sums_up_hundreds_of_tests(cli, tmp_path):
    many = "from tests.test_total import *\n"
    many += "for n in range(300): setattr(TotalTest, f'test_{n}', TotalTest.test_oracle)\n"
    spike = make_spike(
        tmp_path / "spike", {"tests/test_many.py": many}, falsify_cmd="python -m unittest tests.test_many"
    )
    assert cli.run("local", spike, HONEST).code == 0
    assert "and 251 more" in cli("show", cwd=spike).out


@slow
def test_results_that_are_too_large_to_read_are_refused_before_the_clock(cli, tmp_path):
    flood = 'head -c 70000000 /dev/zero > "$SPIKE_JUNIT"; python -m unittest tests.test_total'
    result = cli("check", make_spike(tmp_path / "spike", falsify_cmd=flood), "--json")
    assert "over the limit of 64" in result.json["error"]["detail"]


@slow
def test_a_patch_of_two_million_lines_is_never_held_whole_and_its_token_is_found(cli, tmp_path):
    token = "ghp_" + "a1B2" * 9
    agent = f"{HONEST}; mkdir data; seq 2000000 | split -l 100000 - data/part; echo {token} >> data/partat"
    spike = make_spike(tmp_path / "spike", allowed_paths=None)
    result = cli.run("local", spike, agent, prefix=[sys.executable, "-c", PEAK])
    verdict, peak = result.json, int(result.err.split()[-1])
    assert peak < 150 * 1024 ** (2 if sys.platform == "darwin" else 1)
    assert (verdict["verdict"], verdict["lines_added"]) == ("ship", 2_000_002)
    assert [(each["path"], each["line"]) for each in verdict["warnings"]] == [("data/partat", 100_001)]


def test_ctrl_c_while_the_program_loads_prints_no_traceback(cli, tmp_path):
    write_files(tmp_path, {"typer.py": "import os, signal\nos.kill(os.getpid(), signal.SIGINT)\n"})
    result = cli("list", env={"PYTHONPATH": str(tmp_path)})
    assert (result.code, result.err) == (130, "Interrupted.\n")
