"""The whole suite of a call of node --test, jest, vitest, mocha, ava or tap, also behind a package script."""

from __future__ import annotations

import re
from dataclasses import replace

from remote_spike.ecosystems.base import Project, Suite
from remote_spike.ecosystems.javascript.commands import SUFFIXES, scripts
from remote_spike.ecosystems.selection import Options, after, holds, seen_from, select, tests_under
from remote_spike.ecosystems.syntax.shell import Call, split

_LOADS = "-r --require --import --loader --experimental-loader"
_RUNNERS = {
    "jest": Options(
        "-t --testNamePattern --testPathPattern --testPathPatterns",
        "-o --onlyChanged --findRelatedTests --runTestsByPath",
        "-c --config --rootDir --roots --env --selectProjects --setupFiles --setupFilesAfterEnv "
        "--testPathIgnorePatterns",
    ),
    "vitest": Options("-t --testNamePattern", "--changed", "-c --config -r --root --dir --project --exclude"),
    "mocha": Options(
        "-g --grep -f --fgrep --spec", "-i --invert", f"{_LOADS} --config --file --ignore -R -u"
    ),
    "ava": Options("-m --match", valued="--config"),
    "tap": Options("-g --grep", "-i --invert -O --only", "--before --after -R"),
}
_NODE = Options("--test-name-pattern", "--test-only", f"{_LOADS} --test-reporter --env-file")
_BY_PART_OF_NAME = ("jest", "vitest")
_HAS_TESTS = re.compile(
    r"""(?<![\w.])(?:test|it|describe|suite)\b[\w.]*\s*[(`]|["'](?:node:test|tap|ava)["']"""
)
_ELSEWHERE = ("--prefix", "--cwd", "--dir", "-C", "-w", "--workspace", "--filter", "-F", "workspace")


def suite_cmd(call: Call, project: Project) -> Suite | None:
    return _direct(call, project) or _behind_script(call, project)


def _direct(call: Call, project: Project) -> Suite | None:
    for name, options in _RUNNERS.items():
        if start := after(call, name):
            start += call.words[start : start + 1] in (("run",), ("watch",))
            return _suite(call, start, name, options, project)
    if start := after(call, "node", "tsx"):
        if "--test" in call.words[start:]:
            return _suite(call, start, "node", _NODE, project)
        if any("node:test" in project.text(call.path(word)) for word in call.words[start:]):
            with_flag = replace(call, words=(*call.words[:start], "--test", *call.words[start:]))
            return _suite(with_flag, start, "node", _NODE, project)
    return None


def _suite(call: Call, start: int, name: str, options: Options, project: Project) -> Suite:
    def is_test(path: str) -> bool:
        text = project.text(path)
        is_script = project.names.has_test_name(path) and (not text or "assert" in text)
        return is_script or bool(_HAS_TESTS.search(text))

    def matches(word: str, file: str) -> bool:
        return holds(call.path(word), file) or (name in _BY_PART_OF_NAME and word in file)

    files = list(filter(is_test, tests_under(call.folder, project, SUFFIXES)))
    found = select(call, start, options, lambda word: any(matches(word, file) for file in files))
    files += [path for path in map(call.path, found.chosen) if path in project.files and path not in files]
    # By themselves, node would also run helpers and miss TypeScript, and mocha would miss subfolders.
    whole = found.some(files) if found.chosen and name in ("node", "mocha") else found.kept
    return Suite(whole, files, found.some, found.covers(files, matches))


def _behind_script(call: Call, project: Project) -> Suite | None:
    """`npm test -- FILE` has `npm test`, provided that the script itself leaves nothing out."""
    start = after(call, "npm", "pnpm", "yarn", "bun")
    if (
        not start
        or (call.runs("bun") and "run" not in call.words)
        or any(word.partition("=")[0] in _ELSEWHERE for word in call.words)
    ):
        return None
    for end in range(start + 1, len(call.words) + 1):
        lines = scripts(replace(call, words=call.words[:end]), project)
        for inner in (each for line in lines for each in split(line.command, line.folder)):
            if (own := _direct(inner, project)) and inner.folder == call.folder:
                return _launched(call, end, inner, project) if own.adds_nothing_to(inner) else None
    return None


def _launched(call: Call, end: int, inner: Call, project: Project) -> Suite | None:
    passed = tuple(word for word in call.words[end:] if word != "--")
    full = _direct(replace(inner, words=(*inner.words, *passed)), project)
    if not full:
        return None
    kept = full.some([])
    options = tuple(word for word in passed if word in kept)
    launcher = (*call.words[:end], *(("--",) if after(call, "npm") else ()))
    whole = (*launcher, *options) if options else call.words[:end]
    if kept[: len(inner.words)] != inner.words:  # the script names files itself, and would run them all
        return replace(full, whole=whole)
    return replace(full, whole=whole, some=lambda files: (*launcher, *options, *seen_from(call, files)))
