"""A stored run, in one of the formats."""

from __future__ import annotations

from typing import Literal

from remote_spike.report import facts, junit, markdown
from remote_spike.store.run import Run


def render(run: Run, form: Literal["md", "html", "junit"]) -> str:
    found = facts.gather(run)
    if form == "html":
        from remote_spike.report import html

        return html.render(found, run)
    return markdown.render(found) if form == "md" else junit.render(found)
