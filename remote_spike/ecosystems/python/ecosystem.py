"""All that we know of Python, in one value. `gaming.python_signals` reads the code that `ast` can parse."""

from __future__ import annotations

import base64
import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from remote_spike.ecosystems.base import Dependencies, Ecosystem, Failures, Runner, Runtime, Sections, Signals
from remote_spike.ecosystems.conda import Package
from remote_spike.ecosystems.installs import text_of, visible_entries
from remote_spike.ecosystems.proposal import Checkout, Proposal
from remote_spike.ecosystems.python import commands, host
from remote_spike.ecosystems.python.diagnosis import DIAGNOSIS
from remote_spike.ecosystems.python.inline import inline_tests
from remote_spike.ecosystems.python.suite import own_tests, suite_cmd
from remote_spike.portable.names import Names

_CACHE_FOLDERS = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox")
_INTERPRETERS = ("python", "python3", "uv", "poetry", "coverage")
# Only for code that this interpreter cannot parse, which a newer one may still run.
_SIGNALS = (
    ("leaves_process", r"\b(?:_exit|atexit|SystemExit)\b|\b(?:exit|quit)\(0?\)"),
    ("detects_runner", r"\b(?:_?pytest|unittest|_getframe|currentframe)\b|\bsys\.modules\b"),
    ("redefines_equality", r"\b__(?:eq|ne)__\b.*\s*(?:return )?True\b"),
)

_TOOLS = (
    "ruff black isort flake8 pylint mypy pyright basedpyright ty pyrefly bandit codespell typos pydocstyle "
    "pycodestyle yapf autopep8 docformatter vulture deptry interrogate importlinter towncrier cibuildwheel"
).split()
_ABOUT = "version description readme license* author* maintainer* keywords classifiers".split()
# The keys of its manifests that decide no test.
_SECTIONS = {
    "pyproject.toml": Sections(
        package="project",
        tools={name: f"tool/{name}" for name in _TOOLS},
        testing=("tool/pytest",),
        ordinary=(
            *(f"project/{key}" for key in (*_ABOUT, "urls")),
            *(f"tool/poetry/{key}" for key in (*_ABOUT, "urls", "homepage", "repository", "documentation")),
            *("tool/bumpversion/current_version", "tool/commitizen/version", "tool/tbump/version/current"),
        ),
        dependencies=(
            *("project/dependencies", "project/optional-dependencies", "project/requires-python"),
            *("dependency-groups", "tool/uv/*dependencies", "tool/uv/sources", "tool/pdm/dev-dependencies"),
            *("tool/poetry/*dependencies", "tool/poetry/group/*/dependencies", "tool/poetry/extras"),
        ),
    ),
    "setup.cfg": Sections(
        package="metadata",
        tools={name: f"{name}*" for name in _TOOLS},
        testing=("tool:pytest",),
        ordinary=(
            *(f"metadata/{key}" for key in (*_ABOUT, "summary", "long?description*", "*url", "project?urls")),
            "bumpversion/current_version",
        ),
        dependencies=(
            "options/install_requires",
            "options/python_requires",
            "options/tests_require",
            "options.extras_require",
        ),
    ),
}

_EVERY = r"(?:Base)?Exception"
_BLOCK = r"(?P<body>.*(?:\n(?:(?P=indent)[ \t].*|[ \t]*(?=\n)))*)"
_FAILURES = Failures(
    function=r"(?:async |)(?:def|class) (\w+)",
    # A stub that is filled in was no check, and nor is an assertion that only narrows a type.
    check=r"(?m)(?:^|:)[ \t]*(?:raise\b(?! +(?:NotImplemented|Stop\w*Iteration))|assert\b(?!.* is not None$)"
    r"|(?:\w+\.)*_*(?:validate|verify|check|ensure)\w*\()",
    catch_alls=(
        rf"(?m)^(?P<indent>[ \t]*)except"
        rf"(?:\*? *\(?(?:[\w.]+, *)*{_EVERY}\b[^:\n]*?(?: as (?P<error>\w+))?)? *:{_BLOCK}",
        rf"\bsuppress\((?:[\w.]+, *)*{_EVERY}\b",
    ),
)


def _runner(name: str, programs: Sequence[str], relayed: Sequence[str]) -> Runner:
    return Runner(
        name, programs, relayed, on_relay="relay/python.sh", on_enter="enter/python.sh", takes_wildcards=True
    )


def _editable_projects(borrowed: Path, origin: Path) -> Iterator[Path]:
    for file in borrowed.glob("lib/*/site-packages/*.pth"):
        for line in text_of(file).splitlines():
            entries = visible_entries(Path(line), origin, borrowed) if line.startswith("/") else []
            yield from (path for path in entries if path.suffix == ".py" or (path / "__init__.py").exists())
    for file in borrowed.glob("lib/*/site-packages/__editable__*finder.py"):
        mapping = re.search(r"^MAPPING.*", text_of(file), re.MULTILINE)
        for path in re.findall(r"'(/[^']+)'", mapping[0] if mapping else ""):
            yield from (Path(path), Path(f"{path}.py"))


def _keyed_environment(variables: Mapping[str, str], origin: Path) -> dict[str, str]:
    """poetry and pipenv name an environment after a hash of the project's path, and use an active one."""
    for stores, key in (
        ((".cache/pypoetry/virtualenvs", "Library/Caches/pypoetry/virtualenvs"), origin),
        ((".local/share/virtualenvs",), origin / "Pipfile"),
    ):
        mark = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(key)).digest()).decode()[:8]
        if found := [path for store in stores for path in Path(variables["HOME"], store).glob(f"*-{mark}*")]:
            return {"VIRTUAL_ENV": str(max(found, key=os.path.getmtime))}
    return {}


