"""A scripted agent for `explore`: three prepared hypotheses, each with a real experiment."""

import os
from pathlib import Path

# A claim, the keys that are requested, and the gain in hit rate that confirms or refutes it.
IDEAS = [
    (
        "With a few popular keys, doubling the capacity from 50 to 100 adds 3 points of hit rate or more.",
        "[int(rng.paretovariate(0.3)) for _ in range(20_000)]",
        (3, 2),
    ),
    (
        "A loop over 120 keys gains at least 10 points of hit rate when the cache grows to hold 100.",
        "list(range(120)) * 200",
        (10, 5),
    ),
    (
        "Under uniform random requests for 1,000 keys, 50 more slots are worth over 5 points.",
        "[rng.randrange(1_000) for _ in range(20_000)]",
        (5.5, 4.5),
    ),
]
RUN = """\
#!/bin/sh
set -eu
PYTHONPATH=../../src python3 - > output/hit-rates.csv <<'END'
import random
from cache import Cache

rng = random.Random(1)
keys = {keys}
for capacity in (50, 100):
    cache = Cache(capacity)
    for key in keys:
        cache.get(key, str)
    print(capacity, 100 * cache.hit_rate, sep=",")
END
"""
ANALYZE = """\
import csv

CONFIRMED_FROM, REFUTED_BELOW = {thresholds}  # points of hit rate

with open("output/hit-rates.csv") as file:
    rates = {{int(capacity): float(rate) for capacity, rate in csv.reader(file)}}
print("capacity  hit rate")
for capacity, rate in rates.items():
    print(f"{{capacity:>8}}  {{rate:7.1f}}%")
gain = rates[100] - rates[50]
verdict = "Confirmed" if gain >= CONFIRMED_FROM else "Refuted" if gain < REFUTED_BELOW else "Inconclusive"
print("VERDICT:", verdict)
"""


def context():
    print("A least-recently-used cache in src/cache.py. (This summary is scripted, and read no source.)")


def formulate():
    claim, _, (_, refuted_below) = IDEAS[(int(os.environ["SPIKE_INDEX"]) - 1) % len(IDEAS)]
    print(f"HYPOTHESIS: {claim}")
    print(f"REFUTED_IF: The hit rate rises by less than {refuted_below} points.")


def scaffold():
    folder = Path(os.environ["SPIKE_EXPERIMENT_DIR"])
    stated = (folder / "HYPOTHESIS.md").read_text()
    known = [idea for idea in IDEAS if idea[0] in stated]
    if not known:
        raise SystemExit("This scripted agent has no experiment for that claim.")
    _, keys, thresholds = known[0]
    (folder / "run.sh").write_text(RUN.format(keys=keys))
    (folder / "analyze.py").write_text(ANALYZE.format(thresholds=thresholds))
    (folder / "FINDINGS.md").write_text("The same requests go through a cache of 50 and a cache of 100.\n")
    print(
        "DESIGN_SUMMARY: Vary: capacity, 50 or 100. Measure: hit rate. Control: the requests and their seed."
    )


def document():
    rows = (Path(os.environ["SPIKE_EXPERIMENT_DIR"]) / "output/hit-rates.csv").read_text().split()
    small, large = (float(row.split(",")[1]) for row in rows)
    print("This interpretation is scripted. The experiment used one seed and one sequence of requests.")
    print(f"KEY_FINDING: Doubling the capacity took the hit rate from {small:.1f}% to {large:.1f}%.")


{"context": context, "formulate": formulate, "scaffold": scaffold, "document": document}[
    os.environ["SPIKE_ROLE"]
]()
