"""Seals and changes held in memory, for testing the judge."""

import difflib
import hashlib

from remote_spike.model.seal import Seal
from remote_spike.model.spike import Spike
from remote_spike.portable.changes import Change, Entry, FileDiff


class Link(str):
    """A symbolic link to this target."""


class Sealed:
    def __init__(self, files, falsify_cmd="pytest", *, holdout=None, withheld=(), **spike):
        self.contents = {}
        files = {"HYPOTHESIS.md": "claim: it works\n", **files}
        self.seal = Seal(
            Spike(**{"claim": "it works", "falsify_cmd": falsify_cmd, "id": "spike", **spike}),
            "HYPOTHESIS.md",
            tuple(sorted(self.entry(path, text) for path, text in files.items())),
            holdout=tuple(self.entry(path, text) for path, text in (holdout or {}).items()),
            withheld=withheld,
        )

    def entry(self, path, text):
        if text is None:
            return None
        content = text.encode()
        digest = hashlib.sha256(content).hexdigest()
        self.contents[digest] = content
        return Entry(path, "link" if isinstance(text, Link) else "file", len(content), digest)

    def read(self, entry):
        return self.contents[entry.digest]

    def changes(self, edits):
        """`edits` maps each path to its new text, or to None to delete it."""
        return [
            Change(path, self.seal.by_path.get(path), self.entry(path, text)) for path, text in edits.items()
        ]

    def diff(self, change):
        old, new = (self.read(e).decode().split("\n") if e else [] for e in (change.before, change.after))
        hunks = [step for step in difflib.SequenceMatcher(None, old, new).get_opcodes() if step[0] != "equal"]
        added = tuple((index + 1, new[index]) for *_, start, end in hunks for index in range(start, end))
        removed = sum(end - start for _, start, end, *_ in hunks)
        return FileDiff(change.path, (), len(hunks), added, len(added), removed)
