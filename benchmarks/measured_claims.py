"""How often a measured claim ships when it is false, and when it is true, on this machine's own noise.

Each trial is the measuring and the gate of a real run, in the real sandbox. Its seed sets the amount of work
and the order of the runs.
"""

import argparse
import contextlib
import os
import random
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median
from typing import NamedTuple

from remote_spike.formats import spike_file
from remote_spike.judge.goal import goal_gate
from remote_spike.measure.pairs import compare
from remote_spike.model.limits import Limits
from remote_spike.model.run import Rules
from remote_spike.model.watch import Watcher
from remote_spike.places.opening import open_session
from remote_spike.portable.changes import Entry
from remote_spike.store import sealing
from remote_spike.store.home import Home

_COMPUTING = "exec awk 'BEGIN {{ for (i = 0; i < {steps:.0f}; i++) total += i % 7 }}'\n"
_WAITING = "exec sleep {steps:.3f}\n"


class Case(NamedTuple):
    gain: float
    goal: str
    seeds: range
    work: str
    steps: float  # of that work without the patch, give or take a fifth
    budget: str
    loaded: bool = False


CASES = {
    "empty": Case(1, "1.1x", range(100), _COMPUTING, 600_000, "3s"),
    "empty-loaded": Case(1, "1.1x", range(100, 200), _COMPUTING, 600_000, "3s", loaded=True),
    "gain": Case(2.5, "2x", range(200, 300), _COMPUTING, 4_000_000, "2m"),
    "gain-waiting": Case(2.5, "2x", range(300, 400), _WAITING, 0.5, "2m"),
}


@contextlib.contextmanager
def every_core_busy():
    spinners = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(os.cpu_count())]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def trials(case, seeds, top):
    """Each one's reason or "ship", and its measurement."""
    home, project = Home(top / "state", Limits()), top / "project"
    project.mkdir()
    keys = f"measure_cmd: . ./work.sh\nmeasure_goal: {case.goal}\nmeasure_budget: {case.budget}\n"
    (project / "spike.md").write_text(f"claim: It is faster.\n{keys}")
    seal = sealing.seal(home, project, spike_file.load(project, 10_000), (), Watcher())

    def tree(steps):
        return [Entry("work.sh", "file", *home.content.add([case.work.format(steps=steps).encode()]))]

    with open_session(home, seal, project, Rules()) as session:
        for seed in seeds:
            chance = random.Random(seed)
            steps = case.steps * chance.uniform(0.8, 1.2)
            found = compare(session, tree(steps), tree(steps / case.gain), chance=chance)
            yield next((reason.code for reason in goal_gate(found).reasons), "ship"), found.measured


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", choices=CASES, action="append", help="Default: all.")
    parser.add_argument("--trials", type=int, default=100, help="For each case, at most 100.")
    parser.add_argument("--skip", type=int, default=0, help="Leave out so many of the first seeds.")
    options = parser.parse_args()
    for name in options.case or CASES:
        case, codes, found = CASES[name], Counter(), []
        load = every_core_busy() if case.loaded else contextlib.nullcontext()
        with tempfile.TemporaryDirectory() as top, load:
            for code, measured in trials(case, case.seeds[options.skip : options.trials], Path(top)):
                codes[code] += 1
                found.append(measured)
                print(f"{name} {len(found)}: {code}, {measured}, load {os.getloadavg()[0]:.1f}", flush=True)
        before, ratio, runs = (median(getattr(m, key) for m in found) for key in ("before", "ratio", "runs"))
        print(f"{name}: {dict(codes)}; medians: {before:.3f} s, ratio {ratio:.2f}, {runs:g} pairs")


if __name__ == "__main__":
    main()
