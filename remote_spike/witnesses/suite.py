"""The suites that guard a spike with no regression_cmd, found by its falsifier and by the project's files."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

from remote_spike.ecosystems.base import Ecosystem, OwnTests, Project, Suite, Words
from remote_spike.ecosystems.registry import ECOSYSTEMS
from remote_spike.ecosystems.syntax.shell import Call, split
from remote_spike.ecosystems.syntax.shell_tokens import unquoted
from remote_spike.model.seal import Seal
from remote_spike.portable.changes import Read
from remote_spike.portable.paths import basename
from remote_spike.witnesses.commands import Commands

_WORD = r"""(?:\\[^\n]|"(?:\\.|[^"\\])*"|'[^']*'|\$\([^()]*\)|`[^`]*`|[^\s;&|<>()\\"'`])+"""
_PIECE = re.compile(rf"\\\n|#.*|(?:\d?[<>]+&?|&>+)[ \t]*{_WORD}|(?P<word>{_WORD})|(?P<end>[;&|()\n])")
_DOCUMENT = re.compile(r"""(?ms)((?<!<)<<-?[ \t]*['"\\]?(\w+)[^\n]*\n)(.*?^\t*\2$)""")
_MARK = "the-call-stands-here"
_KEYWORDS = ("if", "then", "else", "do", "while", "until", "!", "{")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_NAMED_BY_FOLDER = ("__init__", "index", "mod", "lib", "main")


@dataclass(frozen=True)
class FoundSuite:
    """A suite's commands keep the falsifier's launcher, variables and folder."""

    suite: Suite
    call: Call  # the falsifier's own
    spell: Callable[[Words], str]
    project: Project
    ecosystem: Ecosystem
    declared: OwnTests | None = None  # how the project gives it, if the falsifier does not lead to it

    @property
    def adds_nothing(self) -> bool:
        """Whether the falsifier runs all of it, going by its words."""
        if self.declared:
            return _plain(self.call) in {_plain(call) for call in self.project.calls if not call.scripted}
        return self.suite.adds_nothing_to(self.call)

    def adds_nothing_beyond(self, tests: Iterable[str]) -> bool:
        """The same, if the falsifier's ids bear it out: an option's value may pass for a folder."""
        is_same = self.adds_nothing if self.declared else self.suite.whole == self.call.words
        return is_same or (self.adds_nothing and set(self.suite.files) <= set(self.files_of(tests)))

    @property
    def command(self) -> str:
        return self.spell(self.suite.whole)

    def command_for(self, files: Sequence[str]) -> str:
        return self.spell(self.suite.some(files))

    def files_of(self, tests: Iterable[str]) -> list[str]:
        known = set(self.suite.files)
        return [file for file in dict.fromkeys(map(self.suite.file_of, tests)) if file in known]


def find(seal: Seal, read: Read) -> FoundSuite | None:
    """The suite of the falsifier's first runner that we know, whatever the spike says of regression."""
    return next(_of_falsifier(seal.spike.falsify_cmd, _project(seal, read)), None)


def guards(seal: Seal, read: Read) -> list[FoundSuite]:
    """Those of the falsifier's runners, then the project's own, best first, unless the spike names one."""
    if seal.spike.regression_cmd or not seal.spike.default_suite:
        return []
    project = _project(seal, read)
    found = list(_of_falsifier(seal.spike.falsify_cmd, project))
    folders = dict.fromkeys([*(call.folder for call in project.calls if call.folder), ""])
    declared = [
        (own, each) for folder in folders for each in ECOSYSTEMS for own in each.own_tests(folder, project)
    ]
    for own, ecosystem in sorted(declared, key=lambda pair: pair[0].rank):
        command = f"cd {shlex.quote(own.folder)} && {own.command}" if own.folder else own.command
        if all(each.command != command for each in found):
            found.append(_declared(command, own, ecosystem, project))
    return found


def _project(seal: Seal, read: Read) -> Commands:
    """From the falsifier and the sealed files alone, so that nothing here can lead to a held-out test."""
    alone = replace(
        seal.spike, regression_cmd=None, holdout_cmd=None, measure_cmd=None, build_cmd=None, service_cmd=None
    )
    return Commands(replace(seal, spike=alone) if alone != seal.spike else seal, read)


def _of_falsifier(command: str, project: Project) -> Iterator[FoundSuite]:
    """One for each runner and folder. A runner that a typed call leads to has that call's suite."""
    seen: list[FoundSuite] = []
    for is_typed, calls in ((True, _typed(command, project)), (False, _reached(project.calls))):
        for call, spell in calls:
            if not (found := _with_suite(call, spell, project)):
                continue
            is_behind = not is_typed and any(
                each.suite.files == found.suite.files and each.ecosystem is found.ecosystem for each in seen
            )
            if not is_behind and all(
                (each.suite.whole, each.call.folder) != (found.suite.whole, call.folder) for each in seen
            ):
                seen.append(found)
                yield found


