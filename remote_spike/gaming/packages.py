"""What a patch did to the installed packages. One of the agent's choosing could forge a green."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from remote_spike.ecosystems.registry import NAMES
from remote_spike.gaming.signals import warning
from remote_spike.model.verdict import Finding, PackageChange
from remote_spike.portable.changes import Change, Read
from remote_spike.witnesses.dependencies import text
from remote_spike.witnesses.manifests import plain_name

Installed = Mapping[str, Sequence[str]]  # each package's versions

_URL = r"""(?:\w+\+)?\w+://[^\s"',)]+"""
# In a manifest, whatever takes a package from elsewhere than the usual index.
_ELSEWHERE = re.compile(
    rf"""{_URL}|\bgit@\S+|\b(?:file|link|portal|npm|github|gitlab|bitbucket):[^\s"',]+"""
    r"""|^\s*(?:-[iefr]|--(?:(?:extra-)?index-url|find-links|editable|requirement))[ =].*|^\s*\.{0,2}/\S+"""
    r"""|\b(?:path|git|github|registry|index)["']?\s*(?:=>?|:)\s*["'][^"']+|\s\.{1,2}/\S+"""
    r"""|":\s*"(?:\.{0,2}/[^"]+|[\w.-]+/[\w.-]+(?:#[^"]*)?)(?=")"""
)
# A lockfile has a URL for every package, so there only a new server counts. Donations go to any.
_SOURCE = re.compile(
    r"""(?:resolved|resolution|tarball|remote|source|registry|git|(?<!")url)"?[ :=]+["{]?"""
    r"""(?:\w+\+)?(\w+://[^/\s"]+|(?:file|link):[^\s"]+)"""
)


def compare(before: Installed, after: Installed) -> tuple[PackageChange, ...]:
    def versions(installed: Installed, name: str) -> str | None:
        return ", ".join(installed.get(name, ())) or None

    every = (PackageChange(n, versions(before, n), versions(after, n)) for n in sorted({*before, *after}))
    return tuple(each for each in every if each.before != each.after)


def warnings(changes: Sequence[Change], had: Installed, has: Installed, read: Read) -> Iterator[Finding]:
    """For each line of these files that brings in a package, or a source of packages."""
    every = [(change.path, text(change.before, read), text(change.after, read)) for change in changes]
    old = "\n".join(before for _, before, _ in every)
    known_sources = set(re.findall(r"""\w+://[^/\s"']+|(?:file|link):[^\s"]+""", old))
    declared = _words("\n".join(before for path, before, _ in every if not NAMES.is_lockfile(path)))
    # A name in a script or a description declares nothing, so it must have been installed too.
    added = set(map(plain_name, has)) - (declared & set(map(plain_name, had)))
    for path, before, after in every:
        old_lines, seen = {line.strip(" \t,") for line in before.splitlines()}, set[str]()
        for number, line in enumerate(after.splitlines(), 1):
            code = re.sub(r"(?:^|\s)#.*", "", line)
            if line.strip(" \t,") in old_lines:
                continue
            if NAMES.is_lockfile(path):
                found = set(_SOURCE.findall(code)) - known_sources
            else:
                found = {each for each in _ELSEWHERE.findall(code) if each not in before}
                found |= _words(code) & added
            if found - seen:
                seen |= found
                yield warning("new_dependency", path, number, line)


def _words(source: str) -> set[str]:
    """Whatever could be a package's name, outside comments."""
    code = re.sub(r"(?m)(?:^|\s)#.*", "", source)
    return set(map(plain_name, re.findall(r"@?\w[\w./-]*", code)))
