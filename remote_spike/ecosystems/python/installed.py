"""The environment that the user's tests run in, read from its files."""

from __future__ import annotations

import importlib.metadata
import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from remote_spike.ecosystems.installs import text_of
from remote_spike.ecosystems.proposal import Checkout, at, version_in
from remote_spike.ecosystems.python.declared import name_of, requirements
from remote_spike.model.debug import swallow

# `sys` is built in, so no module of the project's can stand in for it.
_SEARCH_PATH = ("python3", "-E", "-c", "import sys; print(sys.version.split()[0], *sys.path, sep='\\n')")
# These keep a project's environment somewhere else.
_MANAGERS = {"poetry": ("poetry", "env", "info", "--path"), "pipenv": ("pipenv", "--venv")}
_LINUX = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"}


@dataclass(frozen=True)
class Package:
    name: str
    version: Version
    requires: list[Requirement]
    modules: set[str]
    programs: set[str]
    is_plugin: bool  # of pytest, which loads it unasked
    folder: Path | None  # that it was installed from
    editable: bool
    from_url: bool

    @property
    def pin(self) -> str:
        """Without a suffix such as `+cpu`, which the public index does not have."""
        return f"{self.name}=={self.version.public}"


@dataclass
class Environment:
    packages: dict[str, Package] = field(default_factory=dict)
    folder: Path | None = None  # if it is a virtual environment that holds all of them
    python: str = ""

    def applies(self, need: Requirement, extras: Iterable[str] = (), *, on_host: bool = True) -> bool:
        facts = dict(_LINUX) if on_host else {}
        if self.python:
            facts["python_version"] = ".".join(self.python.split(".")[:2])
            facts["python_full_version"] = self.python
        with swallow(ValueError, KeyError):
            return not need.marker or any(need.marker.evaluate({**facts, "extra": e}) for e in ("", *extras))
        return False

    def closure(self, needs: Iterable[Requirement]) -> Iterator[tuple[Requirement, Package]]:
        """Each of these that is installed, and all that they require on a host."""
        queue, seen = list(needs), set()
        for need in queue:
            if package := self.packages.get(name_of(need)):
                yield need, package
                if (key := (package.name, frozenset(need.extras))) not in seen:
                    seen.add(key)
                    queue += [each for each in package.requires if self.applies(each, need.extras)]


def find(checkout: Checkout) -> Environment:
    """The one that a replay at home would use."""
    if not checkout.directory:
        return Environment()
    folder = next((each for each in _candidates(checkout, checkout.directory) if _settings(each)), None)
    paths = sorted(folder.glob("lib/*/site-packages")) if folder else []
    python = version_in("".join(re.findall(r"(?m)^version(?:_info)? *=.*", _settings(folder))))
    if not folder or re.search(r"(?mi)^include-system-site-packages *= *true", _settings(folder)):
        said, *entries = checkout.ask(_SEARCH_PATH).split("\n")
        folder, python = None, python or version_in(said)
        paths += [Path(entry) for entry in entries if entry.endswith("-packages")]
    packages: dict[str, Package] = {}
    for package in (package for path in paths for package in _packages(path)):
        packages.setdefault(package.name, package)
    return Environment(packages, folder, python)


def _settings(folder: Path | None) -> str:
    return text_of(folder / "pyvenv.cfg") if folder else ""


def _candidates(checkout: Checkout, directory: Path) -> Iterator[Path]:
    for call in checkout.calls:
        yield from (
            directory / call.path(word.rpartition("/bin/")[0]) for word in call.words if "/bin/" in word
        )
    yield from (directory / name for name in (".venv", "venv"))
    yield from ((directory / path).parent for path in checkout.on_disk("*/pyvenv.cfg"))
    yield from (parent / ".venv" for parent in directory.parents)
    for manager, question in _MANAGERS.items():
        if checkout.starts(manager) and os.path.isabs(said := checkout.ask(question).strip()):
            yield Path(said)
    if active := checkout.variables.get("VIRTUAL_ENV"):
        yield Path(active)


def _packages(site: Path) -> Iterator[Package]:
    # `setup.py develop` leaves only a link here, and the metadata beside the source.
    linked = [Path(text_of(link).partition("\n")[0]) for link in sorted(site.glob("*.egg-link"))]
    for place in (site, *linked):
        for found in importlib.metadata.distributions(path=[str(place)]):
            with swallow(OSError, ValueError, TypeError, KeyError):
                project = place.parent if place.name in ("src", "lib") else place
                yield _package(found, None if place is site else project)


def _package(found: importlib.metadata.Distribution, developed_in: Path | None) -> Package:
    # conda records the folder of its own build machine.
    by_conda = (found.read_text("INSTALLER") or "").strip() == "conda"
    origin = {} if by_conda else json.loads(found.read_text("direct_url.json") or "{}")
    is_folder = at(origin, "dir_info") is not None
    folder = Path(unquote(urlsplit(origin["url"]).path)) if is_folder else developed_in
    listing = f"{found.read_text('RECORD') or ''}\n{found.read_text('top_level.txt') or ''}"
    return Package(
        name=canonicalize_name(found.name, validate=True),
        version=Version(found.version),
        requires=requirements(found.requires or ()),
        modules=set(re.findall(r"(?m)^(\w+)(?:/|\.py,|\.[\w.-]*so,|$)", listing)) - {"__pycache__"},
        programs={entry.name for entry in found.entry_points if entry.group == "console_scripts"}
        | set(re.findall(r"(?m)^[./]+/bin/([^/,]+),", listing)),
        is_plugin="pytest11" in found.entry_points.groups,
        folder=folder and Path(os.path.realpath(folder)),
        editable=bool(developed_in or at(origin, "dir_info", "editable")),
        from_url=bool(origin) and not is_folder,
    )
