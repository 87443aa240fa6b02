"""What Python's test commands run and import, and what could be imported in their place."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from remote_spike.ecosystems.base import Discovered, Project, operand
from remote_spike.ecosystems.syntax.shell import Call
from remote_spike.portable.paths import basename, extension, parents, within
from remote_spike.portable.text import words

PYTEST = ("pytest", "py.test")
PYTEST_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
RUNNERS = ("pytest", "tox", "nox", "coverage", "nose2", "hatch")  # each is also the name of its package

_PYTHON = re.compile(r"(?:.*/)?(?:python[\d.]*|pypy3?|coverage|uv|\$[({]?PY\w*[)}]?)")
_SETS_PYTHONPATH = re.compile(r"""(?:^|&&|\|\||;)\s*(?:\w+=[^\s'"]*\s+)*?PYTHONPATH=""")
_DOTTED = re.compile(r"\w+(?:\.\w+)*")
_RUNNER_MODULES = words(
    "pytest _pytest py pluggy iniconfig packaging pygments exceptiongroup tomli xdist pytest_cov coverage "
    "unittest doctest nose2 tox django"
)
# The part of the standard library that pytest and unittest import on their way to a result.
_RUNNER_LIBRARY = words(
    "__future__ argparse ast bdb bisect bz2 cmd code codeop collections configparser contextlib copy copyreg "
    "dataclasses datetime decimal difflib dis email encodings enum fnmatch functools gettext glob heapq "
    "importlib inspect json keyword linecache locale logging lzma numbers opcode operator pathlib pdb "
    "pkgutil platform pprint random re reprlib runpy selectors shlex shutil signal socket string struct "
    "subprocess tempfile textwrap threading token tokenize tomllib traceback types typing uuid warnings "
    "weakref xml zipfile"
)
_TEST_CODE = re.compile(r"\bdef test|\bassert|\b(?:pytest|unittest|doctest|TestCase)\b")
# PyTorch weights share the extension of Python's path files, but not their size.
_LARGEST_PATH_FILE = 64 * 1024


def keep_shims(command: str) -> str:
    """An interpreter that is named by its path passes no relay, so its PYTHONPATH has to keep them."""
    return _SETS_PYTHONPATH.sub(r"\g<0>${SPIKE_PROBE}/python:", command)


def with_addopts(call: Call, project: Project) -> Call:
    if not call.runs(*PYTEST):
        return call
    options = pytest_setting(call, "addopts", project) + call.values("PYTEST_ADDOPTS")
    return replace(call, words=(*call.words, *" ".join(options).split()))


def pytest_setting(call: Call, key: str, project: Project) -> list[str]:
    files = [within(f, name) for f in project.nearest(call.folder, *PYTEST_FILES) for name in PYTEST_FILES]
    for path in (*map(call.path, call.values("-c", "--config-file")), *files):
        if match := re.search(rf"(?m)^{key}\s*=\s*(\[[^\]]*\]|.*(?:\n[ \t]+.*)*)", project.text(path)):
            return re.findall(r"""[^\s"',\[\]]+""", re.sub(r"#.*", "", match[1]))
    return []


def discover(project: Project) -> Discovered:
    roots = _import_roots(project)
    started = {module for call in project.calls for module in _started_by(call)}

    def files_of(dotted: str) -> Iterator[str]:
        path = dotted.replace(".", "/")
        for root in roots | {"src"}:
            for stem in (within(root, prefix) for prefix in (*parents(path), path)):
                if stem + ".py" in project.files:
                    # A package of the same name would be imported in its place.
                    yield from (stem + ".py", stem + "/__init__.py")
            if dotted in started:
                yield from (within(root, path + end) for end in (".py", "/__main__.py"))

    modules = {module for call in project.calls for module in _modules_named_by(call, started)}
    return Discovered(
        named={path for module in modules for path in files_of(module)},
        deciding={path for module in started for path in files_of(module)},
        misnamed=set(_misnamed(project)),
        build_scripts={"setup.py"},
        shadows=set(_shadows(project, roots)),
    )


def scripts(call: Call) -> list[str]:
    modules = [module.replace(".", "/") for module in _started_by(call)]
    given = operand(call, *(basename(word) for word in call.words if _PYTHON.fullmatch(word)))
    return [*given, *(module + ending for module in modules for ending in (".py", "/__main__.py"))]


def _started_by(call: Call) -> list[str]:
    """What `python -m` starts."""
    is_python = "-m" in call.words and any(map(_PYTHON.fullmatch, call.words[: call.words.index("-m")]))
    return call.values("-m")[:1] if is_python else []


def _modules_named_by(call: Call, started: set[str]) -> list[str]:
    if call.only_mentions or (call.scripted and call.checked):
        return []
    dotted = [*call.values("--settings", "--ds", "DJANGO_SETTINGS_MODULE", "--testrunner")]
    dotted += [module for module in call.values("-m") if module in started]
    dotted += call.values("-p", "--pyargs", "PYTEST_PLUGINS") if call.runs(*PYTEST) else []
    dotted += call.starting_at("unittest", "nose2", "manage.py", "django-admin")[1:]
    return [module for module in dotted if _DOTTED.fullmatch(module) and module not in call.values("-k")]


def _import_roots(project: Project) -> set[str]:
    """Folders from which the commands would import ahead of Python's own library."""
    roots = {""} | {call.folder for call in project.calls}
    for call in project.calls:
        listed = [part for value in call.values("PYTHONPATH") for part in value.split(":")]
        roots.update(map(call.path, listed + pytest_setting(call, "pythonpath", project)))
        if not call.runs(*PYTEST, "-m"):
            roots.update(posixpath.dirname(call.path(w)) for w in call.words if w.endswith(".py"))
    return roots


def _misnamed(project: Project) -> Iterator[str]:
    for path, entry in project.files.items():
        if entry.size > _LARGEST_PATH_FILE and extension(path) == "pth":
            yield path
    # Product code such as `ab_test.py`: the user gave it to the agent, and it holds no test.
    for path in filter(project.allowed.names, project.allowed.literals):
        text = project.text(path) if path.endswith(".py") and project.names.has_test_name(path) else ""
        if text and not _TEST_CODE.search(text):
            yield path


def _shadows(project: Project, roots: set[str]) -> Iterator[str]:
    """New top-level modules that Python would import in place of one that the runner needs."""
    files = project.files
    sources = [path for path in files if path.endswith(".py")]
    if not sources and not any(call.runs(*PYTEST) for call in project.calls):
        return
    # pytest adds the folders of its tests, and a `src/` of packages is usually installed.
    added = {posixpath.dirname(path) for path in sources if project.names.has_test_name(path)}
    above = (posixpath.dirname(posixpath.dirname(path)) for path in sources if path.endswith("/__init__.py"))
    added.update(folder for folder in above if basename(folder) == "src")
    folders = roots | {root for root in added if within(root, "__init__.py") not in files}
    needed = _RUNNER_MODULES | _RUNNER_LIBRARY
    # The project's own module of such a name may change shape.
    stems = (path.removesuffix(".py").removesuffix("/__init__") for path in sources)
    own = "|".join(sorted(re.escape(stem) for stem in stems if basename(stem) in needed)) or "(?!)"
    starts = "|".join(sorted(re.escape(folder and folder + "/") for folder in folders))
    ending = r"(?:/__init__)?(?:\.[^/]*)?\.(?i:py|pyc|so|pyd)"
    yield f"(?!(?:{own}){ending}$)(?:{starts})(?:{'|'.join(sorted(needed))}){ending}"
