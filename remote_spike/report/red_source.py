"""The source of the tests that were red, as it was sealed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from remote_spike.ecosystems.registry import NAMES
from remote_spike.ecosystems.syntax.source import decode
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SealDamaged
from remote_spike.store.patches import sealed_content
from remote_spike.store.run import Run

_MOST_SEARCHED = 500  # files, where a test's id does not name its own


def red_sources(run: Run, tests: Sequence[str]) -> Iterator[tuple[str, str]]:
    """A path and an excerpt for each test that can be found. Home may have freed the sealed files."""
    with swallow(SealDamaged):
        sealed = run.seal.by_path
        for test in tests:
            group, name = test.partition("::")[0], re.split(r"::| > ", test)[-1]
            paths = [group] if group in sealed else list(filter(NAMES.has_test_name, sealed))
            names = (name, re.split(r"[\[/]| #", name)[0])  # and without its parameters
            for path in paths[:_MOST_SEARCHED]:
                text = decode(sealed_content(run, sealed[path]))
                if source := _excerpt(text, names) or (text if path == group else ""):
                    yield path, source
                    break


def _excerpt(text: str, names: Sequence[str]) -> str:
    """From the decorators above the line that names it, for as long as the lines are indented further."""
    lines = text.split("\n")
    patterns = [rf"""(?:\b(?:def|fn|func|function|void) +|["'`]){re.escape(name)}(?!\w)""" for name in names]
    found = (at for pattern in patterns for at, line in enumerate(lines) if re.search(pattern, line))
    if (start := next(found, None)) is None:
        return ""
    margin = lines[start][: len(lines[start]) - len(lines[start].lstrip())]
    within = re.compile(rf"\s*$|{re.escape(margin)}(?:\s|[)\]}}{{]|end\b)").match
    above = list(takewhile(str.strip, reversed(lines[:start])))[::-1]
    first = next(
        (at for at, line in enumerate(above) if line.startswith((f"{margin}@", f"{margin}#["))), None
    )
    block = [
        *(above[first:] if first is not None else ()),
        lines[start],
        *takewhile(within, lines[start + 1 :]),
    ]
    return "\n".join(line.removeprefix(margin) for line in block).rstrip()
