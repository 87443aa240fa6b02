"""Find the few things on which a difference depends, by halving."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def fewest(suspects: Sequence[T], suffice: Callable[[list[T]], bool], most: int) -> list[T] | None:
    """Some of `suspects` that suffice, with none to spare. All of them together do, and none does not.

    None if that takes more than `most` of them. Those at the front are preferred.
    """
    found: list[T] = []

    def start_suffices(length: int) -> bool:
        return suffice([*found, *suspects[:length]])

    while suspects and len(found) < most:
        # The shortest start that suffices ends in one that is needed.
        end = bisect.bisect_left(range(1, len(suspects)), True, key=start_suffices)
        found.append(suspects[end])
        suspects = suspects[:end]
        if not suspects or suffice(found):
            return found
    return None


def likeliest_first(
    suspects: Sequence[T], is_likely: Callable[[T], bool], suffice: Callable[[list[T]], bool], most: int
) -> list[T] | None:
    """As `fewest`, which it spares most of its runs if the guess is right."""
    likely = list(filter(is_likely, suspects))
    if 0 < len(likely) < len(suspects) and suffice(likely):
        return fewest(likely, suffice, most)
    return fewest([*likely, *(each for each in suspects if each not in likely)], suffice, most)
