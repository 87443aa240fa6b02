"""Read what an agent replied, and what an analysis printed."""

from __future__ import annotations

import re

from remote_spike.agents.replies import INVALID, Failure, label, labelled
from remote_spike.explore import markdown
from remote_spike.explore.hypothesis import VERDICTS
from remote_spike.portable.text import plain_output

_LONGEST_LINE, _LONGEST_FINDING, _LONGEST_TEXT = 1_000, 200, 20_000
_PARTS = ("Vary", "Measure", "Control")


def proposal(reply: str) -> tuple[str, str]:
    """The claim, and what would refute it."""
    claim, refuted_if = (_said(labelled(reply, name)) for name in ("HYPOTHESIS", "REFUTED_IF"))
    if not claim or not refuted_if:
        raise Failure(f"{INVALID}: no {'REFUTED_IF' if claim else 'HYPOTHESIS'}: line", reply)
    return claim, refuted_if


def design(reply: str) -> dict[str, str]:
    """What is varied, measured and controlled."""
    _, *summaries = re.split(label("DESIGN_SUMMARY"), plain_output(reply))
    _, *pieces = re.split(
        rf"(?i)[*_]{{0,3}}\b({'|'.join(_PARTS)})[*_]*:[*_]*", summaries[-1] if summaries else ""
    )
    found = {
        name.capitalize(): _said(text.strip().partition("\n\n")[0].rstrip("-*;,| \n"))
        for name, text in zip(pieces[::2], pieces[1::2], strict=True)
    }
    if not all(map(found.get, _PARTS)):
        raise Failure(f"{INVALID}: no DESIGN_SUMMARY: with Vary, Measure and Control", reply)
    return {part: found[part] for part in _PARTS}


def interpretation(reply: str) -> tuple[str, str]:
    """The key finding, and the rest. With no KEY_FINDING: line, the first sentence stands in."""
    text = markdown.without_rulings(reply[-_LONGEST_TEXT:])
    rest = re.sub(label("KEY_FINDING") + ".*", "", text).strip()
    prose = markdown.flat(re.sub(r"(?m)^#.*", "", rest))
    finding = _said(labelled(text, "KEY_FINDING")) or re.split(r"(?<=[.!?]) ", prose)[0]
    if not finding:
        raise Failure(f"{INVALID}: the reply is empty")
    return markdown.shorten(finding, _LONGEST_FINDING), rest or finding


def verdict(printed: str) -> tuple[str, str]:
    """The verdict on the last line, and the metrics above it."""
    metrics, _, last = plain_output(printed).rstrip().rpartition("\n")
    found = re.fullmatch(rf"VERDICT:\s*({'|'.join(VERDICTS)})", last.strip(), re.IGNORECASE)
    if not found:
        raise Failure(f"{INVALID}: analyze.py did not end with a VERDICT: line", printed)
    return found[1].capitalize(), metrics


def _said(text: str) -> str:
    text = markdown.without_rulings(markdown.flat(text))
    is_placeholder = re.fullmatch(r"<[^<>]*>|\W*", text)
    return "" if is_placeholder else markdown.shorten(text, _LONGEST_LINE)
