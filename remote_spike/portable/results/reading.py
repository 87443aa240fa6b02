"""Make sense of what one run of a test command left."""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from typing import Iterable, Mapping

from remote_spike.portable.results import journal, symptoms
from remote_spike.portable.results.findings import Findings
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.stall import PHASE
from remote_spike.portable.text import last_lines, plain_output

MAX_REPORT_BYTES = 64 * 1024 * 1024
OUTPUT_CHARACTERS = 8_000
_CALLS_CHARACTERS = 8_000_000
_SHELL_ONLY = symptoms.Symptoms()


def read_result(
    readers: Iterable[str],
    command: str,
    ending: CommandResult,
    reports: Mapping[str, bytes],
    known: symptoms.Symptoms = _SHELL_ONLY,
) -> CommandResult:
    """`ending` with what the reports say added. Both are untrusted.

    `readers` name modules of this package, or journals.
    """
    texts = {name: data[:MAX_REPORT_BYTES].decode("utf-8", "replace") for name, data in reports.items()}
    was_ended = ending.hung or bool(ending.over)
    exit_code = ending.exit_code or int(was_ended)  # a runner may leave with 0 when it is told to end
    phase = texts.get(PHASE, "").strip()
    output = plain_output(ending.output[-8 * OUTPUT_CHARACTERS :])[-OUTPUT_CHARACTERS:]
    found = Findings(exit_code, texts.get("root", "")[:4096].rstrip("\n"), output)
    for name in ("rows", *readers):
        if find_spec(module := f"remote_spike.portable.results.{name}"):
            import_module(module).read(texts, found)
        else:
            journal.read(name, texts, found)
    broken, missing = (
        (None, None) if ending.timed_out or was_ended or found.red else _fault(command, output, found, known)
    )
    return replace(
        ending,
        exit_code=exit_code,
        runners=tuple(found.runners),
        tests=found.tests,
        messages=found.messages,
        empty=tuple(found.empty),
        mended=tuple(found.mended),
        cut_short=found.cut_short,
        broken=broken,
        missing=missing,
        planted=found.planted,
        runtimes=found.runtimes,
        output=output,
        stopped_in=phase if exit_code and phase in ("build_cmd", "service_cmd") else None,
        compiles=found.compiles,
        calls=texts.get("calls.lines", "")[:_CALLS_CHARACTERS],
    )


def _fault(
    command: str, output: str, found: Findings, known: symptoms.Symptoms
) -> tuple[str | None, str | None]:
    """Why a run in which no test failed is no result at all, and the missing program if that is why."""
    if found.exit_code == 0:
        empty = found.runners and not found.tests and not found.cut_short
        return (f"{found.runners[0]} ran no tests" if empty else None), None
    if missing := symptoms.missing_program(command, found.exit_code, output, known):
        return f"{missing} was not found, or cannot be run", missing
    if fault := found.fault or symptoms.misuse(output, known):
        return fault, None
    if found.runners and not found.tests:
        return f"{found.runners[0]} ran no tests: {last_lines(output, 6).strip()}", None
    return None, None