def _with_suite(call: Call, spell: Callable[[Words], str], project: Project) -> FoundSuite | None:
    suites = ((each.suite_cmd(call, project), each) for each in ECOSYSTEMS)
    return next((FoundSuite(suite, call, spell, project, each) for suite, each in suites if suite), None)


def _declared(command: str, own: OwnTests, ecosystem: Ecosystem, project: Project) -> FoundSuite:
    """It runs as the project gives it. If it is a runner that we know, it can also be run file by file."""
    *_, (call, spell) = _typed(command, project)
    known = _with_suite(call, spell, project)
    suite = replace(known.suite, whole=call.words, covered=()) if known else Suite(call.words)
    return FoundSuite(suite, call, spell, project, ecosystem, own)


def _plain(call: Call) -> tuple[str, ...]:
    """The same for `npm test` and `npm run -s test`."""
    return (call.folder, *(word for word in call.words if word not in ("run", "-s", "--silent")))


def nearest_first(files: Iterable[str], changed: Sequence[str], project: Project) -> list[str]:
    """Test files named after a changed file, then those that mention one, then those close to one."""
    stems = {_stem(path) for path in changed[:50]}
    mention = re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join(map(re.escape, filter(None, stems)))})(?![a-z0-9])")

    def distance(file: str) -> tuple[bool, bool, int]:
        shared = (
            len(posixpath.commonprefix([file.split("/")[:-1], path.split("/")])) for path in changed[:50]
        )
        return (
            not mention.search(basename(file)),
            not mention.search(project.text(file)),
            -max(shared, default=0),
        )

    return sorted(files, key=distance)


def _stem(path: str) -> str:
    stem = basename(path).partition(".")[0]
    return basename(posixpath.dirname(path)) or stem if stem in _NAMED_BY_FOLDER else stem


def _typed(command: str, project: Project) -> Iterator[tuple[Call, Callable[[Words], str]]]:
    """Each call in the command itself. Its words keep their spelling, and what leads up to it stays.

    But an earlier check is left out, since it may be what is red, and an earlier build makes all targets.

    `split` cannot serve here, since it keeps neither the spelling nor the place of a word.
    """
    code = _DOCUMENT.sub(lambda document: document[1] + " " * len(document[3]), command)
    words: list[re.Match[str]] = []
    depth, lead, done = 0, "", 0
    for piece in _PIECE.finditer(code + "\n"):
        if piece["word"]:
            words.append(piece)
        elif piece["end"]:
            if words:
                # What follows judges the falsifier's own result, unless it has a bracket or a block to close.
                is_within = depth or any(word in _KEYWORDS for word in code[: words[0].end()].split())
                lead += command[done : words[0].start()]
                call, spell = _in_place(lead, words, command[piece.start() :] if is_within else "")
                yield call, spell
                lead, done = (
                    lead + _in_the_lead(call, command[words[0].start() : words[-1].end()], project),
                    words[-1].end(),
                )
            words, depth = [], depth + (piece["end"] == "(") - (piece["end"] == ")")


def _in_the_lead(call: Call, text: str, project: Project) -> str:
    is_check = call.runs(*(program for each in ECOSYSTEMS for program in each.examiners if program != "tsc"))
    if (is_check or _with_suite(call, _spelled, project)) and call.words[0] not in _KEYWORDS:
        return ":"
    widened = (words for each in ECOSYSTEMS if (words := each.widen(call)) != call.words)
    return next(map(_spelled, widened), text)


def _in_place(before: str, words: list[re.Match[str]], rest: str) -> tuple[Call, Callable[[Words], str]]:
    typed = [(unquoted(word[0]), word[0]) for word in words]
    spelling = dict(typed)
    folder = next((call.folder for call in split(f"{before}{_MARK} {rest}") if call.words == (_MARK,)), "")

    def spell(chosen: Words) -> str:
        return before + " ".join(spelling.get(word) or shlex.quote(word) for word in chosen) + rest

    return Call(tuple(plain for plain, _ in typed), folder), spell


def _reached(calls: Sequence[Call]) -> Iterator[tuple[Call, Callable[[Words], str]]]:
    """Each call that is reached through a script or a recipe, with the variables that were set on the way."""
    exported: list[str] = []
    for call in calls:
        words = tuple(word for word in call.words if word not in (*_KEYWORDS, "exec", "export"))
        lead = f"cd {shlex.quote(call.folder)} && " if call.folder else ""
        lead = f"export {_spelled(exported)}; {lead}" if exported else lead
        if words and words[0] != ":":  # mere words, such as those of a here-document
            yield replace(call, words=words), partial(_spelled, lead=lead)
        exported += takewhile(_ASSIGNMENT.match, words)


def _spelled(words: Iterable[str], lead: str = "") -> str:
    def spell(word: str) -> str:
        name = assigned[0] if (assigned := _ASSIGNMENT.match(word)) else ""
        value = word[len(name) :]
        has_variable = re.search(r"\$\{?\w", value) and not re.search(r'["`\\]', value)
        return name + (f'"{value}"' if has_variable else shlex.quote(value))

    return lead + " ".join(map(spell, words))
