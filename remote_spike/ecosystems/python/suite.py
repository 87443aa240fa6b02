"""The whole suite of a call of pytest, unittest or Django's test command."""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from remote_spike.ecosystems import launchers
from remote_spike.ecosystems.base import OwnTests, Project, Suite, Words
from remote_spike.ecosystems.python.commands import PYTEST, pytest_setting
from remote_spike.ecosystems.selection import Options, after, holds, seen_from, select, tests_under
from remote_spike.ecosystems.syntax.shell import Call
from remote_spike.portable.paths import basename, parents, within

_PYTEST = Options(
    filters="-k -m",
    switches="--lf --last-failed --sw --stepwise --pyargs",
    valued="-c -p -o -W --config-file --rootdir --confcutdir --basetemp --ignore --ignore-glob --deselect "
    "--cov --cov-config",
)
_UNITTEST = Options("-k -p --pattern", valued="-s --start-directory -t --top-level-directory --durations")
_DJANGO = Options("-k --tag", valued="-p --pattern -t --top-level-directory --settings --pythonpath -v")


def suite_cmd(call: Call, project: Project) -> Suite | None:
    if start := after(call, *PYTEST):
        return _pytest(call, start, project)
    if launched := _through_launcher(call, project):
        return launched
    if (start := after(call, "unittest")) and call.words[start - 2] == "-m":
        return _unittest(call, start, project)
    if (start := after(call, "manage.py", "django-admin", "django")) and "test" in call.words[start:]:
        return _django(call, call.words.index("test", start) + 1, project)
    for at, word in enumerate(call.words[1:], 1):  # a file of tests that is run as a script
        if word.endswith(".py") and "unittest.main(" in project.text(call.path(word)):
            if not basename(call.words[at - 1]).startswith(("python", "-")):
                break
            return _unittest(
                Call((*call.words[:at], "-m", "unittest", *call.words[at:]), call.folder), at + 2, project
            )
    return None


def _through_launcher(call: Call, project: Project) -> Suite | None:
    """The suite stays in the launcher's environment, and what that hands to pytest is read as pytest's."""
    given = launchers.handed_on(call)
    if not given or not any("pytest" in task.command for task in launchers.tasks(call, project)):
        return None
    head = call.words[: -len(given)]
    own = _pytest(Call(("pytest", *given), call.folder), 1, project)
    return replace(own, whole=(*head, *own.whole[1:]), some=lambda files: (*head, *own.some(files)[1:]))


def own_tests(folder: str, project: Project) -> Iterator[OwnTests]:
    """Each runner that may fit. One that is not installed guards nothing, and the next is tried."""
    if any(map(project.names.has_test_name, tests_under(folder, project, ["py"]))):
        if within(folder, "manage.py") in project.files:
            yield OwnTests(3, "python manage.py test", folder)
        yield OwnTests(3, "python -m pytest", folder)
        if cases := seen_from(Call((), folder), _case_files(folder, project)):
            yield OwnTests(3, shlex.join(["python", "-m", "unittest", *cases]), folder)


def _pytest(call: Call, start: int, project: Project) -> Suite:
    def setting(key: str) -> list[str]:
        return pytest_setting(call, key, project)

    patterns = setting("python_files") or ["test_*.py", "*_test.py"]
    named = [
        path
        for path in project.files
        if path.endswith(".py") and any(fnmatchcase(basename(path), each) for each in patterns)
        if holds(call.folder, path) and not project.names.is_fixture(path)
    ]

    def names_tests(word: str) -> bool:
        path = call.path(word.partition("::")[0])
        return path in project.files or any(holds(path, file) for file in named)

    found = select(call, start, _PYTEST, names_tests)
    roots = [call.path(each) for each in setting("testpaths")]
    files = [file for file in named if not roots or any(holds(root, file) for root in roots)]
    # The falsifier may name a file that pytest would not find by itself.
    given = (call.path(word.partition("::")[0]) for word in found.chosen)
    files += [path for path in given if path in project.files and path not in files]
    has_doctests = any("--doctest" in word for word in (*call.words, *setting("addopts")))
    return Suite(found.kept, files, found.some, found.covers(files), has_more=has_doctests)


def _unittest(call: Call, start: int, project: Project) -> Suite:
    files = _case_files(call.folder, project)
    found = select(call, start, _UNITTEST, lambda _: True)
    if found.chosen[:1] == ("discover",):
        return _discovered(call, start, files)
    # Discovery outlives a file that does not load, but looks only in packages.
    inner = {folder for file in files for folder in parents(file) if len(folder) > len(call.folder)}
    is_found = all(within(folder, "__init__.py") in project.files for folder in inner)
    is_found &= all(basename(file).startswith("test") for file in files)
    whole = found.kept if is_found or not found.chosen else found.some(files)
    covered = found.covers(files, lambda word, file: _module(call, word) == file)
    return Suite(whole, files, found.some, covered)


def _discovered(call: Call, start: int, files: Sequence[str]) -> Suite:
    start = call.words.index("discover", start) + 1
    found = select(call, start, _UNITTEST, lambda _: True)
    given = [*call.values("-p", "--pattern"), *found.chosen[1:2]]
    pattern = next((each for each in given if each.startswith("*")), "test*.py")
    kept = (*found.kept, *(("-s", found.chosen[0]) if found.chosen else ()))
    top = call.path(next(iter(Call(kept, "").values("-s", "--start-directory")), "."))
    files = [file for file in files if holds(top, file) and fnmatchcase(basename(file), pattern)]

    def some(files: Sequence[str]) -> Words:
        if len(files) == 1 and posixpath.dirname(files[0]) == top:
            return (*kept, "-p", basename(files[0]))
        return (*call.words[: start - 1], *seen_from(call, files))

    is_filtered = any(word.startswith("-k") for word in call.words[start:])
    covered = {f for f in files if not is_filtered and fnmatchcase(basename(f), next(iter(given), pattern))}
    return Suite((*kept, "-p", pattern), files, some, covered)


def _django(call: Call, start: int, project: Project) -> Suite:
    files = _case_files(call.folder, project)

    def has_label(word: str, file: str) -> bool:
        return _module(call, word) == file or holds(call.path(word.replace(".", "/")), file)

    found = select(call, start, _DJANGO, lambda word: not word.isdigit() and word != "auto")

    def some(files: Sequence[str]) -> Words:
        labels = (path.removesuffix(".py").replace("/", ".") for path in seen_from(call, files))
        return (*found.kept[:start], *labels, *found.kept[start:])

    return Suite(found.kept, files, some, found.covers(files, has_label))


def _case_files(folder: str, project: Project) -> list[str]:
    named = filter(project.names.has_test_name, tests_under(folder, project, ["py"]))
    return [path for path in named if "class " in (text := project.text(path)) or "load_tests" in text]


def _module(call: Call, word: str) -> str:
    return call.path(word if word.endswith(".py") else word.replace(".", "/") + ".py")
