"""What to test, and where: a `TestRun` is a plain value, and a `TestPlace` turns it into a result."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from remote_spike.model.route import HOME
from remote_spike.model.spike import Spike
from remote_spike.model.verdict import Finding
from remote_spike.portable.changes import Entry
from remote_spike.portable.results.result import CommandResult
from remote_spike.sandbox.base import Sandbox


@dataclass(frozen=True)
class Extras:
    """Some of what the user's shell has and the tests lack, secrets included. Only sealed code may get it."""

    variables: Mapping[str, str] = field(default_factory=dict)
    paths: Sequence[Path] = ()


@dataclass(frozen=True)
class TestRun:
    """One command, on exactly these files."""

    name: str  # of its log
    command: str
    tree: Sequence[Entry]
    seconds: float
    silence: float = 0  # it is ended as hung after so long without progress, unless this is 0
    spike: Spike | None = None  # whose variables, build and services come first
    watched: Sequence[str] = ()  # files whose writes the result lists
    read_only: Sequence[str] = ()
    folders: Sequence[str] = ()  # empty ones, to be made in the tree
    lent: Sequence[Path] = ()  # further paths of the user's that it sees, less their secrets
    extras: Extras | None = None  # with these it is a control run, which leaves no log and no trace
    plant: bool = False  # add a test that must fail
    no_tcp: bool = False  # the user did not name this command, so it must not reach their servers
    # "time" or "memory", for the result's `cost`. It runs alone, and sees nothing that an earlier run left.
    measure: str | None = None


class TestPlace(ABC):
    """It serves one seal. Only build caches carry over from one run to the next."""

    sandbox: Sandbox  # what a run is kept from
    name = HOME  # as --replay-on has it
    where = "at home"

    @property
    def is_fresh(self) -> bool:
        """Whether it builds an environment from a tree's own dependencies, and borrows none."""
        return self.name != HOME

    @property
    def known_sandbox(self) -> Sandbox | None:
        """None if it would take a connection to tell."""
        return self.sandbox

    @property
    def notes(self) -> list[Finding]:
        """What a reader should know of this place, as far as it has been used."""
        return [box.caveat] if (box := self.known_sandbox) and box.caveat else []

    def read_by_setup(self) -> Collection[str]:
        """The sealed files from which its environment may have been made."""
        return ()

    def packages(self, tree: Sequence[Entry]) -> Mapping[str, Sequence[str]]:
        """The versions of each package that it has installed for this tree."""
        return {}

    @abstractmethod
    def run(self, run: TestRun) -> CommandResult: ...

    def outputs(self, run: TestRun) -> tuple[tuple[str, ...], CommandResult]:
        """The paths that the run's build and services write, where a folder ends in `/`, and its result."""
        return (), self.run(run)

    def surroundings(self, lent: Collection[Path]) -> str:
        """A fingerprint of what the sealed tree's tests would borrow now."""
        return ""

    def keep_caches(self) -> None:  # noqa: B027
        """Let later seals of this project start from what has been compiled so far."""

    def stop(self) -> None:  # noqa: B027
        """End the current run, from another thread, and refuse any more."""
