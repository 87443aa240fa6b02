"""The project's `hypotheses/` folder: the only place there that we write to, and never through a link."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from remote_spike.agents.jobs import PENDING
from remote_spike.explore import catalog, hypothesis, markdown
from remote_spike.explore.hypothesis import FILE, FINDINGS, TOP, Hypothesis
from remote_spike.explore.similar import near_duplicates
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError
from remote_spike.portable import files
from remote_spike.portable.paths import parents
from remote_spike.tree.disk import Disk
from remote_spike.tree.writing import locked

CONTEXT = f"{TOP}/problem-context.md"


class Folder:
    """Paths are relative to the project. `written` collects those that this exploration has a hand in."""

    def __init__(self, project: Path) -> None:
        self.project = project
        self.written: set[str] = set()

    def check(self) -> None:
        """Raise now, before any work, if the results could not be written later."""
        folder = self._place(catalog.PATH).parent
        if os.path.lexists(self.project / catalog.PATH) and self.read(catalog.PATH) is None:
            detail = f"{catalog.PATH} is a link, or no readable file."
            raise SpikeError("unsafe_path", detail, "Move it away, or make it an ordinary file.")
        if not os.access(folder if folder.exists() else self.project, os.W_OK | os.X_OK):
            raise SpikeError("home_error", f"{folder} cannot be written.", "Check its permissions.")
        markdown.check_format(self.text(catalog.PATH), catalog.PATH)

    def read(self, path: str) -> bytes | None:
        """None unless this is a readable, ordinary file."""
        with swallow(OSError, SpikeError):
            if (status := Disk(self.project).lstat(path)) and stat.S_ISREG(status.st_mode):
                return (self.project / path).read_bytes()
        return None

    def text(self, path: str) -> str:
        return (self.read(path) or b"").decode("utf-8", "surrogateescape")

    def write(self, path: str, content: str | Iterable[bytes], *, executable: bool = False) -> None:
        pieces = [content.encode("utf-8", "surrogateescape")] if isinstance(content, str) else content
        place = self._place(path)
        draft = place.with_name(f".draft-{os.urandom(4).hex()}")
        try:
            files.write(str(draft), pieces, 0o777 if executable else 0o666)
            draft.replace(place)
        finally:
            draft.unlink(missing_ok=True)
        self.written.add(path)

    def put_aside(self, path: str, attic: Path) -> Path | None:
        """Move what is about to be replaced, since it may be a person's work. Returns where it went."""
        if not os.path.lexists(place := self._place(path)):
            return None
        (attic / path).parent.mkdir(parents=True, exist_ok=True)
        self.written.add(path)
        return Path(shutil.move(place, attic / path))

    def hypotheses(self) -> list[Hypothesis]:
        found = (self._load(number, name) for number, name in self._folders())
        return [each for each in found if each]

    def pending(self) -> list[Hypothesis]:
        return [each for each in self.hypotheses() if each.status == PENDING]

    def claims(self) -> dict[str, str]:
        """Every claim in the folder, with the name that it goes by."""
        listed = catalog.claims(self.text(catalog.PATH))
        named = {claim: f"H{number}" if number else "a catalog entry" for number, claim in listed if claim}
        return named | {each.claim: each.id for each in self.hypotheses()}

    def highest(self) -> int:
        listed = catalog.claims(self.text(catalog.PATH))
        return max((number or 0 for number, _ in [*self._folders(), *listed]), default=0)

    def add(self, claim: str, refuted_if: str, elsewhere: dict[str, str]) -> Hypothesis | str:
        """The new hypothesis, or the name of a claim, here or `elsewhere`, that it nearly repeats."""
        (top := self._place(f"{TOP}/")).mkdir(exist_ok=True)
        with locked(top):
            for other, name in (elsewhere | self.claims()).items():
                if near_duplicates(claim, other):
                    return name
            added = hypothesis.new(self.highest() + 1, claim, refuted_if)
            self.write(added.path(FILE), hypothesis.render(added))
        return added

    @contextlib.contextmanager
    def reserved(self, wanted: Hypothesis) -> Iterator[Hypothesis | None]:
        """The hypothesis as it reads now, kept from other explorations; None if one has or had it."""
        if not self._load(wanted.number, wanted.name):
            yield None
            return
        with locked(self._place(wanted.path("")), wait=False) as taken:
            now = self._load(wanted.number, wanted.name)
            yield now if taken and now and now.status == PENDING else None

    def conclude(self, concluded: Hypothesis, status: str, findings: str) -> None:
        """The status comes last, so that a hypothesis without its findings is still pending."""
        self.write(concluded.path(FINDINGS), findings)
        text = self.text(concluded.path(FILE)) or hypothesis.render(concluded)
        self.write(concluded.path(FILE), hypothesis.with_status(text, status))

    def write_catalog(self, concluded: Collection[str]) -> None:
        if not self._folders():
            return
        with locked(self._place(f"{TOP}/")):
            self.check()
            findings = {each: self._key_finding(each) for each in self.hypotheses()}
            before = self.text(catalog.PATH)
            if (after := catalog.merged(before, findings, concluded)) != before:
                self.write(catalog.PATH, after)

    def _key_finding(self, of: Hypothesis) -> str:
        return "" if of.status == PENDING else markdown.value(self.text(of.path(FINDINGS)), "key finding")

    def _folders(self) -> list[tuple[int, str]]:
        names = os.listdir(self.project / TOP) if Disk(self.project).is_folder(TOP) else []
        return sorted((number, name) for name in names if (number := hypothesis.number_of(name)) is not None)

    def _load(self, number: int, name: str) -> Hypothesis | None:
        text = self.text(f"{TOP}/{name}/{FILE}")
        return hypothesis.parse(number, name, text) if text.strip() else None

    def _place(self, path: str) -> Path:
        for folder in parents(path):
            place = self.project / folder
            if place.is_symlink() or (place.exists() and not place.is_dir()):
                detail = f"{folder} is a link or a file, and nothing is written through one."
                raise SpikeError("unsafe_path", detail, "Move it away, or make it an ordinary folder.")
        return self.project / path
