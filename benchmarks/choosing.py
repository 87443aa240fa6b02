"""How often the evidence chooses a right patch of the corpus, and how long that takes. Arguments name bugs.

Each wrong patch meets the two right ones, with no tests of their own, and is ranked in all six orders.
"""

import contextlib
import itertools
import os
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from remote_spike.choosing.comparing import disagreements
from remote_spike.choosing.ranking import Candidate, choose
from remote_spike.choosing.trees import Patch, Trees
from remote_spike.formats import spike_file
from remote_spike.host.processes import adopt_orphans
from remote_spike.model.attempts import Answer
from remote_spike.model.limits import Limits
from remote_spike.model.run import Rules
from remote_spike.model.watch import Watcher
from remote_spike.places.opening import open_session
from remote_spike.portable.changes import Change, Entry
from remote_spike.store import sealing
from remote_spike.store.home import Home
from tests.choosing.corpus import BUGS

WRONG = 3


def in_order(found, order):
    """The disagreements, had attempt 1 come as `order[0]`, and so on."""
    return [
        replace(each, results=tuple(Answer(order[a.attempt - 1], a.result) for a in each.results))
        for each in found
    ]


def clocks():
    """Seconds of wall time, and of processor time here and in every process that has ended below this one."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:  # a sandbox leaves its first process to whoever adopts orphans
            pass
    return time.monotonic(), sum(os.times()[:4])


def measure(name, bug, folder, counts):
    """Add this bug's results to `counts`, and return the `clocks` that each choice among three took."""
    project, home = bug.check_out(folder / "project"), Home(folder / "state", Limits())
    seal = sealing.seal(home, project, spike_file.load(project, 2**20), (), Watcher())
    sealed, times = seal.by_path[bug.path], []

    def patch(edits):
        text = bug.patched(home.read(sealed).decode(), edits).encode()
        return Patch((Change(bug.path, sealed, Entry(bug.path, sealed.kind, *home.content.add([text]))),))

    with open_session(home, seal, project, Rules(sandbox="require")) as session:
        baseline, right = session.baseline(), dict(enumerate(map(patch, bug.right), 1))
        found, extent = disagreements(Trees(session, baseline), right)
        counts.update(pairs=1, warned=bool(found))
        print(f"{name}: the right two differ on {len(found)} calls. {extent}")
        for claim, edits in bug.wrong.items():
            began = clocks()
            found, extent = disagreements(Trees(session, baseline), {**right, WRONG: patch(edits)})
            times.append([now - then for now, then in zip(clocks(), began, strict=True)])
            won = sum(
                choose([Candidate(n) for n in (1, 2, 3)], in_order(found, order)).attempt != order[-1]
                for order in itertools.permutations((1, 2, 3))
            )
            counts.update(orders=6, right=won)
            print(f"  right in {won} of 6 orders, against the patch that breaks {claim}")
            for each in found[:1]:
                print(f"    of {len(found)}: {each.subject} {each.outcome}")
    return times


def main(names):
    adopt_orphans()
    counts, times = {False: Counter(), True: Counter()}, []
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            times += measure(name, BUGS[name], Path(folder), counts[BUGS[name].kept_aside])
    for is_aside, count in counts.items():
        print(
            f"{'kept aside' if is_aside else 'used in development'}: a right patch in {count['right']} of "
            f"{count['orders']} orders; a warning for {count['warned']} of {count['pairs']} right pairs"
        )
    for clock, seconds in zip(("wall", "processor"), zip(*times, strict=True), strict=True):
        print(f"a choice among three, {clock} time: median {median(seconds):.1f}s, most {max(seconds):.1f}s")


if __name__ == "__main__":
    main(sys.argv[1:] or BUGS)
