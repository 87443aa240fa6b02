"""gc TARGET removes only what home has collected."""

import shutil

import pytest

from tests.support.cli import HONEST, Cli, make_spike, on, wait_for, write_files


@pytest.fixture
def root(tmp_path):
    return ["--remote-root", tmp_path.name]


@pytest.mark.slow
def test_a_run_of_a_copied_state_directory_is_left(cli, host, tmp_path, root):
    spike = make_spike(tmp_path / "spike")
    kept = cli.run(host, spike, HONEST, "--keep", *root).json["run"]
    other = Cli(shutil.copytree(cli.state, tmp_path / "laptop"))
    theirs = other.run(host, spike, HONEST, "--detach", *root).json["run"]
    wait_for(lambda: other("status", theirs, "--json").json["state"] == "ended")
    freed = cli("gc", *on(host), *root, "--older-than", "0", "--json").json["host"]
    assert (freed["runs"], [each["run"] for each in freed["kept"]]) == ([kept], [theirs])
    assert other("attach", theirs).code == 0


@pytest.mark.slow
def test_the_only_copy_of_a_change_is_named_and_kept_until_it_is_old(cli, host, tmp_path, root):
    write_files(cli.state, {"config.toml": "[limits]\nfetch_files = 2\n"})
    done = cli.run(host, make_spike(tmp_path / "spike"), "touch a b c", *root)
    assert "bad_evidence" in done.codes
    assert f"{done.json['run']}: it holds the only copy" in cli("gc", *on(host), *root).out
    assert cli("gc", *on(host), *root, "--older-than", "0", "--json").json["host"]["runs"] == [
        done.json["run"]
    ]


def test_a_workspace_that_was_kept_with_no_run_goes(cli, host, tmp_path, root):
    assert cli.run(host, make_spike(tmp_path / "a", setup_cmd="false"), "true", "--keep", *root).code == 2
    wait_for(lambda: cli("gc", *on(host), *root, "--json").json["host"]["runs"])


def test_masking_does_not_depend_on_the_cache(cli, host, tmp_path, root):
    source = 'URL = "postgres://db"\ndef total(cents):\n    return abs(sum(cents))\n'
    spike = make_spike(tmp_path / "spike", {"app/total.py": source})
    agent = "rm -r ../../../../cache; sed -i 's/abs(sum(cents))/sum(cents)/' app/total.py"
    done = cli.run(host, spike, agent, "--env", "DB_PASSWORD", *root, env={"DB_PASSWORD": "postgres"})
    assert not (host.home / root[1] / "cache").exists()
    assert (done.json["verdict"], done.json["lines_added"]) == ("ship", 1)


@pytest.mark.slow
def test_old_runs_of_one_project_share_what_is_left_of_their_seals(cli, tmp_path):
    spike = make_spike(tmp_path / "spike", {f"data/{n}.txt": str(n) for n in range(1500)})
    runs = [cli.run("local", write_files(spike, {"data/7.txt": n}), HONEST).json["run"] for n in "ab"]
    whole, report = (cli.state / "runs" / runs[0] / "seal.json").stat().st_size, cli("report", runs[0]).out
    assert cli("gc", "--older-than", "0").code == 0

    left = [*cli.state.glob("runs/*/seal*"), *cli.state.glob("seals/*")]
    assert sum(path.stat().st_size for path in left) < 0.8 * whole  # of two, each as large as `whole`
    assert cli("report", runs[0]).out == report
    shutil.rmtree(cli.state / "runs" / runs[0])
    assert cli("gc", "--json").json["home"]["bytes"] > 0
    assert cli("apply", runs[1]).code == 0
