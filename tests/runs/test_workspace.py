"""`diff` and `shell` on a workspace, and runs whose home is gone. The agents are scripted."""

import os
import re
import signal
import subprocess

import pexpect
import pytest

from tests.fleet.scripted import at_work, gated, stored
from tests.support.cli import COMMAND, HONEST, Cli, make_spike, on, wait_for
from tests.support.hosts import jobs_on, processes_of
from tests.support.ssh import SshServer

slow = pytest.mark.slow


def notes(result):
    return [note["code"] for note in result.json["notes"]]


@slow
def test_a_live_workspace_shows_its_changes_and_a_shell_in_it_is_noted(cli, tmp_path):
    spike, gate = make_spike(tmp_path / "spike"), tmp_path / "gate"
    cli.run("local", spike, f"{HONEST}; {gated(gate, 'true')}", "--detach")
    wait_for(lambda: at_work(gate))

    so_far = cli("diff", cwd=spike)
    assert (so_far.code, so_far.out.startswith("# Not judged")) == (4, True)
    assert "+    return sum(cents)" in so_far.out
    assert cli("shell", "--", "grep", "-c", "return sum", "app/total.py", cwd=spike).out == "1\n"

    gate.touch()
    verdict = cli("attach", "--json", cwd=spike)
    assert (verdict.code, "shell_opened" in notes(verdict)) == (0, True)
    assert "has been removed" in cli("shell", "--", "true", cwd=spike).err
    assert "shell_opened" in notes(cli("rerun", "--continue", "--json", cwd=spike))


@slow
@pytest.mark.parametrize("transport", ["fabric", "openssh", "local"])
def test_a_kept_workspace_has_a_shell_with_and_without_a_terminal(cli, host, tmp_path, transport):
    spike = make_spike(tmp_path / "spike", test_env="MODE=plain", setup_cmd="mkdir -p .venv/bin")
    where = (
        ("local", spike, HONEST) if transport == "local" else (host, spike, HONEST, "--transport", transport)
    )
    kept = cli.run(*where, "--keep")
    path = re.search(r"workspace: (\S+) stays", kept.err)[1]

    script = 'pwd; echo "$MODE ${PATH%%:*}" >&2; cat; sleep 600 & echo $! > ../pid; exit 7'
    data = os.urandom(2**20)
    piped = subprocess.run(
        [COMMAND, "shell", "--", script], cwd=spike, env=cli.env, input=data, capture_output=True
    )
    assert (piped.returncode, piped.stdout) == (7, f"{path}\n".encode() + data)
    assert piped.stderr == f"plain {path}/.venv/bin\n".encode()
    with open(f"{path}/../pid") as file:
        left_running = file.read().strip()
    wait_for(lambda: not os.path.exists(f"/proc/{left_running}"))

    screen = pexpect.spawn(COMMAND, ["shell"], cwd=spike, env=cli.env, dimensions=(31, 97), timeout=60)
    for typed, shown in (("stty size", "31 97"), ("sh -c 'echo up$MODE; exec sleep 600'", "upplain")):
        screen.expect_exact(f"{kept.json['run']} $ ")
        screen.sendline(typed)
        screen.expect_exact(shown)
    screen.sendintr()
    screen.expect_exact(" $ ")
    screen.setwinsize(40, 120)
    screen.sendline("until [ \"$(stty size)\" = '40 120' ]; do sleep 0.05; done; exit 5")
    screen.expect(pexpect.EOF)
    assert screen.wait() == 5

    assert "shell_opened" not in notes(cli("show", "--json", cwd=spike))
    link = on("local" if transport == "local" else host)
    assert cli("cancel", kept.json["run"], "--on", *link).code == 0
    assert not os.path.exists(path)


@slow
def test_a_shell_outlives_the_agent_but_not_the_workspace(cli, tmp_path):
    spike, gate, opened = make_spike(tmp_path / "spike"), tmp_path / "gate", tmp_path / "opened"
    cli.run("local", spike, gated(gate), "--detach")
    shell = cli.start("shell", "--", f"touch {opened}; sleep 600", cwd=spike)
    wait_for(opened.exists)
    gate.touch()
    wait_for(lambda: cli("status", "--json", cwd=spike).json["state"] == "ended")
    assert shell.poll() is None

    cli("attach", cwd=spike)
    assert "its workspace was removed" in cli.finish(shell).err


@slow
def test_another_home_lists_stops_and_frees_a_run(cli, tmp_path):
    other = Cli(tmp_path / "other")
    with SshServer(tmp_path / "host") as server:
        spike, gate = make_spike(tmp_path / "spike"), server.home / "gate"
        lost, own = (
            c.run(server, spike, f"{HONEST}; {gated(gate)}", "--detach", "--jobs", 2).json["run"]
            for c in (other, cli)
        )
        wait_for(lambda: at_work(gate) == 2)

        held = cli("list", "--on", *on(server), "--json").json
        assert [(e["run"], e["state"], e["ours"]) for e in held] == [
            (own, "running", True),
            (lost, "running", False),
        ]
        assert cli("cancel", "--on", *on(server), "--json").error == "usage"
        assert cli("cancel", "../..", "--on", *on(server), "--json").error == "no_such_run"

        assert processes_of(lost)
        assert cli("cancel", lost[:8], "--on", *on(server), "--json").json["freed"]
        assert (processes_of(lost), jobs_on(server), bool(processes_of(own))) == ([], [own], True)
        cancelled = cli("cancel", own, "--on", *on(server), "--json")
        assert (cancelled.codes, cancelled.json["changed"]) == (["cancelled"], ["app/total.py"])
        assert jobs_on(server) == []


@slow
@pytest.mark.parametrize(("command", "number"), [("run", signal.SIGINT), ("batch", signal.SIGTERM)])
def test_a_signal_can_cancel_where_it_would_detach(cli, tmp_path, command, number):
    gate, spikes = (
        tmp_path / "gate",
        [make_spike(tmp_path / name) for name in "ab"[: 1 + (command == "batch")]],
    )
    words = ["run", "local", *spikes] if command == "run" else ["batch", *spikes, "--on", "local", "-j", 2]
    process = cli.start(*words, "--agent-cmd", f"{HONEST}; {gated(gate)}", "--cancel-on-signal")
    wait_for(lambda: at_work(gate) == len(spikes))

    process.send_signal(number)
    process.send_signal(signal.SIGTERM)

    assert cli.finish(process).code == (3 if command == "run" else 130)
    verdicts = stored(cli)
    assert [(v["reasons"][0]["code"], v["changed"]) for v in verdicts] == [
        ("cancelled", ["app/total.py"])
    ] * len(spikes)
    assert not any(processes_of(verdict["run"]) for verdict in verdicts)
    assert not list(cli.state.glob("local/jobs/*"))
