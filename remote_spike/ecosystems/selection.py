"""Take a runner's call apart: the words that choose tests, and those that say how to run any."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from remote_spike.ecosystems.base import Project, Words
from remote_spike.ecosystems.syntax.shell import Call
from remote_spike.portable.paths import basename

_NAMES_A_PACKAGE = ("--with", "--from", "--package", "-p", "--group", "--extra", "-v", "which", "cd")
_RUNS_NOTHING = ("install", "add", "grep", "rg", "cat", "ls", "[")
_LONGEST_LIST = 60_000  # characters; Linux takes twice that in one `sh -c`

_Matches = Callable[[str, str], bool]  # given a chosen word and a file


@dataclass(frozen=True)
class Options:
    """A runner's options, as words with spaces between them."""

    filters: str = ""  # these choose tests by their value
    switches: str = ""  # these choose tests, and take no value
    valued: str = ""  # others whose value could be taken for a test


@dataclass(frozen=True)
class Selection:
    call: Call
    kept: Words
    chosen: Words  # files, folders, modules or patterns
    filtered: bool

    def some(self, files: Sequence[str]) -> Words:
        """The call's words, with these files in place of what it chose."""
        return (*self.kept, *seen_from(self.call, files))

    def covers(self, files: Iterable[str], matches: _Matches | None = None) -> frozenset[str]:
        """Those that the call runs in full. Unless `matches` is given, a chosen word is a path."""
        if self.filtered:
            return frozenset()
        matches = matches or (lambda word, file: holds(self.call.path(word), file))
        return frozenset(f for f in files if not self.chosen or any(matches(w, f) for w in self.chosen))


def after(call: Call, *programs: str) -> int:
    """Where the arguments of one of these programs begin, or 0 if the call does not run one."""
    for at, word in enumerate(call.words):
        if word in _RUNS_NOTHING or call.only_mentions:
            break
        name = basename(word).partition("@")[0].removesuffix(".js").removesuffix(".mjs")
        if name in programs and not (at and call.words[at - 1] in _NAMES_A_PACKAGE):
            return at + 1
    return 0


def select(
    call: Call, start: int, options: Options, names_tests: Callable[[str], bool], *, keep_words: bool = False
) -> Selection:
    """`names_tests` settles whether a word that follows an unknown option is that option's value.

    With `keep_words`, words that are no options stay, as a build tool's tasks must.
    """
    filters, valued = options.filters.split(), options.valued.split()
    kept, chosen, filtered, is_open = list(call.words[:start]), [], False, False

    def is_value(word: str, option: str) -> bool:
        return option in valued or not (names_tests(word) or _is_passed_in(word, option))

    rest = iter(call.words[start:])
    for word in rest:
        name, equals, value = word.partition("=")
        is_joined = name not in (*filters, *valued) and word[:2] in filters  # as in -kname
        if name in filters or is_joined:
            pair = [word] if equals or is_joined else [word, next(rest, "")]
            value = word[2:] if is_joined else value if equals else pair[1]
            if excluded := _kept_out(value):
                kept += [*pair[:-1], pair[-1].removesuffix(value) + excluded]
            filtered |= excluded != value
        elif name in options.switches.split():
            filtered = True
        elif word.startswith("-") or keep_words or (is_open and is_value(word, kept[-1])):
            kept.append(word)
        else:
            chosen.append(word)
        is_open = kept[-1:] == [word] and word.startswith("-") and word != "--" and not equals
    return Selection(call, tuple(kept), tuple(chosen), filtered)


def _kept_out(expression: str) -> str:
    """What a filter keeps out stays out: of `not slow and add`, that is `not slow`."""
    terms, depth = [""], 0
    for piece in re.split(r"([()]|\s+and\s+)", expression):
        depth += (piece == "(") - (piece == ")")
        if piece.strip() == "and" and not depth:
            terms.append("")
        else:
            terms[-1] += piece
    kept = [term for term in terms if re.match(r"\s*not[ (]", term)]
    return expression if kept == terms else " and ".join(kept)


def _is_passed_in(word: str, option: str) -> bool:
    """A variable that is likelier to hold tests than the value of `option`, as in `-q $TESTS`."""
    return word.startswith(("$", "{posargs")) and (len(option) <= 3 or word in ("$", "$@", "$*"))


def tests_under(folder: str, project: Project, suffixes: Collection[str]) -> list[str]:
    """The files that have a test's name, or lie among tests, and are no fixtures."""
    start, ends, names = folder and folder + "/", tuple(f".{each}" for each in suffixes), project.names
    found = (path for path in project.files if path.endswith(ends) and path.startswith(start))
    return [p for p in found if (names.has_test_name(p) or names.test_folder(p)) and not names.is_fixture(p)]


def holds(path: str, file: str) -> bool:
    """Whether `path` is this file, a folder above it or a wildcard for it."""
    is_match = "*" in path and fnmatchcase(file, path.replace("**/", "*"))
    is_as_deep = "**" in path or path.count("/") == file.count("/")
    return path in ("", file) or file.startswith(path + "/") or (is_match and is_as_deep)


def seen_from(call: Call, files: Sequence[str]) -> Words:
    """The files as the call must spell them, or none if they are too many for one command."""
    spelled = (posixpath.relpath("/" + file, "/" + call.folder) for file in files)
    words = tuple(f"./{word}" if word.startswith("-") else word for word in spelled)
    return words if sum(map(len, words)) < _LONGEST_LIST else ()
