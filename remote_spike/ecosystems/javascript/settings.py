"""The set-up files that a runner's settings name."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from remote_spike.ecosystems.base import Project
from remote_spike.ecosystems.proposal import json_of
from remote_spike.ecosystems.syntax.shell import Call
from remote_spike.portable.paths import basename


class _Settings(NamedTuple):
    files: str  # a pattern for their names; package.json may hold them too, under the runner's name
    keys: str  # a pattern for those whose values are files to run


_BY_RUNNER = {
    "jest": _Settings(
        r"jest\.config\.\w+",
        r"setupFiles\w*|global(?:Setup|Teardown)|test(?:Environment|Runner|ResultsProcessor|Sequencer)|reporters"
        r"|snapshotSerializers|snapshotResolver|resolver|preset|runner",
    ),
    "vitest": _Settings(
        r"vite(?:st)?\.(?:[\w-]+\.)?(?:config|workspace|projects)\.\w+",
        r"setupFiles|globalSetup|environment|runner|reporters|snapshot(?:Serializers|Environment)|diff|extends"
        r"|projects|workspace",
    ),
    "mocha": _Settings(r"\.mocharc\.\w+", r"require|file|reporter|ui|loader|import|extends|node-?[oO]ption"),
    "ava": _Settings(r"ava\.config\.\w+", r"require|nodeArguments"),
    "tap": _Settings(r"\.taprc", r"before|after|node-arg|plugin|reporter|extends|coverage-map"),
}
# A list, a call, a YAML list, or a single word.
_VALUE = r"""["']?[ \t]*:(\s*\[[^\]]*\]|[ \t]*[\w. ]+\([^)]*\)|(?:\s*\n[ \t]*(?:- |#).*)+|\s*[^,\n]*)"""
_IMPORT = re.compile(r"""\b(?:from|import|require)\s*\(?["'](\.\.?/[^"']+)""")
# Settings may also import the product, as those of a Vite plug-in do.
_SHARED_SETTINGS = re.compile(r"(?i)config|setup|shared|base|common|alias|preset|test")


def named_files(call: Call, project: Project) -> set[str]:
    found: set[str] = set()
    for runner, settings in _BY_RUNNER.items():
        if not call.runs(runner):
            continue
        start = call.folder + "/" if call.folder else ""
        names = re.compile(rf"package\.json|{settings.files}")
        paths = [path for path in project.files if path.startswith(start) and names.fullmatch(basename(path))]
        paths += map(call.path, call.values("-c", "--config", "--workspace", "--rcfile"))
        for path in paths:  # it grows, since settings lead to further settings
            for name, is_settings in _named_in(path, runner, project):
                found.add(name)
                if is_settings and name not in paths:
                    paths.append(name)
    return found


def _named_in(path: str, runner: str, project: Project) -> Iterator[tuple[str, bool]]:
    """Each file, and whether it holds settings itself."""
    text, here = project.text(path), Call(("node",), posixpath.dirname(path))
    if basename(path) == "package.json":
        text = json.dumps(json_of(text).get(runner), indent=1)
    for key, value in re.findall(rf"(?<![\w-])({_BY_RUNNER[runner].keys}){_VALUE}", text):
        for word in re.findall(r"[\w./@+-]+", value.replace("<rootDir>", ".")):
            for name in project.files_for(here, word):
                is_settings = key in ("extends", "preset", "projects", "workspace")
                if name in project.files and (is_settings or project.names.is_source(name)):
                    yield name, is_settings
    for word in _IMPORT.findall(text):
        stem = word.removesuffix(".js")  # TypeScript imports x.ts as x.js
        for name in (name for each in (word, stem) for name in project.files_for(here, each)):
            is_product = bool(re.search(r"(?:^|/)(?:src|lib)/", name))
            if name in project.files and not is_product and _SHARED_SETTINGS.search(name):
                yield name, True
