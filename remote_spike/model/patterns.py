"""Paths as a spike file gives them: a literal file or folder, or a wildcard under gitignore rules."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable

from remote_spike.model.errors import SpikeError

_WILDCARDS = frozenset("*?[")


class Patterns:
    """An ordered list of patterns in which the last match decides, so `!path` takes a match back.

    `existing` are the tree's files: `app/[id].tsx` is literal if it is one of them, or a folder of one.
    """

    def __init__(self, patterns: Iterable[str], existing: Collection[str] = ()) -> None:
        self.literals: set[str] = set()
        self._rules: list[tuple[bool, Callable[[str], bool]]] = []
        for pattern in patterns:
            wanted = not pattern.startswith("!") or _exists(pattern, existing)
            text = pattern if wanted else pattern[1:]
            name = text.strip("/")
            if _WILDCARDS.isdisjoint(text) or _exists(name, existing):
                self._rules.append((wanted, _literal(name)))
                if wanted:
                    self.literals.add(name)
            else:
                self._rules.append((wanted, _wildcard(text)))

    def __bool__(self) -> bool:
        return bool(self._rules)

    def matches(self, path: str) -> bool:
        for wanted, rule in reversed(self._rules):
            if rule(path):
                return wanted
        return False

    def names(self, path: str) -> bool:
        """Whether this very file is spelled out, rather than covered by a folder or a wildcard."""
        return path in self.literals and self.matches(path)


def _exists(name: str, existing: Collection[str]) -> bool:
    folder = name + "/"
    return name in existing or any(path.startswith(folder) for path in existing)


def _literal(name: str) -> Callable[[str], bool]:
    folder = "" if name == "." else name + "/"
    return lambda path: path == name or path.startswith(folder)


def _wildcard(pattern: str) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines(["\\" + pattern if pattern.startswith("#") else pattern])
    except ValueError as error:
        raise SpikeError(
            "bad_pattern", f"{pattern!r} is not a valid pattern.", "Write it as you would in .gitignore."
        ) from error
    # A new file may be spelled exactly like the pattern, as `app/[id].tsx` is.
    return lambda path: path == pattern or spec.match_file(path)
