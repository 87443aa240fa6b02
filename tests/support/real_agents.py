"""Run a real agent program against a scripted model, with no way to any other machine.

with agent_host("claude", tmp_path / "host") as host, ModelServer(script, key=KEY) as model:
    cli("run", *on(host), directory, *relayed("claude", model), env=KEYS)
"""

import contextlib
import ctypes
import json
import os
import re
import socket
import subprocess

from remote_spike.formats import playbook
from remote_spike.relay.providers import PROVIDERS
from tests.support import agent_installs
from tests.support.model_server import Say, Shell
from tests.support.ssh import SshServer

KEY = "sk-scripted-0123456789-not-a-real-key"
KEYS = dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"], KEY)
MODELS = {"claude": "claude-sonnet-4-5", "gemini": "gemini-2.5-pro"}
_NEW_NETWORK = 0x40000000


@contextlib.contextmanager
def only_loopback():
    """Move this thread, and all that it starts, into a new network namespace. It takes root."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as outside:
        assert libc.unshare(_NEW_NETWORK) == 0, f"no network namespace: {os.strerror(ctypes.get_errno())}"
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            assert [name for _, name in socket.if_nameindex()] == ["lo"]
            yield
        finally:
            assert libc.setns(outside.fileno(), _NEW_NETWORK) == 0


@contextlib.contextmanager
def agent_host(name, directory):
    """An SSH server whose account has a fresh home, a clean environment and this one agent.

    Until it is closed, the caller too has only loopback: start the model server inside.
    """
    installed = agent_installs.install(name)
    with only_loopback(), SshServer(directory) as server:
        assert server.private_account, "these tests need root, to give the agent an account of its own"
        programs = server.home / ".local/bin"
        programs.mkdir()
        (programs / name).symlink_to(installed / "bin" / name)
        (programs / "node").symlink_to(agent_installs.newest_node())
        (server.home / ".profile").write_text('PATH="$HOME/.local/bin:$PATH"\n')
        server.give(server.home)
        yield server


def relayed(name, model):
    """The flags that run this agent through the relay against a ModelServer."""
    return ["--agent", name, "--model", MODELS.get(name, "scripted"), "--relay", "--upstream", model.url]


def run_then_say(name, call, command, answer):
    """The move that makes an agent with a shell tool run `command` once, then end with `answer`."""
    if not call.tool:
        return Say(answer)  # a side call, such as for a title
    if not call.turn:
        return Shell(command)
    return Shell("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", answer) if name == "mini" else Say(answer)


def direct(name, model, folder):
    """The flags that point the playbook's relay set-up straight at the model, with no relay between."""
    book = playbook.load(name)
    variables = PROVIDERS[book.relay.provider].variables
    exports = [
        f"export {key}={value.format(url=model.url, token='dummy')}" for key, value in variables.items()
    ]
    command = json.dumps("\n".join([*exports, book.relay.prelude, book.command]))
    text = playbook.paths()[name].read_text()
    path = folder / f"{name}.toml"
    path.write_text(re.sub(r"(?ms)^command = ('''.*?'''|'.*?')$", lambda _: f"command = {command}", text))
    return ["--agent", path, *relayed(name, model)[2:4]]
