"""Home's use of the rules in `portable`, with what only home knows: withheld names, and parsed files."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import islice

from remote_spike.ecosystems.registry import NAMES, SECTIONS
from remote_spike.model.patterns import ignore_lines
from remote_spike.model.seal import Seal
from remote_spike.model.spike import Spike
from remote_spike.model.verdict import Finding
from remote_spike.portable import scope
from remote_spike.portable.aside import Aside
from remote_spike.portable.changes import Change, Entry, FileDiff, Read, SetAside
from remote_spike.portable.paths import basename, folded, parents
from remote_spike.portable.rules import PathRules
from remote_spike.portable.scratch import refers_to, tool_folder
from remote_spike.portable.text import one_line, plural
from remote_spike.witnesses import inline, manifests
from remote_spike.witnesses.discover import Witnesses, path_rules

_FOR_AGENTS = re.compile(r"(?!HYPOTHESIS|SPIKE)[A-Z]+(?:\.local)?\.md|\.mcp\.json|\.\w+rules")
_MOST_SEARCHED = 20_000  # sealed files, for the name of a leftover


def set_aside(
    changes: Sequence[Change],
    seal: Seal,
    *,
    ignored: Callable[[list[str]], set[str]],
    prepared: Mapping[str, Entry | None],
    droppings: Sequence[str],
) -> tuple[list[Change], list[SetAside]]:
    """The changes that are charged to the agent, and the rest. `ignored` picks the paths that git ignores."""
    rules = PathRules(path_rules(seal), seal.by_path)
    found = ignored([c.path for c in changes if c.after and not c.before and c.after.kind != "cache"])
    found |= ignored(sorted({near for path in found for near in rules.near(path)}))
    return Aside(rules, found, prepared, ignore_lines(droppings), _stays_home(seal)).split(changes)


def _stays_home(seal: Seal) -> Callable[[str], bool]:
    spike = seal.spike
    patterns = [seal.patterns(spike.exclude_paths), seal.patterns(spike.holdout_paths)]
    paths = [*(w.path for w in seal.withheld), *(e.path for e in seal.holdout), spike.evidence_path]
    at_home = {folded(path) for path in paths if path}
    folders = {folder for path in at_home for folder in parents(path)}

    def stays_home(path: str) -> bool:
        name = folded(path)
        is_known = name in folders or not at_home.isdisjoint((name, *parents(name)))
        return is_known or any(each.matches(path) for each in patterns)

    return stays_home


def sort(changes: Sequence[Change], witnesses: Witnesses, read: Read, *, tidy: bool = True) -> scope.Sorted:
    """Unless `tidy`, scratch stays in the patch."""
    rules, project = witnesses.rules, witnesses.commands
    source = [change for change in changes if not witnesses.role(change.path)]

    @cache
    def sealed_texts() -> list[str]:
        return [project.text(path) for path in islice(filter(_may_refer, project.files), _MOST_SEARCHED)]

    def is_needed(name: str) -> bool:
        return not tidy or any(refers_to(text, name, rules) for text in sealed_texts())

    @cache
    def run() -> str:
        files = (path for path in project.named if basename(path) not in SECTIONS)
        texts = map(project.text, (*files, "pytest.ini"))
        return " ".join([*(word for call in project.calls for word in call.words), *texts])

    tampered, parts = inline.tampered(source, project, read), manifests.parts(changes, rules, read, run)
    return scope.sort(changes, rules, read, tampered, parts, is_needed)


def _may_refer(path: str) -> bool:
    """Agents' instructions and their tools' hooks name the very notes and logs to be set aside."""
    if tool_folder(path) or _FOR_AGENTS.fullmatch(basename(path)):
        return False
    is_settings = "/" not in path and not path.endswith("ignore")
    return is_settings or NAMES.is_hand_written(path) or NAMES.is_configuration(path)


def reasons(found: scope.Sorted) -> list[Finding]:
    return [Finding(code, one_line(path + remark), path) for code, path, remark in found.breaches]


def too_many_hunks(diffs: Sequence[FileDiff], spike: Spike) -> list[Finding]:
    hunks = sum(diff.hunks for diff in diffs)
    if spike.max_hunks is None or hunks <= spike.max_hunks:
        return []
    return [Finding("too_many_hunks", f"{plural(hunks, 'hunk')}, and the limit is {spike.max_hunks}")]
