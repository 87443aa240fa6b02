"""Updates to what other tests expect: which changes may be one, and what follows if tests need it."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from remote_spike.gaming.rewriting import takes_a_test_away
from remote_spike.gaming.signals import warning
from remote_spike.judge.gates import EXPECTATIONS_CHANGED, Facts
from remote_spike.judge.suite import ids
from remote_spike.model.seal import Seal
from remote_spike.model.verdict import Finding
from remote_spike.portable import scope
from remote_spike.portable.changes import Change, Read
from remote_spike.portable.rules import Rules
from remote_spike.portable.text import one_line, some
from remote_spike.tree.diffing import diff

ACCEPTED = "updates_accepted"
_SNAPSHOT = re.compile(rb"(?m)^(?:exports\[|snapshot\[|# name: )")  # one among the many of a file
_MOST_UPDATES = 200  # each costs a run of tests
_MOST_LINES, _LONGEST_LINE, _LARGEST_SHOWN = 20, 200, 2**20


def offered(found: scope.Sorted, rules: Rules, read: Read) -> tuple[Change, ...]:
    changes = scope.possible_updates(found, rules)
    code = [change for change in changes[:_MOST_UPDATES] if change.before and _is_code(change.path, rules)]
    pairs = zip(code, diff(code, read), strict=True)
    hollow = {change.path for change, edit in pairs if takes_a_test_away(change, edit, read)}
    hollow.update(change.path for change in changes[:_MOST_UPDATES] if _loses_a_snapshot(change, read))
    return tuple(c for c in changes if c.path not in hollow) if len(changes) <= _MOST_UPDATES else ()


def _loses_a_snapshot(change: Change, read: Read) -> bool:
    """A runner that finds none records whatever the code gives, and passes."""
    old, new = (
        len(_SNAPSHOT.findall(read(entry))) if entry else 0 for entry in (change.before, change.after)
    )
    return new < old


def excused(facts: Facts, updates: Sequence[Change]) -> Facts:
    """`facts` without what is held against these changes as changes to witnesses."""
    paths = {change.path for change in updates}

    def others(findings: Sequence[Finding], code: str) -> tuple[Finding, ...]:
        return tuple(each for each in findings if each.code != code or each.path not in paths)

    reasons, warnings = others(facts.reasons, "witness_changed"), others(facts.warnings, "test_rewritten")
    return replace(facts, reasons=reasons, warnings=warnings)


def settled(facts: Facts, needed: Sequence[Change], seal: Seal, rules: Rules, read: Read) -> Facts:
    """Each needed update is a question for the user, unless they have answered it or the spike file has."""
    needs = facts.replayed.updates if facts.replayed else {}
    unseen = [change for change in needed if change.path not in facts.accepted]
    allowed = [change for change in unseen if is_allowed(change.path, seal, rules)]
    code = [change for change in allowed if _is_code(change.path, rules)]
    questions = (_question(c, needs[c.path], read) for c in unseen if c not in allowed)
    cautions = (warning("test_rewritten", each.path, each.first_line) for each in diff(code, read))
    facts = excused(facts, needed)
    return replace(facts, reasons=(*facts.reasons, *questions), warnings=(*facts.warnings, *cautions))


def is_allowed(path: str, seal: Seal, rules: Rules) -> bool:
    """Whether the spike file agrees to an update beforehand."""
    is_named_data = rules.allowed.names(path) and not _is_code(path, rules)
    return is_named_data or seal.patterns(seal.spike.may_update).matches(path)


def notes(updated: Collection[str], accepted: Collection[str]) -> list[Finding]:
    groups = (
        (ACCEPTED, "The user accepted", [path for path in updated if path in accepted]),
        ("updates_allowed", "The spike file allows", [path for path in updated if path not in accepted]),
    )
    return [
        Finding(code, one_line(f"{who} these updates to what other tests expect: {some(paths, 20)}"))
        for code, who, paths in groups
        if paths
    ]


def _is_code(path: str, rules: Rules) -> bool:
    return rules.role(path) == "test" or rules.names.is_source(path)


def _question(change: Change, tests: Sequence[str], read: Read) -> Finding:
    head = f"{one_line(change.path)}, needed by {ids(tests)}"
    return Finding(EXPECTATIONS_CHANGED, "\n".join([head, *_old_and_new(change, read)]), change.path)


def _old_and_new(change: Change, read: Read) -> list[str]:
    sides = (change.before, change.after)
    if any(entry and (entry.size > _LARGEST_SHOWN or b"\0" in read(entry)) for entry in sides):
        return ["(It is binary, or too large to show here.)"]
    old, new = (read(entry).decode("utf-8", "replace").split("\n") if entry else [] for entry in sides)
    rows = [_shown(row) for row in list(difflib.unified_diff(old, new, n=0))[2:]]
    more = f"… and {len(rows) - _MOST_LINES:,} more lines, which `diff --set-aside` shows"
    return [*rows[:_MOST_LINES], *[more] * (len(rows) > _MOST_LINES)]


def _shown(row: str) -> str:
    """A row of a diff. One that ends in white space is quoted, since that may be all that changed."""
    if start := re.match(r"@@ -(\d+)", row):
        return f"line {start[1]}:"
    text = row[1 : _LONGEST_LINE + 1]
    return f"{row[0]} {one_line(text if text == text.rstrip() else repr(text))}"
