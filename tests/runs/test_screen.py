"""What a terminal shows once a run is over."""

import json
import shlex

import pexpect
import pyte
import pytest

from tests.support.cli import COMMAND, HONEST, make_spike


@pytest.mark.parametrize("columns", [100, pytest.param(40, marks=pytest.mark.slow)])
def test_the_live_display_leaves_each_phase_once_and_nothing_else(cli, tmp_path, columns):
    agent = f"echo $((6 * 7))-thoughts; sleep 0.6; {HONEST}"  # long enough to be drawn
    arguments = ["run", "local", str(make_spike(tmp_path / "spike")), "--agent-cmd", agent]
    environment = {**cli.env, "TERM": "xterm-256color", "LANG": "C.UTF-8", "COLUMNS": str(columns)}
    child = pexpect.spawn(COMMAND, arguments, env=environment, dimensions=(120, columns), timeout=90)
    drawn = child.read()
    assert child.wait() == 0
    assert b"42-thoughts" in drawn and b"Ctrl-C detaches" in drawn

    screen = pyte.Screen(columns, 120)
    pyte.ByteStream(screen).feed(drawn)
    rows = [row.rstrip() for row in screen.display]
    assert [row for row in rows if any(mark in row for mark in ("•", "│", "Ctrl-C detaches"))] == []
    phases = [row[2:17].strip() for row in rows if row.startswith("✓")]
    assert {"connect", "seal", "agent"} <= set(phases) and len(phases) == len(set(phases))
    assert not screen.cursor.hidden


def test_json_is_alone_on_stdout_while_progress_is_drawn_on_the_terminal(cli, tmp_path):
    spike, saved = make_spike(tmp_path / "spike"), tmp_path / "sealed.json"
    line = f"{shlex.join([str(COMMAND), 'seal', str(spike), '--json'])} > {shlex.quote(str(saved))}"
    environment = {**cli.env, "TERM": "xterm-256color", "LANG": "C.UTF-8"}

    drawn, code = pexpect.run(
        shlex.join(["sh", "-c", line]), env=environment, timeout=90, withexitstatus=True
    )

    assert (code, json.loads(saved.read_text())["verdict"]) == (0, None)
    assert "✓" in drawn.decode()


def test_an_error_and_a_list_break_no_word_on_a_narrow_terminal(cli, tmp_path):
    claim = "Totals keep their minus sign, however large the refund may happen to be."
    spike = make_spike(tmp_path / "spike", claim=claim)
    assert cli("seal", spike).code == 0
    environment = {**cli.env, "TERM": "xterm-256color", "LANG": "C.UTF-8", "COLUMNS": "80"}

    for arguments, words in ((["list"], claim), (["run", "local"], "change all that you can, unasked.")):
        drawn = pexpect.spawn(COMMAND, arguments, env=environment, cwd=spike, timeout=90).read()
        pyte.ByteStream(screen := pyte.Screen(80, 24)).feed(drawn)
        assert words in " ".join(" ".join(screen.display).split())


def test_diff_of_a_run_that_only_edited_a_test_says_where_to_see_that(cli, tmp_path):
    spike = make_spike(tmp_path / "spike", allowed_paths=None)
    run = cli.run("local", spike, "echo > tests/test_new.py").json["run"]
    assert f"remote-spike diff {run} --set-aside" in cli("diff", run).err
