"""Make sense of what one run of a test command left."""

from __future__ import annotations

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
    *,
    exit_code: int,
    output: str,
    reports: Mapping[str, bytes],
    seconds: float = 0,
    timed_out: bool = False,
    hung: bool = False,
    known: symptoms.Symptoms = _SHELL_ONLY,
) -> CommandResult:
    """`readers` name modules of this package, or journals. Every argument after `command` is untrusted."""
    texts = {name: data[:MAX_REPORT_BYTES].decode("utf-8", "replace") for name, data in reports.items()}
    exit_code = exit_code or int(hung)  # a runner may leave with 0 when it is told to end
    phase = texts.get(PHASE, "").strip()
    output = plain_output(output[-8 * OUTPUT_CHARACTERS :])[-OUTPUT_CHARACTERS:]
    found = Findings(exit_code, texts.get("root", "")[:4096].rstrip("\n"), output)
    for name in ("rows", *readers):
        if find_spec(module := f"remote_spike.portable.results.{name}"):
            import_module(module).read(texts, found)
        else:
            journal.read(name, texts, found)
    broken, missing = (
        (None, None) if timed_out or hung or found.red else _fault(command, output, found, known)
    )
    return CommandResult(
        exit_code=exit_code,
        seconds=seconds,
        timed_out=timed_out,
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
        hung=hung,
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
