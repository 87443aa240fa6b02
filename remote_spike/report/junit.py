"""The report for CI: a test case for each gate, and one for each test that went from red to green."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from remote_spike.judge.gates import BY_NAME
from remote_spike.portable.text import one_line, printable
from remote_spike.report.facts import Facts


def render(facts: Facts) -> str:
    verdict = facts.verdict
    root = Element("testsuites", name="remote-spike")
    suite = _add(root, "testsuite", name=verdict.spike, timestamp=verdict.created[:19])
    properties = _add(suite, "properties")
    record = {"claim": verdict.claim, "verdict": verdict.verdict, "falsify_cmd": verdict.falsify_cmd}
    for name, value in (record | {"run": verdict.run, "seal": verdict.seal}).items():
        _add(properties, "property", name=name, value=value or "")

    for gate in facts.gates:
        case = _add(suite, "testcase", classname=f"{verdict.spike}.gates", name=gate.name)
        if gate.state == "broken":
            reasons = [
                f"{r.code}: {r.detail}" for r in verdict.reasons if r.code in BY_NAME[gate.name].reasons
            ]
            _add(case, "failure", "\n".join(reasons), type=verdict.verdict or "", message=gate.detail)
        elif gate.state == "not_run":
            _add(case, "skipped", message=gate.detail)
    for test in verdict.red_to_green:
        _add(suite, "testcase", classname=f"{verdict.spike}.red_to_green", name=test)

    lines = [f"{verdict.verdict}: {verdict.claim}", f"Patch: {facts.patch}", f"Time: {facts.time}"]
    lines += [f"Measured: {verdict.measured}"] if verdict.measured else []
    lines += [f"{label}: {text}" for label, text in facts.rows]
    lines += [f"Warning {each.code}: {each.detail}" for each in verdict.warnings]
    lines += [f"Note {each.code}: {each.detail}" for each in verdict.notes]
    lines += [
        f"Earlier attempt {each.run}: {', '.join((each.outcome, *each.codes))}" for each in facts.earlier
    ]
    _add(suite, "system-out", "\n".join(map(one_line, lines)))

    counts = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, suite):
        element.attrib |= {name: str(len(suite.findall(f".//{tag}"))) for name, tag in counts.items()}
        element.set("time", f"{verdict.elapsed_seconds or 0:.3f}")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add(parent: Element, tag: str, text: str = "", /, **attributes: str) -> Element:
    """ElementTree escapes markup, but would write the control codes that XML forbids."""
    element = SubElement(parent, tag, {name: one_line(value) for name, value in attributes.items()})
    element.text = printable(text) or None
    return element
