"""The report for a pull request. Nothing in it may become a tag, a link or a mention."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Sequence
from typing import TypeVar

from remote_spike.judge.counterexample import adoption
from remote_spike.model.attempts import Disagreement
from remote_spike.model.challenge import Counterexample
from remote_spike.model.verdict import Finding
from remote_spike.portable.text import fenced, one_line, plain_output
from remote_spike.report.facts import ACCOUNT, Facts, clipped
from remote_spike.report.red_source import red_sources

T = TypeVar("T")

# These keep the whole under the 65,536 characters that GitHub takes, for all but absurd names.
_MOST_ITEMS, _LONGEST_ITEM, _LONGEST_CLAIM = 15, 300, 2_000
_LONGEST_TEST, _MOST_SOURCES = 8_000, 3
_VERDICTS = {"ship": "✅ Ship", "convert": "🟡 Convert", "kill": "❌ Kill"}
_STATES = {"held": "✅ held", "broken": "❌ **broken**", "not_run": "⚪ not run"}
_WORD = re.compile(r"([\w@#:/.+=?%-]+)")
# Forges link these even when they are escaped: mentions, addresses, issue numbers, emoji.
_LINKED = re.compile(r"(?i)@|#\d|://|www\.|\bgh-\d|:[a-z_+-][\w+-]*:|:\d+:(?!$)")
_MARKUP = re.compile(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def render(facts: Facts) -> str:
    verdict = facts.verdict
    rows = [
        ("Falsifier", code(verdict.falsify_cmd, _LONGEST_CLAIM)),
        ("Patch", facts.patch),
        ("Time", facts.time),
    ]
    rows += [
        (label, code(text) if label == "Agent" and verdict.agent else prose(text))
        for label, text in facts.rows
        if label != ACCOUNT
    ]
    rows += [("Base commit", code(verdict.base_commit))] if verdict.base_commit else []
    rows += [("Seal", code(verdict.seal)), ("Run", f"{code(verdict.run)}, {prose(verdict.created[:10])}")]
    gates = [f"| {code(g.name)} | {_STATES[g.state]} | {prose(g.detail)} |" for g in facts.gates]
    still_red = verdict.baseline_red if not verdict.red_to_green else ()
    blocks = [
        f"## {_VERDICTS[verdict.verdict or 'kill']}: {prose(verdict.spike)}",
        f"**Claim:** {prose(verdict.claim, _LONGEST_CLAIM)}",
        facts.meaning,
        f"**Measured:** {code(verdict.measured.command)}: {verdict.measured}" if verdict.measured else "",
        _section("Reasons", verdict.reasons, _reason),
        _section("Warnings: read these lines first", verdict.warnings, _finding),
        _counterexample(verdict.counterexample, verdict.run) if verdict.counterexample else "",
        _section(f"Where the attempts differ ({len(verdict.disagreements)})", facts.differing, _disagreement),
        _section("Attempts", verdict.attempts, lambda each: prose(f"Attempt {each}")),
        verdict.agent_said and f"### {ACCOUNT}\n\n{_block(verdict.agent_said)}",
        _section("Red to green", verdict.red_to_green, code),
        _section("Red at the baseline", still_red, code),
        *_sources(facts),
        _section("Changed", verdict.changed, code),
        *(prose(note.detail, _LONGEST_CLAIM) for note in verdict.notes if note.code.startswith("updates_")),
        "<details>\n<summary>Evidence</summary>",
        verdict.strength and f"**Strength:** {prose(verdict.strength)}",
        "### Gates\n\n| Gate | State | Detail |\n|---|---|---|\n" + "\n".join(gates),
        _section("Notes", verdict.notes, _finding),
        _section("Set aside, and not replayed", facts.set_aside, code),
        _section(
            "Earlier tries",
            facts.earlier,
            lambda a: f"{code(a.run)}: {a.outcome}" + "".join(f", {code(name)}" for name in a.codes),
        ),
        "### Record\n\n" + "\n".join(f"- **{label}:** {text}" for label, text in rows),
        "</details>",
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def code(text: str, most: int = _LONGEST_ITEM) -> str:
    """A code span, fenced by more backticks than it holds in a row. A `|` would still end a table's cell."""
    text = clipped(one_line(text), most)
    fence = "`" * (max(map(len, re.findall(r"`+", text)), default=0) + 1)
    padding = " " if len(fence) > 1 or text != text.strip() or not text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def prose(text: str, most: int = _LONGEST_ITEM) -> str:
    """Running text, for anywhere but the start of a line."""
    return "".join(
        code(part, len(part)) if _LINKED.search(part) else _MARKUP.sub(r"\\\g<0>", part).translate(_ENTITIES)
        for part in _WORD.split(clipped(one_line(text), most))
    )


def _block(text: str, most: int = _LONGEST_CLAIM) -> str:
    return fenced(clipped(plain_output(text).strip("\n"), most))


def _sources(facts: Facts) -> list[str]:
    """None where a secret was sent, since a test can quote one in more ways than can be masked."""
    tests = () if facts.shown.logs_stay else facts.verdict.red_to_green or facts.verdict.baseline_red
    found = list(dict.fromkeys(red_sources(facts.run, tests[:_MOST_ITEMS])))[:_MOST_SOURCES]
    return [f"In {code(path)}:\n\n{_block(facts.shown.masked(source))}" for path, source in found]


def _counterexample(test: Counterexample, run: str) -> str:
    source = _block(test.source, _LONGEST_TEST)
    return (
        f"### A counterexample, written by a model\n\n{code(test.path)} fails after the patch. "
        f"It had no part in the verdict, and may be wrong.\n\n{source}\n\n"
        f"To hold the next run to it: {code(adoption(run))}"
    )


def _disagreement(each: Disagreement) -> str:
    return f"{code(each.subject)} {each.worded(code)}." + " **Not settled.**" * (not each.settled)


def _finding(finding: Finding) -> str:
    return f"{code(finding.code)}: {prose(finding.detail)}"


def _reason(finding: Finding) -> str:
    """Its further lines quote a test's output, or an old and a new expectation."""
    head, _, lines = finding.detail.partition("\n")
    if not lines.strip():
        return _finding(finding)
    return f"{code(finding.code)}: {prose(head)}\n\n{textwrap.indent(_block(lines, 3 * _LONGEST_ITEM), '  ')}"


def _section(title: str, items: Sequence[T], show: Callable[[T], str]) -> str:
    lines = [f"- {show(item)}" for item in items[:_MOST_ITEMS]]
    if len(items) > _MOST_ITEMS:
        lines.append(f"- and {len(items) - _MOST_ITEMS:,} more")
    return "\n".join([f"### {title}\n", *lines]) if lines else ""
