"""Time and memory for large trees and patches, the cost of waiting, and `list` and `gc` over many runs.

Linux only.
"""

import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from benchmarks import trees
from remote_spike.model.limits import Limits
from remote_spike.store.home import Home
from remote_spike.store.run import Run
from remote_spike.store.runs import all_runs
from tests.support.cli import COMMAND, committed, git, on, wait_for
from tests.support.hosts import processes_in
from tests.support.ssh import SshServer

_WAIT_SECONDS = 30
# By case: how many files the patch adds, their suffix, and a Python expression for the text of file `n`.
_PATCHES = {
    "ten JSON files of 1.9 MB": (
        10,
        "json",
        "str([[1000 + (k + n) % 9000, 10000 + k] for k in range(125_000)])",
    ),
    "one expression of 4,000 terms": (
        1,
        "py",
        "'x = ' + ' or '.join(f'\"-v{k}\" in a' for k in range(4000))",
    ),
    "490 source files of 20 KB": (490, "py", "''.join(f'v{n:04}_{k:04} = f({k:04})\\n' for k in range(950))"),
    "4,900 source files of 20 KB": (
        4900,
        "py",
        "''.join(f'v{n:04}_{k:04} = f({k:04})\\n' for k in range(950))",
    ),
    "one text file of 95 MB": (1, "txt", "''.join(f'line {k:013}\\n' for k in range(5_000_000))"),
}
# By case: the name of one large file, the shell command that prints it, and the agent's command.
_LINES, _NOISE = "seq -f 'line %013.0f' 5000000", "head -c 95000000 /dev/urandom"
_LARGE_FILES = {
    "adds 95 MB that do not compress": ("large.bin", "", f"{_NOISE} > large.bin"),
    "edits 50 of 5,000,000 lines, 95 MB": ("large.txt", _LINES, "sed -i '1~100000s/^/\\n/' large.txt"),
    "edits a binary file of 95 MB": ("large.bin", _NOISE, "echo more >> large.bin"),
    "deletes a file of 400 MB": ("large.bin", "head -c 400000000 /dev/urandom", "rm large.bin"),
}


def megabytes(pid: int, field: str) -> float:
    """From /proc: VmHWM is a process's peak resident size, and Pss its share of pages that others map too."""
    for name in ("status", "smaps_rollup"):
        try:
            lines = Path(f"/proc/{pid}/{name}").read_text().splitlines()
        except OSError:
            break
        for line in lines:
            if line.startswith(f"{field}:"):
                return int(line.split()[1]) / 1024
    return 0


def cpu_seconds(pids: list[int]) -> float:
    tasks = [task for pid in pids for task in Path(f"/proc/{pid}/task").iterdir()]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


