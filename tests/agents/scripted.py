"""Scripted agents: a client for the relay, and stand-ins that print what the real programs print."""

import json
import shlex

from tests.support.cli import write_programs

WRONG = "sed -i 's/abs(sum(cents))/sum(cents) + 7000/' app/total.py"
CLIENT = """\
import http.client, json, os, sys, time
def ask(path="/v1/messages", method="POST", token=os.environ["SPIKE_RELAY_TOKEN"], headers={}, **body):
    link = http.client.HTTPConnection(os.environ["SPIKE_RELAY_URL"][7:])
    link.request(method, path, json.dumps(body), {"x-api-key": token, **headers})
    return link.getresponse()
def note(*values):
    print("NOTE", json.dumps(values), flush=True)
"""


def relay_client(code, then="true"):
    """An --agent-cmd that runs this Python with `ask` and `note` at hand, and `then` a shell command."""
    return f"python3 -c {shlex.quote(CLIENT + code)} && {then}"


def notes(cli, directory):
    log = cli("logs", "--step", "agent", "--json", cwd=directory).json["logs"]["agent"]
    return [json.loads(line[5:]) for line in log.splitlines() if line.startswith("NOTE ")]


def prints(*events):
    lines = [event if isinstance(event, str) else json.dumps(event) for event in events]
    return f"printf '%s\\n' {shlex.join(lines)}"


def claude_says(text):
    return {"type": "assistant", "message": {"model": "m", "content": [{"type": "text", "text": text}]}}


def stand_in(host, name, script, version="echo 1.2.3"):
    """Put a program of this name where only a login shell finds it."""
    program = f'#!/bin/sh\nif [ "$1" = --version ]; then {version}; exit; fi\n{script}\n'
    write_programs(host.home / ".local/bin", {name: program})
    (host.home / ".profile").write_text('PATH="$HOME/.local/bin:$PATH"\n')
    host.give(host.home / ".local")


def by_round(*scripts):
    cases = "".join(f"{number}) {script}\n;;\n" for number, script in enumerate(scripts, 1))
    return f"case $SPIKE_ROUND in\n{cases}esac"


def told(*words, never=()):
    """Ends the agent unless its prompt has these words, and the way out."""
    tests = [f"grep -qF -- {shlex.quote(word)} $SPIKE_PROMPT_FILE" for word in (*words, "SPIKE_GIVE_UP_FILE")]
    tests += [f"! grep -qF -- {shlex.quote(word)} $SPIKE_PROMPT_FILE" for word in never]
    return f"cat $SPIKE_PROMPT_FILE; {' && '.join(tests)} || exit"
