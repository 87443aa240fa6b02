"""The programs that a shell command would start, as far as reading it can tell."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from remote_spike.ecosystems.syntax.shell_tokens import Token, read
from remote_spike.ecosystems.syntax.source import Lines
from remote_spike.portable.paths import within
from remote_spike.portable.text import words

_HERE = re.compile(r"\$\{?PWD\}?|\$\((?:pwd|CURDIR)\)|`pwd`|<rootDir>")
_PASSES_ON = re.compile(r"tee|tail|head|cat|/dev/null")
_STRUCTURE = words("then else do { }")
_ANY_WORD = re.compile(r"[^\s\"'`\\;|&<>(){}\[\],]+")
_FEEDS_A_SHELL = re.compile(r"(?<![\w.-])(?:ba|z|da)?sh(?: +-\w*)* *(?:<<|$)")
_ONLY_PRINTS = re.compile(r"\s*cat *(?:1?>&2 *)?<<-? *[\w'\"]+ *(?:1?>&2)?")
_MOST_FOLDERS = 10  # that text which does not parse is taken to run in


@dataclass(frozen=True)
class Call:
    """One simple command. `folder` is where it runs, "" at the top."""

    words: tuple[str, ...]
    folder: str
    checked: bool = False  # its output goes to something else, which does the judging
    scripted: bool = False  # found in a script or a recipe, not in the spike file
    examined: bool = False  # its script goes on to compare something
    quoted: bool = False  # it stands within `"$(…)"`
    unparsed: bool = False  # mere words, from text that does not parse

    @property
    def only_mentions(self) -> bool:
        """Whether it writes or prints the names that it is given, and takes no orders from those files."""
        return self.words[0] in ("echo", "printf", "tee", "rm", "touch", "mkdir", "chmod")

    def path(self, word: str) -> str:
        return within(self.folder, word)

    def runs(self, *programs: str) -> bool:
        """Wrappers (`uv run`, `npx`, `timeout 5`) are endless, so a program may be any of the words."""
        return any(program in self._places for program in programs)

    def starting_at(self, *programs: str) -> tuple[str, ...]:
        places = [self._places[program] for program in programs if program in self._places]
        return self.words[min(places) :] if places else ()

    @cached_property
    def _places(self) -> dict[str, int]:
        """Where each program is first named. This is asked for every word, and a call can have thousands."""
        return {word.rpartition("/")[2]: index for index, word in reversed(list(enumerate(self.words)))}

    def values(self, *options: str) -> list[str]:
        """What is given to these options, as `-o value` or as `--option=value`."""
        spaced = [b for a, b in zip(self.words, self.words[1:], strict=False) if a in options]
        return spaced + [w.partition("=")[2] for w in self.words if "=" in w and w.split("=")[0] in options]


@dataclass
class _Shell:
    """A shell or a subshell, and the call that it is in the middle of."""

    folder: str
    scripted: bool
    captured: bool = False
    quoted: bool = False
    words: list[str] = field(default_factory=list)
    redirected: bool = False

    def finish(self) -> Iterator[Call]:
        if len(self.words) > 1 and self.words[-2] in ("cd", "pushd"):
            self.folder = within(self.folder, self.words[-1])
        elif self.words:
            checked = self.captured or self.redirected
            yield Call(tuple(self.words), self.folder, checked, self.scripted, quoted=self.quoted)
        self.words, self.redirected = [], False


def split(command: str, folder: str = "", *, scripted: bool = False) -> Iterator[Call]:
    """The calls in `command`, following `cd` and subshells. Files that are only written are left out."""
    script = _HERE.sub(".", command.replace("\r\n", "\n"))
    return _script_calls(script, _Shell(folder, scripted), in_document=False)


def unread(command: str, folder: str) -> Call:
    """For text that is not followed: its words alone, as for text that does not parse."""
    return Call((":", *dict.fromkeys(_ANY_WORD.findall(command))), folder, scripted=True, unparsed=True)


def _script_calls(script: str, shell: _Shell, *, in_document: bool) -> Iterator[Call]:
    folder, (tokens, errors) = shell.folder, read(script)
    calls = list(_calls(tokens, shell, in_document))
    yield from calls
    if errors:
        yield from _unparsed(script, errors, calls, folder)


def _calls(tokens: Sequence[Token], shell: _Shell, in_document: bool) -> Iterator[Call]:
    outer: list[_Shell] = []
    padded = [Token("operator"), *tokens, Token("operator")]
    for previous, token, following in zip(padded, tokens, padded[2:], strict=False):
        if token.kind == "word":
            is_written = previous.kind == "operator" and ">" in previous.text
            if not is_written and (shell.words or token.text not in _STRUCTURE):
                shell.words.append(token.text)
        elif token.kind == "operator":
            if token.text in (">", ">>", "&>", "|"):
                shell.redirected |= not _PASSES_ON.fullmatch(following.text) and previous.text != "2"
            if "<" not in token.text and ">" not in token.text:
                yield from shell.finish()
        elif token.kind == "open":
            outer.append(shell)
            quoted = shell.quoted or token.text == '"$('
            shell = _Shell(shell.folder, shell.scripted, shell.captured or token.text != "(", quoted)
        else:
            yield from shell.finish()
            if token.kind == "document":
                yield from _document(token, shell, in_document)
            elif outer:
                shell = outer.pop()
    for unfinished in (shell, *outer):
        yield from unfinished.finish()


def _document(token: Token, shell: _Shell, in_document: bool) -> Iterator[Call]:
    """A here-document is a script, a message, or some other program's input, which may name any file."""
    if _FEEDS_A_SHELL.search(token.line) and not in_document:
        yield from _script_calls(token.text, _Shell(shell.folder, shell.scripted), in_document=True)
    elif not _ONLY_PRINTS.fullmatch(token.line):
        for line in token.text.split("\n"):
            yield Call((":", *_ANY_WORD.findall(line)), shell.folder, shell.captured, shell.scripted)


def _unparsed(script: str, errors: Sequence[range], calls: Sequence[Call], folder: str) -> Iterator[Call]:
    """Every word of the lines that do not parse, and any name of a file that was lost on account of them."""
    lines, seen = Lines(script), {word for call in calls for word in call.words}
    numbers: list[int] = []
    for error in sorted(errors, key=lambda error: error.start):
        first = max(lines.at(error.start), numbers[-1] + 1 if numbers else 0)
        numbers += range(first, lines.at(max(error.start, error.stop - 1)) + 1)
    found = [_ANY_WORD.findall(lines.text(number)) for number in numbers]
    found.append([word for word in _ANY_WORD.findall(script) if word not in seen and re.search("[./]", word)])
    folders = list(dict.fromkeys([folder, *(call.folder for call in calls)]))[:_MOST_FOLDERS]
    for each in folders:
        yield from (Call((":", *names), each, scripted=True, unparsed=True) for names in found)
