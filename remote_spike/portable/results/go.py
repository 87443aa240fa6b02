"""`go test -v`, from the output that shims/relay/go.sh keeps. A test's group is its package."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice

from remote_spike.portable.results.findings import MAX_TESTS, Case, Findings, in_order, lines
from remote_spike.portable.results.result import Outcome
from remote_spike.portable.text import json_value

_STARTED = re.compile(r"=== (RUN|CONT|NAME) +(\S+)$")
_ENDED = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
_PACKAGE = re.compile(r"(ok  |\?   |FAIL)\t(\S+)(?:\s+(\[\w+ failed\])|\s|$)")
_OUTCOMES: dict[str, Outcome] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
# A mistyped path or an absent module is reported like a package that does not compile.
_NO_PACKAGE = re.compile(
    r"directory not found|no Go files in|does not contain main module|cannot find main module"
    r"|module lookup disabled|^package \S+ is not in (?:std|GOROOT)|^stat \S+: no such file",
    re.MULTILINE,
)
_NO_TESTS = ("[no test files]", "[no tests to run]")


@dataclass
class _Test:
    name: str
    outcome: Outcome | None = None
    said: str = ""


def read(reports: Mapping[str, str], found: Findings) -> None:
    for name in in_order(reports, "go"):
        found.saw("go")
        found.compiles = True
        if version := re.match(r"go version go([\w.]{1,20})", reports[name]):
            found.runtimes["go"] = version[1]
        found.add(_cases(_plain_lines(reports[name]), found.empty))


def _plain_lines(text: str) -> Iterator[str]:
    """With the user's own `-json`, put each package's output back together."""
    packages: dict[str, list[str]] = {}
    for line in islice(lines(text), 10 * MAX_TESTS):
        event = json_value(line) if line.startswith(('{"Time"', '{"Action"', '{"ImportPath"')) else None
        if event is None:
            yield line
        else:
            packages.setdefault(str(event.get("Package")), []).append(str(event.get("Output", "")))
    yield from chain.from_iterable(lines("".join(output)) for output in packages.values())


def _cases(output: Iterable[str], empty: list[str]) -> Iterator[Case]:
    tests: list[_Test] = []
    latest: dict[str, _Test] = {}  # a package and its external test package may each have one of a name
    other: deque[str] = deque(maxlen=30)
    current = None
    for line in output:
        if package := _PACKAGE.match(line):
            failed, context = package[1] == "FAIL", "\n".join(other)
            if failed and not tests and not _NO_PACKAGE.search(context):
                yield Case(package[2], "unloaded", context)
            elif not tests and line.endswith(_NO_TESTS):
                empty.append(package[2])
            for test in tests:
                if test.outcome or failed:  # one that never ended took the process down with it
                    yield Case(f"{package[2]}::{test.name}", test.outcome or "failed", test.said)
            tests, latest, current = [], {}, None
        elif len(tests) < MAX_TESTS and (started := _STARTED.search(line[-1000:])):
            if started[1] == "RUN" or started[2] not in latest:
                latest[started[2]] = _Test(started[2])
                tests.append(latest[started[2]])
            current = latest[started[2]]
        elif (ended := _ENDED.search(line[-1000:])) and ended[2] in latest:
            current = latest[ended[2]]
            current.outcome = "failed" if current.outcome == "failed" else _OUTCOMES[ended[1]]
        elif not current:
            other.append(line)
        elif len(current.said) < 2000:
            current.said += f"{line.strip()}\n"
