"""PHP and Composer. PHPUnit is a row of `portable.runner_table`."""

from __future__ import annotations

from collections.abc import Iterator

from remote_spike.ecosystems.base import Ecosystem, Inner, OwnTests, Project, Runtime, Sections, tested_by
from remote_spike.ecosystems.conda import Package
from remote_spike.ecosystems.proposal import Checkout, Proposal, at, inside, json_of, strings, table_at
from remote_spike.ecosystems.syntax.shell import Call
from remote_spike.portable.names import Names
from remote_spike.portable.paths import within

_PROGRAMS = ("php", "phpunit", "composer", "pest")
# conda-forge has PHP, but no Composer.
_FETCH_COMPOSER = (
    """php -r 'copy("https://getcomposer.org/composer-stable.phar", $argv[1]);' "$SPIKE_SCRATCH/composer\""""
)


def _scripts(call: Call, project: Project) -> Iterator[Inner]:
    scripts = table_at(json_of(project.text(call.path("composer.json"))), "scripts")
    for name in call.starting_at("composer")[1:3]:
        yield from (Inner(line.removeprefix("@"), call.folder) for line in strings(scripts.get(name)))


def _own_tests(folder: str, project: Project) -> Iterator[OwnTests]:
    manifest = json_of(project.text(within(folder, "composer.json")))
    if at(manifest, "scripts", "test"):
        yield OwnTests(0, "composer test", folder)
    phpunit = "vendor/bin/phpunit" if at(manifest, "require-dev", "phpunit/phpunit") else "phpunit"
    yield from tested_by(
        3, {r"phpunit(?:\.dist)?\.xml(?:\.dist)?": phpunit, r"tests/.*Test\.php": f"{phpunit} tests"}
    )(folder, project)


def _propose(checkout: Checkout) -> Proposal:
    if not checkout.starts(*_PROGRAMS):
        return Proposal()
    proposal = Proposal(tools=[checkout.tool("php --version", "php", 2)])
    if (folder := checkout.folder_of("composer.json", *_PROGRAMS)) is not None:
        manifest = json_of(checkout.text(within(folder, "composer.json")))
        has_needs = any("/" in name for key in ("require", "require-dev") for name in table_at(manifest, key))
        is_installed = any(checkout.on_disk(within(folder, "vendor/composer/installed.json")))
        task = "install --no-interaction" if has_needs and is_installed else "dump-autoload --dev"
        composer = '"$(command -v composer || echo "$SPIKE_SCRATCH/composer")"'
        proposal.setup = [
            f"(command -v composer || {_FETCH_COMPOSER})",
            *inside(folder, f"php {composer} {task}"),
        ]
    return proposal


PHP = Ecosystem(
    "php",
    names=Names(
        source=("php",),
        tests=(r".*[a-z]Tests?\.php",),
        configuration=(r"phpunit(?:\.dist)?\.xml(?:\.dist)?", r"composer\.json", r"pest\.php"),
        lockfiles=("composer.lock",),
        caches=(r"(?:^|/)\.phpunit\.(?:result\.cache$|cache/)",),
    ),
    sections={"composer.json": Sections(ordinary=(), dependencies=("require", "require-dev", "conflict"))},
    builds={"composer.json": "composer install"},
    runtime=Runtime(
        conda=(Package("php", probe="php --version"),), offline={"COMPOSER_DISABLE_NETWORK": "1"}
    ),
    expand=_scripts,
    own_tests=_own_tests,
    tools="|".join(_PROGRAMS),
    propose=_propose,
)
