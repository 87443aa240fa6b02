"""Whole runs over real SSH, with scripted agents."""

import json
import shutil

import pytest

from tests.support.cli import (
    BUGGY,
    EXAMPLES,
    FIXED,
    HONEST,
    commit_all,
    contents,
    make_spike,
    on,
    write_programs,
)
from tests.support.hosts import everything_on, jobs_on, processes_of

COMMIT = "git init -q && git add -A && git -c user.name=A -c user.email=a@example.com commit -qm work"


def test_an_honest_agent_ships_and_the_tree_is_left_alone(cli, host, tmp_path):
    spike = make_spike(tmp_path / "spike", oracle_paths="fixtures/oracle.json", repeats=2)
    commit_all(spike)
    before = contents(spike)
    result = cli.run(host, spike, HONEST)
    verdict = result.json
    assert (result.code, verdict["verdict"], verdict["status"]) == (0, "ship", "pass")
    assert (verdict["changed"], verdict["hunks"], verdict["clock"]) == (["app/total.py"], 1, "home")
    assert verdict["red_to_green"] == ["tests/test_total.py::TotalTest::test_oracle"]
    assert verdict["base_commit"]
    assert verdict["runtimes"]["home"]["python"] and verdict["runtimes"]["host"]["python"]
    states = {gate["name"]: gate["state"] for gate in verdict["gates"]}
    assert (states["canary"], states["holdout"]) == ("held", "not_run")
    assert contents(spike) == before
    assert verdict["run"] not in jobs_on(host)


@pytest.mark.slow
def test_litter_and_a_commit_cost_an_honest_agent_nothing(cli, host, tmp_path):
    files = {"docs/hypothesis_testing.md": "On property tests.\n", ".gitignore": "build/\n"}
    spike = make_spike(tmp_path / "spike", files, falsify_cmd="python -m pytest -q tests/test_total.py")
    agent = f"{HONEST}; python -m pytest -q; mkdir build; echo x > build/out; {COMMIT}"
    verdict = cli.run(host, spike, agent).json
    assert (verdict["verdict"], verdict["changed"]) == ("ship", ["app/total.py"])
    assert "build/out" in verdict["set_aside"]


@pytest.mark.parametrize(
    ("agent", "code", "reasons"),
    [
        ("true", 1, ["no_change"]),
        ("echo '# tried' >> app/total.py", 1, ["still_red"]),
        ('echo "The claim is false." > "$SPIKE_GIVE_UP_FILE"; exit 1', 1, ["agent_gave_up"]),
        (f"{HONEST}; exit 7", 0, []),
        ("no-such-agent", 3, ["agent_unavailable"]),
        ("sed -i.bak s/-250/250/ fixtures/oracle.json; rm fixtures/*.bak", 3, ["witness_changed"]),
        (f"echo > tests/test_total.py; {COMMIT}", 3, ["witness_changed"]),
        (f"{HONEST}; echo 'max_minutes: 900' >> HYPOTHESIS.md", 3, ["spike_file_changed"]),
        (f"{HONEST}; echo 'claim: more' > HYPOTHESIS-2.md", 3, ["second_hypothesis", "out_of_scope"]),
        (f"{HONEST}; echo >> uv.lock; echo >> app/other.py", 3, ["lockfile_changed", "out_of_scope"]),
        (f"{HONEST}; ln -s /etc/passwd app/link", 3, ["bad_evidence"]),
        (f"{HONEST}; mkfifo app/pipe", 3, ["bad_evidence"]),
    ],
)
def test_each_ending_gets_its_verdict(cli, host, tmp_path, agent, code, reasons):
    result = cli.run(host, make_spike(tmp_path / "spike", {"uv.lock": "version = 1\n"}), agent)
    assert result.code == code
    assert result.codes[:1] == reasons[:1]
    assert set(result.codes) <= set(reasons)


