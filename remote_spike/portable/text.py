"""Other people's text, made safe to show, and quantities in words."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
# Controls, surrogates that stand for undecodable bytes, and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Text with every control character but newline and tab spelled out, so that nothing is hidden."""
    return _UNSAFE.sub(lambda match: ascii(match.group())[1:-1], text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", " ")


def plain_output(output: str | bytes) -> str:
    """A program's output without its colours and cursor movements."""
    text = output.decode("utf-8", "replace") if isinstance(output, bytes) else output
    return printable(_ESCAPES.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def last_lines(text: str, count: int = 15) -> str:
    return "\n".join(line[:300] for line in text.rstrip().splitlines()[-count:])


def json_value(text: str | bytes) -> Any:
    """What the text holds as JSON, or None if it is malformed or nested too deeply."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def some(items: Sequence[str], most: int = 5) -> str:
    """`a, b and 3 more`."""
    shown = ", ".join(items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """`45s`, `5m12s` or `1h30m`."""
    hours, rest = divmod(max(0, round(seconds)), 3600)
    parts = zip((hours, *divmod(rest, 60)), "hms")
    return "".join(f"{number}{unit}" for number, unit in parts if number) or "0s"


def size(count: float) -> str:
    for unit in ("B", "KB", "MB"):
        if count < 1024:
            return f"{count:.0f} {unit}" if unit == "B" or count >= 10 else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.1f} GB"


def fenced(text: str) -> str:
    """A Markdown code block that nothing in `text` can end."""
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{ticks}text\n{text}\n{ticks}"
