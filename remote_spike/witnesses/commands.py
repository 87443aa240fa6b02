"""What the test commands run and name, followed through shells, scripts and runner configuration."""

from __future__ import annotations

import fnmatch
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, replace
from functools import cached_property
from itertools import pairwise

from remote_spike.ecosystems.base import Discovered, Inner
from remote_spike.ecosystems.registry import ECOSYSTEMS, NAMES, RUNNERS
from remote_spike.ecosystems.syntax.shell import Call, split, unread
from remote_spike.model.limits import KB, MB
from remote_spike.model.seal import Seal
from remote_spike.portable.changes import Entry, Read
from remote_spike.portable.names import has_checker_name
from remote_spike.portable.paths import basename, extension, parents, within
from remote_spike.portable.patterns import Matcher

_LONGEST_SCRIPT, _LONGEST_SEARCHED = 256 * KB, 16 * MB
_MOST_FOLLOWED = 200  # scripts and recipe lines, for each command of the spike file
_OWN_FOLDER = re.compile(r'\$\(dirname "?\$\{?(?:0|BASH_SOURCE[^)]*)\}?"?\)')
_EXAMINERS = [program for each in ECOSYSTEMS for program in each.examiners]
_COMPILED = {suffix for each in ECOSYSTEMS for suffix in each.compiled}
_TAKE_WILDCARDS = [program for runner in RUNNERS if runner.takes_wildcards for program in runner.programs]
_BEFORE_PROGRAM = re.compile(
    r"\w+=.*|-.*|\d\w*|if|then|else|do|until|while|[!{]|env|exec|nohup|setsid|timeout"
)
_COMPARES = ("grep", "diff", "cmp", "test", "[", "[[")
_JUDGES = re.compile(r"(?i)\bassert|\bexpect|\bfail(?:ed|ures?)?\b|\bmismatch")
_EXPECTED = re.compile(r"(?i)(?:expected|want(?:ed)?|gold(?:en)?)(?![a-z])")
_NO_INPUT = re.compile(
    r"-[ko]|--?(?:cov(?!-config)|source|include|omit|ignore|exclude|deselect|junit|out|log|result|html|basetemp"
    r"|collectCoverage|findRelated|report(?!er)|json-report|test-reporter-destination|test-coverage)[\w-]*"
)


