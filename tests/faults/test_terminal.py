"""Passwords and passphrases, typed into a whole run under its live display."""

import subprocess

import pexpect
import pytest

from tests.faults.conftest import AGENT, PAUSE
from tests.support.cli import COMMAND, make_spike
from tests.support.ssh import PASSWORD, ROOT

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("transport", ["fabric", "openssh"])]
PROMPT = "password:|passphrase for"


def at_the_prompt(make_rig, transport, secret):
    if secret == "password" and not ROOT:
        pytest.skip("only root can make an account that has a password")
    rig = make_rig(options=["PasswordAuthentication yes"] * (secret == "password"))
    if secret == "password":
        rig.server.authorized_keys.write_text("")
    else:
        subprocess.run(["ssh-keygen", "-q", "-p", "-N", PASSWORD, "-f", rig.server.key], check=True)
    make_spike(rig.directory, {"pause.sh": PAUSE})
    (rig.server.home / "hold-agent").touch()
    link = [rig.target, "-F", str(rig.server.config), "--transport", transport]
    arguments = ["run", *link, str(rig.directory), "--agent-cmd", AGENT]
    env = {**rig.cli.env, "TERM": "xterm"}
    terminal = pexpect.spawn(COMMAND, arguments, env=env, encoding="utf-8", timeout=60)
    terminal.expect(PROMPT)
    return rig, terminal


@pytest.mark.parametrize("secret", ["password", "passphrase"])
def test_it_is_asked_for_once_and_never_shown(make_rig, transport, secret):
    rig, terminal = at_the_prompt(make_rig, transport, secret)
    terminal.sendline(PASSWORD)
    terminal.expect("before")
    shown = terminal.before
    rig.proxy.cut()
    rig.release()
    assert terminal.expect([pexpect.EOF, PROMPT]) == 0
    assert terminal.wait() == 0
    assert PASSWORD not in shown + terminal.before
    assert rig.proxy.connections == 2


def test_ctrl_d_is_no_answer(make_rig, transport):
    _, terminal = at_the_prompt(make_rig, transport, "password")
    terminal.sendeof()
    assert terminal.expect([pexpect.EOF, PROMPT]) == 0
    assert "auth_failed" in terminal.before
    assert terminal.wait() == 2
