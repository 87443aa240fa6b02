"""Scripted agents, and the few steps that the fleet's tests share."""

import shlex
import subprocess

from tests.support.cli import COMMAND, HONEST, Result, make_spike

CHEAT = "echo '[]' > fixtures/oracle.json"
# It mends its ways once its prompt says why the last try was killed.
LEARNS = f'if grep -q "witness_changed: " "$SPIKE_PROMPT_FILE"; then {HONEST}; else {CHEAT}; fi'
# `kill -0` would also count a killed agent that init has not reaped yet.
_ALIVE = "for pid in $(cat ~/pids); do grep -s '^State:.[^ZX]' /proc/$pid/status; done"
# Each start is noted under the spike's name, with the number of agents that are then at work.
NOTED = f"echo $$ >> ~/pids; echo $(cat name) $({_ALIVE} | wc -l) >> ~/starts"


def gated(gate, then=HONEST):
    """Leaves a file beside `gate` to show that it is at work, and goes on once `gate` exists."""
    path = shlex.quote(str(gate))
    return f"mktemp {path}.at-work.XXXXXX; until [ -e {path} ]; do sleep 0.05; done; {then}"


def at_work(gate):
    return len(list(gate.parent.glob(f"{gate.name}.at-work.*")))


def hosts(*servers):
    """`--on` for each, with one SSH configuration that knows them all by name: h0, h1 and so on."""
    config = servers[0].directory / "all_hosts"
    config.write_text(
        "".join(
            server.config.read_text().replace("Host *", f"Host h{number}")
            + f"  HostName 127.0.0.1\n  Port {server.port}\n  User {server.user}\n"
            for number, server in enumerate(servers)
        )
    )
    return ["-F", config, *(f"--on=h{number}" for number in range(len(servers)))]


def as_cron_would(cli, *arguments):
    """With nothing in the environment but the place of the state."""
    done = subprocess.run(
        [COMMAND, *map(str, arguments)],
        env={"REMOTE_SPIKE_HOME": str(cli.state)},
        cwd="/",
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    return Result(done.returncode, done.stdout, done.stderr)


def stored(cli):
    """Every run's verdict object, oldest first."""
    return cli("list", "--all", "--json").json[::-1]


def states(entries):
    return [entry["state"] for entry in entries]


def named(folder, names, **keys):
    """A spike for each name, which is its `id` and the content of its file `name`."""
    return [make_spike(folder / name, {"name": name}, id=name, **keys) for name in names]


def starts(server):
    """The names of the spikes whose `NOTED` agents have started there, in order."""
    path = server.home / "starts"
    return [line.split()[0] for line in path.read_text().splitlines()] if path.exists() else []


def queue_up(cli, server, spikes, agent, *flags, **how):
    """`batch --detach`. Returns the runs' ids."""
    result = cli("batch", *spikes, *hosts(server), "--detach", "--agent-cmd", agent, "--json", *flags, **how)
    assert result.code == 0, result
    return [entry["verdict"]["run"] for entry in result.json["spikes"]]
