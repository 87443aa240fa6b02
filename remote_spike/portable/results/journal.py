"""The JSON lines that the Python and Node shims append to `RUNNER.jsonl`.

Each line is `[writer, kind, subject, text]`. A writer is one session of the runner, and a kind is an
outcome or one of `begin`, `start`, `retry`, `subskip`, `mended`, `empty`, `planted`, `fault` and `end`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import get_args

from remote_spike.portable.results.findings import MAX_TESTS, Case, Findings, lines
from remote_spike.portable.results.result import Outcome
from remote_spike.portable.text import json_value, one_line

ENDED_EARLY = "The process ended during this test."
_OUTCOMES: dict[str, Outcome] = {outcome: outcome for outcome in get_args(Outcome)}
# With these runners, all that is said of an id until it starts again is about one test.
_IN_PARTS = ("pytest", "unittest")


@dataclass
class _Test:
    """Its set-up, body, subtests and tear-down may each have an outcome."""

    parts: list[Case] = field(default_factory=list)
    skipped_subtests: int = 0

    @property
    def case(self) -> Case:
        # With the count in the id, a standing skip is harmless and a new one makes the test go missing.
        case, skips = worst(self.parts), self.skipped_subtests
        return case._replace(test=f"{case.test} [subtests skipped: {skips}]") if skips else case


@dataclass
class _Session:
    tests: list[_Test] = field(default_factory=list)
    latest: dict[str, _Test] = field(default_factory=dict)
    empty: list[str] = field(default_factory=list)
    running: str | None = None
    ended: bool = False

    def test(self, name: str, *, new: bool = False) -> _Test:
        if new or name not in self.latest:
            self.latest[name] = _Test()
            self.tests.append(self.latest[name])
        return self.latest[name]


def read(runner: str, reports: Mapping[str, str], found: Findings) -> None:
    """Add what this runner's journal says to `found`."""
    sessions: dict[str, _Session] = {}
    for writer, kind, subject, text in islice(_records(reports.get(f"{runner}.jsonl", "")), 2 * MAX_TESTS):
        if kind == "planted":
            found.planted = "passed" if found.planted == "passed" else _OUTCOMES.get(text)
            continue
        found.saw(runner)
        session = sessions.setdefault(writer, _Session())
        if kind in _OUTCOMES:
            session.test(subject, new=runner not in _IN_PARTS).parts.append(
                Case(subject, _OUTCOMES[kind], text)
            )
            session.running = None
        else:
            _note(session, kind, subject, text, found)
    for session in sessions.values():
        if not session.ended and found.exit_code == 0:
            found.cut_short = True  # the tests that it did finish must not vouch for the rest of their file
            continue
        if not session.ended and (name := session.running):
            session.test(name).parts.append(Case(name, "failed", ENDED_EARLY))
        found.add(test.case for test in session.tests if test.parts)
        found.empty += session.empty


def worst(parts: Iterable[Case]) -> Case:
    return max(parts, key=lambda part: ("passed", "skipped", "failed", "unloaded").index(part.outcome))


def _note(session: _Session, kind: str, subject: str, text: str, found: Findings) -> None:
    if kind == "retry":  # the runner goes by a test's last attempt, and so do we
        session.test(subject).parts.clear()
    if kind in ("start", "retry"):
        session.running = subject
        session.test(subject, new=True)
    elif kind == "subskip":
        session.test(subject).skipped_subtests += 1
    elif kind == "mended":  # an expected failure that passed
        session.test(subject, new=True).parts.append(Case(subject, "skipped"))
        found.mended.append(one_line(subject))
    elif kind == "empty":
        session.empty.append(one_line(subject))
    elif kind == "begin" and subject in ("python", "node"):
        found.runtimes[subject] = one_line(text[:40])
    elif kind == "fault":
        found.fault = found.shorten(text)
    elif kind == "end":
        session.ended = True


def _records(text: str) -> Iterator[list[str]]:
    for record in map(json_value, lines(text)):
        if isinstance(record, list) and len(record) == 4 and all(isinstance(part, str) for part in record):
            yield record
