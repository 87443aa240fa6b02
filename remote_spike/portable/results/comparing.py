"""Two runs of one command, before a patch and after it. Test ids are compared, never counts."""

from __future__ import annotations

import re
from collections import Counter
from typing import Literal

from remote_spike.portable.results.result import CommandResult

Colour = Literal["green", "red", "hollow"]  # hollow: exit 0, without the tests that should have passed
_LATER_RUN = re.compile(r" \(run \d+\)$")
WHOLE_RUN = "(the tests do not load)"  # the unloaded id where a runner does not say which file it was
CONFTEST = "conftest.py"  # the unloaded id of a whole pytest run, which cannot start without that file


def unmet(before: CommandResult, after: CommandResult, *, only_passed: bool = False) -> list[str]:
    """The tests of `before` that `after` should have passed, and did not."""
    excused = _renamed(before, after) | _not_retried(before, after) | _opened(before, after)
    return [
        test
        for test, outcome in before.tests.items()
        if (outcome == "passed" or (outcome != "skipped" and not only_passed))
        and test not in excused
        and after.tests.get(test) != "passed"
    ]


def _not_retried(before: CommandResult, after: CommandResult) -> set[str]:
    """A command such as `pytest || pytest --lf` runs its tests a second time only while they fail."""
    return {
        test
        for test in before.tests.keys() - after.tests.keys()
        if not after.cut_short and after.tests.get(_LATER_RUN.sub("", test)) == "passed"
    }


def _renamed(before: CommandResult, after: CommandResult) -> set[str]:
    """Green cases whose parameters are random or hold the time: as many new ones pass in their place."""

    def only_in(result: CommandResult, other: CommandResult) -> list[str]:
        passed = (test for test, outcome in result.tests.items() if outcome == "passed")
        return [test for test in passed if test.endswith("]") and test not in other.tests]

    def function(test: str) -> str:
        return re.sub(r"(::[^\[]*)\[.*", r"\1", test)

    gone = only_in(before, after)
    short = Counter(map(function, gone)) - Counter(map(function, only_in(after, before)))
    return {test for test in gone if function(test) not in short}


def _groups(test: str) -> list[str]:
    """What may have been red in this test's place: the whole run, its file, or a suite around it."""
    return [WHOLE_RUN, CONFTEST, *(test[: end.start()] for end in re.finditer("::| > ", test))]


def members(before: CommandResult, after: CommandResult) -> dict[str, list[str]]:
    """For each red id that stood for a file or a suite, the tests that `after` has in its place."""
    found: dict[str, list[str]] = {test: [] for test in before.red if test not in after.tests}
    for test in after.tests.keys() if found else ():
        for group in filter(found.__contains__, _groups(test)):
            found[group].append(test)
    return found


def _opened(before: CommandResult, after: CommandResult) -> set[str]:
    """Files that did not load, and now do with nothing red. Skips alone, though, show no fix."""
    found, empty = members(before, after), set(after.empty)
    outcomes = {group: {after.tests[test] for test in tests} for group, tests in found.items()}
    sound = {
        group
        for group, seen in outcomes.items()
        if (seen or group in empty) and seen <= {"passed", "skipped"}
    }
    only_built = after.compiles and not any(outcomes.values())
    return sound if only_built or turned_green(before, after) else set()


def colour(before: CommandResult, after: CommandResult) -> Colour:
    if after.exit_code == 0 and not after.timed_out and unmet(before, after):
        # A command that hides its exit code, as `pytest | tee` does, was exit 0 when it was red too.
        return "red" if before.exit_code == 0 and after.red else "hollow"
    return "green" if after.green else "red"


def broke_only_others(before: CommandResult, after: CommandResult) -> bool:
    """Whether every test that was red now passes, and tests that passed are all that is wrong."""
    lost = {*unmet(before, after), *after.red}
    is_whole = not (after.timed_out or after.hung or after.cut_short)
    return bool(before.red and after.red) and is_whole and all(before.tests.get(t) == "passed" for t in lost)


def turned_green(before: CommandResult, after: CommandResult) -> list[str]:
    red = {*before.red, *(test for tests in members(before, after).values() for test in tests)}
    return [test for test, outcome in after.tests.items() if outcome == "passed" and test in red]


def newly_red(before: CommandResult, after: CommandResult) -> tuple[list[str], list[str]]:
    """Red tests that were not red before: those that nothing explains, and those whose file or package was.

    That one did not load, or crashed on the way to them.
    """
    was_red = set(before.red)
    troubled = was_red | {test.partition("::")[0] for test in was_red}
    new = [test for test in after.red if test not in was_red]
    unseen = [test for test in new if test not in before.tests and not troubled.isdisjoint(_groups(test))]
    return sorted(set(new) - set(unseen)), unseen
