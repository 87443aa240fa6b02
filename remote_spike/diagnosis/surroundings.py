"""Evidence that a red comes from the tests' surroundings, in any language."""

from __future__ import annotations

import glob
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from remote_spike.ecosystems.diagnosis import NO_SERVER, Cause, Red, unbuilt
from remote_spike.ecosystems.registry import ECOSYSTEMS
from remote_spike.portable.changes import Read
from remote_spike.portable.paths import parents, within
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.text import plural
from remote_spike.tree.git import ANY_EXIT, Git
from remote_spike.tree.ignore import ignored

_NO_FILE = re.compile(
    r"(?:No such file or directory|ENOENT)[^'\n]*'([^'\n]+)'|([^\s:']+)'?: [Nn]o such file or directory"
    r"|No such file or directory @ \w+ - (\S+)"
)
# The system's own words: a test that raises such an error itself, to see it handled, has none of them.
NO_CONNECTION = re.compile(
    r"(?i)(?:errno|error) (?:111|61)\b|connect ECONNREFUSED|(?:connect|failed|\d|server): connection refused"
    r"|Connection refused - connect|Failed to connect to \S+ port \d+|Is the server running"
    r"|Network is unreachable|failure in name resolution|Name or service not known|getaddrinfo E[A-Z_]+"
)
_ASSERTION = re.compile(r"\s*(?:E +)?(?:[\w.:]*Assertion|assert\b|(?:Error: )?expect)")
_ERROR = re.compile(r"(?m)^(?:E +)?(?:[\w.]+\.)?(\w*(?:Error|Exception))\b")
_OUTPUT_FOLDERS = ("dist", "build")
_MOST_PATHS = 200
_DIAGNOSES = [each.diagnose for each in ECOSYSTEMS]


def causes(red: Red, origin: Path, read: Read) -> Iterator[Cause]:
    """The surest first. `origin` is the user's own directory."""
    top = f"/{origin.name}/"
    modules = {
        path.rpartition(top)[2] if path[:1] == "/" else path: each.build
        for each in _DIAGNOSES
        for path in each.modules(red)
    }
    modules = {path: build for path, build in modules.items() if _tails(path) == [path]}
    files = ["".join(groups) for groups in _NO_FILE.findall(red.failures)]
    missing = list(dict.fromkeys([*modules, *(tail for path in files for tail in _tails(path))]))[
        :_MOST_PATHS
    ]
    yield from _withheld(red, missing)
    yield from _checkout(red, missing, files, origin, read)
    yield from _unbuilt(red, modules)
    for diagnosis in _DIAGNOSES:
        yield from diagnosis.causes(red)
    errors = [
        text for text in red.result.messages.values() or [red.result.output] if not _ASSERTION.match(text)
    ]
    if any(map(NO_CONNECTION.search, errors)):
        yield NO_SERVER
    if red.result.tests and not red.result.red and not red.result.hung:
        yield Cause(
            "of something besides its tests, none of which failed",
            "Take that check out of the command, or switch it off: a coverage threshold, say.",
        )


def _tails(path: str) -> list[str]:
    """An absolute path runs through a copy whose place is not known here, so each of its tails may be it."""
    parts = posixpath.normpath(path).strip("/").split("/")
    starts = range(len(parts)) if path.startswith("/") else [0]
    return ["/".join(parts[n:]) for n in starts if parts[n] not in ("", ".") and ".." not in parts]


def _withheld(red: Red, missing: list[str]) -> Iterator[Cause]:
    for each in red.seal.withheld:
        is_named = re.search(rf"(?<![\w.-]){re.escape(each.path)}(?![\w-]|\.\w)", red.failures)
        if is_named or each.path in missing:
            start = (
                f"Release it with --send-secret {each.path}, or make" if each.reason == "secret" else "Make"
            )
            yield Cause(f"it needs {each.path}, which is withheld", f"{start} the test do without it.")


def _checkout(red: Red, missing: list[str], files: list[str], origin: Path, read: Read) -> Iterator[Cause]:
    """What the user's own tests reach, or would, and no copy of the spike directory can."""
    move = "Move the spike file up to a folder that holds both"
    for path in missing:
        for entry in filter(None, map(red.seal.by_path.get, (*parents(path), path))):
            target = read(entry).decode(errors="replace") if entry.kind == "link" else ""
            if f"{within(posixpath.dirname(entry.path), target)}/".startswith(("/", "../")) and target:
                what = f"{entry.path} is a link that leaves the spike directory, to {target}"
                yield Cause(what, f"{move} and make the link relative, or put a copy in its place.")
    for path in map(posixpath.normpath, files):
        pattern = "*".join(map(glob.escape, path.split("*")))
        if path.startswith("../") and "\0" not in path and any(glob.iglob(pattern, root_dir=origin)):
            yield Cause(f"it needs {path}, which is outside the spike directory", f"{move}.")
    if missing and red.seal.base_commit and origin.is_dir():
        records = Git(origin, user_config=True).records("ls-files", "-z", "-t", ok=ANY_EXIT)
        absent = {record[2:] for record in records if record[0] == "S"} - red.seal.by_path.keys()
        folders = {folder for path in absent for folder in parents(path)}
        for path in (path for path in missing if path in absent or path in folders):
            folder = red.seal.ignore.prefix + (path if path in folders else posixpath.dirname(path))
            remedy = f"At the top of the repository: git sparse-checkout add {folder or path}"
            yield Cause(f"it needs {path}, which your sparse checkout leaves out", remedy)


def _unbuilt(red: Red, modules: dict[str, str]) -> Iterator[Cause]:
    """A missing module that git ignores is none that the agent could write."""
    sealed = {each for path in red.seal.by_path for each in (*parents(path), path)} if modules else set()
    # Git ignores a compiled module of any name, so that says nothing about one that is yet to be written.
    code = [path for path in modules if path not in sealed and red.names.is_source(path)][:_MOST_PATHS]
    hidden = ignored(red.seal.ignore, code)
    for path in code:
        top = path.partition("/")[0]
        is_output = top in _OUTPUT_FOLDERS and top not in sealed and not red.is_allowed(top)
        if path in hidden or is_output:
            yield unbuilt(path, modules[path])


def on_one_side(here: CommandResult, there: CommandResult, places: tuple[str, str]) -> str | None:
    """A failure that `there` does not have. An assertion's text may differ, so errors go by their kinds."""
    own, other = places
    if there.tests and not here.tests and not here.hung:
        return f"no test ran {own}, and {plural(len(there.tests), 'test')} did {other}"
    for test in here.red:
        if there.tests.get(test) == "passed":
            return f"{test} fails {own}, and passes {other}"
    known = set(_ERROR.findall("\n".join([*there.messages.values(), there.output])))
    compared = [here.messages.get(test, "") for test in here.red if test not in skipped_by(there, here)]
    for text in () if there.hung else compared if here.tests else [here.output]:
        for kind in _ERROR.findall(text)[-1:]:
            if kind not in known and "Assertion" not in kind:
                return f"it raises {kind} {own}, and not {other}"
    return None


def skipped_by(one: CommandResult, other: CommandResult) -> list[str]:
    """The tests that `other` ran and `one` skipped, each by itself or with its whole file."""
    empty = set(one.empty)
    return [
        test
        for test, outcome in other.tests.items()
        if outcome in ("passed", "failed")
        and one.tests.get(test, "skipped" if test.partition("::")[0] in empty else None) == "skipped"
    ]
