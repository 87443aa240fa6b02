"""How a host that has python3 and little else gets a project's packages, without sudo."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterable
from pathlib import Path
from posixpath import dirname

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from remote_spike.ecosystems.proposal import Checkout, Proposal, at, inside, table_at, version_in
from remote_spike.ecosystems.python.declared import name_of, requirements
from remote_spike.ecosystems.python.installed import Package
from remote_spike.ecosystems.python.mirror import Mirror
from remote_spike.ecosystems.python.setup import MAKE_VENV, PIP

_MANAGERS = ("uv", "poetry", "pdm", "pipenv")


def install(mirror: Mirror, to_build: Collection[str]) -> Proposal:
    """What the user has installed, if that can be had by name. Otherwise, what the project declares."""
    checkout, declared = mirror.checkout, mirror.declared
    chosen = mirror.chosen(to_build) if mirror.is_ready else []
    packages = {package.name: package for _, package in chosen if package is not mirror.project}
    from_urls = sorted(name for name, package in packages.items() if package.from_url)
    manager = _manager(mirror)
    declares_more = declared.has_other_sources or (from_urls and manager)
    if mirror.is_ready and not declares_more:
        proposal = _pinned(mirror, chosen, packages)
    else:
        proposal = _by_manager(manager, mirror) if manager else _as_declared(mirror)
    # An address may be private, or hold a token.
    if unlisted := [name for name in from_urls if name not in _declared_urls(mirror) and not declares_more]:
        proposal.notes.append(
            f"{', '.join(unlisted)} came from a URL or a file, which init does not write down. "
            "If the tests need it, add it to setup_cmd."
        )
    if not any(step.startswith(("uv ", '"$SPIKE', "poetry ", "pdm ", "pipenv ")) for step in proposal.setup):
        launchers = [
            step for name in _MANAGERS if checkout.starts(name) for step in _launcher(name, checkout)
        ]
        proposal.setup = (proposal.setup or [MAKE_VENV] * bool(launchers)) + launchers
        # The packages are in place, and `uv run` would resolve them anew.
        proposal.test_env += ["UV_NO_SYNC=1"] * checkout.starts("uv")
    folder = mirror.environment.folder
    if folder and checkout.directory and folder.is_relative_to(checkout.directory):
        path = folder.relative_to(checkout.directory).as_posix()
        if any(f"{path}/bin/" in call.path(word) for call in checkout.calls for word in call.words):
            proposal.setup = proposal.setup or [MAKE_VENV]
            proposal.setup += [f"mkdir -p {shlex.quote(dirname(path))}"] * ("/" in path)
            proposal.setup += [f"ln -sfn {'../' * path.count('/')}.venv {shlex.quote(path)}"] * (
                path != ".venv"
            )
    return proposal


def _declared_urls(mirror: Mirror) -> set[str]:
    """Those that installing the project brings along."""
    return {name_of(need) for need in mirror.declared.dependencies if need.url and mirror.project}


def _pip(words: list[str]) -> list[str]:
    return [MAKE_VENV, f"{PIP} {shlex.join(words)}"] if words else []


def _pinned(
    mirror: Mirror, chosen: list[tuple[Requirement, Package]], packages: dict[str, Package]
) -> Proposal:
    checkout, project, proposal = mirror.checkout, mirror.project, Proposal()
    is_installed = project and (mirror.declared.installable or project.folder == checkout.directory)
    folders, pins = ["-e", "."] * bool(is_installed), []
    for _, package in sorted(packages.items()):
        if package.folder and checkout.directory and package.folder.is_relative_to(checkout.directory):
            # A package that was renamed is still installed under its old name too.
            folder = f"./{package.folder.relative_to(checkout.directory).as_posix()}".removesuffix("/.")
            folders += [] if folder in folders else ["-e", folder]
        elif package.folder:
            _from_elsewhere(package.name, package.folder, checkout, proposal)
        elif not package.from_url:
            pins.append(package.pin)
    # pip adds what only the host's platform needs, unless it would quarrel with the user's versions,
    # or fetch a stranger's package in place of one that is the user's own.
    requires = {
        name_of(need)
        for asked, package in chosen
        for need in package.requires
        if package is not project and mirror.environment.applies(need, asked.extras)
    }
    unpublished = {name for name, each in packages.items() if each.folder or each.from_url}
    exact = (
        (project and project.name in requires)
        or unpublished - _declared_urls(mirror)
        or any(not need.specifier.contains(package.version, prereleases=True) for need, package in chosen)
    )
    proposal.setup = _pip([*["--no-deps"] * bool(exact and folders + pins), *folders, *pins])
    return proposal


def _from_elsewhere(name: str, folder: Path, checkout: Checkout, proposal: Proposal) -> None:
    top = checkout.above(".git/HEAD") or checkout.above("pyproject.toml", "workspace")
    if top and folder.is_relative_to(top):
        proposal.outside.append((name, top))
    else:
        proposal.notes.append(
            f"{name} is installed from a folder outside the spike directory, so the host will lack it. "
            "Add a release of it to setup_cmd, or start from a folder that holds both."
        )


def _as_declared(mirror: Mirror) -> Proposal:
    declared = mirror.declared
    words, covered = [], []
    loose = [need for needs in declared.groups.values() for need in needs]
    in_project = [*declared.dependencies, *(need for needs in declared.extras.values() for need in needs)]
    for path, listed in declared.files.items():
        # pip takes no folder beside hashes, and no second release of the project.
        clashes = listed.has_hashes or len(declared.others(listed.needs)) < len(listed.needs)
        if clashes and declared.installable and not listed.has_other_sources:
            loose += listed.needs
        else:
            words += ["-r", path]
            covered += listed.needs
    if declared.installable:
        own = (extra for need in loose if name_of(need) == declared.name for extra in sorted(need.extras))
        extras = ",".join({canonicalize_name(name): name for name in (*declared.extras, *own)}.values())
        words += ["-e", f".[{extras}]" if extras else "."]
        covered += in_project
    else:
        loose = in_project + loose
    for name in {*mirror.runners, *mirror.in_use}:
        package = mirror.environment.packages.get(name)
        if not package or not (package.folder or package.from_url):
            loose += requirements([name])
    applies = mirror.environment.applies
    wanted = (need for need in declared.others(loose) if not need.url and applies(need))
    return Proposal(setup=_pip([*words, *_once_each(wanted, set(map(name_of, filter(applies, covered))))]))


def _once_each(needs: Iterable[Requirement], covered: set[str]) -> list[str]:
    """A word for each package, with all that is asked of it. One that is `covered` needs no bare name."""
    merged: dict[str, Requirement] = {}
    for need in needs:
        if need.extras or need.specifier or name_of(need) not in covered:
            whole = merged.setdefault(name_of(need), Requirement(need.name))
            whole.extras |= need.extras
            whole.specifier &= need.specifier
    return [str(merged[name]) for name in sorted(merged)]


def _manager(mirror: Mirror) -> str | None:
    checkout = mirror.checkout
    if "Pipfile" in checkout.sent and (checkout.starts("pipenv") or not mirror.declared.needs):
        return "pipenv"
    if "pyproject.toml" not in checkout.sent:
        return None
    locked = (name for name in ("uv", "poetry", "pdm") if f"{name}.lock" in checkout.sent)
    started = (name for name in ("uv", "poetry", "pdm") if checkout.starts(name))
    # pip cannot read the versions in poetry's own tables.
    only_poetry = at(mirror.declared.pyproject, "tool", "poetry", "dependencies")
    return next(started, None) or next(locked, None) or ("poetry" if only_poetry else None)


def _by_manager(manager: str, mirror: Mirror) -> Proposal:
    checkout, declared = mirror.checkout, mirror.declared
    locked = f"{manager}.lock" in checkout.sent
    extras, groups = list(declared.extras), [name for name in declared.groups if name != "dev"]
    if manager == "uv":
        groups = [name for name in groups if name in table_at(declared.pyproject, "dependency-groups")]
        options = [*["--frozen"] * locked, *_each("--extra", extras), *_each("--group", groups)]
        # `uv sync` may make .venv afresh.
        steps = [
            f'{PIP} {_release("uv", checkout)} && mv .venv/bin/uv "$SPIKE_SCRATCH"',
            f'"$SPIKE_SCRATCH/uv" {shlex.join(["sync", *options])}',
            'cp "$SPIKE_SCRATCH/uv" .venv/bin',
        ]
    else:
        if manager == "pipenv":
            words = (
                ["sync", "--dev"] if "Pipfile.lock" in checkout.sent else ["install", "--dev", "--skip-lock"]
            )
        elif manager == "poetry":
            words = ["install", "--no-interaction", *_each("--extras", extras), *_each("--with", groups)]
        else:
            words = ["sync" if locked else "install", *_each("--group", extras + groups)]
        steps = [*_launcher(manager, checkout), shlex.join([manager, *words])]
    lock, needed = checkout.text(f"{manager}.lock"), set(map(name_of, declared.needs))
    if more := [name for name in mirror.runners if name not in needed and f'name = "{name}"' not in lock]:
        steps.append(f"{'uv pip install' if manager == 'uv' else PIP} {shlex.join(more)}")
    return Proposal(setup=[MAKE_VENV, *steps])


def _each(option: str, values: list[str]) -> list[str]:
    return [f"{option}={value}" for value in dict.fromkeys(values)]


def _launcher(name: str, checkout: Checkout) -> list[str]:
    """Put a manager on PATH. One that has dependencies gets an environment apart, as its makers ask."""
    install = f"{PIP} {_release(name, checkout)}"
    if name == "uv":
        return [install]
    apart = inside(f".venv/{name}", MAKE_VENV, install)
    return [f"mkdir -p .venv/{name}", *apart, f"ln -sf ../{name}/.venv/bin/{name} .venv/bin"]


def _release(name: str, checkout: Checkout) -> str:
    version = version_in(checkout.ask([name, "--version"]))
    return f"{name}=={version}" if version else name
