"""A stored run, in one of the formats."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from remote_spike.report import facts, junit, markdown
from remote_spike.store.disclosure import Disclosure
from remote_spike.store.run import Run


def render(run: Run, form: Literal["md", "html", "junit"], released: Sequence[str] = ()) -> str:
    shown = Disclosure(run, released)
    found = facts.gather(run, shown)
    if form == "html":
        from remote_spike.report import html

        return html.render(found, run, shown)
    return markdown.render(found) if form == "md" else junit.render(found)
