"""What npm scripts run, and the files that a runner relies on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from remote_spike.ecosystems.base import Discovered, Inner, Project, beside
from remote_spike.ecosystems.javascript.runners import RUNNERS
from remote_spike.ecosystems.javascript.settings import named_files
from remote_spike.ecosystems.proposal import json_of, table_at
from remote_spike.ecosystems.syntax.shell import Call
from remote_spike.portable.paths import extension, within

SUFFIXES = ("js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts")
PROGRAMS = [program for runner in RUNNERS for program in runner.programs]


def scripts(call: Call, project: Project) -> Iterator[Inner]:
    if call.starting_at("bun")[1:2] == ("test",):  # its own runner, and no script
        return
    if asked := call.starting_at("npm", "pnpm", "yarn", "bun", "npm-run-all", "run-s", "--run"):
        packages = [call.path(word) for word in call.values("-w", "--workspace")]
        for folder in packages + project.nearest(call.folder, "package.json"):
            found = table_at(manifest_in(folder, project), "scripts")
            for name in ("test" if word == "t" else word for word in asked[1:]):
                stages = (f"pre{name}", name, f"post{name}")
                yield from (
                    Inner(found[stage], folder) for stage in stages if isinstance(found.get(stage), str)
                )


def manifest_in(folder: str, project: Project) -> dict[str, Any]:
    return json_of(project.text(within(folder, "package.json")))


def spellings(call: Call, path: str) -> list[str]:
    finds_suffix = call.runs("node", "tsx", "ts-node", "mocha") and not extension(path)
    return (
        [path + end for end in (".js", ".cjs", ".mjs", ".ts", ".mts", ".cts", ".tsx")] if finds_suffix else []
    )


def discover(project: Project) -> Discovered:
    given = {call.path(word) for call in project.calls for word in call.starting_at(*PROGRAMS)[1:]}
    return Discovered(
        named={path for call in project.calls for path in named_files(call, project)},
        tests={path for path in given if extension(path) in SUFFIXES},
        build_scripts=beside(project, "package.json", "tsconfig.json"),
    )
