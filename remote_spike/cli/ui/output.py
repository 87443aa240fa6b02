"""Everything that is printed goes through here, so that other people's text stays text."""

from __future__ import annotations

import functools
import os
import re
import sys
from typing import TYPE_CHECKING

from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError
from remote_spike.portable.text import printable
from remote_spike.store.documents import to_json

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

Part = str | tuple[str, str]  # text, or text and its style
Row = list[Part]
COLOURS = {"ship": "green", "convert": "yellow", "kill": "red", None: "cyan"}
_COMMAND = re.compile(r"`[^`]+`|remote-spike \w+(?: [0-9a-f]{10}\b| [A-Z@]{3,}| --[\w-]+)*")


def is_terminal(stderr: bool = False) -> bool:
    return (sys.stderr if stderr else sys.stdout).isatty() and os.environ.get("TERM") != "dumb"


@functools.cache
def console(stderr: bool, /) -> Console:
    """One for each stream: a live display makes room only for lines that go through its own console."""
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


def prose(*parts: Part) -> None:
    hanging([], *parts)


def field(label: str, *parts: Part) -> None:
    hanging([(f"  {label:<9} ", "dim")], *parts)


def hanging(lead: list[Part], *parts: Part, stderr: bool = False) -> None:
    """`parts` after `lead`, with their later lines lined up under the first. A terminal wraps at words."""
    indent = " " * sum(len(_plain(part)) for part in lead)
    if not is_terminal(stderr):
        line(*lead, "".join(map(_plain, parts)).replace("\n", "\n" + indent), stderr=stderr)
        return
    width, rows = max(console(stderr).width - len(indent), 20), list["Text"]()
    for paragraph in text(*parts).split(allow_blank=True):
        # Neither a long word nor a suggested command is broken, so that it can be copied.
        glued = _COMMAND.sub(lambda command: command[0].replace(" ", "_"), paragraph.plain)
        ends = [row.end() for row in re.finditer(rf".{{1,{width}}}(?: +|$)|\S+ *", glued)]
        rows += paragraph.divide(ends[:-1])
    for number, row in enumerate(rows):
        row.rstrip()
        console(stderr).print((text(indent) if number else text(*lead)) + row, soft_wrap=True)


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
    """Sentences are wrapped at words. Quoted output is not, nor a remedy that ends in `: a line to copy`."""
    sentence, _, quoted = error.detail.partition("\n")
    with swallow(OSError):
        hanging([], (f"error ({error.code}): ", "bold red"), sentence, stderr=True)
        for more in filter(None, (quoted, error.private)):
            line(more, stderr=True)
        if error.remedy and ": " in error.remedy:
            line((error.remedy, "bold"), stderr=True)
        elif error.remedy:
            hanging([], (error.remedy, "bold"), stderr=True)
