"""The few lines of a red run that say why it is red."""

from __future__ import annotations

import re

from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.text import last_lines

_MOST_LINES = 8
_FRAME = re.compile(r"\s+at .*[:)]|\s*$")
_OWN_FRAME = re.compile(r"(?m)^\s+(at (?!.*(?:node_modules/|node:|/spike/probe/)).*\.[cm]?[jt]sx?:\d+.*)")
_MARKED = re.compile(r"E {2,}")  # pytest's
_CAUSE = re.compile(r"\s*[\w.]*(?:Error|Exception)\b|.*panicked at")


def assertion(result: CommandResult) -> str:
    """Of its first red test, or else the end of its output."""
    message = next(filter(None, map(result.messages.get, result.red)), "")
    if not message:
        return last_lines(result.output, _MOST_LINES).strip()
    return "\n".join([cause(message), *_OWN_FRAME.findall(message)[:1]])


def cause(message: str) -> str:
    """A test's failure, without the stack that led to it."""
    lines = [line for line in message.splitlines() if not _FRAME.match(line)]
    marked = [_MARKED.sub("", line, 1) for line in lines if _MARKED.match(line)]
    causes = [number for number, line in enumerate(lines) if _CAUSE.match(line)]
    telling = marked or lines[causes[-1] if causes else 0 :]
    return last_lines("\n".join(telling[:_MOST_LINES]))
