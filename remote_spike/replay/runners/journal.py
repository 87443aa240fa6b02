"""The JSON lines that the Python and Node shims append to `RUNNER.jsonl`.

Each line is `[writer, kind, subject, text]`. A writer is one session of the runner, and a kind is an
outcome or one of `begin`, `start`, `subskip`, `planted`, `fault` and `end`.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import get_args

from remote_spike.model.results import Outcome
from remote_spike.model.text import one_line
from remote_spike.replay.runners.findings import MAX_TESTS, Case, Findings, lines

_OUTCOMES: dict[str, Outcome] = {outcome: outcome for outcome in get_args(Outcome)}


@dataclass
class _Session:
    cases: list[Case] = field(default_factory=list)
    skipped_subtests: Counter[str] = field(default_factory=Counter)
    running: str | None = None
    ended: bool = False


def read(
    runner: str,
    reports: Mapping[str, str],
    found: Findings,
    settle: Callable[[Iterable[Case]], Iterable[Case]],
) -> None:
    """`settle` says what it means when one session reports an id more than once."""
    sessions: dict[str, _Session] = {}
    for writer, kind, subject, text in islice(_records(reports.get(f"{runner}.jsonl", "")), 2 * MAX_TESTS):
        if kind == "planted":
            found.planted = "passed" if found.planted == "passed" else _OUTCOMES.get(text)
        else:
            found.saw(runner)
            _note(sessions.setdefault(writer, _Session()), kind, subject, text, found)
    for session in sessions.values():
        if not session.ended and found.exit_code == 0:
            found.cut_short = True  # the tests that it did finish must not vouch for the rest of their file
            continue
        if not session.ended and session.running:
            session.cases.append(Case(session.running, "failed", "The process ended during this test."))
        for case in settle(session.cases):
            # With the count in the id, a standing skip is harmless and a new one makes the test go missing.
            skips = session.skipped_subtests[case.test]
            found.add([case._replace(test=f"{case.test} [subtests skipped: {skips}]") if skips else case])


def worst_part(cases: Iterable[Case]) -> Iterable[Case]:
    """One outcome from a test's set-up, body, subtests and tear-down."""
    order = ("passed", "skipped", "failed", "unloaded")
    worst: dict[str, Case] = {}
    for case in cases:
        if case.test not in worst or order.index(case.outcome) > order.index(worst[case.test].outcome):
            worst[case.test] = case
    return worst.values()


def _note(session: _Session, kind: str, subject: str, text: str, found: Findings) -> None:
    if kind in _OUTCOMES:
        session.cases.append(Case(subject, _OUTCOMES[kind], text))
        session.running = None
    elif kind == "start":
        session.running = subject
    elif kind == "subskip":
        session.skipped_subtests[subject] += 1
    elif kind == "begin" and subject in ("python", "node"):
        found.runtimes[subject] = one_line(text[:40])
    elif kind == "fault":
        found.fault = found.shorten(text)
    elif kind == "end":
        session.ended = True


def _records(text: str) -> Iterator[list[str]]:
    for line in lines(text):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(record, list) and len(record) == 4 and all(isinstance(part, str) for part in record):
            yield record
