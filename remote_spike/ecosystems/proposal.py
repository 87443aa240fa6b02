"""What `init` looks at in the user's checkout, and what an ecosystem proposes for the spike file."""

from __future__ import annotations

import os
import re
import shlex
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from remote_spike.ecosystems.syntax.shell import Call
from remote_spike.model.debug import swallow
from remote_spike.portable.paths import basename, parents, within
from remote_spike.portable.text import json_value

_VERSION = re.compile(r"\d+\.\d+(?:\.\d+)?")
_WRAPPERS = ("env", "exec", "time", "timeout", "nice", "xvfb-run")


class Tool(NamedTuple):
    """A program that both machines need."""

    probe: str  # a command that prints its version
    package: str  # on conda-forge
    version: str = ""  # as much of home's as the host's should share
    usual: bool = False  # hosts tend to have it, so host_tools does not list it: see `Wish`
    installer: str = ""  # the package with which set-up installs it: host_tools lists that in its place

    @property
    def program(self) -> str:
        return self.probe.split()[0]

    @property
    def spec(self) -> str:
        return f"{self.package}={self.version}" if self.version else self.package


C_COMPILER = Tool("cc --version", "c-compiler", usual=True)


@dataclass
class Proposal:
    """Each command is a list of steps, all of which must succeed."""

    setup: list[str] = field(default_factory=list)
    build: list[str] = field(default_factory=list)
    service: list[str] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)
    test_env: list[str] = field(default_factory=list)
    include_paths: list[str] = field(default_factory=list)
    exclude_paths: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)  # to add to the falsifier
    notes: list[str] = field(default_factory=list)  # what the user has to see to
    outside: list[tuple[str, Path]] = field(default_factory=list)  # what is needed, and the root that has it


@dataclass(frozen=True)
class Checkout:
    """A project and its test command. Without a `directory`, only the names of its files are known."""

    command: str
    calls: Sequence[Call]  # what the command runs, through scripts and recipes
    sent: Collection[str]
    read: Callable[[str], str] = lambda _path: ""
    directory: Path | None = None
    variables: Mapping[str, str] = field(default_factory=dict)  # those of the user's that tests inherit
    ask: Callable[[Sequence[str]], str] = lambda _words: ""  # the output of a program on the user's PATH

    def text(self, path: str) -> str:
        """Nothing, for a file that stays home."""
        return self.read(path) if path in self.sent else ""

    def below(self, folder: str) -> Checkout:
        """The project in a subfolder, with the calls that run there."""
        start = f"{folder}/"
        return replace(
            self,
            calls=[
                replace(c, folder=f"{c.folder}/".removeprefix(start).rstrip("/"))
                for c in self.calls
                if f"{c.folder}/".startswith(start)
            ],
            sent={path.removeprefix(start) for path in self.sent if path.startswith(start)},
            read=lambda path: self.read(start + path),
            directory=self.directory and self.directory / folder,
        )

    def runs(self, *programs: str) -> bool:
        return any(call.runs(*programs) for call in self.calls)

    def starts(self, *programs: str) -> bool:
        """Stricter than `runs`, which would take the `go` of `pytest -k go` for a program."""
        return any(basename(program_of(call)) in programs for call in self.calls)

    def folder_of(self, manifest: str, *programs: str) -> str | None:
        """The nearest folder with this manifest, from where the first of these programs runs."""
        start = next((call.folder for call in self.calls if call.runs(*programs)), "")
        above = [*reversed(parents(start + "/")), ""]
        return next((folder for folder in above if within(folder, manifest) in self.sent), None)

    @cached_property
    def folders(self) -> set[str]:
        """Those that hold a file which is sent."""
        return {folder for path in self.sent for folder in parents(path)}

    def on_disk(self, pattern: str) -> Iterator[str]:
        """The paths that match, sent or not. An absolute path, such as a program's, is none of them."""
        if (directory := self.directory) and not os.path.isabs(pattern):
            with swallow(OSError):
                yield from sorted(path.relative_to(directory).as_posix() for path in directory.glob(pattern))

    def tool(self, probe: str, package: str, parts: int) -> Tool:
        """The tool, with the first `parts` numbers of home's version."""
        return Tool(probe, package, ".".join(version_in(self.ask(probe.split())).split(".")[:parts]))

    def beyond(self, folder: str, path: str) -> list[tuple[str, Path]]:
        """For `Proposal.outside`, if a path that a manifest in `folder` names leaves the spike directory."""
        if not self.directory:
            return []
        place = Path(os.path.realpath(self.directory / folder / path))
        if place.is_relative_to(self.directory):
            return []
        common = Path(os.path.commonpath([place, self.directory]))
        return [(os.path.relpath(place, self.directory), common)]

    def above(self, name: str, sign: str = "") -> Path | None:
        """The nearest folder above the spike directory that has this file, with `sign` in it."""
        for folder in self.directory.parents if self.directory else ():
            with swallow(OSError):
                if sign in (folder / name).read_text(errors="replace"):
                    return folder
        return None


def program_of(call: Call) -> str:
    words = (word for word in call.words if "=" not in word and word not in _WRAPPERS)
    return next((word for word in words if not re.match(r"[-\d]", word)), "")


def version_in(text: str) -> str:
    return match[0] if (match := _VERSION.search(text)) else ""


def inside(folder: str, *steps: str) -> list[str]:
    return [f"(cd {shlex.quote(folder)} && {' && '.join(steps)})"] if folder and steps else list(steps)


def json_of(text: str) -> dict[str, Any]:
    return table_at(json_value(text))


def toml_of(text: str) -> dict[str, Any]:
    with swallow(ValueError, RecursionError):
        return tomllib.loads(text)
    return {}


def at(table: Any, *keys: str) -> Any:
    """What stands at this place in a manifest, which may hold anything anywhere."""
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def table_at(table: Any, *keys: str) -> dict[str, Any]:
    return found if isinstance(found := at(table, *keys), dict) else {}


def strings(value: Any) -> list[str]:
    """Every string in a value, at any depth."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [text for item in value for text in strings(item)]
    return [value] if isinstance(value, str) else []
