"""`cargo test`, from the output that shims/relay/cargo.sh keeps.

One compile error stops every target, so all tests share the group `cargo`. Ignored tests are left out,
as filtered ones are: a test that ran before and is ignored now shows as missing.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from remote_spike.portable.results.findings import Case, Findings, in_order

GROUP = "cargo"

_COLOUR = re.compile(r"\x1b\[[0-9;]*m|\x1b\(B")
_TARGET = re.compile(r"^ {2,8}((?:Running (?:unittests )?\S+ \(.*\)|Doc-tests \S+))$", re.MULTILINE)
_TEST = re.compile(r"\btest (\S{1,500}(?: - [^\n]{1,300}?)?) \.\.\. (ok\b|FAILED|ignored)?")
_FAILURES = re.compile(r"^failures:\n((?:    .+\n)+)\ntest result", re.MULTILINE)
_OUTPUT = re.compile(r"^---- (.{1,800}) stdout ----\n((?:(?!---- |failures:).*\n){0,30})", re.MULTILINE)
_MODE = re.compile(r" - (?:should panic|compile fail|compile)$")
_LINE_NUMBER = re.compile(r" ?\(line (\d{1,9})\)")  # moves when the source above a doctest is edited


def read(reports: Mapping[str, str], found: Findings) -> None:
    for name in in_order(reports, "cargo"):
        text = _COLOUR.sub("", reports[name])
        before, *targets = _TARGET.split(text, maxsplit=10_000)
        if (
            read_build(before, found)
            and targets
            and not re.search(r"^running \d+ tests?$", text, re.MULTILINE)
        ):
            continue  # a harness of the project's own, which only has an exit code
        found.saw("cargo")
        outputs = targets[1::2]
        if found.exit_code == 0 and any(map(_unfinished, outputs)):
            found.cut_short = True
            continue
        named = zip(_names(targets[::2]), outputs)
        found.add(case for name, output in named for case in _cases(f"{GROUP}::{name}", output))


def read_build(text: str, found: Findings) -> bool:
    """From what cargo prints before the first test. False if the build failed."""
    if version := re.match(r"cargo ([\w.-]{1,30})", text):
        found.runtimes["cargo"] = version[1]
    if failed := "\nerror: could not compile " in text:
        found.add([Case(GROUP, "unloaded", text[text.find("\nerror") :])])
    return not failed


def _names(headings: list[str]) -> list[str]:
    """Each target by its file and, where the crates of a workspace have files of one name, by its crate."""
    targets, crate = [], ""
    for words in map(str.split, headings):
        if words[0] == "Doc-tests":
            targets.append(("doc", words[1]))
            continue
        if words[1] == "unittests":  # these open a crate, and its other targets follow them
            crate = words[-1].rpartition("/")[2].rpartition("-")[0]
        targets.append((words[2] if words[1] == "unittests" else words[1], crate))
    counts = Counter(file for file, _ in targets)
    return [f"{file} ({crate})" if counts[file] > 1 and crate else file for file, crate in targets]


def _line_of(name: str) -> int:
    return int(line[1]) if (line := _LINE_NUMBER.search(name)) else 0


def _unfinished(output: str) -> bool:
    return "\nrunning " in output and "\ntest result: " not in output


def _cases(prefix: str, output: str) -> Iterator[Case]:
    # With --nocapture a test's own output displaces its verdict, so the closing list of failures counts.
    failures = {line.strip() for block in _FAILURES.findall(output) for line in block.splitlines()}
    messages = dict(_OUTPUT.findall(output))
    unfinished = _unfinished(output)
    # Doctests of one item differ only by their line, and end in any order.
    for match in sorted(_TEST.finditer(output), key=lambda match: _line_of(match[1])):
        name, verdict = _MODE.sub("", match[1]), match[2]
        failed = verdict == "FAILED" or name in failures or (unfinished and not verdict)
        if verdict != "ignored":
            test = f"{prefix}::{_LINE_NUMBER.sub('', name)}"
            yield Case(test, "failed" if failed else "passed", messages.get(name, ""))
    if crash := re.search(r"^thread '([\w:]+::\w+|(?!main')\w+)'.* has overflowed its stack", output, re.M):
        yield Case(f"{prefix}::{crash[1]}", "failed", crash[0])
    elif unfinished and not failures:
        yield Case(GROUP, "unloaded", output[-2000:])
