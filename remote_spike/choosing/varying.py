"""Calls that differ from those of the tests in one value. The same calls always give the same variations."""

from __future__ import annotations

import ast
import contextlib
import itertools
import random
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

_TOKEN = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)
_MOST_BORROWED = 6


class Call(NamedTuple):
    source: str
    names: Mapping[str, str]  # where each is imported from


def varied(groups: Sequence[Sequence[Call]], hints: Sequence[object], most: int) -> list[Call]:
    """The calls, then variations of them, in equal shares for each group. `hints` are the patches' values."""
    found = {call.source: call for group in groups for call in group}
    chance, trees = random.Random(0), {source: ast.parse(source) for source in found}
    others: dict[tuple[str, object], list[ast.expr]] = {}
    for tree in trees.values():
        for place, node in _arguments(tree):
            others.setdefault(place, []).append(node)
    for call in _in_turn(
        _in_turn(_variations(call, trees[call.source], others, hints, chance) for call in group)
        for group in groups
    ):
        if len(found) >= most:
            break
        found.setdefault(call.source, call)
    return list(found.values())


def _in_turn(sources: Iterable[Iterable[Call]]) -> Iterator[Call]:
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*sources)))


def _arguments(tree: ast.AST) -> Iterator[tuple[tuple[str, object], ast.expr]]:
    """Each plain argument, with the name of its function and its position or keyword."""
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
        for key, node in (*enumerate(call.args), *((each.arg, each.value) for each in call.keywords)):
            if not any(isinstance(each, ast.Name) for each in ast.walk(node)):
                yield (name, key), node


def _variations(
    call: Call,
    tree: ast.AST,
    others: Mapping[tuple[str, object], list[ast.expr]],
    hints: Sequence[object],
    chance: random.Random,
) -> Iterator[Call]:
    source, edits = call.source.encode(), list[tuple[int, int | None, str]]()
    for node, value in _literals(tree):
        edits += [(node.col_offset, node.end_col_offset, repr(new)) for new in _like(value, hints)]
    for place, node in _arguments(tree):
        borrowed = chance.sample(others[place], min(len(others[place]), _MOST_BORROWED))
        edits += [(node.col_offset, node.end_col_offset, ast.unparse(each)) for each in borrowed]
    for node in (node for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args):
        name, end = (
            getattr(node.func, "attr", None) or getattr(node.func, "id", ""),
            (node.end_col_offset or 1) - 1,
        )
        given = {each.arg for each in node.keywords}
        for (function, key), values in others.items():  # an option that only other tests use
            if function == name and isinstance(key, str) and key not in given:
                edits.append((end, end, f", {key}={ast.unparse(chance.choice(values))}"))
    chance.shuffle(edits)
    for start, stop, text in edits:
        yield Call((source[:start] + text.encode() + source[stop:]).decode(), call.names)


def _literals(node: ast.AST) -> Iterator[tuple[ast.expr, Any]]:
    """Each literal, and those inside it. A negative number is one."""
    if isinstance(node, ast.Constant | ast.UnaryOp | ast.List | ast.Tuple | ast.Dict):
        with contextlib.suppress(ValueError, TypeError):  # it holds an object, so only its items are varied
            yield node, ast.literal_eval(node)
    for child in () if isinstance(node, ast.UnaryOp) else ast.iter_child_nodes(node):
        yield from _literals(child)


def _like(value: Any, hints: Sequence[Any]) -> Iterable[object]:
    """Values of the same type, since right patches may differ on what a function was not meant to take."""
    match value:
        case bool():
            return [not value]
        case int():
            nines = 10 ** len(str(value)) - 1
            edges = [hint + step for hint in hints if type(hint) is int for step in (-1, 0, 1)]
            return [0, 1, -1, value - 1, value + 1, -value, 2 * value, 10 * value, value // 2, nines, *edges]
        case float():
            return [0.0, -value, 2 * value, 10 * value, value / 10, value + 0.5, value - 1, round(value, 0)]
        case str():
            return _texts(value, [hint for hint in hints if isinstance(hint, str)])
        case bytes():
            return [text.encode("latin-1", "replace") for text in _texts(value.decode("latin-1"), [])]
        case list() | tuple():
            return [value[:0], value[:1], value[1:], value[:-1], value[::-1], value * 2, value[:1] * 2]
        case dict():
            items = list(value.items())
            return [{}, dict(items[1:]), dict(items[:-1]), dict(items[::-1])]
    return []


def _texts(text: str, hints: Sequence[str]) -> Iterator[str]:
    yield from ("", text * 2, f"{text} {text}", text.upper(), text.lower(), text.title(), text[1:], text[:-1])
    for extra in (" ", "\n", "\xa0", "é", "-", *hints):
        yield from (extra + text, text + extra)
    tokens = _TOKEN.findall(text)
    for at, token in enumerate(tokens):
        if token.isdecimal() and len(token) < 20:
            news = ["0", str(int(token) + 1), f"0{token}", f"{token}0"]
        else:
            news = (
                [token.swapcase(), f"{token}é", f"ж{token}", "1"]
                if token.isalpha()
                else [f"{token} ", *hints]
            )
        again = token + "".join(tokens[max(at - 1, 0) : at + 1])  # as `a-b` becomes `a-b-b`
        for new in ("", token * 2, again, *news):
            yield "".join([*tokens[:at], new, *tokens[at + 1 :]])
