"""The report as one page, which loads nothing and runs no script."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from remote_spike.model import steps
from remote_spike.model.debug import swallow
from remote_spike.model.limits import KB
from remote_spike.portable.text import duration, plain_output, plural, printable, size
from remote_spike.report import diffs, plot, timeline
from remote_spike.report.facts import Facts, brief

_LOG_HEAD, _LOG_TAIL = 16 * KB, 48 * KB
_LOGS = {
    "home-baseline": "Baseline at home",
    "home-baseline-again": "Baseline at home, repeated",
    "home-baseline-regression": "Regression tests at the baseline",
    "setup": "Set-up on the host",
    "baseline": "Baseline on the host",
    "agent": "Agent",
    "falsifier": "Falsifier on the host",
    "check": "Check on the host",
    "home-replay": "Replay at home",
    "home-regression": "Regression tests after the patch",
    "home-measure-before": "The last measured run without the patch",
    "home-measure-after": "The last measured run with the patch",
    "home-canary": "Canary, which must fail",
}


def render(facts: Facts) -> str:
    verdict, run, shown = facts.verdict, facts.run, facts.shown
    parts = (
        ("Patch", run.judged_patch(), verdict.warnings),
        ("Rejected changes", run.diff("rejected"), ()),
        ("Test edits, set aside and not replayed", run.diff("set-aside"), ()),
    )
    changes = [
        (title, *diffs.read(patch, warnings, shown.secret_files, shown.masked))
        for title, patch, warnings in parts
        if patch.stat().st_size and shown.knows_secrets
    ]
    return page(
        "report.html",
        facts=facts,
        verdict=verdict,
        timeline=timeline.lay_out(verdict),
        plot=verdict.measured and plot.lay_out(verdict.measured),
        changes=changes,
        logs=[(title, total, shown.masked(text)) for title, total, text in _logs(shown.logs())],
        logs_stay=shown.logs_stay,
    )


def page(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("remote_spike.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=_as_text,
    )
    environment.filters.update(plural=plural, duration=duration, brief=brief)
    return environment.get_template(template).render(values)


def _as_text(value: object) -> object:
    """Every value passes here before it is escaped, so no template can forget to."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _logs(paths: list[Path]) -> Iterator[tuple[str, str, str]]:
    """Each log's title, size and text, less the middle of a long one."""
    order = {name: place for place, name in enumerate(_LOGS)}

    def place(path: Path) -> tuple[int, int, int]:
        kind, number = steps.split(path.stem)
        own = order.get(kind, len(order))
        return (order[steps.CHECK] if number > 1 else own), number, own

    for path in sorted(paths, key=place):
        with swallow(OSError), path.open("rb") as stream:
            total = os.fstat(stream.fileno()).st_size
            content = stream.read(_LOG_HEAD)
            if (gap := total - _LOG_HEAD - _LOG_TAIL) > 0:
                content += f"\n[{size(gap)} left out]\n".encode()
                stream.seek(gap, os.SEEK_CUR)
            if text := plain_output(content + stream.read(_LOG_TAIL)).strip("\n"):
                yield steps.title(path.stem, _LOGS), size(total), text
