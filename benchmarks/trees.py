"""Seeded source-like trees, each with a spike whose agent and falsifier take no time."""

import random
import sysconfig
from pathlib import Path

AGENT = "echo fixed > value.txt"
FALSIFIER = "grep -q fixed value.txt"
_SPIKE = f"claim: The value is fixed.\nfalsify_cmd: {FALSIFIER}\nrepeats: 1\n"


def make(directory: Path, count: int, mean_bytes: int = 11_000, scope: str = "value.txt") -> Path:
    """The text is cut from Python's own library, so that it compresses as source code does."""
    corpus = b"".join(path.read_bytes() for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
    chance = random.Random(count)
    for number in range(count - 2):
        path = directory / f"package{number // 400}" / f"part{number // 20}" / f"module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        size = min(int(chance.expovariate(1 / mean_bytes)), len(corpus) // 2)
        start = chance.randrange(len(corpus) - size)
        path.write_bytes(b"# %d\n" % number + corpus[start : start + size])
    (directory / "HYPOTHESIS.md").write_text(f"{_SPIKE}allowed_paths: {scope}\n")
    (directory / "value.txt").write_text("broken\n")
    return directory
