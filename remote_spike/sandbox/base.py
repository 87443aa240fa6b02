"""What a sandbox is asked for, and what it answers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from remote_spike.model.verdict import Finding


@dataclass(frozen=True)
class Borrowed:
    """A folder of the user's installed dependencies."""

    path: Path
    # What tools write inside it, each with the packages that fail if they cannot.
    caches: Mapping[str, Sequence[str]] = field(default_factory=dict)
    has_links: bool = False  # its entries may be links to the user's own packages
    copied: Collection[str] = ()  # folders in it that a build may write to, where there is no overlay


@dataclass(frozen=True)
class Layout:
    origin: Path  # the user's spike directory
    copy: Path
    work: Path  # holds `probe`, `out` and `cache`
    home: str  # the command's $HOME
    borrowed: Sequence[Borrowed] = ()
    needed: Collection[Path] = ()  # toolchains and the like, to be read
    hidden: Collection[Path] = ()
    read_only: Sequence[str] = ()  # within the copy
    stand_ins: Mapping[Path, str] = field(default_factory=dict)  # settings to show with this text instead
    git_dir: str | None = None  # the way from the copy to its `.git`, which may lie above it
    no_tcp: bool = False  # for a command that the user did not name
    lent: Collection[Path] = ()  # outside the spike directory: shown even if they are private or hold logins
    is_control: bool = False  # what is lent shows its logins too, and no cache keeps what it writes
    overlays: bool = False  # whether to let it write to what it borrows, in a layer that is thrown away
    own_home: bool = False  # give it an empty home even if nothing confines it
    given: Collection[Path] = ()  # a fresh environment's own folders: read, though they lie in what is hidden
    # These two are for the command that builds such an environment.
    writable: Collection[Path] = ()
    network: bool = False


@dataclass(frozen=True)
class Launch:
    """How to start a command, and where things are as that command sees them."""

    prefix: Sequence[str]
    tree: Path
    work: Path
    variables: Mapping[str, str]
    in_memory: Sequence[Path] = ()  # folders that only it has, and that no disk holds
    temporary: Sequence[Path] = ()  # where it may write outside `Layout.work`, as we see it


@dataclass(frozen=True, kw_only=True)
class Sandbox(ABC):
    name: ClassVar[str]
    own_network: ClassVar[bool] = False  # its loopback is not this machine's

    why_no_better: str = ""  # what is wrong here with the sandboxes that we would rather use

    @property
    def why_none(self) -> str:
        return self.why_no_better if self.name == "none" else ""

    @property
    def no_outside_network(self) -> bool:
        return self.only_own_servers

    @property
    def only_own_servers(self) -> bool:
        """Whether every command reaches what its own processes listen on, and nothing else."""
        return self.own_network

    @property
    def can_forbid_tcp(self) -> bool:
        """Whether it honours `Layout.no_tcp`."""
        return False

    @property
    def shields_servers(self) -> bool:
        """Whether a command can be kept from this machine's servers, such as the user's database."""
        return self.only_own_servers or self.can_forbid_tcp

    @property
    def has_overlays(self) -> bool:
        """Whether it honours `Layout.overlays`."""
        return False

    @property
    def fits_a_control(self) -> bool:
        """Whether code that sees the user's files and variables can neither pass them on nor change them."""
        return self.only_own_servers

    @property
    def left_open(self) -> list[str]:
        """What a command can reach here that it could not under bubblewrap."""
        return []

    @property
    def caveat(self) -> Finding | None:
        if self.why_none:
            return Finding("no_sandbox", f"The tests at home ran with no sandbox: {self.why_none}")
        if self.left_open:
            return Finding("partial_sandbox", f"{self.name} leaves open: {', '.join(self.left_open)}.")
        return None

    def obstacle(self) -> str | None:
        """Why there is no point in trying it on this machine."""
        return None

    @abstractmethod
    def enter(self, layout: Layout) -> AbstractContextManager[Launch]:
        """Prepare one run, and tidy up after it."""
