"""Projects for two waits for a verdict: after a build and a suite, and where the bug is a hang."""

from pathlib import Path

from tests.support.cli import commit_all, write_files

BUILD_SECONDS, SUITE_SECONDS = 4, 8
BUILD = f"sleep {BUILD_SECONDS} && cp total.in total.py"
SUITE = "python3 -m unittest -q"
FIX = "sed -i s/abs// total.in"
UNHANG = "sed -i 's/while cents/if cents/' total.py"
_TEST = """\
import time
import unittest

from total import total


class Test(unittest.TestCase):
    def test(self):
        time.sleep({seconds})
        self.assertEqual(total({cents}), sum({cents}))
"""


def _make(directory: Path, files: dict[str, str], keys: str, suite_seconds: float) -> Path:
    spike = f"claim: Refunds add up.\nfalsify_cmd: python3 -m unittest test_refund\n{keys}"
    tests = {
        "test_refund.py": _TEST.format(seconds=0, cents=[-1]),
        "test_sale.py": _TEST.format(seconds=suite_seconds, cents=[1]),
    }
    commit_all(write_files(directory, {"HYPOTHESIS.md": spike, **tests, **files}))
    return directory


def with_build(directory: Path) -> Path:
    """The build and the suite sleep, as if home and the host each had cores of their own."""
    files = {"total.in": "def total(cents):\n    return abs(sum(cents))\n", ".gitignore": "total.py\n"}
    return _make(directory, files, f"build_cmd: {BUILD}\n", SUITE_SECONDS)


def with_endless_loop(directory: Path) -> Path:
    source = "def total(cents):\n    while cents[0] < 0:\n        pass\n    return sum(cents)\n"
    return _make(directory, {"total.py": source}, "", 2)