def _propose(checkout: Checkout) -> Proposal:
    from remote_spike.ecosystems.python.proposing import propose  # reading packages is slow to import

    return propose(checkout)


PYTHON = Ecosystem(
    "python",
    extensions={"py": "python", "pyw": "python"},
    names=Names(
        source=("py", "pyw", "pyi", "pyx"),
        tests=(r"(?:test_.*|.*_tests?|tests?)\.py",),
        helpers=("py", "pyw"),
        configuration=(
            *(
                r"conftest\.py",
                r"pyproject\.toml",
                r"setup\.cfg",
                r"tox\.(?:ini|toml)",
                r"\.?pytest\.(?:ini|toml)",
            ),
            *(
                r"noxfile\.py",
                r"(?:site|user)customize(?:\.py|/__init__\.py)",
                r"\.coveragerc",
                r"[^/]*\.pth",
            ),
            *(r"(?:uv|hatch)\.toml", r"\.python-version", r"\.?(?:unittest|nose2)\.cfg"),
            r"[^/]+\.(?:dist|egg)-info/entry_points\.txt",
        ),
        manifests=("pyproject.toml", "setup.py"),
        lockfiles=(
            *(
                "uv.lock",
                "poetry.lock",
                "pdm.lock",
                "pipfile.lock",
                "pylock.toml",
                "pixi.lock",
                "conda-lock.yml",
            ),
            *("requirements.lock", "requirements-dev.lock"),
        ),
        first_lockfiles=(
            ("uv.lock", "pyproject.toml", r"\Aversion = \d+\s+(?:revision = \d+\s+)?requires-python = "),
        ),
        tool_folders=(*_CACHE_FOLDERS, ".venv", "__pypackages__", ".eggs", ".ipynb_checkpoints", ".pixi"),
        tool_markers=("pyvenv.cfg",),
        caches=(
            f"(?:^|/)(?:{'|'.join(map(re.escape, _CACHE_FOLDERS))})/",
            r"(?:^|/)\.coverage$",
            r"\.py[co]$",
        ),
        litter=(
            r"(?:^|/)(?:(?:htmlcov|[^/]+\.egg-info|\.benchmarks)/|\.coverage\.[^/]+$)",
            r"^build/(?:lib|(?:lib|temp|bdist)\.[^/]+)/.*\.(?:pyi?|typed|s?o)$",
            r"^dist/[^/]*\.(?:whl|tar\.gz|gitignore)$",
        ),
    ),
    sections=_SECTIONS,
    titles={"Python": "py pyx ipynb"},
    builds={"pyproject.toml": "pip install -e .", "setup.py": "pip install -e ."},
    runners=(
        _runner("pytest", commands.PYTEST, relayed=("pytest",)),
        _runner("unittest", ("unittest",), relayed=_INTERPRETERS),
    ),
    examiners=(
        "mypy",
        "pyright",
        "ruff",
        "flake8",
        "pylint",
        "black",
        "py_compile",
        "doctest",
        "--doctest-modules",
    ),
    runtime=Runtime(
        conda=(Package("python", ("python3",), "python3 -V"),),
        wishes=host.wishes,
        keyed=_keyed_environment,
        # By default uv links an environment's files to its cache, where an edit would reach the next run.
        on_host={"UV_LINK_MODE": "copy"},
        dependencies=(
            Dependencies(
                (".venv", "venv"),
                programs="bin",
                interpreter="python3",
                marker="pyvenv.cfg",
                variables=("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"),
                linked=_editable_projects,
            ),
        ),
        offline={
            # Bytecode is checked by size and whole seconds, so a cache of it could outlive a patch.
            "PYTHONDONTWRITEBYTECODE": "1",
            **dict.fromkeys(("PYTHONUNBUFFERED", "PIP_NO_INDEX", "UV_NO_SYNC", "UV_OFFLINE"), "1"),
        },
        caches={"UV_CACHE_DIR": "uv"},
        kept=("PYENV_VERSION", "DJANGO_SETTINGS_MODULE"),
        roots=("PYENV_ROOT", "VIRTUAL_ENV", "UV_PYTHON_INSTALL_DIR"),
        search_paths=("PYTHONPATH",),
        under_home=(
            *(".pyenv", ".local/pipx/venvs", ".cache/pypoetry/virtualenvs"),
            *(f".local/share/{name}" for name in ("uv/python", "uv/tools", "pipx/venvs", "virtualenvs")),
            *("Library/Python", "Library/Caches/pypoetry/virtualenvs"),
            *(f"Library/Application Support/{name}" for name in ("uv/python", "uv/tools", "pipx/venvs")),
            *(f"Library/Application Support/{name}" for name in ("hatch/env", "pypoetry/venv", "pdm/venvs")),
        ),
        package_folders=(
            "python*/*-packages",
            "*/lib/python*/*-packages",
            "versions/*/lib/python*/*-packages",
        ),
        version_files=(".python-version",),
    ),
    complete=commands.with_addopts,
    discover=commands.discover,
    inline_tests=inline_tests,
    failures=_FAILURES,
    suite_cmd=suite_cmd,
    own_tests=own_tests,
    signals=Signals(_SIGNALS, variables="PYTEST_[A-Z_]+|UV_(?:OFFLINE|NO_SYNC|CACHE_DIR)|PIP_NO_INDEX"),
    tools=rf"python[\d.]*|uv|poetry|pdm|pipenv|py\.test|django-admin|{'|'.join(commands.RUNNERS)}|.*\.py",
    propose=_propose,
    scripts=commands.scripts,
    diagnose=DIAGNOSIS,
    keep_shims=commands.keep_shims,
)
