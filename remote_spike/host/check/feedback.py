"""What a check found, in words for the agent."""

from __future__ import annotations

import shlex
import textwrap
from typing import Sequence

from remote_spike.portable.changes import Change
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.scope import Breach
from remote_spike.portable.text import last_lines, one_line, some

_MOST_PATHS, _MOST_QUOTED, _MOST_NAMED, _MOST_REMARKS = 50, 5, 20, 10
_WHY = {
    "spike_file_changed": "is the spike file",
    "second_hypothesis": "states a second claim",
    "witness_changed": "decides what passing means",
    "lockfile_changed": "is a lockfile",
    "forbidden_path": "must never be touched",
    "out_of_scope": "is out of scope",
}
_NOT_CHECKED = (
    "Only the final judging looks at the number of hunks, at tests inside source files, at the keys of "
    "manifests, and for code that games the tests."
)


def report(problems: Sequence[str], remarks: Sequence[str]) -> str:
    return "\n\n".join(
        [*(problems or ["Nothing is wrong."]), "\n".join([*remarks[:_MOST_REMARKS], _NOT_CHECKED])]
    )


def breaches(found: Sequence[Breach], changes: Sequence[Change], *, has_git: bool) -> list[str]:
    new = {change.path for change in changes if not change.before}
    lines = {}
    for code, path, remark in found:
        remedy = "Delete it." if path in new else "Put it back as it was."
        if has_git and path not in new:
            remedy = f"Put it back: git checkout $(git rev-list --max-parents=0 HEAD) -- {shlex.quote(path)}"
        lines[path] = one_line(f"- {path} {_WHY.get(code, 'must stay as it was')}{remark} ({code}). {remedy}")
    shown = list(lines.values())[:_MOST_PATHS]
    more = [f"- and {len(lines) - len(shown):,} more"] if len(lines) > len(shown) else []
    return ["\n".join(["Each of these changes would void the whole trial:", *shown, *more])] if lines else []


def void(found: Sequence[Breach], rewritten: Sequence[Change], broken: Sequence[str]) -> list[str]:
    """What home would kill the work for, each after its code. `rewritten` tests are ones that it needed."""
    return [
        *(f"{code}: {path} {_WHY.get(code, 'must stay as it was')}{remark}" for code, path, remark in found),
        *(
            f"witness_changed: {change.path} was changed, and the sealed tests are red"
            for change in rewritten
        ),
        *(f"regression: {text}" for text in broken),
    ]


def failures(heading: str, tests: Sequence[str], result: CommandResult) -> str:
    """Each test with its message. Where there is none to quote, the end of the output stands in."""
    quoted = [test for test in dict.fromkeys([*tests, *result.red]) if result.messages.get(test)]
    ending = "it ran out of time" if result.timed_out else f"it exits {result.exit_code}"
    ending = "it hangs" if result.hung else ending
    parts = [f"{heading}: {some(tests, _MOST_NAMED) or ending}"]
    # A test that is gone has no message of its own: its file has, if that no longer loads.
    telling = [test for test in quoted if test in tests or result.tests[test] == "unloaded"]
    parts += [f"{test}\n{_indented(result.messages[test])}" for test in telling[:_MOST_QUOTED]]
    return "\n\n".join(parts if telling else [*parts, _indented(last_lines(result.output, 40))]).rstrip()


def _indented(text: str) -> str:
    return textwrap.indent(text, "    ")
