"""What a Python project says that it needs. Its setup.py is read, and never run."""

from __future__ import annotations

import ast
import configparser
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from remote_spike.ecosystems.proposal import Checkout, at, strings, table_at, toml_of
from remote_spike.ecosystems.syntax.source import parse_python
from remote_spike.model.debug import swallow
from remote_spike.portable.paths import within

_FOR_TESTS = re.compile(r"(?i)(?:unit-?|py)?test(?:s|ing)?")
_FOR_DEVELOPERS = re.compile(r"(?i)dev(?:el(?:op(?:ment)?)?)?")
# Its one group that matches says what the file is for.
_LISTS = re.compile(
    r"(?:requirements(?:[-_./](\w+))?|(\w+)[-_./]requirements)\.txt",
)
# Comments, options, paths and bare addresses are no requirements, and no errors.
_STARTS_WITH_NAME = re.compile(r"\s*\w[\w.-]*+(?![+:/])")
_FOR_ALL = ("", "base", "common", "main")
_OTHER_SOURCE = re.compile(r"(?m)^\s*(?:-[if]\b|--(?:(?:extra-)?index-url|find-links))|^[^#\n]*://")


@dataclass
class Listed:
    """A requirements file, with those that it includes."""

    needs: list[Requirement] = field(default_factory=list)
    has_hashes: bool = False
    has_other_sources: bool = False


@dataclass
class Declared:
    name: str
    installable: bool
    pyproject: dict[str, Any]
    dependencies: list[Requirement]
    # Of each kind, only those that the tests are likely to need.
    extras: dict[str, list[Requirement]]
    groups: dict[str, list[Requirement]]
    files: dict[str, Listed]
    for_tests: bool  # whether those are named for the tests, and not for development as a whole

    @property
    def needs(self) -> list[Requirement]:
        lists = (*self.extras.values(), *self.groups.values(), *(each.needs for each in self.files.values()))
        return self.others([*self.dependencies, *(need for needs in lists for need in needs)])

    def others(self, needs: Iterable[Requirement]) -> list[Requirement]:
        """Without the project itself, which a list may pin at some other release."""
        return [need for need in needs if name_of(need) != self.name]

    @property
    def has_other_sources(self) -> bool:
        """Whether a name alone would not fetch the right package, as with a private index."""
        tool = table_at(self.pyproject, "tool")
        places = (("uv", "index"), ("uv", "index-url"), ("uv", "extra-index-url"))
        named = any(at(tool, *place) for place in (*places, ("poetry", "source"), ("pdm", "source")))
        return named or any(each.has_other_sources for each in self.files.values())


def name_of(need: Requirement) -> str:
    return canonicalize_name(need.name)


def requirements(lines: Iterable[str]) -> list[Requirement]:
    found = []
    for line in filter(_STARTS_WITH_NAME.match, lines):
        with swallow(InvalidRequirement):
            found.append(Requirement(re.split(r"\s(?:#|--)", line)[0].strip()))
    return found


def read(checkout: Checkout) -> Declared:
    pyproject = toml_of(checkout.text("pyproject.toml"))
    script, config = setup_call(checkout), _setup_cfg(checkout)
    poetry = table_at(pyproject, "tool", "poetry")
    names = [at(pyproject, "project", "name"), poetry.get("name"), at(config, "metadata", "name")]
    dependencies = [
        at(pyproject, "project", "dependencies"),
        [
            name
            for name, how in table_at(poetry, "dependencies").items()
            if name != "python" and not at(how, "optional")
        ],
        at(config, "options", "install_requires"),
        script.get("install_requires"),
    ]
    extras = {
        **table_at(script, "extras_require"),
        **table_at(config, "options.extras_require"),
        **table_at(poetry, "extras"),
        **table_at(pyproject, "project", "optional-dependencies"),
    }
    groups = _groups(pyproject)
    if old := [*strings(script.get("tests_require")), *strings(at(config, "options", "tests_require"))]:
        groups["unittests"] = old
    lists = {
        path: match[1] or match[2] or ""
        for path in sorted(checkout.sent)
        if (match := _LISTS.fullmatch(path))
    }
    for_tests = any(map(_FOR_TESTS.fullmatch, (*extras, *groups, *lists.values())))
    wanted = (_FOR_TESTS if for_tests else _FOR_DEVELOPERS).fullmatch
    files = [path for path, use in lists.items() if use in _FOR_ALL or wanted(use)]
    unread = "pyproject.toml" in checkout.sent and not checkout.text("pyproject.toml") and not files
    builds = "setup.py" in checkout.sent or "build-system" in pyproject or unread
    return Declared(
        canonicalize_name(next(iter(strings([*names, script.get("name")])), "")),
        builds and poetry.get("package-mode") is not False,
        pyproject,
        _needs(dependencies),
        {name: _needs(value) for name, value in extras.items() if wanted(name)},
        {name: _needs(value) for name, value in groups.items() if wanted(name)},
        {path: _listed(checkout, path) for path in files},
        for_tests,
    )


