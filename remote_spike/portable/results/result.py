"""What one run of a test command showed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from remote_spike.portable.meter import Cost

# "skipped" covers expected failures too. "unloaded" is a file, package or crate that failed to import or
# compile: it stands under an id of its own until it loads and yields tests.
Outcome = Literal["passed", "failed", "skipped", "unloaded"]


@dataclass(frozen=True)
class Excess:
    """What a command did for which it was ended at home."""

    what: str  # such as "wrote more than 10.0 GB"
    limit: str | None = None  # the key under [limits]; None if it filled the disk before it reached that

    @property
    def remedy(self) -> str:
        return f"raise limits.{self.limit} in config.toml" if self.limit else "free some space"


@dataclass(frozen=True)
class CommandResult:
    """A test's id is `GROUP::NAME`, where GROUP is the id that its file has while it is "unloaded"."""

    exit_code: int
    seconds: float = 0.0
    timed_out: bool = False
    runners: tuple[str, ...] = ()  # those that were seen to run; with none, only the exit code counts
    tests: dict[str, Outcome] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)  # why each failed or unloaded id is red
    empty: tuple[str, ...] = ()  # groups that loaded, and had no test to run
    cut_short: bool = False  # a runner left with status 0 before it had finished
    broken: str | None = None  # why this is no test result at all: usage error, empty selection, crash
    missing: str | None = None  # the runner or program that is not installed, if that is why
    planted: Outcome | None = None  # how the planted must-fail test ended, if one was planted and ran
    runtimes: dict[str, str] = field(default_factory=dict)  # such as {"python": "3.11.7"}
    output: str = ""  # the last few kilobytes
    stopped_in: str | None = None  # build_cmd or service_cmd, if that failed and so the tests never started
    compiles: bool = False  # a group that has no test to run has still been built, which may be the fix
    hung: bool = False  # it was ended because it had stopped making progress
    longest_wait: float = 0.0  # seconds without progress, if that was watched
    mended: tuple[str, ...] = ()  # expected failures that passed: skipped, though the runner fails for them
    over: Excess | None = None
    written: tuple[str, ...] = ()  # those of the watched files that it wrote to
    calls: str = ""  # JSON lines from `choosing`, if that recorded or made calls in this run
    cost: Cost | None = None  # of a measured run that got to its end

    @property
    def red(self) -> list[str]:
        return [test for test, outcome in self.tests.items() if outcome in ("failed", "unloaded")]

    @property
    def green(self) -> bool:
        return self.exit_code == 0 and not self.timed_out and not self.red