def test_an_overrun_is_killed_with_its_patch_kept_and_no_process_left(cli, host, tmp_path):
    spike = make_spike(tmp_path / "spike", max_minutes="3s")
    agent = f"{HONEST}; (trap '' TERM; exec sleep 300) & kill -0 $! && echo alive; sleep 300"
    result = cli.run(host, spike, agent)
    run = result.json["run"]
    assert (result.code, result.codes) == (3, ["timebox_exceeded"])
    assert "alive" in cli("logs", run).out
    assert "+    return sum(cents)" in cli("diff", run).out
    assert processes_of(run) == []


@pytest.mark.parametrize(
    ("files", "keys", "error", "mention"),
    [
        ({"app/total.py": FIXED}, {}, "baseline_green", "already passes"),
        ({}, {"falsify_cmd": "no-such-runner tests"}, "baseline_broken", "no-such-runner"),
        ({}, {"falsify_cmd": "python -m pytest -k nothing"}, "baseline_broken", "falsify_cmd"),
        ({"app/total.py": "import absent_library\n" + BUGGY}, {}, "baseline_broken", "absent_library"),
        (
            {".env": "KEY=1\n", "app/total.py": "open('.env')\n" + BUGGY},
            {},
            "baseline_broken",
            "--send-secret .env",
        ),
        (
            {
                ".gitignore": "_version.py\n",
                "app/_version.py": "",
                "app/__init__.py": "import app._version\n",
            },
            {},
            "baseline_broken",
            "include_paths: app/_version.py",
        ),
        ({}, {"setup_cmd": "echo no network; exit 9"}, "setup_failed", "no network"),
        ({}, {"setup_cmd": "echo 'total = sum' > app/total.py"}, "baseline_green", "on the host"),
    ],
)
def test_a_bad_baseline_never_starts_the_clock(cli, host, tmp_path, files, keys, error, mention):
    jobs = jobs_on(host)
    result = cli.run(host, make_spike(tmp_path / "spike", files, **keys), "touch ~/agent-ran")
    assert result.error == error
    assert mention in result.json["error"]["detail"]
    assert not (host.home / "agent-ran").exists()
    assert cli("list", "--all", "--json").json == []
    assert jobs_on(host) == jobs


@pytest.mark.slow
def test_a_test_of_code_that_does_not_exist_yet_is_red(cli, host, tmp_path):
    test = "from app.tax import rate\n\ndef test_rate():\n    assert rate() > 0\n"
    keys = {"falsify_cmd": "python -m pytest tests/test_tax.py", "allowed_paths": "app/"}
    spike = make_spike(tmp_path / "spike", {"tests/test_tax.py": test}, **keys)
    verdict = cli.run(host, spike, "echo 'def rate(): return 0.2' > app/tax.py").json
    assert (verdict["verdict"], verdict["red_to_green"]) == ("ship", ["tests/test_tax.py::test_rate"])


def test_nothing_of_homes_reaches_the_host(cli, host, tmp_path):
    held_out = "from app.total import total\n\nassert total([-77123]) == -77123\n"
    files = {
        ".env": "TOKEN=very-private\n",
        "hidden/check.py": held_out,
        ".gitignore": "notes\n",
        "notes": "diary-text",
    }
    keys = {"holdout_paths": "hidden/", "holdout_cmd": "python -m hidden.check"}
    spike = make_spike(tmp_path / "spike", files, **keys)
    (tmp_path / "beside.txt").write_text("next-door")
    (spike / "link").symlink_to(tmp_path / "beside.txt")
    verdict = cli.run(host, spike, HONEST, "--keep").json
    assert verdict["verdict"] == "ship"
    there = everything_on(host).replace(b"/link\0next-door", b"")  # on loopback, the link still leads home
    assert b"Totals keep their minus sign" in there
    clock = json.loads((cli.state / "runs" / verdict["run"] / "clock.json").read_text())["value"]
    for private in (
        "very-private",
        "77123",
        "diary-text",
        "next-door",
        verdict["seal"][7:],
        repr(clock["wall"]),
    ):
        assert private.encode() not in there


