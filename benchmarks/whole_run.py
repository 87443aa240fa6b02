"""Time a whole `run` against doing it by hand, over real sshd behind a delay proxy on loopback."""

import argparse
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import trees, waits, warm_start
from tests.support.cli import COMMAND, wait_for
from tests.support.proxy import Proxy
from tests.support.ssh import SshServer

# Name, files, whether the host and home start empty, and the most that we may take of the plain time.
CASES = [
    ("10 files", 10, True, 0.6),
    ("5,000 files, first run", 5000, True, 1.2),
    ("one changed", 5000, False, 0.8),
]
WORK = f"{trees.AGENT} && {trees.FALSIFIER}"
_FEW = 3  # rounds of a case that mostly sleeps


class Row(NamedTuple):
    name: str
    ours: list[float]
    plain: list[float]
    target: str


class Contestants:
    """Each does the same job in a folder of its own on the host, and returns its command."""

    def __init__(self, server: SshServer, port: int, scratch: Path) -> None:
        self.server, self.scratch = server, scratch
        self.config = scratch / "ssh_config"
        self.config.write_text(
            f"HostName 127.0.0.1\nUser {server.user}\nPort {port}\n{server.config.read_text()}"
        )
        # remote-exec cannot be given a configuration, so every contestant finds this ssh on PATH.
        (scratch / "bin").mkdir()
        (scratch / "bin/ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {self.config} "$@"\n')
        (scratch / "bin/ssh").chmod(0o755)
        self.env = {**os.environ, "REMOTE_SPIKE_HOME": str(scratch / "state")}

    def all(self) -> dict[str, str]:
        ssh, socket = f"ssh -F {self.config}", self.scratch / "master"
        shared = f"{ssh} -o ControlMaster=auto -o ControlPersist=60 -o ControlPath={socket}"
        remote = Path(".cache/remote-exec/bin/remote").resolve()  # `make bench` installs it
        return {
            "remote-spike": self.ours(trees.AGENT),
            "rsync, ssh, rsync": self._by_hand(ssh, "plain"),
            "with ControlMaster": f"{self._by_hand(shared, 'shared')} && {shared} -O exit box",
            "remote-exec": f"PATH={self.scratch}/bin:$PATH {remote} sh -c {shlex.quote(WORK)}",
        }

    def ours(self, agent: str) -> str:
        return f"{COMMAND} run box -F {self.config} --agent-cmd {shlex.quote(agent)}"

    @staticmethod
    def _by_hand(ssh: str, folder: str) -> str:
        rsync = f"rsync -az -e {shlex.quote(ssh)}"
        return f"{rsync} ./ box:{folder}/ && {ssh} box 'cd {folder} && {WORK}' && {rsync} box:{folder}/ ./"

    def forget(self) -> None:
        for folder in (".remote-spike", ".cache", "plain", "shared", "exec"):
            shutil.rmtree(self.server.home / folder, ignore_errors=True)
        shutil.rmtree(self.scratch / "state", ignore_errors=True)

    def _is_quiet(self) -> bool:
        """We delete large trees in the background, which must not slow the next contestant."""
        return not any(self.scratch.glob("state/scratch/*")) and not any(
            self.server.home.glob(".remote-spike/jobs/*")
        )

    def time(self, command: str, tree: Path) -> float:
        wait_for(self._is_quiet)
        os.sync()
        began = time.perf_counter()
        done = subprocess.run(
            command, shell=True, cwd=tree, env=self.env, stdin=subprocess.DEVNULL, capture_output=True
        )
        seconds = time.perf_counter() - began
        if done.returncode:
            sys.exit(f"{command} failed:\n{(done.stdout + done.stderr).decode()}")
        return seconds

    def time_on_host(self, command: str) -> float:
        """By the host's own clock, so that the link counts against us alone."""
        timed = shlex.quote(f"TIMEFORMAT=%R; time {{ ({command}) >/dev/null 2>&1; }}")
        ssh = ["ssh", "-F", str(self.config), "box", f"rm -rf plain; bash -c {timed}"]
        return float(subprocess.run(ssh, capture_output=True, check=True).stderr.split()[-1])

    @property
    def stamp(self) -> str:
        """A command with which an agent notes the time. The host is this machine, so it is our time too."""
        return f"touch {self.server.home}/stamp"

    def since_stamp(self) -> float:
        return time.time() - (self.server.home / "stamp").stat().st_mtime


def measure(
    contestants: Contestants, commands: dict[str, str], tree: Path, cold: bool, rounds: int
) -> dict[str, float]:
    """Medians of interleaved runs, after one round that is not counted."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    for number in range(rounds + 1):
        if cold:
            contestants.forget()
        else:
            with next(tree.rglob("module1.py")).open("a") as changed:
                changed.write(f"# edit {number}\n")
        for name, command in commands.items():
            (tree / "value.txt").write_text("broken\n")
            times[name].append(contestants.time(command, tree))
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def against_rsync(contestants: Contestants, cases: list, rounds: int, quick: bool) -> None:
    commands = dict(list(contestants.all().items())[: 2 if quick else None])
    print(f"| case | {' | '.join(commands)} | ours over plain | target |")
    for case, count, cold, target in cases:
        tree = contestants.scratch / str(count)
        if not tree.exists():
            trees.make(tree, count)
            (tree / ".remote.toml").write_text('[[hosts]]\nhost = "box"\ndirectory = "exec"\n')
        medians = measure(contestants, commands, tree, cold, rounds)
        ratio = medians["remote-spike"] / medians["rsync, ssh, rsync"]
        cells = " | ".join(f"{seconds:.2f} s" for seconds in medians.values())
        print(f"| {case} | {cells} | {ratio:.2f} | {target} |", flush=True)


def warm(contestants: Contestants, rounds: int) -> Iterator[Row]:
    tree, run = warm_start.make(contestants.scratch / "warm"), contestants.ours(warm_start.AGENT)
    (spike_file,) = tree.glob("*.md")
    as_written, plain = spike_file.read_text(), []
    ours: dict[int, list[float]] = {1: [], 3: []}
    for number in range(rounds + 1):
        for repeats, seconds in ours.items():
            spike_file.write_text(f"{as_written}repeats: {repeats}\n")
            with (tree / "shout.py").open("a") as changed:
                changed.write(f"# edit {number}\n")
            seconds.append(contestants.time(run, tree))
        plain.append(contestants.time_on_host(warm_start.PLAIN))
    return (Row(f"repeats: {repeats}", seconds[1:], plain[1:], "0.3") for repeats, seconds in ours.items())


def bare(contestants: Contestants, rounds: int) -> Iterator[Row]:
    tree, ours, plain = warm_start.make(contestants.scratch / "bare"), [], []
    for _ in range(rounds):
        contestants.forget()
        whole = contestants.time(contestants.ours(f"{contestants.stamp}; {warm_start.AGENT}"), tree)
        ours.append(whole - contestants.since_stamp())
        plain.append(contestants.time_on_host(warm_start.UNCACHED))
    yield Row("to the clock", ours, plain, "0.5")


def verdict(contestants: Contestants, rounds: int) -> Iterator[Row]:
    """The agent takes as long as home needs for its runs without a patch, as a real one would."""
    tree, ours, plain = waits.with_build(contestants.scratch / "verdict"), [], []
    agent = f"sleep {waits.SUITE_SECONDS + 4}; {waits.FIX}; {contestants.stamp}"
    by_hand = f"cd $(mktemp -d -p ..) && cp {tree}/* . && {waits.FIX} && {waits.BUILD} && {waits.SUITE}"
    for _ in range(min(rounds, _FEW)):
        contestants.forget()
        contestants.time(f"{contestants.ours(agent)} --rounds 3", tree)
        ours.append(contestants.since_stamp())
        plain.append(contestants.time(by_hand, tree))
    yield Row("from the agent's end", ours, plain, "1.4")


def hang(contestants: Contestants, _: int) -> Iterator[Row]:
    tree = waits.with_endless_loop(contestants.scratch / "hang")
    by_hand = f"cd $(mktemp -d -p ..) && cp {tree}/* . && {waits.UNHANG} && {waits.SUITE}"
    ours, plain = (contestants.time(command, tree) for command in (contestants.ours(waits.UNHANG), by_hand))
    yield Row("a whole run", [ours], [plain], "180 s")


WAITS = {"five dependencies, warm": warm, "bare host": bare, "verdict": verdict, "endless loop": hang}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--round-trip-ms", type=float, default=50)
    parser.add_argument("--quick", action="store_true", help="only remote-spike and the plain three commands")
    parser.add_argument("--case", default="", help="only the cases whose names hold this, such as five")
    asked = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as name,
        SshServer(Path(name) / "host") as server,
        Proxy(server.port, asked.round_trip_ms / 2000) as proxy,
    ):
        (server.home / ".bashrc").write_text("")  # rsync cannot stand a login script that prints
        contestants = Contestants(server, proxy.port, Path(name))
        if cases := [case for case in CASES if asked.case in case[0]]:
            against_rsync(contestants, cases, asked.rounds, asked.quick)
        if chosen := [case for case in WAITS if asked.case in case]:
            print("| case | remote-spike | by hand | ours over plain | target |")
        for case in chosen:
            for row in WAITS[case](contestants, asked.rounds):
                ours, plain = statistics.median(row.ours), statistics.median(row.plain)
                cells = f"{ours:.2f} s | {plain:.2f} s | {ours / plain:.2f} | {row.target}"
                print(f"| {case}, {row.name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
