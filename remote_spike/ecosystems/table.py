"""The runners of `portable.runner_table`, as an ecosystem."""

from __future__ import annotations

import functools
import posixpath
import re

from remote_spike.ecosystems.base import Ecosystem, Project, Runner, Suite
from remote_spike.ecosystems.selection import Options, after, holds, seen_from, select
from remote_spike.ecosystems.syntax.shell import Call
from remote_spike.portable.runner_table import ROWS, Row

_GRADLE_PROJECT = re.compile(r"^[\w:-]*:(?=\w+$)")


def _suite_cmd(call: Call, project: Project) -> Suite | None:
    for row in ROWS:
        start = after(call, *row.programs)
        tasks = [at for at, word in enumerate(call.words) if at >= start and re.fullmatch(row.task, word)]
        is_script = row.name == "bun" and call.words[start : start + 1] != ("test",)  # `bun run test`
        if start and (tasks or not row.task) and not is_script:
            return _suite(
                row, call, tasks[0] + 1 if row.task and (row.files or row.chooses_by_name) else start, project
            )
    return None


def _suite(row: Row, call: Call, start: int, project: Project) -> Suite:
    options = Options(row.filters, row.switches, row.valued)
    if not row.files:
        found = select(
            call, start, options, lambda _: row.chooses_by_name, keep_words=not row.chooses_by_name
        )
        # `:pay:test` is the task of one project, and `test` that of all.
        return Suite(
            tuple(_GRADLE_PROJECT.sub("", word) if row.name == "gradle" else word for word in found.kept)
        )
    files = [
        p
        for p in project.files
        if holds(call.folder, p) and re.fullmatch(row.files, p) and "vendor/" not in p
    ]

    def matches(word: str, file: str) -> bool:
        return holds(call.path(word), file) or word.partition(":")[0] in file

    @functools.cache
    def file_of(group: str) -> str:
        """Runners name a file as seen from wherever they start."""
        return next((file for file in files if f"/{file}".endswith(f"/{group}")), group)

    found = select(call, start, options, lambda word: any(matches(word, file) for file in files))
    whole = found.some(files) if row.lists_files and found.chosen else found.kept
    if row.name == "phpunit" and found.chosen:  # before version 10 it takes one path
        whole = (
            *found.kept,
            *seen_from(call, [posixpath.commonpath(list(map(posixpath.dirname, files or [""]))) or "."]),
        )
    return Suite(
        whole,
        files,
        found.some,
        found.covers(files, matches),
        file_of=lambda test: file_of(test.partition("::")[0]),
    )


TABLE = Ecosystem(
    "table",
    runners=[
        Runner(row.name, () if row.task else row.programs, takes_wildcards=True, trusts_exit=row.trusts_exit)
        for row in ROWS
    ],
    suite_cmd=_suite_cmd,
)
