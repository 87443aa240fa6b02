"""Print patches a piece at a time, since one may be larger than the memory at hand."""

from __future__ import annotations

import codecs
import json
import sys
from collections.abc import Iterable, Iterator, Mapping

from remote_spike.cli.ui import output

_STYLES = {
    "# Not judged": "bold yellow",
    "diff ": "bold",
    "+++ ": "bold",
    "--- ": "bold",
    "@@": "cyan",
    "+": "green",
    "-": "red",
}


def show(pieces: Iterable[bytes]) -> None:
    if not sys.stdout.isatty():
        sys.stdout.buffer.writelines(pieces)  # byte for byte, so that `git apply` can take it
        return
    rest = ""
    for text in _decoded(pieces):
        *lines, rest = (rest + text).split("\n")
        if lines:
            *first, (last, style) = ((f"{line}\n", _style(line)) for line in lines)
            output.line(*first, (last[:-1], style))


def emit(facts: Mapping[str, object], patches: Mapping[str, Iterable[bytes]]) -> None:
    """One JSON object, with each of `patches` as a string."""
    sys.stdout.write(json.dumps(facts, indent=2).removesuffix("\n}"))
    for name, pieces in patches.items():
        sys.stdout.write(f',\n  "{name}": "')
        sys.stdout.writelines(json.dumps(text)[1:-1] for text in _decoded(pieces))
        sys.stdout.write('"')
    print("\n}", flush=True)


def _decoded(pieces: Iterable[bytes]) -> Iterator[str]:
    return codecs.iterdecode(pieces, "utf-8", "surrogateescape")


def _style(line: str) -> str:
    return next((style for start, style in _STYLES.items() if line.startswith(start)), "")
