"""explore's first screen: project, focus, count and background."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from remote_spike.cli.explore.dashboard import Screen
from remote_spike.cli.explore.flags import Given
from remote_spike.cli.ui import terminal
from remote_spike.cli.ui.form import Choice, Question
from remote_spike.explore import answers, background
from remote_spike.explore.answers import ENTIRE, FOCUSES, Kind, Source
from remote_spike.explore.background import Background
from remote_spike.explore.folder import Folder
from remote_spike.explore.project import Project, open_project
from remote_spike.model.errors import SpikeError
from remote_spike.portable.paths import top
from remote_spike.portable.text import one_line, plural, size, some
from remote_spike.store.home import Home

_COUNTS, _COUNT_TO_WATCH, _USUAL_COUNT = (3, 5, 10), 3, 5
_MOST_LISTED = 40
_SOURCES: dict[Kind, tuple[str, str]] = {
    "research": ("The Background section of research.md", ""),
    "context": ("The existing hypotheses/problem-context.md", ""),
    "repo": ("This repository", ""),
    "local": ("Other local repositories", "their paths, with commas between"),
    "github": ("GitHub repositories", "OWNER/NAME, with commas between"),
    "url": ("Papers or URLs", "titles or addresses, with commas between"),
    "web": ("Web search", ""),
    "skip": ("Skip", ""),
}


@dataclass(frozen=True)
class Setup:
    project: Project
    focus: str
    count: int
    sources: tuple[Source, ...]
    background: Background


def ask_setup(
    screen: Screen, home: Home, directory: Path, given: Given, send_secrets: Sequence[str]
) -> Setup:
    count = _USUAL_COUNT if given.count is None else given.count
    if None not in (given.focus, given.count, given.background) or not screen.can_ask:
        try:
            project = open_project(home, directory, send_secrets)
            hypotheses_dir = Folder(project.directory)
            sources = given.background or (Source(_recommended(background.on_offer(hypotheses_dir))),)
            chosen = background.resolve(home, hypotheses_dir, sources)
            return Setup(project, given.focus or ENTIRE, count, sources, chosen)
        except SpikeError as error:
            if not screen.can_ask:
                raise
            screen.note(str(error), "bold red")
    return _ask(screen, home, directory, given, send_secrets)


def show_setup(screen: Screen, setup: Setup, logs: Path) -> None:
    chosen, sent = setup.background, setup.project.chosen
    screen.note(f"{one_line(str(setup.project.directory))} ({_amount(setup.project)})", label="Project")
    tops = Counter(map(top, sent.files))
    screen.note(one_line(some([name for name, _ in tops.most_common()], 12)), label="To be sent")
    screen.note(one_line(setup.focus), label="Focus")
    screen.note(str(setup.count), label="Count")
    used = chosen.sources or [s for s in setup.sources if chosen.text and s.kind in answers.AS_IS]
    names = [s.where or _SOURCES.get(s.kind, ("The existing text",))[0] for s in used]
    screen.note(one_line("; ".join(names)) or "none", label="Background")
    if secrets := [one_line(each.path) for each in sent.withheld if each.reason == "secret"]:
        screen.note(some(secrets), label="Stays home")
    for number, other in enumerate(chosen.others, 1):
        paths = [one_line(path) for path in other.chosen.files]
        if len(paths) > _MOST_LISTED:
            listing = logs / f"background-{number}.txt"
            listing.parent.mkdir(parents=True, exist_ok=True)
            listing.write_text("\n".join(paths) + "\n", "utf-8")
            paths[_MOST_LISTED:] = [f"and {len(paths) - _MOST_LISTED:,} more, all listed in {listing}"]
        screen.note(f"{one_line(str(other.directory))} ({_amount(other)})", label="To be sent")
        for path in paths:
            screen.note(path, "dim", label=" ")


def _amount(project: Project) -> str:
    files = project.chosen.files
    return f"{plural(len(files), 'file')}, {size(sum(status.st_size for status in files.values()))}"


def _ask(screen: Screen, home: Home, directory: Path, given: Given, send_secrets: Sequence[str]) -> Setup:
    project: Project | None = None

    def open_chosen(answer: list[Choice]) -> None:
        nonlocal project
        project = open_project(home, answer[0].text.strip() or directory, send_secrets)

    here = Choice("here", "This directory", recommended=True, details=[str(directory.absolute())])
    another = Choice("another", "Another directory", placeholder="its path")
    which = Question("Project", "Which project?", [here, another], check=open_chosen)
    focus = Question("Focus", "What should the hypotheses be about?", _focuses(given.focus))
    counts = [
        Choice(str(count), str(count), recommended=count == _COUNT_TO_WATCH, chosen=count == given.count)
        for count in dict.fromkeys([*_COUNTS, given.count])
        if count is not None
    ]
    count = Question("Count", "How many hypotheses?", counts)
    # What is on offer depends on the project, so each project has a question of its own.
    background_of = functools.cache(lambda place: _background_question(home, Folder(place), given))
    terminal.ask(
        lambda: [which, focus, count, background_of(project.directory if project else directory.resolve())],
        screen.stream,
    )
    assert project
    sources = _sources(background_of(project.directory).answer)
    chosen = background.resolve(home, Folder(project.directory), sources)
    return Setup(project, focus.here.value or focus.here.text.strip(), int(count.here.value), sources, chosen)


def _background_question(home: Home, hypotheses_dir: Folder, given: Given) -> Question:
    def check(answer: list[Choice]) -> None:
        if not answer:
            raise SpikeError("usage", "Choose a source, or Skip.")
        background.resolve(home, hypotheses_dir, _sources(answer))

    choices = _source_choices(list(background.on_offer(hypotheses_dir)), given.background or ())
    prompt = "What should the agents know first? Choose any."
    return Question("Background", prompt, choices, many=True, check=check)


def _focuses(given: str | None) -> list[Choice]:
    named = "" if given is None or given in FOCUSES else given
    return [
        *(Choice(name, name.capitalize(), name == ENTIRE, chosen=name == given) for name in FOCUSES),
        Choice("", "A component", placeholder="its name", text=named, chosen=bool(named)),
    ]


def _recommended(offered: Iterable[Kind]) -> Kind:
    return next(iter(offered), "repo")


def _source_choices(offered: list[Kind], given: Sequence[Source]) -> list[Choice]:
    kinds = {source.kind for source in given}
    kinds |= set(offered) if "existing" in kinds else set()
    remarks = {
        **dict.fromkeys(offered, "used as it is, in place of the sources below"),
        "skip": "overrides all",
    }
    return [
        Choice(
            kind,
            label,
            recommended=kind == _recommended(offered),
            details=[remarks[kind]] if kind in remarks else [],
            placeholder=placeholder,
            text=", ".join(source.where for source in given if source.kind == kind and placeholder),
            chosen=kind in kinds,
        )
        for kind, (label, placeholder) in _SOURCES.items()
        if kind in offered or kind not in background.FILES
    ]


def _sources(answer: list[Choice]) -> tuple[Source, ...]:
    kinds = {str(kind): kind for kind in _SOURCES}
    return tuple(
        Source(kinds[choice.value], where.strip())
        for choice in answer
        # A comma inside a URL separates nothing.
        for where in re.split(r",(?=\s|$|https?://)" if choice.value == "url" else ",", choice.text)
        if where.strip() or not choice.placeholder
    )
