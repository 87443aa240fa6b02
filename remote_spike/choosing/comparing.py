"""All the evidence on the patches of several attempts."""

from __future__ import annotations

from collections.abc import Mapping

from remote_spike.choosing import behaviour
from remote_spike.choosing.cross_tests import crossed
from remote_spike.choosing.trees import Patch, Trees
from remote_spike.model.attempts import Answer, Disagreement


def disagreements(trees: Trees, patches: Mapping[int, Patch]) -> tuple[list[Disagreement], str]:
    """Tests and then calls on which the attempts differ, and a sentence on how many calls were compared."""
    distinct: dict[object, Patch] = {}
    for patch in sorted(patches.values(), key=lambda patch: not patch.tests):
        distinct.setdefault(patch.changes, patch)
    if len(distinct) < 2:
        return [], ""
    found, compared = crossed(trees, patches), behaviour.compare(trees, list(distinct.values()))
    for difference in compared.differences:
        results = dict(zip(distinct, difference.results, strict=True))
        answers = tuple(Answer(number, results[patch.changes]) for number, patch in patches.items())
        found.append(Disagreement("call", difference.call, answers))
    return found, compared.extent
