"""The project's own suite, found from the falsifier's runner. It guards a spike with no regression_cmd."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

from remote_spike.ecosystems.base import Project, Suite, Words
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

    @property
    def adds_nothing(self) -> bool:
        """Whether the falsifier runs all of it, going by its words."""
        return self.suite.adds_nothing_to(self.call)

    def adds_nothing_beyond(self, tests: Iterable[str]) -> bool:
        """The same, if the falsifier's ids bear it out: an option's value may pass for a folder."""
        is_same = self.suite.whole == self.call.words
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
    """None if the spike states a regression_cmd or opts out, or if no runner that we know is found."""
    spike = seal.spike
    if spike.regression_cmd or not spike.default_suite:
        return None
    # From the falsifier and the sealed files alone, so nothing here can lead to a held-out test.
    alone = replace(spike, holdout_cmd=None, build_cmd=None, service_cmd=None)
    project = Commands(replace(seal, spike=alone) if alone != spike else seal, read)
    for call, spell in (*_typed(spike.falsify_cmd), *_reached(project.calls)):
        for ecosystem in ECOSYSTEMS:
            if suite := ecosystem.suite_cmd(call, project):
                return FoundSuite(suite, call, spell, project)
    return None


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


def _typed(command: str) -> Iterator[tuple[Call, Callable[[Words], str]]]:
    """Each call in the command itself. Its words keep their spelling, and what leads up to it stays.

    `split` cannot serve here, since it keeps neither the spelling nor the place of a word.
    """
    code = _DOCUMENT.sub(lambda document: document[1] + " " * len(document[3]), command)
    words: list[re.Match[str]] = []
    depth = 0
    for piece in _PIECE.finditer(code + "\n"):
        if piece["word"]:
            words.append(piece)
        elif piece["end"]:
            if words:
                # What follows judges the falsifier's own result, unless it has a bracket or a block to close.
                is_within = depth or any(word in _KEYWORDS for word in code[: words[0].end()].split())
                yield _in_place(
                    command[: words[0].start()], words, command[piece.start() :] if is_within else ""
                )
            words, depth = [], depth + (piece["end"] == "(") - (piece["end"] == ")")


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
