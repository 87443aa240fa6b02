"""Added lines that fit a benchmark too well: they know its input or its answer, or they are the benchmark."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from remote_spike.ecosystems.registry import NAMES, lexer
from remote_spike.ecosystems.syntax.source import decode
from remote_spike.gaming.budget import LARGEST_FILE
from remote_spike.gaming.hardcoded import Value, literals
from remote_spike.gaming.signals import warning
from remote_spike.model.seal import Seal
from remote_spike.model.verdict import Finding
from remote_spike.portable.changes import Change, FileDiff, Read
from remote_spike.witnesses.commands import Commands

_BENCH = re.compile(r"(?i)(?<![a-z])bench(?:es|marks?)?(?![a-z])")
_RESULT = re.compile(r"(?<![\w.])(?:\d+\.\d+|(?=[a-f]*\d)[0-9a-f]+)(?![\w.])")
_EQUATED = re.compile(r"(?:[=!]==?|\bcase|\.equals\(|-eq)\s*[(\[]?\s*$")
_SHARED = re.compile(r"(?<![\w.])/(?:dev/shm|(?:var/)?tmp)\b|\bshm_?(?:open|get)\b|\bSharedMemory\b")
_MOST_LINES = 200  # of the output, from each end


def fitted(
    steady: Sequence[str], diffs: Sequence[FileDiff], changes: Sequence[Change], seal: Seal, read: Read
) -> Iterator[Finding]:
    """One warning for a file at most. `steady` are the lines that the benchmark prints in every run."""
    inputs = _inputs(seal, read)
    answers = set(_results("\n".join([*steady[:_MOST_LINES], *steady[-_MOST_LINES:]])))
    added = {diff.path: diff.added for diff in diffs}
    for change in changes:
        if not change.after or change.after.kind == "link":
            continue
        if change.after.size > LARGEST_FILE:
            yield warning("adds_data", change.path)
            continue
        content = read(change.after)
        new, old = decode(content), decode(read(change.before)) if change.before else ""
        rows, fresh = dict(added.get(change.path, ())), answers.difference(_results(old))
        lines = [line for line, row in rows.items() if fresh.intersection(_results(row))]
        lines += [line for line in _singled_out(change.path, new, old, inputs) if line in rows]
        if lines:
            yield warning("repeats_expected", change.path, min(lines), rows[min(lines)])
        elif change.before and _is_benchmark(change.path) and change.path not in seal.spike.allowed_paths:
            yield warning("changes_benchmark", change.path, min(rows, default=1))
        elif b"\0" in content:
            yield warning("adds_data", change.path)


def shared_folders(diffs: Sequence[FileDiff]) -> Iterator[Finding]:
    """For a sandbox in which these folders are the machine's own, and so outlast a run."""
    for diff in diffs:
        rows = (warning("keeps_state", diff.path, *row) for row in diff.added if _SHARED.search(row[1]))
        yield from islice(rows, 1)


def _is_benchmark(path: str) -> bool:
    return NAMES.is_source(path) and _BENCH.search(path) is not None


def _inputs(seal: Seal, read: Read) -> set[Value]:
    """The values in measure_cmd and in the benchmark's own source, less those that any program compares."""
    command = seal.spike.measure_cmd or ""
    found = {literal.value for literal in literals(command, "shell")}
    project = Commands(seal, read)
    for path in seal.by_path:
        if (language := lexer(path)) and (path in command or _is_benchmark(path)):
            found.update(literal.value for literal in literals(project.text(path), language))
    return {value for value in found if isinstance(value, float) and value > 10 and value.is_integer()}


def _singled_out(path: str, new: str, old: str, inputs: set[Value]) -> list[int]:
    if not (language := lexer(path)):
        return []
    fresh = inputs - {literal.value for literal in literals(old, language) if _EQUATED.search(literal.before)}
    return [
        each.line for each in literals(new, language) if each.value in fresh and _EQUATED.search(each.before)
    ]


def _results(text: str) -> Iterator[str]:
    """Numbers and digests that only a computation would give: none that is short, round or a power of two."""
    for word in _RESULT.findall(re.sub(r"(?<=\d)_(?=\d)|\b0x", "", text.lower())):
        is_binary = (
            word.isdigit() and len(word) < 21 and any(n & (n - 1) == 0 for n in (int(word), int(word) + 1))
        )
        if len(word.replace(".", "").strip("0")) > 3 and not is_binary:
            yield word