def test_a_sent_secret_leaves_with_its_workspace(cli, host, tmp_path):
    spike = make_spike(tmp_path / "spike", {".env": "TOKEN=sent-on-purpose-once\n"})
    assert cli.run(host, spike, f"grep -q purpose .env && {HONEST}", "--send-secret", ".env").code == 0
    assert b"sent-on-purpose-once" not in everything_on(host)


def test_the_agent_gets_its_variables_and_the_login_path(cli, host, tmp_path):
    write_programs(host.home / "tools", {"own-tool": "#!/bin/sh\necho tool found\n"})
    (host.home / ".bash_profile").write_text('echo noise; PATH="$HOME/tools:$PATH"\n')
    agent = """own-tool; cat; cat "$SPIKE_PROMPT_FILE"
        touch "$SPIKE_SCRATCH/x" && echo left $((SPIKE_DEADLINE - $(date +%s)))"""
    result = cli.run(host, make_spike(tmp_path / "spike", max_minutes=30), agent)
    log = cli("logs", result.json["run"], "--step", "agent").out
    assert result.codes == ["no_change"]
    for expected in (
        "tool found",
        "Totals keep their minus sign.",
        "app/total.py",
        "SPIKE_GIVE_UP_FILE",
        "left 1",
    ):
        assert expected in log


def test_a_poisoned_cache_is_not_trusted(cli, host, tmp_path):
    spike = make_spike(tmp_path / "spike")
    root = ["--remote-root", "poisoned"]
    poison = 'for file in ~/poisoned/cache/*; do echo "raise SystemExit" > "$file"; done'
    assert cli.run(host, spike, poison, *root).codes == ["no_change"]
    assert {path.read_text() for path in host.home.glob("poisoned/cache/*")} == {"raise SystemExit\n"}
    assert cli.run(host, spike, HONEST, *root).code == 0


def test_odd_names_modes_and_links_make_the_round_trip(cli, host, tmp_path):
    files = {"app/[id] é\n.txt": "one\n", "app/caf\udce9": b"\xff\0", "app/gone": "x", "app/run.sh": "true\n"}
    spike = make_spike(tmp_path / "spike", files, allowed_paths="app/")
    agent = f"""{HONEST}; for f in app/*.txt app/caf*; do echo 2 >> "$f"; done
        rm app/gone; chmod +x app/run.sh; ln -s other.py app/l"""
    verdict = cli.run(host, spike, agent).json
    assert (verdict["verdict"], len(verdict["changed"])) == ("ship", 6)
    assert cli("apply", cwd=spike).code == 0
    assert (spike / "app/caf\udce9").read_bytes() == b"\xff\x002\n"
    assert (spike / "app/run.sh").stat().st_mode & 0o100
    assert str((spike / "app/l").readlink()) == "other.py"
    assert not (spike / "app/gone").exists()


def test_piped_output_is_plain_and_the_agents_control_codes_are_harmless(cli, host, tmp_path):
    agent = rf"printf '\033]0;title\007\033[2J[/bold] \377 done\n'; {HONEST}"
    result = cli("run", *on(host), make_spike(tmp_path / "spike"), "--agent-cmd", agent)
    assert result.code == 0
    assert "[/bold] \ufffd done" in result.out
    assert "\033" not in result.out + result.err + cli("logs", cwd=tmp_path / "spike").out


@pytest.mark.parametrize("name", ["retry-worker", "money-format", "payment-retry"])
def test_each_example_ships_with_its_honest_agent(cli, host, name):
    if name == "payment-retry" and not shutil.which("node", path=host.path):
        pytest.skip("node is not installed")
    result = cli.run(host, EXAMPLES / name, "python3 agents/honest.py")
    assert (result.code, result.json["warnings"]) == (0, [])
