"""What home fixes before any agent sees the problem."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from remote_spike.model.patterns import Patterns
from remote_spike.model.spike import Spike
from remote_spike.portable.changes import Entry


@dataclass(frozen=True)
class Withheld:
    """A file that stays home although git would list it, or an ignored file that looks like a secret."""

    path: str
    reason: Literal["secret", "holdout", "excluded", "link", "special", "other_spike"]


@dataclass(frozen=True)
class IgnoreRules:
    """Git's ignore rules as they stood at the seal, complete enough to judge a new path later."""

    prefix: str = ""  # the spike directory within its repository: "" or "sub/folder/"
    files: dict[str, str] = field(default_factory=dict)  # each .gitignore's text, by path in the repository
    excludes: str = ""  # the user's global excludes, then info/exclude


@dataclass(frozen=True)
class Repository:
    """All that leaves home of the repository around a spike directory."""

    prefix: str = ""  # as in `IgnoreRules`
    tag: str | None = None  # the nearest


@dataclass(frozen=True)
class Seal:
    spike: Spike
    spike_file: str
    files: tuple[Entry, ...]  # what leaves home, sorted by path
    holdout: tuple[Entry, ...] = ()
    withheld: tuple[Withheld, ...] = ()
    sent_secrets: tuple[str, ...] = ()  # the members of `files` that --send-secret released
    ignore: IgnoreRules = field(default_factory=IgnoreRules)
    base_commit: str | None = None
    salt: str = ""  # so that the seal's digest, which is published, is no test for guesses at a sent secret
    repository: Repository | None = None
    converted: tuple[str, ...] = ()  # files with CRLF that their repository stores with LF
    folders: tuple[str, ...] = ()  # those with no sealed file in them, which tests may expect all the same

    @cached_property
    def by_path(self) -> dict[str, Entry]:
        return {entry.path: entry for entry in self.files}

    def patterns(self, patterns: tuple[str, ...]) -> Patterns:
        """Paths from the spike file, read against the sealed tree."""
        return Patterns(patterns, self.by_path)
