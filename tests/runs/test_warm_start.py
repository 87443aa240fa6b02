"""A later run reuses what set-up and compilers made, and nothing that an agent or a patch did."""

import shutil

import pytest

from tests.support.cli import HONEST, commit_all, make_spike, on, write_files
from tests.support.ssh import SshServer

slow = pytest.mark.slow
# An environment that names its own path, a file made elsewhere in the tree, and one in the job's scratch.
SETUP = (
    "echo set-up ran && mkdir -p .venv/bin && touch .venv/pyvenv.cfg && cat pins.txt > made.txt"
    """ && printf '#!/bin/sh\\necho %s\\n' "$PWD" > .venv/bin/where && chmod +x .venv/bin/where"""
    ' && ln -s "$PWD/made.txt" "$SPIKE_SCRATCH/link"'
)
# It makes the fix only if all of that is sound, and then spoils it.
AGENT = (
    f'test "$(where)" = "$PWD" && cmp pins.txt "$SPIKE_SCRATCH/link" && {HONEST};'
    " echo echo spoilt >> .venv/bin/where; echo spoilt >> made.txt"
)
FILES = {"pins.txt": "one\n", ".gitignore": "made.txt\n"}


@pytest.fixture
def server(tmp_path):
    with SshServer(tmp_path / "host") as running:
        yield running


@pytest.fixture
def set_up_ran(cli, server):
    def run(spike, *flags, agent=AGENT):
        verdict = cli.run(server, spike, agent, *flags).json
        assert verdict.get("verdict") == "ship", verdict
        return "set-up ran" in (cli.state / "runs" / verdict["run"] / "logs/setup.log").read_text()

    return run


@slow
def test_a_new_claim_gets_an_unspoilt_copy_of_what_set_up_made(set_up_ran, tmp_path):
    spike = make_spike(tmp_path / "spike", FILES, setup_cmd=f"git status -s; {SETUP}")
    commit_all(spike)
    assert set_up_ran(spike)
    changed = {**FILES, "app/other.py": "VALUE = 2\n", "tests/test_new.py": ""}
    assert not set_up_ran(make_spike(spike, changed, setup_cmd=f"git status -s; {SETUP}", claim="Another."))


@slow
def test_set_up_runs_again_when_what_it_may_depend_on_has_changed(cli, server, set_up_ran, tmp_path):
    spike = make_spike(tmp_path / "spike", FILES, setup_cmd=SETUP)
    assert set_up_ran(spike)
    assert set_up_ran(write_files(spike, {"pins.txt": "two\n"}))
    assert set_up_ran(write_files(spike, {"constraints.txt": "new\n"}))
    for cached in server.home.glob(".remote-spike/cache/*"):
        cached.write_bytes(cached.read_bytes().replace(b"#!/bin/sh\necho", b"#!/bin/sh\nexit"))
    assert set_up_ran(spike)
    assert not set_up_ran(spike)
    assert cli("gc", *on(server)).code == 0
    assert set_up_ran(spike)


@slow
@pytest.mark.parametrize(
    ("more", "flags"),
    [("sh more.sh", []), ("touch ~/outside", []), ("cat .env", ["--send-secret", ".env"])],
)
def test_a_set_up_that_reaches_outside_or_reads_a_secret_always_runs(set_up_ran, tmp_path, more, flags):
    files = {**FILES, "more.sh": 'touch "$HOME/outside"\n', ".env": "TOKEN=sent-on-purpose\n"}
    spike = make_spike(tmp_path / "spike", files, setup_cmd=f"{SETUP} && {more}")
    assert set_up_ran(spike, *flags) and set_up_ran(spike, *flags)


@slow
def test_an_edit_does_not_reach_an_installers_cache_through_a_link(server, set_up_ran, tmp_path):
    setup = "echo clean > ~/stored && mkdir .venv && ln ~/stored .venv/linked"
    set_up_ran(make_spike(tmp_path / "spike", setup_cmd=setup), agent=f"echo x > .venv/linked; {HONEST}")
    assert (server.home / "stored").read_text() == "clean\n"


def test_home_keeps_only_what_the_unpatched_code_built(cli, tmp_path):
    build = 'mkdir -p "$GOCACHE"; echo cached: $(ls "$GOCACHE"); touch "$GOCACHE/$(cat value.txt)"'
    files = {"value.txt": "broken\n", "build.sh": f"{build}\ngrep -q fixed value.txt\n"}
    spike = make_spike(tmp_path / "spike", files, falsify_cmd="sh build.sh", allowed_paths="value.txt")

    def cached():
        verdict = cli.run("local", spike, "echo fixed > value.txt", env={"GOCACHE": f"{tmp_path}/go"}).json
        assert verdict["verdict"] == "ship"
        return (cli.state / "runs" / verdict["run"] / "logs/home-baseline.log").read_text().split()[1:]

    assert cached() == []
    assert cached() == ["broken"]
    assert cli("gc").code == 0
    assert not list(cli.state.glob("builds/*/*"))


@slow
@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
def test_cargo_builds_the_sources_of_this_run_whatever_it_has_kept(cli, tmp_path):
    def source(value):
        return {"src/main.rs": f'fn main() {{ println!("{value}"); }}\n'}

    files = {
        "Cargo.toml": '[package]\nname = "tool"\nversion = "0.1.0"\n',
        "spike.md": "claim: It is fixed.\nfalsify_cmd: cargo build -q && target/debug/tool | grep fixed\n",
        ".gitignore": "target\nCargo.lock\n",
    }
    spike = write_files(tmp_path / "spike", {**files, **source("broken")})
    assert cli("seal", spike).code == 0
    assert list(cli.state.glob("builds/*/cargo/debug/deps/tool-*"))
    assert not list(cli.state.glob("builds/*/cargo/debug/tool"))
    assert cli("seal", write_files(spike, source("fixed")), "--json").error == "baseline_green"


def test_a_copy_has_the_modes_and_the_order_of_dates_that_set_up_left(set_up_ran, tmp_path):
    modes = "mkdir -m 700 .venv/db && echo > .venv/db/key && chmod 400 .venv/db/key && chmod 770 fixtures"
    spike = make_spike(tmp_path / "spike", FILES, setup_cmd=f"{SETUP} && {modes}")
    as_left = "[ \"$(stat -c %a .venv/db .venv/db/key fixtures | xargs)\" = '700 400 770' ]"
    agent = f"{as_left} && [ made.txt -nt pins.txt ] && {HONEST}"
    assert set_up_ran(spike, agent=agent) and not set_up_ran(spike, agent=agent)


@slow
def test_a_warm_start_that_fails_is_tried_cold(server, set_up_ran, tmp_path):
    """Set-up has an effect outside the workspace, which no copy has."""
    files = {**FILES, "mark.py": "import pathlib\npathlib.Path.home().joinpath('marked').touch()\n"}
    service = '[ -z "$SPIKE_DEADLINE" ] || [ -e ~/marked ]'
    spike = make_spike(
        tmp_path / "spike", files, setup_cmd=f"{SETUP} && python3 mark.py", service_cmd=service
    )
    assert set_up_ran(spike) and not set_up_ran(spike)
    (server.home / "marked").unlink()
    assert set_up_ran(spike)
