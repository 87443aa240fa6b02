"""What the screens ask, as values, and the same answers as flags spell them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from remote_spike.explore.folder import CONTEXT
from remote_spike.formats.spike_values import parse_duration
from remote_spike.model.errors import SpikeError

ENTIRE = "entire project"
FOCUSES = (ENTIRE, "performance", "correctness")
Kind = Literal["research", "context", "existing", "repo", "local", "github", "url", "web", "skip"]
AS_IS: tuple[Kind, ...] = ("research", "context", "existing")

_BARE: dict[str, Kind] = {
    **{kind: kind for kind in (*AS_IS, "repo", "web", "skip")},
    "research.md": "research",
    **dict.fromkeys(("problem-context", "problem-context.md", CONTEXT), "context"),
    **dict.fromkeys(("repository", "this", "this-repo", "this-repository"), "repo"),
    **dict.fromkeys(("web-search", "websearch", "search"), "web"),
    "none": "skip",
}
_PREFIXES: dict[str, Kind] = {"local": "local", "github": "github", "url": "url", "paper": "url"}
_ANY_BARE = "|".join(re.escape(name).replace(r"\-", "[ _-]") for name in _BARE)
# A comma inside a URL or a paper's title separates nothing.
_NEXT_SOURCE = re.compile(
    rf",\s*(?=(?:{_ANY_BARE})\s*(?:,|$)|(?:{'|'.join(_PREFIXES)}|https?)[:=]|[.~]*/)", re.IGNORECASE
)


@dataclass(frozen=True)
class Source:
    """One source of background. `where` is a path, a repository, a URL or a paper's title."""

    kind: Kind
    where: str = ""


@dataclass(frozen=True)
class Numbers:
    """Hypotheses by number; None stands for all of them."""

    only: frozenset[int] | None

    def __contains__(self, number: int) -> bool:
        return self.only is None or number in self.only

    def beyond(self, numbers: Iterable[int]) -> list[str]:
        """The ids that are named here and are not among `numbers`."""
        return [f"H{number}" for number in sorted((self.only or frozenset()) - set(numbers))]


def focus(text: str) -> str:
    """One of FOCUSES, or else a component's name."""
    word = re.sub(r"[\s_-]+", " ", text.strip().lower())
    if word in ("all", "entire", "project"):
        return ENTIRE
    if name := word if word in FOCUSES else re.sub(r"^component[:=]", "", text.strip()).strip():
        return name
    raise SpikeError(
        "usage", "--focus is empty.", "Give all, performance, correctness or a component's name."
    )


def sources(values: Iterable[str]) -> tuple[Source, ...]:
    return tuple(_source(item.strip()) for value in values for item in _NEXT_SOURCE.split(value))


def _source(text: str) -> Source:
    if kind := _BARE.get(re.sub("[ _]", "-", text.lower())):
        return Source(kind)
    if (named := re.fullmatch(r"(\w+)[:=]\s*(.+)", text)) and (kind := _PREFIXES.get(named[1].lower())):
        return Source(kind, named[2])
    if re.match(r"https?://\S", text):
        return Source("github" if re.match(r"https?://github\.com/", text) else "url", text)
    if os.path.isdir(os.path.expanduser(text)):
        return Source("local", text)
    raise SpikeError(
        "usage",
        f"--background {text!r} names no source.",
        "Give research, context, repo, local:PATH, github:OWNER/NAME, a URL, paper:TITLE, web or skip.",
    )


def numbers(flag: str, text: str, *, may_be_none: bool) -> Numbers:
    word = text.strip().lower()
    if word == "all":
        return Numbers(None)
    if word == "none" and may_be_none:
        return Numbers(frozenset())
    if re.fullmatch(r"h?[0-9]{1,9}(?:[\s,]+h?[0-9]{1,9})*", word):
        return Numbers(frozenset(map(int, re.findall(r"[0-9]+", word))))
    choices = "all, none" if may_be_none else "all"
    raise SpikeError(
        "usage", f"{flag} {text!r} names no hypothesis.", f"Give {choices}, or numbers such as 1,3."
    )


def seconds(text: str) -> float:
    try:
        return parse_duration(f"{text}s" if re.fullmatch(r"[0-9.]+", text) else text)
    except SpikeError:
        detail = f"--job-timeout {text!r} is no length of time."
        raise SpikeError("usage", detail, "Give seconds, or 90s, or 10m.") from None
