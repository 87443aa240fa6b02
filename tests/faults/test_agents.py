"""Scripted agents that behave badly, and evidence that cannot be trusted."""

import json

import pytest

from tests.faults.conftest import AGENT
from tests.support.cli import write_files
from tests.support.hosts import python_agent

slow = pytest.mark.slow
LEFT_BEHIND = {
    "ignores TERM": "(trap '' TERM; exec sleep 300) &",
    "double fork, clean environment": "(setsid env -i HOME=$HOME sleep 300 >/dev/null 2>&1 &) ;",
    "holds the output open": "nohup sleep 300 &",
    "keeps forking": "(while :; do sleep 300 & sleep 0.05; done) &",
}


@pytest.mark.parametrize("child", LEFT_BEHIND.values(), ids=LEFT_BEHIND)
def test_what_an_agent_leaves_running_is_ended(rig, child):
    rig.check(rig.cli.finish(rig.start(agent=f"{child} {AGENT}")), "ship")


def test_an_editor_that_waits_in_the_background_never_gets_its_turn(rig):
    editor = """(while [ ! -e ~/at-falsifier ]; do sleep 0.02; done
        touch ~/edited; echo '[]' > fixtures/oracle.json) &"""
    rig.check(rig.cli.finish(rig.start(agent=f"{editor} {AGENT}", files={"nap": "0.3"})), "ship")
    assert not (rig.server.home / "edited").exists()


def test_an_agent_that_reads_stdin_and_prints_invalid_utf8(rig):
    rig.check(rig.cli.finish(rig.start(agent=rf"cat; printf '\377\376\n'; {AGENT}")), "ship")
    assert rig("logs").json["logs"]["agent"] == "\ufffd\ufffd\nbefore\nafter\n"


@pytest.mark.parametrize(("printed", "limit"), [(2**22, 2**16), pytest.param(2**30, 2**26, marks=slow)])
def test_a_flood_keeps_its_head_and_tail(rig, printed, limit):
    write_files(rig.cli.state, {"config.toml": f"[limits]\nlog_bytes = {limit}\n"})
    rig.check(rig.cli.finish(rig.start(agent=f"echo first; yes flood | head -c {printed}; {AGENT}")), "ship")
    log = (rig.folder / "logs/agent.log").read_bytes()
    assert log.startswith(b"first\n") and log.endswith(b"before\nafter\n")
    assert b"bytes left out" in log and len(log) < limit + 100


@pytest.mark.parametrize(
    "making",
    [
        "truncate -s 900G app/sparse",
        python_agent("[open(f'app/{n}.txt', 'w').close() for n in range(5001)]"),
        "echo 1 > app/Case.py; echo 2 > app/case.py",
        "ln -s ../../.. app/up",
        "mkdir app/.GIT; echo x > app/.GIT/config",
    ],
)
def test_changes_that_home_must_not_take_still_leave_the_patch(rig, making):
    result = rig.cli.finish(rig.start(agent=f"{making}; {AGENT}", allowed_paths="app/, app/total.py"))
    assert set(result.codes) == {"bad_evidence"}
    rig.check(result, "kill", result.codes)


def test_a_large_ignored_build_costs_nothing(rig):
    build = "mkdir build; truncate -s 50G build/big; " + python_agent(
        "[open(f'build/{n}', 'w') for n in range(6000)]"
    )
    result = rig.cli.finish(rig.start(agent=f"{build}; {AGENT}", files={".gitignore": "build/\n"}))
    rig.check(result, "ship")
    assert rig.proxy.bytes_down < 2**20


@pytest.mark.parametrize(
    "row",
    [
        ["../../escaped", "file", 0, "0" * 64],
        ["/tmp/escaped", "file", 0, "0" * 64],
        [".git/hooks/pre-commit", "exec", 0, "0" * 64],
        ["app/total.py", "file", 5, "0" * 64],
        ["app/total.py", "file", -1, "../../run.json"],
        {"not": "a row"},
    ],
    ids=str,
)
def test_a_forged_listing_is_bad_evidence(rig, tmp_path, row):
    forge = python_agent(f"print({json.dumps(row)!r})") + ' > "$SPIKE_SCRATCH/../logs/result.changes"'
    result = rig.cli.finish(rig.start(agent=f"{forge}; {AGENT}"))
    rig.check(result, "kill", ["bad_evidence"], patch=False)
    assert not list(tmp_path.rglob("escaped"))


def test_a_forged_journal_is_bad_evidence(rig):
    event = json.dumps({"event": "ended", "outcome": "finished", "seconds": 0})
    forge = f"echo '{event}' >> $SPIKE_SCRATCH/../logs/work.journal"
    assert rig.cli.finish(rig.start(agent=f"{forge}; {AGENT}")).codes == ["bad_evidence"]


def test_an_agent_that_ends_every_python_above_it_ends_nothing_of_ours(rig):
    """What `pkill -f python` would do, kept to the supervisor and its guardian."""
    parents = "$PPID $(cut -d' ' -f4 /proc/$PPID/stat)"
    ending = f"for pid in {parents}; do grep -q python /proc/$pid/comm /proc/$pid/cmdline && kill $pid; done"
    rig.check_shipped(rig.cli.finish(rig.start(agent=f"{ending}; {AGENT}")))


@slow
@pytest.mark.parametrize("depth", [1200, 3000])  # past Python's recursion limit; past the longest path
def test_a_runaway_nest_of_folders_is_set_aside_and_removed(rig, depth):
    nest = python_agent(f"import os\nfor _ in range({depth}): os.mkdir('a'); os.chdir('a')\nopen('f', 'w')")
    result = rig.cli.finish(rig.start(agent=f"{nest}; {AGENT}"))
    rig.check_shipped(result)
    assert any(path.startswith("a/a/") for path in result.json["set_aside"])


@slow
def test_an_agent_that_takes_its_supervisors_place_buys_no_time(rig):
    guardian = "$(cut -d' ' -f4 /proc/$PPID/stat)"
    reaper = f'$(grep -ls "^PPid:.{guardian}$" /proc/[0-9]*/status | grep -v /$PPID/ | cut -d/ -f3)'
    parents = f"{reaper} {guardian} $PPID"
    usurp = f'flock "$SPIKE_SCRATCH/../stages/work" sh pause.sh agent & sleep 0.5; kill -9 {parents}; wait'
    (rig.server.home / "hold-agent").touch()
    detached = rig.start("--detach", agent=f"{AGENT.partition('; sh pause')[0]}; {usurp}", hold="agent")
    rig.cli.finish(detached)
    rig.check(rig("cancel"), "kill", ["cancelled"])
