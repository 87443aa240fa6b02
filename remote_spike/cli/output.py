"""Everything that is printed goes through here, so that other people's text stays text."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
from typing import TYPE_CHECKING

from remote_spike.model.errors import SpikeError
from remote_spike.model.text import printable
from remote_spike.store.documents import to_json

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

Part = str | tuple[str, str]  # text, or text and its style
COLOURS = {"ship": "green", "convert": "yellow", "kill": "red", None: "cyan"}
_COMMAND = re.compile(r"remote-spike \w+(?: [0-9a-f]{10}\b| [A-Z@]{3,}| --[\w-]+)*")
_GLUE = "\u2800"  # as wide as a space, but no place to break a line


def is_terminal(stderr: bool = False) -> bool:
    return (sys.stderr if stderr else sys.stdout).isatty() and os.environ.get("TERM") != "dumb"


@functools.cache
def console(stderr: bool = False) -> Console:
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def text(*parts: Part) -> Text:
    from rich.text import Text

    return Text.assemble(*(printable(p) if isinstance(p, str) else (printable(p[0]), p[1]) for p in parts))


def line(*parts: Part, stderr: bool = False) -> None:
    """Long lines are left for the terminal to wrap, so that a command in one can be copied."""
    if is_terminal(stderr):
        console(stderr).print(text(*parts), soft_wrap=True)
        return
    stream = sys.stderr if stderr else sys.stdout
    plain = printable("".join(map(_plain, parts)))
    stream.write(plain.encode(stream.encoding, "backslashreplace").decode(stream.encoding) + "\n")
    stream.flush()


def field(label: str, *parts: Part) -> None:
    hanging([(f"  {label:<9} ", "dim")], *parts)


def hanging(lead: list[Part], *parts: Part) -> None:
    """`parts` after `lead`, with their later lines lined up under the first. A terminal wraps at words."""
    indent = " " * sum(len(_plain(part)) for part in lead)
    if not is_terminal():
        line(*lead, "".join(map(_plain, parts)).replace("\n", "\n" + indent))
        return
    value = text(*parts)
    # No break within a suggested command, so that it can be copied.
    value.plain = _COMMAND.sub(lambda command: command[0].replace(" ", _GLUE), value.plain)
    for number, row in enumerate(value.wrap(console(), max(console().width - len(indent), 20))):
        row.rstrip()
        row.plain = row.plain.replace(_GLUE, " ")
        console().print((text(indent) if number else text(*lead)) + row, soft_wrap=True)


def _plain(part: Part) -> str:
    return part if isinstance(part, str) else part[0]


def emit(value: object, indent: int | None = 2) -> None:
    """The one JSON value of a command that was given --json."""
    print(to_json(value, indent), flush=True)


def error_json(error: SpikeError) -> dict[str, str]:
    return {"code": error.code, "detail": str(error), "remedy": error.remedy}


def refuse(error: SpikeError, as_json: bool) -> None:
    if as_json:
        emit({"error": error_json(error)})
    explain(error)


def explain(error: SpikeError) -> None:
    with contextlib.suppress(OSError):
        line((f"error ({error.code}): ", "bold red"), error.detail, stderr=True)
        if error.remedy:
            line((error.remedy, "bold"), stderr=True)
