"""The keys of a spike file for a JavaScript project."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from remote_spike.ecosystems.installs import text_of
from remote_spike.ecosystems.javascript.building import needs_build
from remote_spike.ecosystems.proposal import (
    Checkout,
    Proposal,
    at,
    inside,
    json_of,
    program_of,
    strings,
    table_at,
)
from remote_spike.ecosystems.syntax.shell import split
from remote_spike.portable.paths import within

_RUNNERS = ("jest", "vitest", "mocha", "ava", "tap", "tape", "tsx")
PROGRAMS = ("node", "npm", "npx", "pnpm", "yarn", *_RUNNERS)

LOCKFILES = {
    "pnpm": ("pnpm-lock.yaml",),
    "yarn": ("yarn.lock",),
    "npm": ("package-lock.json", "npm-shrinkwrap.json"),
}
BUN_LOCKFILES = ("bun.lock", "bun.lockb")
# What each manager leaves in node_modules.
_TRACES = {
    ".modules.yaml": "pnpm",
    ".yarn-integrity": "yarn",
    ".yarn-state.yml": "yarn",
    ".package-lock.json": "npm",
}
_PNPM_BY_LOCKFILE = {"5": "7", "6": "8", "9": "10"}
_RELEASE = r"\d+\.\d+\.\d+(?:-[\w.-]+)?"
_NAME = re.compile(r"(?:@\w[\w.-]*/)?\w[\w.-]*")
# This comes last, since a manager clears out a node_modules that it did not make.
_KEEP_MANAGER = "npm install --global --prefix node_modules/.tools"


@dataclass
class _Package:
    checkout: Checkout
    folder: str

    def text(self, name: str) -> str:
        return self.checkout.text(within(self.folder, name))

    def is_sent(self, *names: str) -> bool:
        return any(within(self.folder, name) in self.checkout.sent for name in names)

    def installed(self, name: str) -> str:
        directory = self.checkout.directory
        return text_of(directory / self.folder / "node_modules" / name) if directory else ""

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return json_of(self.text("package.json"))

    @cached_property
    def needs(self) -> dict[str, str]:
        found = table_at(self.manifest, "dependencies") | table_at(self.manifest, "devDependencies")
        return {name: spec for name, spec in found.items() if isinstance(spec, str)}

    @property
    def is_workspace(self) -> bool:
        return "workspaces" in self.manifest or self.is_sent("pnpm-workspace.yaml")

    @cached_property
    def manager(self) -> str:
        """The one that the user ran, or else the one that the project asks for."""
        found = [
            *(manager for trace, manager in _TRACES.items() if self.installed(trace)),
            *re.findall(r"^(npm|pnpm|yarn)@", str(self.manifest.get("packageManager"))),
            *(manager for manager, names in LOCKFILES.items() if self.is_sent(*names)),
            *filter(self.checkout.starts, LOCKFILES),
        ]
        return next(iter(found), "npm")

    def release_of(self, manager: str) -> str:
        """The package that holds pnpm or yarn, at the version that the project pins or the user has."""
        said = f"{self.manifest.get('packageManager')} {self.installed('.modules.yaml')}"
        versions = re.findall(rf"\b{manager}@({_RELEASE})", said)
        if manager == "pnpm":
            lock = re.findall(r"lockfileVersion: '?(\d+)", self.text("pnpm-lock.yaml"))
            return f"pnpm@{next(iter(versions), _PNPM_BY_LOCKFILE.get(''.join(lock), '10'))}"
        version = next(iter(versions), "4" if "__metadata:" in self.text("yarn.lock") else "1")
        return f"yarn@{version}" if version.split(".")[0] == "1" else f"@yarnpkg/cli-dist@{version}"


def propose(checkout: Checkout) -> Proposal:
    folder = checkout.folder_of("package.json", *PROGRAMS, "bun", "bunx")
    if checkout.starts("deno"):
        return Proposal(
            tools=[checkout.tool("deno --version", "deno", 1)],
            setup=["deno install"] * ("deno.json" in checkout.sent),
        )
    if checkout.starts("bun", "bunx"):
        return _with_bun(checkout, folder)
    if folder is None and not checkout.starts(*PROGRAMS):
        return Proposal()
    proposal = Proposal(tools=[checkout.tool("node --version", "nodejs", 1)])
    if folder is not None:
        package, top = _Package(checkout, folder), _Package(checkout, "")
        root = top if top.is_workspace else package
        proposal.setup = [*inside(root.folder, *_install(root)), *_on_path(root)]
        proposal.build = _build(package, root)
        proposal.outside += _siblings(package)
        _lift_coverage_floor(package, proposal)
    return proposal


def _with_bun(checkout: Checkout, folder: str | None) -> Proposal:
    """An older bun may not read the lockfile. conda-forge lags by months, and npm has every release."""
    if folder is None:
        return Proposal(tools=[checkout.tool("bun --version", "bun", 1)])
    bun = checkout.tool("bun --version", "bun", 3)
    locked = any(_Package(checkout, each).is_sent(*BUN_LOCKFILES) for each in (folder, ""))
    release = f"bun@{bun.version or 'latest'}"
    install = f"npx --yes --package {release} bun install" + " --frozen-lockfile" * locked
    return Proposal(
        tools=[bun._replace(installer="nodejs")],
        setup=[*inside(folder, install), f"{_KEEP_MANAGER} {release}"],
    )


def _install(package: _Package) -> Iterator[str]:
    manager, unread = package.manager, not package.text("package.json")
    locked = package.is_sent(*LOCKFILES[manager])
    has_needs = bool(package.needs or package.is_workspace or unread)
    if manager == "npm":
        # A runner that was installed with --no-save is in no manifest.
        runners = {name for name in _RUNNERS if package.checkout.runs(name)} - package.needs.keys()
        lock = package.text("package-lock.json")
        runners = {name for name in runners if f'"node_modules/{name}"' not in lock}
        pins = list(_pins(package, sorted(runners if locked else {*_by_version(package), *runners})))
        if has_needs and locked:
            yield "npm ci"
        if pins or (has_needs and not locked):
            options = ["--no-package-lock"] * (not locked) + ["--no-save"] * bool(pins)
            yield shlex.join(["npm", "install", *options, *pins])
    elif has_needs:
        release = package.release_of(manager)
        strict = "--immutable" if release.startswith("@") else "--frozen-lockfile"
        lax = {"pnpm": "--no-frozen-lockfile", "yarn": "--no-lockfile"}.get(release.partition("@")[0])
        yield f"npx --yes {release} install {strict if locked else lax or '--no-immutable'}"


def _on_path(package: _Package) -> Iterator[str]:
    """Not in `.bin`: pnpm puts that on PATH as a relative path, by which turbo could not start it."""
    for name in ("pnpm", "yarn"):
        if name == package.manager or package.checkout.starts(name):
            yield f"{_KEEP_MANAGER} {package.release_of(name)}"


def _by_version(package: _Package) -> list[str]:
    """The dependencies that npm lets us pin. Those from an address or a sibling are left to it."""
    if package.is_workspace or package.manifest.get("overrides"):
        return []
    return [
        name for name, spec in package.needs.items() if _NAME.fullmatch(name) and not re.search("[:/]", spec)
    ]


def _pins(package: _Package, names: list[str]) -> Iterator[str]:
    for name in names:
        version = json_of(package.installed(f"{name}/package.json")).get("version")
        if isinstance(version, str) and re.fullmatch(_RELEASE, version):
            yield f"{name}@{version}"


def _build(package: _Package, root: _Package) -> list[str]:
    checkout = package.checkout
    scripts = table_at(root.manifest, "scripts")
    name = next((name for name in ("build", "compile", "prepare", "prepack") if name in scripts), None)
    first = [call.words for text in strings(scripts.get(name or "")) for call in split(text)][:1]
    if any(call.words in first for call in checkout.calls) or not needs_build(checkout):
        return []
    # Scripts may call their manager, but need not be started by it, and home may not have it on PATH.
    if name:
        return inside(root.folder, f"npm run {name}")
    if root.is_workspace:
        return ["pnpm -r build" if root.manager == "pnpm" else "npm run build --workspaces --if-present"]
    return []


def _siblings(package: _Package) -> Iterator[tuple[str, Path]]:
    checkout = package.checkout
    root = checkout.above("pnpm-workspace.yaml") or checkout.above("package.json", '"workspaces"')
    root = None if _Package(checkout, "").is_workspace else root
    for name, spec in package.needs.items():
        if spec.startswith(("file:", "link:", "portal:")):
            yield from checkout.beyond(package.folder, spec.partition(":")[2])
        elif root:
            place = Path(os.path.realpath(root / "node_modules" / name))
            if spec.startswith(("workspace:", "catalog:")) or "node_modules" not in place.parts:
                yield name, root
    if not root:
        return
    shared = json_of(text_of(root / "package.json"))
    programs = {program_of(call) for call in checkout.calls}
    programs.update(word for call in checkout.calls for word in call.starting_at("npx", "exec")[1:2])
    for name in sorted(programs - package.needs.keys()):
        if name in table_at(shared, "devDependencies"):
            yield name, root
    for path in re.findall(r'"extends"\s*:\s*"(\.\./[^"]+)"', package.text("tsconfig.json")):
        yield from checkout.beyond(package.folder, path)


def _lift_coverage_floor(package: _Package, proposal: Proposal) -> None:
    """A few tests cannot reach the whole suite's floor."""
    checkout = package.checkout
    names = [path for path in checkout.sent if re.search(r"(?:^|/)(?:jest|vitest|vite)\.config\.\w+$", path)]
    settings = "\n".join([json.dumps(at(package.manifest, "jest")), *map(checkout.text, names)])
    words = [word for call in checkout.calls for word in call.words]
    measured = "--coverage" in words or re.search(r"""\b(?:collectCoverage|enabled)["']?: *true""", settings)
    option = None
    if checkout.runs("jest") and measured and "coverageThreshold" in settings:
        option = "--coverageThreshold={}"
    elif checkout.runs("vitest") and measured and "thresholds" in settings:
        option = "--coverage.enabled=false"
    elif checkout.runs("tap"):
        proposal.test_env.append("TAP_ALLOW_INCOMPLETE_COVERAGE=1")
    written = list(split(checkout.command))
    wrapper = next((name for name in ("c8", "nyc") if checkout.runs(name)), None)
    rules = "".join(package.text(name) for name in (".c8rc", ".c8rc.json", ".nycrc", ".nycrc.json"))
    if option and len(written) == 1 and not re.search(r"[|<>;#]", checkout.command):
        through_npm = program_of(written[0]) == "npm" and "--" not in written[0].words
        proposal.options += ["--", option] if through_npm else [option]
    elif option or (wrapper and re.search(r"check-coverage|--100", package.text("package.json") + rules)):
        proposal.notes.append(
            "The tests run under a coverage floor, which a few of them cannot reach. "
            "Let falsify_cmd start the test runner itself, without coverage."
        )
