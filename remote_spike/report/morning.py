"""`report --all`: a row for each claim that awaits the user, and below them the ships' diffs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError
from remote_spike.portable.text import fenced, plural, printable
from remote_spike.report import diffs
from remote_spike.report.claims import Claim, tally
from remote_spike.report.markdown import code, prose

_SIGNS = {"added": "+", "removed": "-", "same": " "}
_HEAD = "| Verdict | Claim | Tries | Cost | Next |\n|---|---|---|---|---|"
Patch = tuple[Claim, list[diffs.File], int]  # the files that are shown, and how many are not


def html(claims: Sequence[Claim]) -> str:
    from remote_spike.report.html import page

    return page(
        "morning.html",
        claims=claims,
        headline=_headline(claims),
        when=f"{datetime.now():%Y-%m-%d %H:%M}",
        patches=list(_patches(claims)),
        project=_project,
        findings=_findings,
    )


def markdown(claims: Sequence[Claim]) -> str:
    blocks = [f"# {_headline(claims)}"]
    if claims:
        blocks += [f"{tally(claim.state for claim in claims)}.", "\n".join([_HEAD, *map(_row, claims)])]
    for claim, files, left_out in _patches(claims):
        verdict = claim.verdict
        blocks += [
            f"<details>\n<summary>The diff of run {verdict.run}</summary>",
            f"**{prose(verdict.spike)}:** {prose(verdict.claim)}",
            "\n".join(f"- Warning, {code(each.code)}: {prose(each.detail)}" for each in verdict.warnings),
            fenced("\n".join(_lines(files, left_out))).replace("text", "diff", 1),
            "</details>",
        ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _headline(claims: Sequence[Claim]) -> str:
    return (
        f"{plural(len(claims), 'claim') if claims else 'No claim'} {'await' if claims[1:] else 'awaits'} you"
    )


def _project(claim: Claim) -> str:
    return Path(claim.verdict.directory).name


def _findings(claim: Claim) -> list[str]:
    """The codes of its reasons or, for a ship, of its warnings."""
    return list(dict.fromkeys(each.code for each in claim.verdict.reasons or claim.verdict.warnings))


def _row(claim: Claim) -> str:
    verdict = claim.verdict
    cells = [
        " ".join([f"**{claim.state}**", *map(code, _findings(claim))]),
        f"{prose(verdict.claim)} ({prose(verdict.spike)} in {prose(_project(claim))})",
        str(len(claim.tries)),
        prose(claim.cost),
        code(claim.command),
    ]
    return f"| {' | '.join(cells)} |"


def _patches(claims: Sequence[Claim]) -> Iterator[Patch]:
    for claim in claims:
        with swallow(SpikeError):  # `apply` will say what is damaged
            if claim.state == "ship" and (shown := claim.shown).knows_secrets:
                patch = claim.runs[-1].judged_patch()
                yield claim, *diffs.read(patch, claim.verdict.warnings, shown.secret_files, shown.masked)


def _lines(files: Sequence[diffs.File], left_out: int) -> Iterator[str]:
    for file in files:
        yield printable(f"--- {file.path}  {file.remark}".rstrip())
        for line in file.lines:
            yield _SIGNS.get(line.kind, "") + printable("".join(text for _, text in line.pieces))
        yield from [f"({plural(file.left_out, 'line')} left out)"] * bool(file.left_out)
    yield from [f"({plural(left_out, 'file')} left out)"] * bool(left_out)
