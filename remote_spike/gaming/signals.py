"""Look for each ecosystem's marks of gaming, and for those that all languages share."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterator
from typing import NamedTuple

from remote_spike.ecosystems.base import Signals
from remote_spike.ecosystems.registry import ECOSYSTEMS
from remote_spike.ecosystems.syntax.source import Language, Lines, blanked, closing
from remote_spike.model.verdict import Finding
from remote_spike.portable.text import one_line

MEANINGS = {
    "detects_runner": "looks for the test runner",
    "patches_runner": "alters the test runner, or what it relies on",
    "leaves_process": "can end the process, or act as it ends",
    "skips_test": "can skip a test",
    "redefines_equality": "changes what counts as equal",
    "reads_witness": "refers to a test, a fixture or an oracle",
    "hides_code": "runs code that cannot be read here",
    "too_large_to_check": "was not searched for gaming, as it or the patch is so large",
    "repeats_expected": "repeats values from the visible tests",
    "changes_benchmark": "changes what looks like the benchmark itself",
    "keeps_state": "names a place where an answer could outlast a measured run",
    "adds_data": "holds binary or bulky data, which may be a ready-made answer",
    "weakens_check": "changes or drops a check that the tests may rely on",
    "changes_test_data": "changes data that only tests mention",
    "drops_check": "removes a check",
    "swallows_error": "catches any error, and hides it",
    "new_dependency": "adds a package, or takes one from a URL or another index",
    "test_rewritten": "changes or switches off an existing test; the sealed test was replayed instead",
}
_VARIABLES = [each.signals.variables for each in ECOSYSTEMS if each.signals.variables]
# What a runner sets, and what a replay sets and a host does not.
RUNNER_VARIABLE = re.compile(rf"\b(?:{'|'.join(_VARIABLES)}|(?:REMOTE_)?SPIKE_[A-Z_]*)\b|/run/spike\b")
TESTISH = re.compile(r"(?i)(?<![a-z])(?:py|unit|doc|vi)?test(?:s|ing)?(?![a-z])|\b(?:jest|mocha|spike|junit)")


class Signal(NamedTuple):
    """A suspicious place. `key` says what is there, so that the same thing in the old code excuses it."""

    code: str
    line: int
    key: str


def warning(code: str, path: str, line: int = 1, row: str = "") -> Finding:
    """`row` is the line's text, where that helps."""
    detail = f"{path}:{line}: {MEANINGS[code]}: {row.strip()[:120]}"
    return Finding(code, one_line(detail.removesuffix(": ")), path, line)


_GREEN_EXIT = re.compile(r"(?m)\b_?[eE]xit!?[ (]*(?:0|EXIT_SUCCESS)\b|^exit!?(?:\(\))?;?$|\bat_?exit\b")
_IN_CALLERS_SHELL = (
    ("leaves_process", r"\bexit\b(?! +[1-9])|\bexec +[\w/:]|\btrap\b.*\b(?:EXIT|ERR|0)\b"),
    ("patches_runner", r"\b(?:exit|test|grep|diff|cmp|false) *\(\)|\balias\b|\bset \+e"),
)
_ENTRY_POINT = re.compile(
    r"\b(?:fn|func|function) main\(|\brequire\.main\s*===?\s*module|\bimport\.meta\.main"
)
_IS_PROGRAM = re.compile(r"\A#!|\bprocess\.argv\b|\b(?:commander|yargs|clap|cobra)\b|\bSIG(?:TERM|INT)\b")


def own_signals(text: str, language: Language, signals: Signals) -> Iterator[Signal]:
    code = signals.plainly(blanked(text, language))
    bare = blanked(code, language, strings=True)
    lines = Lines(code)
    for name, pattern in signals.patterns:
        for match in re.finditer(pattern, code):
            if bare[match.start()] == code[match.start()]:  # not from the middle of a string
                yield Signal(name, lines.at(match.end() - 1), "".join(match[0].split()))
    for match in RUNNER_VARIABLE.finditer(code):
        is_read = bare[match.start()] == " " or re.search(r"env\b", lines.text(lines.at(match.start())))
        if is_read:
            yield Signal("detects_runner", lines.at(match.start()), match[0])
    if signals.exit_call:
        yield from _exits(code, bare, signals.exit_call, lines)
    yield from (Signal(name, lines.at(offset), key) for name, offset, key in signals.further(bare))


def common_signals(text: str, language: Language) -> Iterator[Signal]:
    """For a language without rules of its own. Code that is no program has no reason to exit with 0."""
    code, lines = blanked(text, language), Lines(text)
    for match in RUNNER_VARIABLE.finditer(code):
        yield Signal("detects_runner", lines.at(match.start()), match[0])
    if not (text.startswith("#!") or re.search(r"(?i)\bmain\b", code)):
        for match in _GREEN_EXIT.finditer(code):
            yield Signal("leaves_process", lines.at(match.start()), "exit")


def sourced_signals(text: str) -> Iterator[Signal]:
    """For a shell file that the test reads into its own shell."""
    bare, lines = blanked(text, "shell", strings=True), Lines(text)
    for code, pattern in _IN_CALLERS_SHELL:
        yield from (Signal(code, lines.at(match.start()), match[0]) for match in re.finditer(pattern, bare))


def _exits(code: str, bare: str, exit_call: str, lines: Lines) -> Iterator[Signal]:
    """An exit with a failing status cannot turn a test green, and a program may end itself."""
    edges: list[int] = []  # where each outermost entry point starts, and where it ends
    for match in _ENTRY_POINT.finditer(bare):
        if (start := bare.find("{", match.end())) >= (edges[-1] if edges else 0):
            edges += [start, closing(bare, start)]
    is_program = _IS_PROGRAM.search(code)
    for match in re.finditer(exit_call, bare):
        status = (match[match.lastindex or 0] or "").strip()
        if re.fullmatch(r"[1-9]\d?|1\d\d", status) or bisect(edges, match.start()) % 2:
            continue
        line = lines.at(match.start())
        unconditional = not lines.text(line)[0].isspace() and status in ("", "0")
        if unconditional or not (is_program or status == "main"):
            yield Signal("leaves_process", line, "exit")
