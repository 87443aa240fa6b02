"""What the reports of one run add up to."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from remote_spike.portable.results.result import Outcome
from remote_spike.portable.text import one_line, plain_output

NAMING = 3  # raise it when ids change, and a stored baseline is run again before it is compared
MAX_TESTS = 500_000
_MAX_ID = 1_000
_MAX_MESSAGE = 2_000
_MAX_MESSAGES = 2_000
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}|\b0xc000[0-9a-f]{6}\b")


class Case(NamedTuple):
    test: str
    outcome: Outcome
    message: str = ""


@dataclass
class Findings:
    exit_code: int
    root: str  # where the tree was when the command ran
    output: str = ""  # the end of what it printed
    runners: list[str] = field(default_factory=list)
    tests: dict[str, Outcome] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)
    runtimes: dict[str, str] = field(default_factory=dict)
    empty: list[str] = field(default_factory=list)
    mended: list[str] = field(default_factory=list)
    planted: Outcome | None = None
    fault: str | None = None  # a runner's own account of why it ran nothing
    cut_short: bool = False  # a runner left with status 0 before it had finished
    compiles: bool = False
    _runs: Counter[str] = field(default_factory=Counter)

    @property
    def red(self) -> bool:
        return any(outcome in ("failed", "unloaded") for outcome in self.tests.values())

    def saw(self, runner: str) -> None:
        if runner not in self.runners:
            self.runners.append(runner)

    def add(self, cases: Iterable[Case]) -> None:
        """The cases of one run of one runner. Tests never merge: each of one name gets an id of its own."""
        seen: Counter[str] = Counter()
        for name, outcome, message in cases:
            test = one_line(_ADDRESS.sub("0x", self._relative(name))[:_MAX_ID])
            if outcome != "unloaded":
                seen[test] += 1
                test += f" #{seen[test]}" if seen[test] > 1 else ""
                self._runs[test] += 1
                test += f" (run {self._runs[test]})" if self._runs[test] > 1 else ""
            if len(self.tests) >= MAX_TESTS:
                return
            self.tests[test] = outcome
            if outcome in ("failed", "unloaded") and len(self.messages) < _MAX_MESSAGES:
                self.messages[test] = self.shorten(message)

    def shorten(self, message: str) -> str:
        """Both ends, since some runners put the cause first and others last."""
        half = _MAX_MESSAGE // 2
        if len(message) > _MAX_MESSAGE:
            message = f"{message[:half]}\n...\n{message[-half:]}"
        return plain_output(self._relative(message)).strip()

    def _relative(self, text: str) -> str:
        return text.replace(f"{self.root}/", "") if len(self.root) > 1 else text


def in_order(reports: Iterable[str], runner: str) -> list[str]:
    """The reports that the relay named after a runner and its process id, the earliest first."""
    return sorted(
        (name for name in reports if name.startswith(f"{runner}-")), key=lambda name: (len(name), name)
    )


def lines(text: str) -> Iterator[str]:
    """The lines that are not empty, one at a time, each cut to a length that is safe to search."""
    return (match[1] for match in re.finditer(r"([^\n]{1,20000})[^\n]*", text))