def _needs(value: Any) -> list[Requirement]:
    return requirements(line for text in strings(value) for line in text.splitlines())


def _groups(pyproject: dict[str, Any]) -> dict[str, list[str]]:
    standard, tool = table_at(pyproject, "dependency-groups"), table_at(pyproject, "tool")

    def members(name: str, seen: set[str]) -> Iterator[str]:
        seen.add(name)
        for item in items if isinstance(items := standard.get(name), list) else ():
            if isinstance(item, str):
                yield item
            elif isinstance(other := at(item, "include-group"), str) and other not in seen:
                yield from members(other, seen)

    groups = {name: list(members(name, set())) for name in standard}
    for name, value in table_at(tool, "pdm", "dev-dependencies").items():
        groups.setdefault(name, []).extend(strings(value))
    for name, group in table_at(tool, "poetry", "group").items():
        groups.setdefault(name, []).extend(table_at(group, "dependencies"))
    old = [*table_at(tool, "poetry", "dev-dependencies"), *strings(at(tool, "uv", "dev-dependencies"))]
    groups.setdefault("dev", []).extend(old)
    return {name: lines for name, lines in groups.items() if lines}


def _listed(checkout: Checkout, path: str) -> Listed:
    listed, paths = Listed(), [path]
    for each in paths:
        text = checkout.text(each)
        listed.needs += requirements(text.replace("\\\n", " ").splitlines())
        listed.has_hashes |= "--hash" in text
        listed.has_other_sources |= bool(_OTHER_SOURCE.search(text))
        included = re.findall(r"(?m)^\s*(?:-r|--requirement)[ =]*(\S+)", text)
        paths += {within(posixpath.dirname(each), other) for other in included} - set(paths)
    return listed


def _setup_cfg(checkout: Checkout) -> dict[str, Any]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with swallow(configparser.Error):
        parser.read_string(checkout.text("setup.cfg"))
    return {name: dict(section) for name, section in parser.items()}


def setup_tree(checkout: Checkout) -> ast.Module:
    return parse_python(checkout.text("setup.py")) or ast.Module([], [])


def setup_call(checkout: Checkout) -> dict[str, Any]:
    """The arguments of `setup()`, as far as they are spelled out in the file."""
    tree = setup_tree(checkout)
    known: dict[str, Any] = {}
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                known[name] = value_of(node.value, known)
            case ast.Assign(targets=[ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=key))]):
                if isinstance(known.get(name), dict):
                    known[name] = {**known[name], key: value_of(node.value, known)}
    found: dict[str, Any] = {}
    for call in calls_of(tree, "setup"):
        found |= _keywords(call, known)
    return found


def calls_of(tree: ast.AST, name: str) -> Iterator[ast.Call]:
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called)) if called == name:
                yield node


def value_of(node: ast.expr | None, known: dict[str, Any]) -> Any:
    """Strings, flat lists of them and tables. What only running the file would tell is None."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Name(id=name):
            return known.get(name)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return list(dict.fromkeys(strings([value_of(item, known) for item in items])))
        case ast.Starred(value=inner):
            return value_of(inner, known)
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            sides = [
                side for side in (value_of(left, known), value_of(right, known)) if isinstance(side, list)
            ]
            return list(dict.fromkeys(strings(sides))) if sides else None
        case ast.Dict(keys=keys, values=values):
            pairs = ((value_of(k, known), value_of(v, known)) for k, v in zip(keys, values, strict=True))
            return {key: value for key, value in pairs if isinstance(key, str)}
        case ast.Call(func=ast.Name(id="dict")):
            return _keywords(node, known)
    return None


def _keywords(call: ast.Call, known: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for keyword in call.keywords:
        value = value_of(keyword.value, known)
        found |= {keyword.arg: value} if keyword.arg else table_at(value)
    return found
