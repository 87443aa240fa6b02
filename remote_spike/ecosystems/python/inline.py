"""Doctests, and tests inside a Python file that a command names."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from remote_spike.ecosystems.base import Inline, Project
from remote_spike.ecosystems.python.commands import pytest_setting
from remote_spike.ecosystems.syntax.source import parse_python, tokens
from remote_spike.portable.paths import basename, extension

_LOADS = re.compile(r"\b(?:testmod|testfile|DocTestSuite|DocFileSuite)\(")
_EXAMPLE = re.compile(r"(?m)^[ \t]*>>> (.*(?:\n[ \t]*(?!>>>|\"\"\"|'''|```)\S.*)*)")


def inline_tests(path: str, read: Callable[[], str], project: Project) -> Iterator[Inline]:
    if (kind := extension(path)) == "py":
        if ">>>" in (text := read()) and _doctests_run(path, project):
            yield from _doctests(text, is_python=True)
        if path in project.named:
            yield from _python_tests(text)
    elif kind in ("md", "rst", "txt") and _doctests_run(path, project):  # unread otherwise: it may be huge
        yield from _doctests(read(), is_python=False)


def _doctests_run(path: str, project: Project) -> bool:
    flag = "--doctest-modules" if path.endswith(".py") else "--doctest-glob"
    for call in project.calls:
        given = [call.path(word.partition("::")[0]) for word in call.words if not word.startswith("-")]
        if call.runs("doctest", "xdoctest") or any(word.startswith(flag) for word in call.words):
            settings = set(map(call.path, call.values("-c", "--config-file", "--rootdir")))
            given = [name for name in given if name not in settings and _exists(name, project)]
            given = given or list(map(call.path, pytest_setting(call, "testpaths", project))) or [call.folder]
            if any(not name or (path + "/").startswith(name + "/") for name in given):
                return True
    # A test or a script can load them too.
    module = basename(path.removesuffix("/__init__.py")).removesuffix(".py")
    return any(loader == path or module in text for loader, text in _loaders(project).items())


@lru_cache(maxsize=1)
def _loaders(project: Project) -> dict[str, str]:
    """The text of each test or script that loads doctests."""
    tests = {path for path in project.files if path.endswith(".py") and project.names.has_test_name(path)}
    return {path: text for path in project.named | tests if _LOADS.search(text := project.text(path))}


def _exists(name: str, project: Project) -> bool:
    return not name or name in project.files or any(path.startswith(name + "/") for path in project.files)


def _doctests(text: str, *, is_python: bool) -> Iterator[Inline]:
    tree = parse_python(text) if is_python else None
    owners = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
    docstrings = [ast.get_docstring(n) for n in ast.walk(tree) if isinstance(n, owners)] if tree else [text]
    for docstring in docstrings:
        for example in _EXAMPLE.findall(docstring or ""):
            bound = re.match(r"(?:def |class |.*\bas )(\w+)|(\w+) *=(?!=)", example)
            name = bound[1] or bound[2] if bound else ""
            lines = [line.strip() for line in example.splitlines()]
            yield Inline(f">>> {lines[0]}", "\n".join([tokens(lines[0]), *lines[1:]]), name)


def _python_tests(text: str) -> Iterator[Inline]:
    tree = parse_python(text)
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
            yield Inline(node.name, ast.dump(node))
