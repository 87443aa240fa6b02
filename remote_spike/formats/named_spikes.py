"""Several spikes in one tree: each file `spikes/NAME.md`, beside any spike file at the top."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from remote_spike.formats import spike_file
from remote_spike.formats.spike_text import read_lines
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError
from remote_spike.model.spike import Spike
from remote_spike.portable.text import one_line

FOLDER = "spikes"
_NAME = re.compile(r"\w[\w.-]{0,99}")
_NOT_SPIKES = (*spike_file.NAMES, "readme.md")  # the first two make `spikes/` itself a spike directory
_REQUIRED_KEY = re.compile(r"(?im)^[\W_]*(?:claim|hypothesis|falsify[ _-]?cmd|falsifier)[*_ ]*[:=]")
_HOLDOUT_KEY = re.compile(r"(?im)^[\W_]*(?:hold|held)[ _-]?out[\w -]*[*_ ]*(?:[:=|]|$)")


class Place(NamedTuple):
    """A tree, and the path of a spike file in it. No name stands for the file at its top."""

    directory: Path
    name: str | None = None

    def load(self, limit: int) -> spike_file.SpikeFile:
        return spike_file.load(self.directory, limit, self.name)


def to_write(path: Path, name: str | None) -> tuple[Path, str]:
    """The tree and the file that `init` writes, given a directory and perhaps a name, or a spike file."""
    if name is None and not path.is_dir() and is_named(f"{path.absolute().parent.name}/{path.name}"):
        path, name = path.absolute().parent.parent, path.stem
    directory = tree_of(path)
    if name is None:
        return directory, next(iter(at_top(directory)), "HYPOTHESIS.md")
    file = f"{name.removesuffix('.md')}.md"
    if not _NAME.fullmatch(name) or file.lower() in _NOT_SPIKES:
        remedy = "Use letters, digits, - and _, and none of spike, hypothesis and readme."
        raise SpikeError("usage", f"{name!r} cannot be a spike's name.", remedy)
    return directory.parent if _is_the_folder(directory) else directory, f"{FOLDER}/{file}"


def is_named(path: str) -> bool:
    folder, _, file = path.rpartition("/")
    return folder == FOLDER and file.lower().endswith(".md") and file.lower() not in _NOT_SPIKES


def tree_of(path: Path) -> Path:
    """The directory itself, or the tree that a spike file belongs to."""
    return path.resolve() if path.is_dir() else _of_file(path).directory


def locate(path: Path | None, limit: int) -> Place:
    """The spike that a command means. With no `path`, that is the only one here, or just above."""
    if path and not path.is_dir():
        return _of_file(path)
    directory = path.resolve() if path else _nearest(Path.cwd(), limit)
    if _is_the_folder(directory):
        directory, path = directory.parent, None
    top = at_top(directory)
    named = [] if top and path else [name for name, _ in _named(directory, limit)]
    if len(top + named) > 1 and named:
        files = "".join(f"\n  {one_line(os.path.relpath(directory / name))}" for name in top + named)
        remedy = f"Give the command one of them, such as {shlex.quote(os.path.relpath(directory / named[0]))}"
        raise SpikeError("ambiguous_spike", f"There are several spikes here:{files}", remedy)
    return Place(directory, named[0] if named else None)


def all_in(directory: Path, limit: int, but: str | None = None) -> dict[str, Spike | None]:
    """The tree's spikes `but` one, by file. None stands for one that is unfinished, and holds nothing out."""
    top = at_top(directory) if but is None or is_named(but) else []
    found = {name: _read(directory, name, limit) for name in top} | dict(_named(directory, limit))
    found.pop(but or "", None)
    for name, read in found.items():
        if isinstance(read, SpikeError) and _HOLDOUT_KEY.search(_text(directory / name, limit)):
            detail = f"Another spike, in {directory}, may hold tests out, and there is no telling which."
            raise SpikeError(read.code, f"{detail} {read.detail}", read.remedy)
    return {name: read if isinstance(read, Spike) else None for name, read in found.items()}


def tree_of_file(path: str) -> str | None:
    """The folder of which a file with this relative path would be a spike, going by its name."""
    if path[-3:].lower() != ".md":
        return None
    *folders, name = path.split("/")
    if name.lower() in spike_file.NAMES:
        return "/".join(folders)
    return "/".join(folders[:-1]) if is_named("/".join([*folders[-1:], name])) else None


def upwards(start: Path) -> Iterator[Path]:
    """A folder and those above it, up to the top of a repository, and never the home directory."""
    home = Path(os.path.expanduser("~"))
    for folder in (start, *start.parents):
        if home.is_relative_to(folder):
            break
        yield folder
        if os.path.lexists(folder / ".git"):
            break


def _nearest(start: Path, limit: int) -> Path:
    return next((folder for folder in upwards(start) if at_top(folder) or any(_named(folder, limit))), start)


def _of_file(path: Path) -> Place:
    folder = path.parent.resolve()
    if not path.is_file():
        remedy = f"Name a spike directory, or a file such as {FOLDER}/NAME.md."
        raise SpikeError("no_directory", f"{path} is neither a directory nor a file.", remedy)
    if path.name.lower() in spike_file.NAMES:
        return Place(folder)
    if not is_named(name := f"{folder.name}/{path.name}"):
        remedy = f"A spike file is HYPOTHESIS.md, spike.md or {FOLDER}/NAME.md."
        raise SpikeError("no_spike_file", f"{path} is not a spike file.", remedy)
    return Place(folder.parent, name)


def _is_the_folder(directory: Path) -> bool:
    return directory.name == FOLDER and not at_top(directory) and not (directory / ".git").exists()


def at_top(directory: Path) -> list[str]:
    return [name for name in _files(directory) if name.lower() in spike_file.NAMES]


def _named(directory: Path, limit: int) -> Iterator[tuple[str, Spike | SpikeError]]:
    """A project may keep other notes in `spikes/`, so a file counts only if it tries to state a claim."""
    folder = directory / FOLDER
    for name in filter(is_named, (f"{FOLDER}/{file}" for file in _files(folder) if not folder.is_symlink())):
        read = _read(directory, name, limit)
        text = "" if isinstance(read, Spike) else _text(directory / name, limit)
        if isinstance(read, Spike) or _REQUIRED_KEY.search(text) or _HOLDOUT_KEY.search(text):
            yield name, read


def _files(folder: Path) -> list[str]:
    with swallow(OSError):
        return sorted(entry.name for entry in os.scandir(folder) if entry.is_file())
    return []


def _read(directory: Path, name: str, limit: int) -> Spike | SpikeError:
    try:
        return spike_file.load(directory, limit, name).spike
    except SpikeError as error:
        return error


def _text(path: Path, limit: int) -> str:
    content = b""
    with swallow(OSError, SpikeError), path.open("rb") as file:
        content = file.read(limit)
        return "\n".join(line.text for line in read_lines(content))
    return content.decode("utf-8", "replace")
