"""pytest, as shims/spike_pytest.py reports it, or from its JUnit file where that shim could not load."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import groupby
from xml.etree.ElementTree import Element

from remote_spike.portable.results import journal, junit
from remote_spike.portable.results.findings import Case, Findings


def read(reports: Mapping[str, str], found: Findings) -> None:
    journal.read("pytest", reports, found)
    if (elements := junit.testcases(reports.get("pytest.xml", ""))) is not None:
        found.saw("pytest")
        # A test whose tear-down fails too is listed twice in a row.
        cases = groupby(
            (_case(element) for element in elements if element.get("name")), lambda case: case.test
        )
        found.add(journal.worst(parts) for _, parts in cases)


def _case(element: Element) -> Case:
    outcome, message = junit.outcome(element)
    file, owner = element.get("file", ""), element.get("classname", "")
    if not owner:
        return Case(file or element.get("name", ""), "unloaded" if outcome == "failed" else outcome, message)
    module = re.sub(r"\.py$", "", file).replace("/", ".")
    classes = (owner[len(module) :] if owner.startswith(module) else owner).strip(".").split(".")
    return Case("::".join(filter(None, [file, *classes, element.get("name")])), outcome, message)
