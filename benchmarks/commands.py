"""Processor time and peak memory of each command, on a copy of a project that has one bug.

    python -m benchmarks.commands PROJECT FALSIFY_CMD FIX [REGRESSION_CMD]

FIX is a shell command that mends the bug, and serves as the scripted agent. The host is `local`, and the
tests' dependencies must be on the PATH already. Each figure counts the processes that the command waited for.
REGRESSION_CMD takes the place of a suite so long that it would hide our own time.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.explore import scripted
from tests.support.cli import COMMAND, committed, git


def measure(tree: Path, *words: str, case: str = "") -> None:
    """Print one row. The files that a command writes for others go beside the tree."""
    env = {**os.environ, "REMOTE_SPIKE_HOME": str(tree.parent / "state")}
    with tempfile.TemporaryFile() as output:
        command = subprocess.Popen(
            [COMMAND, *words], cwd=tree, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(command.pid, 0)
        seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
        print(f"| `{words[0]}`{case} | {seconds:.2f} s | {megabytes:.0f} MB |", flush=True)
        if status:
            output.seek(0)
            sys.exit(f"It failed:\n{output.read().decode(errors='replace')}")


def every_command(tree: Path, falsifier: str, fix: str, suite: str = "") -> None:
    claim = ("--claim", "The bug is fixed.", "--falsify", falsifier)
    measure(tree, "--version")
    measure(tree, "init", *claim, "--setup-cmd", "")
    if suite:
        spike = tree / "HYPOTHESIS.md"
        spike.write_text(f"regression_cmd: {suite}\n{spike.read_text()}")
    git(tree, "add", "-A")
    git(tree, "commit", "-qm", "Add a spike")
    measure(tree, "check")
    measure(tree, "doctor", "local")
    measure(tree, "run", "local", "--agent-cmd", fix)
    for name in ("list", "status", "show", "logs", "diff", "attach", "playbooks"):
        measure(tree, name)
    measure(tree, "report", "-o", "../report.html")
    measure(tree, "bundle", "-o", "../fix.zip")
    measure(tree, "verify", "../fix.zip")
    measure(tree, "rejudge")
    measure(tree, "rerun")
    measure(tree, "nightly")
    measure(tree, "apply")
    git(tree, "reset", "-q", "--hard")
    measure(tree, "apply", "--branch", "fix", case=" with `--branch`")
    git(tree, "switch", "-q", "-")
    (tree / "NOTES.txt").write_text("Written since the seal.\n")
    measure(tree, "apply", case=" to a tree that has changed")
    git(tree, "reset", "-q", "--hard")
    measure(tree, "seal")
    subprocess.run(fix, shell=True, cwd=tree, check=True)
    measure(tree, "judge", "--tree", ".")
    measure(tree, "gc", "--older-than", "0")
    git(tree, "reset", "-q", "--hard")


def draft_and_batch(tree: Path, falsifier: str, fix: str) -> None:
    """The scripted drafter's test is a script that runs the project's own failing test."""
    writes = f"echo {shlex.quote(falsifier)} > test_drafted.sh"
    drafter = f"{writes}; echo 'CLAIM: The bug is fixed.'; echo 'FALSIFIER: sh test_drafted.sh'"
    report = ("--bug", "It is wrong.", "--name", "drafted", "--setup-cmd", "")
    measure(tree, "draft", "local", *report, "--agent-cmd", drafter, "--yes")
    spikes = [f"spikes/{name}.md" for name in "abc"]
    for spike in spikes:
        shutil.copy(tree / "HYPOTHESIS.md", tree / spike)
    measure(tree, "batch", *spikes, "--on", "local", "--agent-cmd", fix, case=" of three spikes")


def explore(tree: Path) -> None:
    answers = [f"--{name}={value}" for name, value in scripted.ANSWERS.items()]
    words = ("explore", "local", "--agent-cmd", scripted.AGENT, *answers)
    measure(scripted.make_project(tree), *words, case=" of three hypotheses")


def main() -> None:
    project, falsifier, fix, *suite = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        tree = shutil.copytree(project, Path(scratch, "project"), symlinks=True)
        print("| command | processor time | largest process |")
        every_command(committed(tree), falsifier, fix, *suite)
        draft_and_batch(tree, falsifier, fix)
        explore(tree)


if __name__ == "__main__":
    main()
