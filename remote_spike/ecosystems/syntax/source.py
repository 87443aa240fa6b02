"""Source text with its comments, or its strings too, blanked out. Every offset and line stays in place."""

from __future__ import annotations

import ast
import bisect
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from remote_spike.ecosystems.syntax.grammars import Node, parse
from remote_spike.model.debug import swallow

# `python` and `c` also stand for the languages that have no grammar here, by their style of comment.
Language = Literal["python", "c", "js", "ts", "tsx", "rust", "go", "shell"]
_NO_GRAMMAR = ("python", "c")
Kind = Literal["comment", "string", "text"]  # `text` is any other literal, or a part of a template

# An unclosed string ends with its line or file, so that no text is scanned twice.
_QUOTED = r'"(?:\\.|[^"\\\n])*+"?' + r"|'(?:\\.|[^'\\\n])*+'?"
_TRIPLE = r'"""(?:\\.|[^\\])*?(?:"""|\Z)' + r"|'''(?:\\.|[^\\])*?(?:'''|\Z)"
_HASH_STYLE = rf"(?s)(?P<comment>#[^\n]*)|{_TRIPLE}|{_QUOTED}"
_SLASH_STYLE = rf"(?s)(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))|{_QUOTED}|`(?:\\.|[^`\\])*+`?"
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("comment", "html_comment", "line_comment", "block_comment"), "comment"),
    **dict.fromkeys(("string", "template_string", "raw_string", "ansi_c_string"), "string"),
    **dict.fromkeys(("string_literal", "raw_string_literal", "interpreted_string_literal"), "string"),
    **dict.fromkeys(("char_literal", "rune_literal"), "string"),
    **dict.fromkeys(("regex", "jsx_text", "heredoc_body"), "text"),
}
_CODE_IN_STRINGS = ("template_substitution", "command_substitution")
_RUST_BRACKET = re.compile(r"(\\u\{\w+\})|[()\[\]{}]")
_BRACKET = re.compile(r"[(\[{]|[)\]}]")
_DEEPEST = 40


class Piece(NamedTuple):
    kind: Kind
    start: int
    end: int


class Lines:
    """Line numbers, from 1, for offsets into a text."""

    def __init__(self, text: str) -> None:
        self._rows = text.split("\n")
        self._ends = [match.start() for match in re.finditer("\n", text)]

    def at(self, offset: int) -> int:
        return bisect.bisect_left(self._ends, offset) + 1

    def text(self, line: int) -> str:
        return self._rows[line - 1]


def decode(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def pieces(text: str, language: Language) -> tuple[Piece, ...]:
    """Every comment and string, in order."""
    return _scan(text, language)[0]


def unparsed_line(text: str, language: Language) -> int | None:
    """The first line that the grammar does not know. From there on, `pieces` may be wrong."""
    offset = _scan(text, language)[1]
    return None if offset is None else text.count("\n", 0, min(offset, len(text) - 1)) + 1


@lru_cache(maxsize=8)
def _scan(text: str, language: Language) -> tuple[tuple[Piece, ...], int | None]:
    if language in _NO_GRAMMAR or not text:
        return _by_style(text, language), None
    prefix, source = _for_the_grammar(text, language)
    tree = parse(prefix + source, language, frozenset((*_KINDS, *_CODE_IN_STRINGS)))
    if tree is None:
        return _by_style(text, language), 0
    shift = len(prefix)
    found = sorted((a - shift, min(b - shift, len(text)), kind) for kind, a, b in _cut(tree.nodes))
    first_error = min((max(error.start - shift, 0) for error in tree.errors), default=None)
    return tuple(Piece(kind, start, end) for start, end, kind in found if start < end), first_error


def _for_the_grammar(text: str, language: Language) -> tuple[str, str]:
    """A prefix, and the text with every offset in place."""
    if language == "rust":
        # As one macro's argument it is mere tokens, which the grammar knows however new the syntax is.
        return "m!{", _RUST_BRACKET.sub(lambda bracket: bracket[1] or " ", text) + "\n}"
    if language in ("js", "ts", "tsx"):
        text = re.sub("[\u2028\u2029]", "\n", text)  # these end a line, and so a comment
    return "", text + "\n"


def _by_style(text: str, language: Language) -> tuple[Piece, ...]:
    matches = re.finditer(_HASH_STYLE if language in ("python", "shell") else _SLASH_STYLE, text)
    return tuple(Piece("comment" if match["comment"] else "string", *match.span()) for match in matches)


def _cut(nodes: list[Node]) -> Iterator[Piece]:
    """These nodes' pieces, less the code that stands within them."""
    waiting = nodes.copy()
    while waiting:
        node = waiting.pop()
        if node.kind not in _KINDS:
            waiting += node.children
        elif holes := [child for child in node.children if child.kind in _CODE_IN_STRINGS]:
            waiting += holes
            edges = [node.start, *(at for hole in holes for at in (hole.start, hole.end)), node.end]
            yield from (Piece("text", *span) for span in zip(edges[::2], edges[1::2], strict=True))
        else:
            yield Piece(_KINDS[node.kind], node.start, node.end)


def blanked(text: str, language: Language, *, strings: bool = False) -> str:
    parts, at = [], 0
    for kind, start, end in pieces(text, language):
        if kind == "comment" or strings:
            hidden = r"[^\n]" if kind == "comment" else r"[^\n\"'`]"
            parts += [text[at:start], re.sub(hidden, " ", text[start:end])]
            at = end
    return "".join(parts) + text[at:]


def closing(bare: str, start: int, *, shallow: bool = False) -> int:
    """The offset just past the bracket that closes the one at `start`, in text with its strings blanked.

    `shallow` stops where brackets nest absurdly, so that asking this of every block takes linear time.
    """
    depth = 0
    for match in _BRACKET.finditer(bare, start):
        depth += 1 if match[0] in "([{" else -1
        if depth <= 0 or (shallow and depth > _DEEPEST):
            return match.end()
    return len(bare)


def parse_python(text: str) -> ast.Module | None:
    """None for broken code, and for syntax that is newer than this interpreter."""
    with (
        swallow(SyntaxError, ValueError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        return ast.parse(text)
    return None


def tokens(code: str) -> str:
    """Code without its layout, or the trailing commas that a formatter adds."""
    found = re.findall(r'"(?:\\.|[^"\\])*+"|\w+|,(?!\s*[)\]}])|[^\s,]', code, re.DOTALL)
    return " ".join(found)
