"""Judge new paths by the ignore rules that were sealed, whatever the agent has done to them since."""

from __future__ import annotations

import os
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any

from remote_spike.model.debug import swallow
from remote_spike.model.errors import SealDamaged, SpikeError
from remote_spike.model.patterns import ignore_lines
from remote_spike.model.seal import IgnoreRules
from remote_spike.portable.ignore import Ignored
from remote_spike.tree.git import listed, private_git, stays_inside


def ignored(rules: IgnoreRules, paths: Iterable[str]) -> set[str]:
    """Those of `paths`, relative to the spike directory, that the rules match."""
    # The leading "./" keeps git from reading a name that starts with ":" as pathspec magic.
    asked = {f"./{rules.prefix}{path}": path for path in paths if stays_inside(path)}
    if not asked or not (rules.files or rules.excludes):
        return set()
    with private_git(excludes=rules.excludes) as git:
        for name, text in rules.files.items():
            if not stays_inside(name):
                raise SealDamaged(f"The sealed ignore rules name {name!r}, which is outside the tree.")
            (git.cwd / name).parent.mkdir(parents=True, exist_ok=True)
            (git.cwd / name).write_bytes(os.fsencode(text))
        matched = git.records("check-ignore", "--no-index", "--stdin", "-z", stdin=listed(asked), ok=(0, 1))
    return {asked[name] for name in matched}


def compiled(rules: IgnoreRules, *, sent: Container[str], unsaid: Sequence[str]) -> list[dict[str, Any]]:
    """The value of `portable.ignore.Ignored`. From a file that stays home, no line names an `unsaid` path."""
    sources = []
    by_depth = sorted(rules.files.items(), key=lambda item: item[0].count("/"))
    for name, text in (("", rules.excludes), *by_depth):
        own = name.removesuffix(".gitignore")
        if name and own.startswith(rules.prefix):
            place = {"folder": own.removeprefix(rules.prefix), "prefix": ""}
        elif rules.prefix.startswith(own):
            place = {"folder": "", "prefix": rules.prefix.removeprefix(own)}
        else:
            continue
        is_known = not place["prefix"] and name.removeprefix(rules.prefix) in sent
        kept = []
        for line, rule in _rules(text):
            named = Ignored([{**place, "rules": [(True, rule[1])]}])
            if is_known or line.startswith("*.") or not any(path in named for path in unsaid):
                kept.append(rule)
        sources += [{**place, "rules": kept}] if kept else []
    return sources


def _rules(text: str) -> Iterator[tuple[str, tuple[bool, str]]]:
    """pathspec lets a rule cover all beneath a folder, where git asks of each name on the way down."""
    for line in text.removeprefix("\ufeff").splitlines():
        with swallow(SpikeError):  # git too passes over a line that it cannot read
            for wanted, expression in ignore_lines([line]).value["rules"]:
                yield line, (wanted, expression.replace("(?P<ps_d>/)", r"/\Z"))
