"""Manifests by key: a new version is part of a patch, and a new test script is not."""

from __future__ import annotations

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from remote_spike.ecosystems.base import Sections
from remote_spike.ecosystems.proposal import at, table_at
from remote_spike.ecosystems.registry import SECTIONS
from remote_spike.portable.changes import Change, Entry, Read
from remote_spike.portable.paths import basename, extension
from remote_spike.portable.rules import Rules
from remote_spike.portable.scope import Part

Key = tuple[str, ...]
_LARGEST = 1024 * 1024


def parts(changes: Sequence[Change], rules: Rules, read: Read, run: Callable[[], str]) -> dict[str, Part]:
    """The weightiest change to each edited manifest, and the lockfiles that only repeat a new version.

    `run` gives the text of the test commands, and of the files that they name.
    """
    found: dict[str, Part] = {}
    bumps: list[tuple[str, str, str]] = []
    for change in filter(rules.is_manifest_edit, changes):
        sections = SECTIONS[basename(change.path)]
        try:
            old, new = _parsed(change.before, read), _parsed(change.after, read)
            idle = replace(sections, ordinary=(*sections.ordinary, *_of_idle_tools(sections, old, run())))
            changed = [_part(key, idle) for key in _differing(old, new, (), sections)]
        except (ValueError, RecursionError, configparser.Error):
            found[change.path] = Part("witness", "text that cannot be parsed")
            continue
        order = ("witness", "dependencies", "ordinary")
        found[change.path] = min(changed, key=lambda part: order.index(part.kind), default=Part("ordinary"))
        before, after = (
            table_at(each, sections.package) if sections.package else each for each in (old, new)
        )
        if before.get("version") != after.get("version"):
            bumps.append((str(before.get("name")), str(before.get("version")), str(after.get("version"))))
    lockfiles = (change for change in changes if bumps and rules.names.is_lockfile(change.path))
    return found | {c.path: Part("ordinary") for c in lockfiles if _only_repeats(c, bumps, read)}


def _of_idle_tools(sections: Sections, manifest: dict[str, Any], run: str) -> Iterator[str]:
    """The keys of the tools that no test command runs, be it as a runner's plug-in or through pre-commit."""
    said = f"{run} {[at(manifest, *key.split('/')) for key in sections.testing]}".lower()
    for tool, key in sections.tools.items():
        if not re.search(rf"(?<![a-z]){tool}(?![a-z])|pre.commit", said):
            yield key


def _parsed(entry: Entry | None, read: Read) -> dict[str, Any]:
    if entry is None or entry.size > _LARGEST:
        raise ValueError
    text, kind = read(entry).decode("utf-8-sig"), extension(entry.path)
    if kind == "cfg":
        parser = configparser.ConfigParser(interpolation=None, default_section="")
        # As pytest splits it, so that no section can hide behind a rare line break.
        parser.read_file(text.splitlines())
        return {name: dict(parser[name]) for name in parser.sections()}
    if kind == "mod":
        return _directives(text)
    document = tomllib.loads(text) if kind == "toml" else json.loads(text)
    if not isinstance(document, dict):
        raise ValueError
    return document


def _directives(module: str) -> dict[str, Any]:
    """The lines of a go.mod by their first words, with each block in brackets unfolded."""
    found: dict[str, list[str]] = {}
    for word, block, line in re.findall(r"(?m)^\s*(\w+)\s*(?:\(([^)]*)\)|(.*))", re.sub("//.*", "", module)):
        found.setdefault(word, []).extend(filter(None, map(str.strip, (block or line).splitlines())))
    return found


def _differing(old: object, new: object, key: Key, sections: Sections) -> Iterator[Key]:
    """None stands for a key that is absent."""
    if repr(old) == repr(new):
        return
    if not isinstance(old, dict | None) or not isinstance(new, dict | None):
        yield key
        return
    before, after = old or {}, new or {}
    inner = [
        found
        for name in {**before, **after}
        for found in _differing(before.get(name), after.get(name), (*key, name), sections)
    ]
    # An empty table may be a setting in itself, and so may the order of one.
    matters = old is None or new is None or bool(key and key[0] in sections.ordered)
    yield from inner or ([key] if matters else [])


def _part(key: Key, sections: Sections) -> Part:
    def is_under(patterns: Sequence[str]) -> bool:
        split = (pattern.split("/") for pattern in patterns)
        return any(len(key) >= len(names) and all(map(fnmatchcase, key, names)) for names in split)

    name = ".".join(key)
    if is_under(sections.ordinary):
        return Part("ordinary", name)
    return Part("dependencies" if is_under(sections.dependencies) else "witness", name)


def _only_repeats(change: Change, bumps: Sequence[tuple[str, str, str]], read: Read) -> bool:
    """A package manager copies a package's new version to its lockfile, on the line below its name."""
    if not change.before or not change.after or change.before.kind != change.after.kind:
        return False
    old, new = (read(entry).decode("utf-8", "replace").split("\n") for entry in (change.before, change.after))

    def is_bump(above: str, was: str, now: str) -> bool:
        return any(
            f'"{plain_name(name)}"' in plain_name(above) and was.replace(f'"{before}"', f'"{after}"') == now
            for name, before, after in bumps
        )

    rows = zip(["", *old], old, new, strict=False)
    return len(old) == len(new) and all(was == now or is_bump(above, was, now) for above, was, now in rows)


def plain_name(name: str) -> str:
    """A package's name, in the one spelling by which names are compared."""
    return re.sub(r"[-_.]+", "-", name.lower())
