"""cargo-nextest, from the output that shims/relay/nextest.sh keeps. As under cargo, the group is `cargo`."""

from __future__ import annotations

import re
from collections.abc import Mapping

from remote_spike.portable.results.cargo import GROUP, read_build
from remote_spike.portable.results.findings import MAX_TESTS, Case, Findings, in_order
from remote_spike.portable.text import plain_output

# As in `  TRY 2 FAIL [   0.308s] (4/4) demo::api tests::x`. The status is padded to a fixed width.
_STATUS = re.compile(
    r"^(?=.{12} \[) *(?:TRY \d+ )?([A-Z][A-Z0-9 +/-]*) \[[ >\d.:s]*\] (?:\[[\d/]+\] )?(?:\([ \d/─-]+\) )?"
    r"(\S{1,500}) +(\S.{0,1000})$",
    re.MULTILINE,
)
_SUMMARY = re.compile(r"^ {5}Summary \[", re.MULTILINE)
_NO_ENDING = ("START", "SLOW", "SLW", "TERMINATING", "TRMNTG", "RETRY", "DELAY", "SKIP", "SETUP")


def read(reports: Mapping[str, str], found: Findings) -> None:
    for name in in_order(reports, "nextest"):
        found.saw("nextest")
        text = plain_output(reports[name])
        before, *parts = _STATUS.split(_SUMMARY.split(text, maxsplit=1)[0], maxsplit=4 * MAX_TESTS)
        read_build(before, found)
        found.add(_cases(parts, found))


def _cases(parts: list[str], found: Findings) -> list[Case]:
    """A test's last attempt counts. Its output follows its result or, with --no-capture, its start."""
    cases: dict[str, Case] = {}
    earlier: dict[str, str] = {}
    for status, binary, name, output in zip(*[iter(parts)] * 4):
        test = f"{GROUP}::{binary}::{name}"
        if status.startswith(_NO_ENDING):
            earlier[test] = output
            continue
        output = earlier.pop(test, "") + output
        if status not in ("PASS", "LEAK"):
            cases[test] = Case(test, "failed", output)
        elif "running 1 test" in output and "test result: " not in output:
            cases.pop(test, None)  # nextest takes any exit with status 0 for a pass
            found.cut_short = True
        else:
            cases[test] = Case(test, "passed")
    return list(cases.values())