class Commands:
    """This is the `Project` that ecosystems look at."""

    def __init__(self, seal: Seal, read: Read) -> None:
        self.names = NAMES
        self.files: Mapping[str, Entry] = seal.by_path
        self.allowed: Matcher = seal.patterns(seal.spike.allowed_paths)
        self._read = read
        self._followed: set[tuple[str, str]] = set()
        self.calls: list[Call] = []
        self.calls = list(self._calls_in(seal.spike.test_commands))
        self._support = list(self._calls_in(seal.spike.support_commands))

    def uses_other_runner(self, ecosystem: str) -> bool:
        others = (runner for each in ECOSYSTEMS if each.name != ecosystem for runner in each.runners)
        return any(call.runs(*runner.programs) for runner in others for call in self.calls)

    def text(self, path: str, longest: int = _LONGEST_SCRIPT) -> str:
        """A sealed script or settings file, or nothing."""
        entry = self.files.get(path)
        if entry is None or entry.kind == "link" or entry.size > longest:
            return ""
        return self._read(entry).decode("utf-8-sig", "replace")

    def _calls_in(self, commands: Iterable[str]) -> Iterator[Call]:
        for command in commands:
            self._most = len(self._followed) + _MOST_FOLLOWED
            yield from self._expand(command, "")

    def _expand(self, command: str, folder: str, scripted: bool = False) -> Iterator[Call]:
        if (command, folder) in self._followed:
            return
        if len(self._followed) > self._most or len(command) > _LONGEST_SCRIPT:
            yield unread(command, folder)
            return
        self._followed.add((command, folder))
        calls = [_as_witnessed(call) for call in split(command, folder, scripted=scripted)]
        last_comparison = max((at for at, call in enumerate(calls) if _compares(call)), default=-1)
        for at, call in enumerate(calls):
            call = replace(call, examined=at < last_comparison or call.words[0] in ("if", "!"))
            for moved in call.values("--prefix", "--cwd", "--directory", "--dir", "-C"):
                call = replace(call, folder=call.path(moved))
            for ecosystem in ECOSYSTEMS:
                call = ecosystem.complete(call, self)
            yield call
            for inner in (
                *self._shells(call),
                *(one for each in ECOSYSTEMS for one in each.expand(call, self)),
            ):
                yield from self._expand(inner.command, inner.folder, scripted or inner.scripted)

    def _shells(self, call: Call) -> Iterator[Inner]:
        for flag, word in pairwise(call.starting_at("sh", "bash", "zsh", "dash")):
            if re.fullmatch(r"-[a-z]*c", flag):
                yield Inner(word, call.folder)
        for path in map(call.path, call.words):
            text = self.text(path, _LONGEST_SEARCHED) if extension(path) in ("sh", "bash", "") else ""
            if text and (extension(path) or re.match(r"#!.*sh\b", text)):
                home = posixpath.relpath("/" + posixpath.dirname(path), "/" + call.folder)
                yield Inner(home.join(_OWN_FOLDER.split(text)), call.folder, scripted=True)

    def nearest(self, folder: str, *names: str) -> list[str]:
        above = [*reversed(parents(folder + "/")), ""]
        return [f for f in above if any(within(f, name) in self.files for name in names)][:1]

    @cached_property
    def discovered(self) -> Discovered:
        found = [ecosystem.discover(self) for ecosystem in ECOSYSTEMS]
        return Discovered(
            *(set().union(*(getattr(each, key.name) for each in found)) for key in fields(Discovered))
        )

    @cached_property
    def named(self) -> set[str]:
        """Files that the commands name, sealed or yet to be written."""
        named = {path for call in self.calls for path in self._named_by(call)} | self.discovered.named
        return named | {path for call in self._support for path in self._run_by(call)}

    @cached_property
    def deciding(self) -> set[str]:
        """Sealed files whose own exit code may be the result, whether they are witnesses or not."""
        given = {call.path(word) for call in self.calls if not call.checked for word in call.words}
        return (given | self.discovered.deciding) & self.files.keys()

    @cached_property
    def sourced(self) -> set[str]:
        """Shell files that run inside the shell that reports the result."""
        return {
            call.path(word)
            for call in self.calls
            if call.words[0] in (".", "source")
            for word in call.words[1:2]
        }

    def looks_like_a_judge(self, path: str) -> bool:
        return has_checker_name(path) or _JUDGES.search(self.text(path)) is not None

    def _named_by(self, call: Call) -> Iterator[str]:
        if call.only_mentions:
            return
        subjects = call.runs(*_EXAMINERS)
        for word in _arguments(call):
            for path in self.files_for(call, word):
                is_subject = (subjects and NAMES.is_source(path)) or self._is_under_test(call, path)
                if call.unparsed or not is_subject:
                    yield path

    def _run_by(self, call: Call) -> Iterator[str]:
        """The scripts of a build or a service. The other files that it names are its input: the source."""
        program = next((word for word in call.words if not _BEFORE_PROGRAM.fullmatch(word)), "")
        scripts = [word for each in ECOSYSTEMS for word in each.scripts(call)]
        for word in () if call.only_mentions else (program, *scripts):
            for path in self.files_for(call, word):
                if path in self.files and not self._is_under_test(call, path):
                    yield path

    def _is_under_test(self, call: Call, path: str) -> bool:
        """A script that builds a program, or checks its output, is the witness. The program is not."""
        entry = self.files.get(path)
        if not call.scripted or has_checker_name(path):
            return False
        if entry and call.runs("grep") and not call.checked:  # searched for a text that the script spells out
            return not any("$" in word or re.fullmatch(r"-\w*f|--file.*", word) for word in call.words)
        if not NAMES.is_source(path) and not (entry and entry.kind == "exec"):
            return False
        is_product = path.startswith(("src/", "lib/")) or extension(path) in _COMPILED
        return call.checked or is_product or (call.examined and not self.looks_like_a_judge(path))

    def files_for(self, call: Call, word: str) -> Iterator[str]:
        path, sealed = call.path(word), self.files
        if path in sealed:
            yield path
        elif "*" in word:
            if call.runs(*_TAKE_WILDCARDS):
                pattern = (
                    path.replace("**/", "*") if "/" in word or not call.runs("unittest") else "*/" + word
                )
                depth = None if "**" in word or "/" not in word else path.count("/")
                yield from (p for p in fnmatch.filter(sealed, pattern) if depth in (None, p.count("/")))
        elif re.fullmatch(r"[\w./@+-]+\.[A-Za-z]\w{0,5}", path) and not path.startswith(("/", "../")):
            yield path
        yield from (other for each in ECOSYSTEMS for other in each.spellings(call, path) if other in sealed)


def _as_witnessed(call: Call) -> Call:
    """`"$(…)"` mostly shows what is under test, as in `[ "$(cat VERSION)" = 2 ]`. Keep only what judges."""
    if not call.quoted:
        return call
    judges = [word for word in call.words if has_checker_name(word) or _EXPECTED.match(basename(word))]
    return replace(call, words=(":", *judges, *call.values("-f")), scripted=False)


def _compares(call: Call) -> bool:
    return next((word for word in call.words if word not in ("if", "!", "then", "do")), "") in _COMPARES


def _arguments(call: Call) -> Iterator[str]:
    """Every word that could be a file: bare, after `--option=` or `VARIABLE=`, or before `::test`."""
    for previous, word in zip(("", *call.words), call.words, strict=False):
        option, equals, value = word.partition("::")[0].partition("=")
        # A bare `--cov` takes no value, so the test to run may follow it.
        if _NO_INPUT.fullmatch(option) or (_NO_INPUT.fullmatch(previous) and previous != "--cov"):
            continue
        if option == "NODE_OPTIONS":
            yield from re.split(r"[ =]", value)
        elif equals:
            yield from value.split(",")
        elif basename(option):
            yield option.removeprefix("@")
