"""The reports of the runners in `runner_table`: `NAME-PROCESS-NUMBER.xml`, or `.tap`, and `.began`."""

from __future__ import annotations

import re
from itertools import groupby
from typing import Iterator, Mapping

from remote_spike.portable.results import journal, junit
from remote_spike.portable.results.comparing import WHOLE_RUN
from remote_spike.portable.results.findings import Case, Findings, in_order, lines
from remote_spike.portable.runner_table import ROWS, Row

_TAP_RESULT = re.compile(r"(not )?ok \d+(.*)")


def read(reports: Mapping[str, str], found: Findings) -> None:
    for row in ROWS:
        names = in_order(reports, row.name)
        runs = [list(own) for _, own in groupby(sorted(names), lambda name: re.split("[-.]", name)[1])]
        for run in runs:
            cases = [case for name in run for case in _cases(row, name, reports[name], found)]
            found.saw(row.name)
            found.add(cases)
            found.cut_short |= not cases and found.exit_code == 0 and all(".began" in name for name in run)
        said = re.search(row.unloaded, found.output) if runs and row.unloaded else None
        if said and found.exit_code and not found.red:
            start = found.output.rfind("\n", 0, said.start()) + 1
            found.add([Case(WHOLE_RUN, "unloaded", found.output[start:][:1000])])


def _cases(row: Row, name: str, text: str, found: Findings) -> Iterator[Case]:
    if name.endswith(".tap"):
        yield from _of_tap(row, text, found)
    for element in (junit.testcases(text) or ()) if name.endswith(".xml") else ():
        group = next(filter(None, map(element.get, row.group)), row.name)
        group, title, owner = (
            re.sub(r"^\./", "", group),
            element.get("name", ""),
            element.get("classname", ""),
        )
        outcome, message = junit.outcome(element)
        is_inner = owner and not group.endswith(re.sub(r"^\./", "", owner)) and row.group
        yield Case(f"{group}::{owner} > {title}" if is_inner else f"{group}::{title}", outcome, message)


def _of_tap(row: Row, text: str, found: Findings) -> list[Case]:
    """A comment names a test, and the results that follow are its assertions."""
    tests: list[list[Case]] = []
    title, is_whole = "", False
    for line in lines(text):
        result = _TAP_RESULT.fullmatch(line)
        if line.startswith("# ") and not is_whole:
            title = f"{row.name}::{line[2:]}"
            tests.append([])
        elif result and tests:
            is_skipped = re.search(r"# (?:SKIP|TODO)", result[2])
            tests[-1].append(
                Case(title, "skipped" if is_skipped else "failed" if result[1] else "passed", line)
            )
        elif line.startswith("  ") and tests and tests[-1] and len(tests[-1][-1].message) < 2000:
            last = tests[-1][-1]
            tests[-1][-1] = last._replace(message=f"{last.message}\n{line}")
        is_whole = is_whole or bool(re.fullmatch(r"1\.\.\d+", line))
    if not is_whole and found.exit_code == 0:
        found.cut_short = True
        return []
    return [journal.worst(parts) for parts in tests if parts]
