"""Run each patch against the tests that the other attempts wrote."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from remote_spike.choosing.trees import Patch, Trees
from remote_spike.model.attempts import PASSES, Answer, Disagreement
from remote_spike.portable.results.failures import cause
from remote_spike.portable.results.result import CommandResult

_LONGEST_CAUSE = 200
# How languages say that a name is not there. Where they look names up late, such a test has loaded in vain.
_MISSING_NAME = re.compile(
    r"(?im)^.*(?:(?:Import|ModuleNotFound|Attribute|Name|Reference|NoMethod)Error|unexpected keyword"
    r"|is not a (?:function|constructor)|undefined|not found|cannot find|does not provide).*"
)


def crossed(trees: Trees, patches: Mapping[int, Patch]) -> list[Disagreement]:
    """The tests that their author's patch passes, that load on all the others, and that another fails."""
    found: dict[tuple[str, tuple[Answer, ...], int], Disagreement] = {}
    for author, own in patches.items():
        for command in trees.commands_for(own):
            if first := dict(_differing(trees, patches, own, command)):
                again = dict(_differing(trees, patches, own, command))  # a flaky test shows nothing
                for test, results in first.items():
                    if _passing(again.get(test, ())) == _passing(results):
                        found[test, results, author] = Disagreement("test", test, results, author)
    return list(found.values())


def _passing(results: tuple[Answer, ...]) -> list[int]:
    return [answer.attempt for answer in results if answer.result == PASSES]


def _differing(
    trees: Trees, patches: Mapping[int, Patch], author: Patch, command: str
) -> Iterator[tuple[str, tuple[Answer, ...]]]:
    runs = {author.changes: trees.run("cross-tests", command, trees.of(author, author))}
    own = runs[author.changes]
    tests = [test for test, outcome in own.tests.items() if outcome == "passed"]
    tests = tests if own.runners else [command] * own.green
    for patch in patches.values():
        if tests and patch.changes not in runs:
            runs[patch.changes] = trees.run("cross-tests", command, trees.of(patch, author))
    for test in tests:
        results = {n: _result(trees, each, author, runs[each.changes], test) for n, each in patches.items()}
        if all(results.values()) and set(results.values()) != {PASSES}:
            yield test, tuple(Answer(number, result) for number, result in results.items())


def _result(trees: Trees, patch: Patch, author: Patch, run: CommandResult, test: str) -> str:
    """Empty if the test did not load or run. A command with no results test by test is one test."""
    if run.runners:
        outcome, said = run.tests.get(test), run.messages.get(test, "")
    else:
        outcome, said = "passed" if run.green else None if run.stopped_in else "failed", run.output
    if outcome == "passed":
        return PASSES
    if outcome != "failed" or trees.lacks(patch, author, " ".join(_MISSING_NAME.findall(said))):
        return ""
    why = " ".join(cause(said).split())[:_LONGEST_CAUSE]
    return f"fails with {why}" if why else "fails"
