"""Patches side by side on one seal, and test commands on their trees."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from remote_spike.ecosystems.registry import NAMES
from remote_spike.model.run import Baseline
from remote_spike.portable.changes import Change, Entry, patched
from remote_spike.portable.results.result import CommandResult
from remote_spike.replay.session import Session
from remote_spike.witnesses.one_file import command_for
from remote_spike.witnesses.suite import FoundSuite, find, guards

_WORD = re.compile(r"[^\W\d]\w*")
_LARGEST_SOURCE = 2**20
_MOST_FILES = 10  # of one attempt's tests


@dataclass(frozen=True)
class Patch:
    changes: tuple[Change, ...] = ()
    tests: tuple[Change, ...] = ()  # that its author wrote, and which were set aside


class Trees:
    def __init__(self, session: Session, baseline: Baseline) -> None:
        self.session, self._baseline = session, baseline
        self.red_command = session.seal.spike.falsify_cmd
        self._own_words = cache(self._words_that_only)

    @cached_property
    def suite(self) -> FoundSuite | None:
        """The falsifier's, or else the project's own, if that can be run file by file."""
        seal, read = self.session.seal, self.session.home.read
        return next(
            (each for each in (find(seal, read), *guards(seal, read)) if each and each.suite.files), None
        )

    def of(self, patch: Patch, author: Patch | None = None) -> list[Entry]:
        """The sealed tree with `patch`, and with the tests of `author`."""
        return patched(self.session.seal.files, [*patch.changes, *(author.tests if author else ())])

    def commands_for(self, author: Patch) -> list[str]:
        """One for each test file that it wrote or edited, so that one which does not load stops no other."""
        seal = replace(self.session.seal, files=tuple(sorted(self.of(author, author))))
        paths = [change.path for change in author.tests if change.after and NAMES.is_source(change.path)]
        paths.sort(key=lambda path: not NAMES.has_test_name(path))
        commands = (command_for(path, seal, self.session.home.read) for path in paths[:_MOST_FILES])
        return list(dict.fromkeys(filter(None, commands)))

    def run(self, name: str, command: str, tree: Sequence[Entry], more_seconds: float = 0) -> CommandResult:
        """The user did not name this command, so it is kept from their servers."""
        seconds = 30 + 5 * self._baseline.falsifier.seconds + more_seconds
        with self.session.after(self._baseline):
            return self.session.run(name, command, tree, seconds, no_tcp=True)

    def lacks(self, patch: Patch, author: Patch, text: str) -> bool:
        """Whether `text` uses a name that `author` brought in and `patch` lacks, such as a helper's."""
        return not self._own_words(author, patch).isdisjoint(_WORD.findall(text))

    def _words_that_only(self, author: Patch, other: Patch) -> frozenset[str]:
        def words(entries: Sequence[Entry | None]) -> set[str]:
            small = (entry for entry in entries if entry and entry.size <= _LARGEST_SOURCE)
            texts = (
                f"{entry.path} {self.session.home.read(entry).decode(errors='replace')}" for entry in small
            )
            return {word for text in texts for word in _WORD.findall(text)}

        theirs = words([*(each.before for each in author.changes), *(each.after for each in other.changes)])
        return frozenset(words([change.after for change in author.changes]) - theirs)
