"""Which packages of the user's environment the tests need, for the host to get at the same versions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from packaging.requirements import Requirement

from remote_spike.ecosystems.proposal import Checkout, program_of
from remote_spike.ecosystems.python.commands import PYTEST, PYTEST_FILES, RUNNERS
from remote_spike.ecosystems.python.declared import Declared, name_of, requirements
from remote_spike.ecosystems.python.installed import Environment, Package
from remote_spike.portable.paths import basename
from remote_spike.portable.text import words

_MOST_SOURCES = 5000
_IMPORT = re.compile(r"""(?m)^[ \t]*(?:from|import) +(\w+)|(?:importorskip|import_module)\(\s*["'](\w+)""")
_NOT_UNDER_TEST = re.compile(
    r"(?:docs?|examples?|bench\w*|scripts|tools)/|(?:setup|noxfile|tasks|fabfile)\.py"
)
# What serves one of these, as a theme serves sphinx, is left at home with it.
_DESK_TOOLS = words(
    "sphinx mkdocs pdoc mypy pyright flake8 pylint ruff black isort bandit pre-commit tox nox twine "
    "ipython jupyter-core poetry pdm hatch pip-tools"
)
_PACKAGING = re.compile(r"pip|setuptools|wheel|build|uv|flit|types-.*|.*-stubs")
# pytest's options and settings that only a plug-in understands.
_PLUGINS = {
    "pytest-cov": r"--(?:no-)?cov\b",
    "pytest-xdist": r"-n(?:\d+|auto)?$|--numprocesses|--dist\b",
    "pytest-timeout": r"--timeout|timeout *=",
    "pytest-asyncio": r"--asyncio-mode|asyncio_\w+ *=",
    "pytest-django": r"--(?:ds|reuse-db|no-?migrations)\b|DJANGO_SETTINGS_MODULE *=",
    "pytest-benchmark": r"--benchmark-",
    "pytest-rerunfailures": r"--reruns",
    "pytest-socket": r"--(?:disable-socket|allow-hosts)",
    "pytest-html": r"--html",
    "pytest-randomly": r"--randomly-",
    "pytest-doctestplus": r"--doctest-(?:plus|rst)",
    **{f"pytest-{name}": f"--{name}$" for name in ("mypy", "flake8", "ruff", "black", "forked", "instafail")},
}
_PYTEST_SECTION = re.compile(r"(?m)^\[(?:tool[.:])?pytest(?:\.ini_options)?\]\s*((?:^(?!\[).*\n?)*)")


@dataclass
class Mirror:
    checkout: Checkout
    declared: Declared
    environment: Environment

    @cached_property
    def project(self) -> Package | None:
        """The project as the environment has it, which may be some other release."""
        packages = self.environment.packages
        here = (each for each in packages.values() if each.folder and each.folder == self.checkout.directory)
        return next(here, None) or packages.get(self.declared.name)

    @cached_property
    def runners(self) -> list[str]:
        """The packages that the command and pytest's settings call for."""
        checkout = self.checkout
        found = [name for name in RUNNERS if checkout.runs(name)]
        if checkout.runs(*PYTEST):
            settings = "\n".join(_PYTEST_SECTION.findall("\n[]\n".join(map(checkout.text, PYTEST_FILES))))
            signs = [word for call in checkout.calls for word in call.starting_at(*PYTEST)]
            signs += settings.splitlines()
            found += ["pytest", *(n for n, sign in _PLUGINS.items() if any(re.match(sign, s) for s in signs))]
            for listed in re.findall(r"(?m)^required_plugins *=(.*(?:\n[ \t].*)*)", settings):
                found += map(name_of, requirements(re.split(r"""[\s,"'\[\]]+""", listed)))
        return [name for name in dict.fromkeys(found) if name != self.declared.name]

    @cached_property
    def imported(self) -> set[str]:
        """Modules from outside the project."""
        sources = [path for path in self.checkout.sent if path.endswith(".py")]
        tested = islice((path for path in sources if not _NOT_UNDER_TEST.match(path)), _MOST_SOURCES)
        found = {"".join(names) for path in tested for names in _IMPORT.findall(self.checkout.text(path))}
        return found - {path.removeprefix("src/").split("/")[0].removesuffix(".py") for path in sources}

    @cached_property
    def in_use(self) -> list[str]:
        """Installed packages that the code imports or the command starts, declared or not."""
        calls = self.checkout.calls
        modules = self.imported | {name for call in calls for name in call.values("-m", "-p")}
        programs = {basename(program_of(call)) for call in calls}
        programs |= {word for call in calls for word in call.starting_at("run")[1:2]}
        return [
            package.name
            for package in self.environment.packages.values()
            if package.modules & modules or package.programs & programs
            if package is not self.project and package.name not in ("pip", "uv", "poetry", "pdm", "pipenv")
        ]

    @property
    def is_own(self) -> bool:
        """Whether the environment is for this project alone, so that whatever it holds may matter."""
        folder, project = self.environment.folder, self.project
        is_inside = folder and folder.parent == self.checkout.directory
        return bool(is_inside or (folder and project and project.folder == self.checkout.directory))

    @property
    def is_ready(self) -> bool:
        """Whether the user has set the environment up for these tests."""
        packages = self.environment.packages
        if self.is_own:
            has_more = any(not _PACKAGING.fullmatch(name) for name in packages)
            return has_more and all(name in packages for name in self.runners if name in RUNNERS)
        wanted = (need for need in self.declared.needs if self.environment.applies(need, on_host=False))
        return bool(packages) and all(name in packages for name in (*self.runners, *map(name_of, wanted)))

    def chosen(self, also: Iterable[str]) -> list[tuple[Requirement, Package]]:
        """Every package to install, with each requirement that asks for it."""
        declared = self.declared
        needs = declared.needs if declared.for_tests or not self.is_own else declared.dependencies
        names = [*self.runners, *self.in_use, *also, *self._unasked()]
        names += [self.project.name] if self.project else []
        roots = [*filter(self.environment.applies, needs), *requirements(names)]
        return list(self.environment.closure(roots))

    def _unasked(self) -> Iterator[str]:
        """What may be loaded by a name that we do not see: a plug-in, a database driver, a Django app."""
        environment, packages = self.environment, self.environment.packages.values()
        if self.checkout.runs(*PYTEST):
            yield from (p.name for p in packages if p.is_plugin and (self.is_own or "pytest" in p.name))
        if not self.is_own:
            return
        needs = (need for package in packages for need in package.requires)
        required = {name_of(need) for need in needs if environment.applies(need, on_host=False)}
        for package in packages:
            if package.name not in required and not package.folder and not _PACKAGING.fullmatch(package.name):
                brought = {each.name for _, each in environment.closure(requirements([package.name]))}
                yield from [] if brought & _DESK_TOOLS else [package.name]
