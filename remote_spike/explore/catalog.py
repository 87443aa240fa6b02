"""hypotheses/README.md: one table of ours, among whatever else a person has written there."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from urllib.parse import quote

from remote_spike.agents.jobs import FAILED, PENDING
from remote_spike.explore import markdown
from remote_spike.explore.hypothesis import TOP, Hypothesis, status_in

PATH = f"{TOP}/README.md"
_COLUMNS = ("id", "hypothesis", "status", "key finding")
_SPELLINGS = {
    "#": "id",
    "title": "hypothesis",
    "claim": "hypothesis",
    "finding": "key finding",
    "key findings": "key finding",
}
_HEAD = ["| ID | Hypothesis | Status | Key finding |", "|---|---|---|---|"]


def claims(text: str) -> list[tuple[int | None, str]]:
    """Each entry's number and claim, in any table of hypotheses, whether or not its folder still exists."""
    lines = text.splitlines()
    entries = (
        dict(zip(columns, _cells(lines[row]), strict=False))
        for columns, rows in _tables(lines)
        if "hypothesis" in columns
        for row in rows
    )
    return [(_number(e.get("id", "")), markdown.unescape(e.get("hypothesis", ""))) for e in entries]


def merged(text: str, findings: Mapping[Hypothesis, str], concluded: Collection[str]) -> str:
    """`text` with a row for each hypothesis. An earlier verdict changes only if it is `concluded` anew."""
    lines = text.splitlines() or ["# Hypotheses", "", markdown.MARK]
    if not _table(lines)[0]:
        lines += ["", *_HEAD]
    columns, rows = _table(lines)
    added = []
    for hypothesis, finding in findings.items():
        ours = {"status": _cell(hypothesis.status), "key finding": _cell(finding)}
        for row in rows:
            cells = _cells(lines[row])
            entry = dict(zip(columns, cells, strict=False))
            if not _is_about(entry.get("id", ""), hypothesis):
                continue
            was = status_in(entry.get("status", ""))
            overtaken = was in (PENDING, FAILED) and hypothesis.status not in (was, PENDING)
            if overtaken or hypothesis.name in concluded:
                cells += [""] * (len(columns) - len(cells))
                updated = [ours.get(column, cell) for column, cell in zip(columns, cells, strict=False)]
                lines[row] = _row(updated + cells[len(columns) :])
            break
        else:
            ours |= {"id": f"[{hypothesis.id}]({_link(hypothesis)})", "hypothesis": _cell(hypothesis.claim)}
            added.append(_row([ours.get(column, "") for column in columns]))
    lines[rows.stop : rows.stop] = added
    newline = "\r\n" if "\r\n" in text else "\n"
    return newline.join(lines) + newline


def _table(lines: list[str]) -> tuple[list[str], range]:
    """The first table with all our columns, in any order and among others."""
    return next((table for table in _tables(lines) if set(_COLUMNS) <= set(table[0])), ([], range(0)))


def _tables(lines: list[str]) -> Iterator[tuple[list[str], range]]:
    """Each table's columns, and where its rows are."""
    for at, line in enumerate(lines[:-1]):
        if "|" in line and re.fullmatch(r"[ \t|:]*-[ \t|:-]*", lines[at + 1]):
            names = [cell.strip("*_ ").lower() for cell in _cells(line)]
            columns = [
                name if _SPELLINGS.get(name) in names else _SPELLINGS.get(name, name) for name in names
            ]
            end = next((n for n in range(at + 2, len(lines)) if "|" not in lines[n]), len(lines))
            yield columns, range(at + 2, end)


def _is_about(cell: str, hypothesis: Hypothesis) -> bool:
    """Two merged branches can each bring an H3, and then the link tells them apart."""
    link = re.search(r"\]\((?:\./)?([hH]\d+[^/)]*)", cell)
    return _number(cell) == hypothesis.number and (not link or f"{link[1]}/" == _link(hypothesis))


def _link(hypothesis: Hypothesis) -> str:
    return quote(hypothesis.name, errors="surrogateescape") + "/"


def _number(cell: str) -> int | None:
    found = re.match(r"[\W_]*[hH]?([0-9]{1,9})(?![0-9])", cell)
    return int(found[1]) if found else None


def _cells(line: str) -> list[str]:
    inner = re.sub(r"^\||(?<!\\)\|$", "", line.strip())
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", inner)]


def _cell(text: str) -> str:
    return re.sub(r"\\*\|", r"\\|", markdown.inline(text))


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
