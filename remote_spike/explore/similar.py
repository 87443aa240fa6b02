"""Tell whether two claims say nearly the same thing, by the words that they share."""

from __future__ import annotations

import re

from remote_spike.judge.conventions import words

_SHARED = 0.8
FILLER = words(
    "a an the is are was were be been being it its this that these those of in on at to for by with from as "
    "and or when while if then than will would does do did has have had can really very actually also just s"
)
_NEGATIONS = words("no not never cannot without")
_OPPOSITES = (
    "faster slower",
    "more less",
    "more fewer",
    "higher lower",
    "larger smaller",
    "increases decreases",
    "increases reduces",
    "before after",
    "above below",
    "over under",
    "read write",
    "accepts rejects",
)


def near_duplicates(one: str, other: str) -> bool:
    """Claims that differ in a number, a negation or a direction are different claims, however alike."""
    first, second = _terms(one), _terms(other)
    if not first or not second:
        return one.casefold() == other.casefold()
    differing = first ^ second
    if "not" in differing or (_figures(first - second) and _figures(second - first)):
        return False
    if any({_stem(word) for word in pair.split()} <= differing for pair in _OPPOSITES):
        return False
    return len(first & second) / len(first | second) >= _SHARED


def _figures(terms: set[str]) -> bool:
    return any(character.isdigit() for term in terms for character in term)


def _terms(claim: str) -> set[str]:
    text = re.sub(r"(?<=\d),(?=\d{3})", "", re.sub(r"n['\u2019]t\b", " not", claim.casefold()))
    # Chinese and Japanese put no spaces between words, so there each character counts as one.
    found = re.findall(r"[\u3040-\u9fff]|\d+(?:\.\d+)?|[^\W\d\u3040-\u9fff]+", text)
    return {"not" if word in _NEGATIONS else _stem(word) for word in found if word not in FILLER}


def _stem(word: str) -> str:
    return re.sub(r"(?<=...)(?:ing|ed|es|ly|s|e)$", "", word)
