"""A shell script as words and operators, as bash's grammar reads it."""

from __future__ import annotations

import contextlib
import re
import shlex
from collections.abc import Iterator
from typing import Literal, NamedTuple

from remote_spike.ecosystems.syntax.grammars import Node, parse
from remote_spike.portable.text import words

_PLAIN = re.compile(r"[\w ./:=@,+%*-]*", re.ASCII)
_OPERATOR = re.compile(r"[();<>|&]+-?|\$\(|`")
_SUBSTITUTIONS = words("command_substitution process_substitution")
_WHOLE = _SUBSTITUTIONS | words(
    "string raw_string ansi_c_string translated_string expansion arithmetic_expansion heredoc_body comment"
)
_DEEPEST = 50  # of substitutions within each other


class Token(NamedTuple):
    """`open` and `close` stand around a subshell or a substitution. A `document` is a here-document."""

    kind: Literal["word", "operator", "open", "close", "document"]
    text: str = ""  # of `open`: "(" for a subshell, "$(" for a substitution, '"$(' for one in quotes
    line: str = ""  # of a document: the line that opens it


def read(script: str) -> tuple[list[Token], list[range]]:
    """The tokens, and the parts that do not parse."""
    if _PLAIN.fullmatch(script):  # most commands are, and need not wait for a grammar
        return [Token("word", word) for word in script.split()], []
    tree = parse(script + "\n", "shell")
    if tree is None:
        return [], [range(len(script))]
    reader = _Reader(script + "\n")
    return list(reader.tokens(tree.nodes, 0)), tree.errors + reader.too_deep


class _Reader:
    def __init__(self, script: str) -> None:
        self._script = script
        self.too_deep: list[range] = []

    def tokens(self, nodes: list[Node], depth: int) -> Iterator[Token]:
        """Lines are parted here, as the grammar can run them together, with no error, after `a | b | c`."""
        word: list[str] = []
        at = nodes[0].start if nodes else 0
        for node in _leaves(nodes):
            text = self._script[node.start : node.end]
            start = node.end - len(text.lstrip())
            gap, at = self._script[at:start].replace("\\\n", ""), node.end
            apart = self._apart(node, text.strip(), depth)
            if word and (gap or apart is not None):
                yield Token("word", unquoted("".join(word)))
                word = []
            if "\n" in gap:
                yield Token("operator", ";")
            if apart is not None:
                yield from apart
            elif start < node.end:
                yield from self._substitutions(node, depth)
                word.append(text.lstrip())
        if word:
            yield Token("word", unquoted("".join(word)))

    def _apart(self, node: Node, text: str, depth: int) -> list[Token] | None:
        """The tokens of a node that is no part of a word."""
        if node.kind in ("comment", "heredoc_start", "heredoc_end"):
            return []
        if node.kind == "heredoc_body":
            before = self._script[max(node.start - 500, 0) : node.start].rstrip()
            return [*self._substitutions(node, depth), Token("document", text, before.rpartition("\n")[2])]
        if node.kind in ("open", "close"):
            return [Token("open" if node.kind == "open" else "close", text)]
        return [Token("operator", text)] if _OPERATOR.fullmatch(node.kind) else None

    def _substitutions(self, node: Node, depth: int) -> Iterator[Token]:
        for inner in _substitutions_in(node):
            if depth == _DEEPEST:
                self.too_deep.append(range(inner.start, inner.end))
                continue
            takes_output = self._script[inner.start] == ">"
            yield Token("open", "(" if takes_output else '"$(' if node.kind == "string" else "$(")
            yield from self.tokens(inner.children, depth + 1)
            yield Token("close")


def _leaves(nodes: list[Node]) -> Iterator[Node]:
    waiting = nodes[::-1]
    while waiting:
        node = waiting.pop()
        if node.kind in _WHOLE or not node.children:
            yield node
        elif node.kind == "subshell":
            first, last = node.children[0], node.children[-1]
            closing = last._replace(kind="close") if last.kind == ")" else last
            waiting += [closing, *node.children[-2:0:-1], first._replace(kind="open")]
        else:
            waiting += node.children[::-1]


def _substitutions_in(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        if (inner := waiting.pop()).kind in _SUBSTITUTIONS:
            yield inner
        else:
            waiting += inner.children[::-1]


def unquoted(word: str) -> str:
    if re.search(r"['\"\\]", word):
        with contextlib.suppress(ValueError):  # quotes that only bash pairs up, as in $'it\'s'
            return " ".join(shlex.split(word.replace("\\\n", "")))
    return word
