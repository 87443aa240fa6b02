"""How a JavaScript project says to run its tests: its `test` script, or those of a workspace's packages."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import Any

from remote_spike.ecosystems.base import OwnTests, Project
from remote_spike.ecosystems.javascript.commands import SUFFIXES, manifest_in
from remote_spike.ecosystems.javascript.setup import BUN_LOCKFILES, LOCKFILES
from remote_spike.ecosystems.proposal import at, strings, table_at
from remote_spike.ecosystems.selection import holds, tests_under
from remote_spike.portable.paths import within

_PLACEHOLDER = "no test specified"


def own_tests(folder: str, project: Project) -> Iterator[OwnTests]:
    manifest = manifest_in(folder, project)
    members = _members(folder, manifest, project)
    by_name = {str(each.get("name")): place for place, each in members.items()}

    def closure(start: str) -> list[str]:
        found = [start]
        for place in found:
            needs = (
                name
                for key, table in members[place].items()
                if key.endswith("ependencies")
                for name in table_at(table)
            )
            found += sorted({by_name[name] for name in needs if name in by_name} - set(found))
        return found

    has_turbo = "turbo" in _test_script(manifest) and within(folder, "turbo.json") in project.files
    manager = _manager(folder, manifest, project)
    tested = [place for place in members if _test_script(members[place])]
    for place in tested:
        if has_turbo:  # it builds what the package needs first
            name = shlex.quote(str(members[place].get("name")))
            command = f"{'npx' if manager == 'npm' else manager} turbo run test --filter={name}"
            yield OwnTests(0, command, folder, closure(place))
        else:
            yield OwnTests(0, f"{manager} run test", place, closure(place))
    if _test_script(manifest) and not tested:
        yield OwnTests(0, f"{manager} run test", folder)
    if not tested and (command := _by_runner(folder, manager, project)):
        yield OwnTests(3, command, folder)


def _by_runner(folder: str, manager: str, project: Project) -> str:
    """The command that the project's packages, settings or test files call for."""
    files = list(filter(project.names.has_test_name, tests_under(folder, project, SUFFIXES)))
    needs = table_at(manifest_in(folder, project), "devDependencies")
    fits = {
        **{f"npx {name}": name in needs for name in ("vitest", "jest", "mocha", "ava")},
        "deno test -A": project.nearest(folder, "deno.json", "deno.jsonc") == [folder],
        "bun test": manager == "bun",
        "node --test": any("node:test" in project.text(file) for file in files[:20]),
    }
    return next((command for command, does_fit in fits.items() if files and does_fit), "")


def _test_script(manifest: dict[str, Any]) -> str:
    script = "".join(strings(at(manifest, "scripts", "test")))
    return "" if _PLACEHOLDER in script else script


def _members(folder: str, manifest: dict[str, Any], project: Project) -> dict[str, dict[str, Any]]:
    listed = re.search(
        r"(?m)^packages:((?:\s*(?:-|#|\[).*)*)", project.text(within(folder, "pnpm-workspace.yaml"))
    )
    patterns = [
        *strings(manifest.get("workspaces")),
        *re.findall(r"""(?:-|\[|,)\s*["']?([\w.*][^\s"',\]]*)""", listed[1] if listed else ""),
    ]
    manifests = (
        path for path in project.files if path.endswith("/package.json") and "node_modules/" not in path
    )
    found = (
        path
        for path in manifests
        if any(holds(within(folder, f"{each}/package.json"), path) for each in patterns)
    )
    return {(place := posixpath.dirname(path)): manifest_in(place, project) for path in found}


def _manager(folder: str, manifest: dict[str, Any], project: Project) -> str:
    """npm can run any script, unless the packages are in no node_modules."""
    for name, lockfiles in {**LOCKFILES, "bun": BUN_LOCKFILES}.items():
        is_locked = any(within(folder, each) in project.files for each in lockfiles)
        is_asked = is_locked or str(manifest.get("packageManager")).startswith(name)
        if name != "npm" and is_asked and any(call.runs(name) for call in project.calls):
            return name
    return "npm"
