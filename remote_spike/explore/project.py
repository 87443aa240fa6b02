"""The project under exploration: which files leave, and what can be told about it without asking."""

from __future__ import annotations

import glob
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from remote_spike.ecosystems.registry import ECOSYSTEMS, NAMES
from remote_spike.explore import markdown
from remote_spike.explore.folder import Folder
from remote_spike.explore.hypothesis import OUTPUT, TOP
from remote_spike.formats import named_spikes, spike_file
from remote_spike.model.errors import SpikeError
from remote_spike.model.seal import Seal
from remote_spike.model.spike import Spike
from remote_spike.portable.paths import basename, extension, within
from remote_spike.store.home import Home
from remote_spike.store.intake import take_in
from remote_spike.tree.choose import Selection, check_not_home, choose
from remote_spike.tree.repository import repository_of

_LANGUAGES = {
    suffix: title for each in ECOSYSTEMS for title, text in each.titles.items() for suffix in text.split()
}
_BUILDS = {manifest: how for each in ECOSYSTEMS for manifest, how in each.builds.items()}
_ENTRY_NAMES = ("main", "__main__", "cli", "app", "index", "server", "manage", "lib")
_KEEPS_HOME = re.compile(r"(?im)^\W*(?:hold[ _-]?out|exclude)[ _-]?paths?\W*:")
_OUTPUTS = re.compile(rf"{TOP}/[^/]+/{OUTPUT}/")


@dataclass(frozen=True)
class Project:
    directory: Path
    chosen: Selection
    claims: dict[str, str]  # those of its spike files, each with that file's path

    def seal(self, home: Home) -> Seal:
        entries = tuple(take_in(home, self.directory, self.chosen.files))
        blank = Spike(claim="", falsify_cmd="", id=self.directory.name)
        chosen = self.chosen
        return Seal(
            blank,
            "",
            entries,
            withheld=chosen.withheld,
            sent_secrets=chosen.sent_secrets,
            ignore=chosen.ignore,
            repository=repository_of(self.directory, chosen.ignore.prefix),
        )

    def describe(self) -> str:
        sources = _sources(self.chosen.files)
        kinds = Counter(_LANGUAGES.get(e, e.capitalize()) for e in map(extension, sources))
        facts = {
            "Name": self.directory.name,
            "Language": ", ".join(name for name, _ in kinds.most_common(3)),
            "Build command": next((how for name, how in _BUILDS.items() if name in self.chosen.files), ""),
            "Entry point": _entry_point(sources),
        }
        return "\n".join(f"- {name}: {markdown.flat(fact) or 'none found'}" for name, fact in facts.items())


def open_project(home: Home, path: str | Path, send_secrets: Sequence[str] = ()) -> Project:
    project = survey(home, path, send_secrets)
    if not _sources(project.chosen.files):
        detail = f"There are no source files in {project.directory}."
        raise SpikeError("no_source_files", detail, "Name a directory that holds a project's code.")
    Folder(project.directory).check()
    return project


def survey(home: Home, path: str | Path, send_secrets: Sequence[str] = ()) -> Project:
    """Filter a directory like a spike directory. What any spike in it keeps home stays home here too."""
    directory = Path(os.path.realpath(os.path.expanduser(path)))
    if not os.path.isdir(directory):
        raise SpikeError("no_directory", f"{path} is not a directory.", "Name a project's directory.")
    check_not_home(directory)

    def filtered(folder: Path, spike: Spike | None) -> Selection:
        released = send_secrets if folder == directory else ()
        return choose(folder, spike, send_secrets=released, skip=[home.root], limits=home.limits)

    own = dict(_spikes(home, directory, os.listdir(directory)))
    chosen = filtered(directory, next(iter(own.values()), None))
    # A named spike holds its tests out even if git ignores its own file.
    paths = {*chosen.files, *glob.glob(f"{named_spikes.FOLDER}/*", root_dir=directory)}
    inner = dict(
        _spikes(home, directory, sorted(p for p in paths if "/" in p and not p.startswith(f"{TOP}/")))
    )
    withheld = list(chosen.withheld)
    for name, spike in inner.items():
        if spike.holdout_paths or spike.exclude_paths:
            folder = named_spikes.tree_of_file(name) or ""
            kept = filtered(directory / folder, spike).withheld
            withheld += [replace(w, path=within(folder, w.path)) for w in kept if w.reason != "secret"]
    staying = {each.path for each in withheld}
    files = {p: status for p, status in chosen.files.items() if p not in staying and not _OUTPUTS.match(p)}
    claims = {spike.claim: name for name, spike in (own | inner).items()}
    return Project(directory, replace(chosen, files=files, withheld=tuple(withheld)), claims)


def _spikes(home: Home, directory: Path, paths: Collection[str]) -> Iterator[tuple[str, Spike]]:
    for path in paths:
        if (folder := named_spikes.tree_of_file(path)) is None:
            continue
        name = path.removeprefix(folder and f"{folder}/")
        try:
            yield path, spike_file.load(directory / folder, home.limits.spike_file_bytes, name).spike
        except SpikeError:
            text = Folder(directory).text(path)
            if _KEEPS_HOME.search(text):  # there is no telling what it means to keep home
                raise
            if claim := markdown.value(text, "claim|hypothesis"):
                yield path, Spike(claim=claim, falsify_cmd="", id="")


def _sources(paths: Collection[str]) -> list[str]:
    code = (path for path in paths if NAMES.is_source(path) or extension(path) in _LANGUAGES)
    return [path for path in code if not path.startswith(f"{TOP}/")]


def _entry_point(sources: Sequence[str]) -> str:
    ranked = [
        (
            bool(NAMES.test_folder(path)) or path.endswith(".sh"),
            _ENTRY_NAMES.index(stem),
            path.count("/"),
            path,
        )
        for path in sources
        if (stem := basename(path).partition(".")[0].lower()) in _ENTRY_NAMES
    ]
    return min(ranked)[-1] if ranked else ""
