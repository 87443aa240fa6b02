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
