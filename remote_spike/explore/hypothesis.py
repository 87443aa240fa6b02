"""HYPOTHESIS.md: written by us, and read and updated however a person has edited it since."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from remote_spike.agents.jobs import FAILED, PENDING
from remote_spike.explore import markdown
from remote_spike.explore.similar import FILLER
from remote_spike.portable.text import one_line, some

TOP = "hypotheses"
FILE, FINDINGS, RUN, ANALYZE, OUTPUT = "HYPOTHESIS.md", "FINDINGS.md", "run.sh", "analyze.py", "output"
VERDICTS = ("Confirmed", "Refuted", "Inconclusive")

_TITLE_LENGTH, _SLUG_LENGTH = 72, 40


@dataclass(frozen=True)
class Hypothesis:
    number: int
    name: str  # of its folder
    claim: str
    refuted_if: str
    status: str = PENDING

    @property
    def id(self) -> str:
        return f"H{self.number}"

    @property
    def folder(self) -> str:
        return f"{TOP}/{self.name}"

    @property
    def title(self) -> str:
        return markdown.shorten(markdown.without_rulings(self.claim), _TITLE_LENGTH).rstrip(".")

    @property
    def variables(self) -> dict[str, str]:
        return {"SPIKE_EXPERIMENT_DIR": self.folder}

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def names(self, paths: Iterable[str]) -> str:
        """Some files of its folder, for a message."""
        return one_line(some([path.removeprefix(self.path("")) for path in paths]))


def new(number: int, claim: str, refuted_if: str) -> Hypothesis:
    letters = unicodedata.normalize("NFKD", claim).encode("ascii", "ignore").decode().lower()
    words = [word for word in re.findall("[a-z0-9]+", letters.replace(",", "")) if word not in FILLER]
    slug = markdown.shorten(" ".join(words), _SLUG_LENGTH).rstrip("…").replace(" ", "-")
    return Hypothesis(number, f"h{number}-{slug or 'claim'}", claim, refuted_if)


def number_of(name: str) -> int | None:
    found = re.match(r"[hH]([0-9]{1,9})(?:[-_]|$)", name)
    return int(found[1]) if found else None


def render(hypothesis: Hypothesis) -> str:
    parts = (
        f"# {hypothesis.id}: {markdown.inline(hypothesis.title)}",
        f"Status: {hypothesis.status}",
        f"Date: {date.today()}",
        f"Claim: {markdown.inline(hypothesis.claim)}",
        f"Refuted if: {markdown.inline(hypothesis.refuted_if)}",
        markdown.MARK,
    )
    return "\n\n".join(parts) + "\n"


def parse(number: int, name: str, text: str) -> Hypothesis:
    markdown.check_format(text, f"{TOP}/{name}/{FILE}")
    title = re.search(r"(?m)^\ufeff?# +(?:[hH]\d+\W+)?(.+)", text)
    claim = markdown.value(text, "claim") or markdown.value(text, "hypothesis")
    return Hypothesis(
        number,
        name,
        claim or markdown.flat(title[1] if title else name),
        markdown.value(text, "refuted[ _-]if"),
        status_in(markdown.value(text, "status")),
    )


def status_in(text: str) -> str:
    """The first word, so that `pending (needs a GPU)` is pending. A person's own words are kept."""
    word = re.search(r"[^\W_]+", text)
    known = word[0].capitalize() if word else PENDING
    return known if known in (PENDING, FAILED, *VERDICTS) else text


def with_status(text: str, status: str) -> str:
    if not (found := markdown.field(text, "status")):
        return f"{text.rstrip()}\n\nStatus: {status}\n"
    changed, count = re.subn(r"[^\W_]+", status, found["value"], count=1)
    return text[: found.start("value")] + (changed if count else status) + text[found.end("value") :]