class Bench:
    def __init__(self, server: SshServer, scratch: Path) -> None:
        self.server, self.state = server, scratch / "state"
        self.env = {**os.environ, "REMOTE_SPIKE_HOME": str(self.state), "TERM": "xterm"}

    def start(self, tree: Path, agent: str, output: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
        for folder in (self.state, self.server.home / ".remote-spike"):
            shutil.rmtree(folder, ignore_errors=True)
        os.sync()
        command = [COMMAND, "run", *on(self.server), tree, "--agent-cmd", agent]
        return subprocess.Popen(command, env=self.env, stdin=subprocess.DEVNULL, stdout=output)

    def host_program(self) -> list[int]:
        """The process that serves the connection, the guardian and the supervisor."""
        return [pid for pid in processes_in(self.server) if _name(pid) == "remote-spike"]

    def first_run(self, tree: Path, agent: str = trees.AGENT) -> str:
        run, began, home, host = self.start(tree, agent), time.perf_counter(), 0.0, 0.0
        while not (ended := os.wait4(run.pid, os.WNOHANG))[0]:
            home = max(home, megabytes(run.pid, "VmHWM"))
            host = max([host, *(megabytes(pid, "VmHWM") for pid in self.host_program())])
            time.sleep(0.1)
        run.returncode, largest = os.waitstatus_to_exitcode(ended[1]), ended[2].ru_maxrss / 1024
        _expect_ship(run)
        return f"{time.perf_counter() - began:.1f} s | {home:.0f} MB | {largest:.0f} MB | {host:.0f} MB"

    def afterwards(self, tree: Path) -> str:
        """The largest process of each command that reads the last run's patch, in a committed tree."""
        out, peaks = self.state / "out", []
        reading = [["diff"], ["report", "-o", f"{out}.html"], ["bundle", "-o", f"{out}.zip"]]
        for words in (*reading, ["verify", f"{out}.zip"], ["apply"], ["apply", "--branch", "fix"]):
            git(tree, "reset", "-q", "--hard")
            git(tree, "clean", "-qdf")
            quiet = subprocess.DEVNULL
            command = subprocess.Popen([COMMAND, *words], cwd=tree, env=self.env, stdout=quiet, stderr=quiet)
            _, status, usage = os.wait4(command.pid, 0)
            if status:
                sys.exit(f"{words[0]} failed.")
            peaks.append(f"{usage.ru_maxrss / 1024:.0f} MB")
        return " | ".join(peaks)

    def waiting(self, tree: Path) -> str:
        """With the live display on a terminal, which is the dearer way to wait."""
        screen, terminal = os.openpty()
        run = self.start(
            tree, f"touch ~/waiting; sleep {_WAIT_SECONDS + 15}; rm ~/waiting; {trees.AGENT}", terminal
        )
        reader = subprocess.Popen(["cat"], stdin=screen, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for((self.server.home / "waiting").exists, 300)
        time.sleep(10)
        sides = [run.pid], self.host_program()
        before = [cpu_seconds(pids) for pids in sides]
        time.sleep(_WAIT_SECONDS)
        home, host = (100 * (cpu_seconds(p) - b) / _WAIT_SECONDS for p, b in zip(sides, before, strict=True))
        largest, together = (
            fold(megabytes(pid, key) for pid in sides[1]) for fold, key in ((max, "VmRSS"), (sum, "Pss"))
        )
        _expect_ship(run)
        os.close(terminal)
        reader.wait()
        return f"{home:.2f}% | {host:.2f}% | {largest:.0f} MB | {together:.0f} MB"

    def gc(self, tree: Path, count: int) -> str:
        """Of copies of one run, whose seals are made to differ in one file as those of real runs would."""
        _expect_ship(self.start(tree, trees.AGENT))
        home = Home(self.state, Limits())
        (first,) = all_runs(home)
        for number in range(count - 1):
            _copy_with_one_file_changed(first, number)
        before, began = _kilobytes(self.state / "runs"), time.perf_counter()
        command = subprocess.Popen(
            [COMMAND, "gc", "--older-than", "0"], env=self.env, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(command.pid, 0)
        seconds, after = time.perf_counter() - began, _kilobytes(self.state / "runs", self.state / "seals")
        if status:
            sys.exit("gc failed.")
        sizes = f"{before / count:.0f} KB | {after / count:.0f} KB"
        return f"{seconds:.1f} s | {usage.ru_maxrss / 1024:.0f} MB | {sizes}"

    def listing(self, tree: Path, count: int) -> str:
        _expect_ship(self.start(tree, trees.AGENT))

        def list_runs() -> None:
            subprocess.run([COMMAND, "list"], cwd=tree, env=self.env, stdout=subprocess.DEVNULL, check=True)

        one, (run,) = _median_seconds(list_runs), (self.state / "runs").iterdir()
        for number in range(count - 1):
            shutil.copytree(run, run.with_name(f"{number:010x}"))
        return f"{one:.2f} s over one run, {_median_seconds(list_runs):.2f} s over {count:,}"


def _copy_with_one_file_changed(run: Run, number: int) -> None:
    name, files = f"{number:010x}", list(run.seal.files)
    size, digest = run.home.content.add([name.encode()])
    at = number * 7 % len(files)
    files[at] = files[at]._replace(size=size, digest=digest)
    seal = replace(run.seal, files=tuple(files))
    copy = Run.create(run.home, name, seal, lambda digest: replace(run.record, id=name, seal=digest))
    shutil.copytree(
        run.folder, copy.folder, ignore=shutil.ignore_patterns("run.json", "seal.json"), dirs_exist_ok=True
    )


def _kilobytes(*folders: Path) -> float:
    return (
        sum(path.stat().st_size for folder in folders for path in folder.rglob("*") if path.is_file()) / 1024
    )


def _name(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/comm").read_text().strip()
    except OSError:
        return ""


def _expect_ship(run: subprocess.Popen[bytes]) -> None:
    if run.wait():
        sys.exit(f"The run exited {run.returncode}.")


def _median_seconds(work: Callable[[], None]) -> float:
    times = []
    for _ in range(5):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def _with_one_file(directory: Path, size: int) -> Path:
    with (trees.make(directory, 10, scope="value.txt, large.bin") / "large.bin").open("wb") as large:
        for _ in range(size):
            large.write(os.urandom(2**20))
    return directory


def _adding(count: int, suffix: str, text: str) -> str:
    code = f"for n in range({count}): open(f'added/{{n}}.{suffix}', 'w').write({text})"
    return f"mkdir added; python3 -c {shlex.quote(code)}"


def patches(bench: Bench, scratch: Path, words: str = "") -> None:
    cases = {f"adds {case}": ("added/", "", _adding(*patch)) for case, patch in _PATCHES.items()}
    print("| patch | time | controller | largest at home | host |", end=" ")
    print("diff | report | bundle | verify | apply | apply --branch |")
    for case, (name, content, agent) in (cases | _LARGE_FILES).items():
        if words in case:
            tree = trees.make(scratch / "patched", 10, scope=f"value.txt, {name}")
            subprocess.run(content and f"{content} > {name}", shell=True, cwd=tree, check=True)
            committed(tree)
            run = bench.first_run(tree, f"{trees.AGENT}; {agent}")
            print(f"| {case} | {run} | {bench.afterwards(tree)} |", flush=True)
            shutil.rmtree(tree)


def main() -> None:
    """With the argument `patches`, only that table. A second argument picks the cases that contain it."""
    with tempfile.TemporaryDirectory() as name, SshServer(Path(name) / "host") as server:
        scratch = Path(name)
        bench = Bench(server, scratch)
        patches(bench, scratch, *sys.argv[2:3])
        if sys.argv[1:2] == ["patches"]:
            return
        cases = {f"{count:,} files": trees.make(scratch / str(count), count) for count in (10, 5000, 50_000)}
        large = {f"one {size:,} MB file": _with_one_file(scratch / f"{size}MB", size) for size in (100, 1000)}
        print("\n| first run | time | controller's peak | largest at home | host program's peak |")
        for case, tree in (cases | large).items():
            print(f"| {case} | {bench.first_run(tree)} |", flush=True)
        print("\n| gc | time | peak | a run before | a run after |")
        print(f"| 500 runs of 5,000 files | {bench.gc(cases['5,000 files'], 500)} |", flush=True)
        print(
            "\n| waiting | home's core | host's core | host's largest process | host's processes together |"
        )
        for case in ("10 files", "50,000 files"):
            print(f"| {case} | {bench.waiting(cases[case])} |", flush=True)
        print(f"\nlist: {bench.listing(cases['10 files'], 2000)}")


if __name__ == "__main__":
    main()
