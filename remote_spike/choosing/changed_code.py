"""What patches change in Python source, which says which calls are worth varying, and with what."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from remote_spike.ecosystems.syntax.source import decode, parse_python
from remote_spike.portable.changes import Change, Entry, Read

_LARGEST_SOURCE = 2**20
_MOST_HINTS, _LONGEST_HINT = 12, 8


@dataclass
class ChangedCode:
    functions: dict[str, list[str]] = field(default_factory=dict)  # by file
    constants: list[str] = field(default_factory=list)  # of a module or a class
    hints: list[object] = field(default_factory=list)  # short texts and numbers in the new statements


def changed_code(changes: Iterable[Change], read: Read) -> ChangedCode:
    found = ChangedCode()
    for change in (change for change in changes if change.path.endswith(".py")):
        before, after = (_parsed(entry, read) for entry in (change.before, change.after))
        old, functions = set(map(ast.dump, _definitions(before))), found.functions.setdefault(change.path, [])
        known = {ast.dump(node) for node in ast.walk(before) if _is_simple(node)}
        for node in (node for node in _definitions(after) if ast.dump(node) not in old):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                functions.append(node.name)
            else:
                names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
                found.constants += [name.id for name in names if isinstance(name.ctx, ast.Store)]
            new = (each for each in ast.walk(node) if _is_simple(each) and ast.dump(each) not in known)
            found.hints += [value for each in new for value in _short_values(each)]
    found.hints = sorted(set(found.hints), key=lambda hint: (len(str(hint)), repr(hint)))[:_MOST_HINTS]
    return found


def _parsed(entry: Entry | None, read: Read) -> ast.Module:
    text = decode(read(entry)) if entry and entry.size <= _LARGEST_SOURCE else ""
    return parse_python(text) or ast.Module([], [])


def _definitions(node: ast.AST) -> Iterator[ast.AST]:
    """Functions, methods, and assignments outside them."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.Assign | ast.AnnAssign):
            yield child
        elif isinstance(child, ast.stmt):
            yield from _definitions(child)


def _is_simple(node: ast.AST) -> bool:
    return isinstance(node, ast.Compare | ast.Call | ast.BinOp)


def _short_values(node: ast.AST) -> Iterator[object]:
    for value in (each.value for each in ast.walk(node) if isinstance(each, ast.Constant)):
        if type(value) in (int, str) and 0 < len(str(value)) <= _LONGEST_HINT:
            yield value
