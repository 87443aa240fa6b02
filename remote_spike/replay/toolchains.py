"""Which paths outside the system's own a test command needs to see, and no more than those."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from remote_spike.ecosystems.base import Dependencies
from remote_spike.ecosystems.installs import links, text_of
from remote_spike.ecosystems.registry import RUNTIMES
from remote_spike.tree.disk import Disk
from remote_spike.tree.secrets import secrets_among

# The folder above a `bin` may be anything, a project with its secrets too, so only these parts are shown.
_PREFIX_PARTS = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
_WHOLE_PREFIX_SIGNS = [sign for runtime in RUNTIMES for sign in runtime.prefix_signs]
_DISTRIBUTION_BINS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
_PROGRAM_FOLDERS = ("bin", "sbin", ".bin", "shims")
_WINDOWS_DRIVE = re.compile(r"/mnt/[a-z]/")


def needed(environment: Mapping[str, str], origin: Path, borrowed: Mapping[Path, Dependencies]) -> set[Path]:
    home, paths = Path(environment["HOME"]), projects(environment, origin, borrowed)
    for runtime in RUNTIMES:
        paths |= {home / name for name in runtime.under_home}
        paths |= {Path(environment[name]) for name in runtime.roots if name in environment}
        paths |= {folder / name for folder in (home, *origin.parents) for name in runtime.version_files}
        paths.update(runtime.needed(environment))
    folders = [*environment["PATH"].split(os.pathsep), *(f"{path}/bin" for path in borrowed)]
    for folder in dict.fromkeys(folders):
        if os.path.isabs(folder) and folder not in _DISTRIBUTION_BINS and not _WINDOWS_DRIVE.match(folder):
            paths.update(_programs(Path(folder), home))
    paths = {Path(os.path.normpath(path)) for path in paths if path.is_absolute() and os.path.exists(path)}
    return paths | {path.resolve() for path in paths}


def secrets(
    environment: Mapping[str, str], origin: Path, borrowed: Mapping[Path, Dependencies]
) -> list[Path]:
    """Those that lie in the needed folders which are no toolchain."""
    on_path, home = map(Path, environment["PATH"].split(os.pathsep)), Path(environment["HOME"])
    paths = {folder for folder in on_path if folder.name not in _PROGRAM_FOLDERS or folder.parent == home}
    paths |= projects(environment, origin, borrowed)
    return secrets_in(
        path for path in paths if path.is_absolute() and not path.resolve().is_relative_to(origin)
    )


def secrets_in(folders: Iterable[Path]) -> list[Path]:
    return [path for folder in folders if os.path.isdir(folder) for path in _secrets_in(folder.resolve())]


def projects(
    environment: Mapping[str, str], origin: Path, borrowed: Mapping[Path, Dependencies]
) -> set[Path]:
    """The user's other code: what is on a search path, or installed as a link."""
    lists = (environment.get(name, "") for runtime in RUNTIMES for name in runtime.search_paths)
    paths = {Path(entry) for entries in lists for entry in entries.split(os.pathsep)}
    return paths | {linked for path, kind in borrowed.items() for linked in kind.linked(path, origin)}


@functools.cache
def _secrets_in(folder: Path) -> list[Path]:
    """What would not leave a spike directory, as far as a glance at the folder finds it."""
    disk = Disk(folder)
    files = {path: status for path in disk.unlisted(()) if (status := disk.lstat(path))}
    return [folder / path for path in (".git", *secrets_among(disk.root, files))]


def _programs(folder: Path, home: Path) -> Iterator[Path]:
    """A folder of programs, and each installation that its links lead to."""
    yield folder
    prefixes = {folder.parent} if folder.name == "bin" else set()
    for link in links(folder):
        for _ in range(8):
            link = Path(os.path.normpath(link.parent.resolve() / os.readlink(link)))
            if "node_modules" in link.parts:
                yield Path(*link.parts[: link.parts.index("node_modules") + 1])
            elif link.parent.name == "bin":
                prefixes.add(link.parent.parent)
            else:
                yield link
            if not os.path.islink(link):
                break
    for prefix in prefixes - {home}:
        yield from (prefix / part for part in _PREFIX_PARTS)
        if prefix != home / ".local" and any(os.path.exists(prefix / sign) for sign in _WHOLE_PREFIX_SIGNS):
            yield prefix
        # A virtual environment made with --copies has no link to follow.
        if base := re.search(r"^home *= *(/.*)/bin$", text_of(prefix / "pyvenv.cfg"), re.MULTILINE):
            yield from (Path(base[1], part) for part in _PREFIX_PARTS)
