"""Is the baseline red for a reason that a patch could mend? If not, the clock must not start."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator

from remote_spike.judge import setup_line
from remote_spike.model.errors import SpikeError
from remote_spike.model.results import CommandResult
from remote_spike.model.seal import Seal
from remote_spike.model.text import duration, last_lines, plain_output

_NO_MODULE = re.compile(r"No module named '([\w.]+)'")
_NO_PACKAGE = re.compile(r"Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w.-]*)[^']*'")
_NO_FILE = re.compile(r"(?:No such file or directory|ENOENT|Cannot find module)[^'\n]*'([^'\n]+)'")
_LAST_FRAME = re.compile(r'File "([^"\n]+)", line \d+\n(?:.*\n){0,3}?(?:E\s+)?(?:Syntax|Indentation)Error')

Where = str  # "at home" or "on the host"
HOME, HOST = "at home", "on the host"


def falsifier_problem(
    result: CommandResult, seal: Seal, where: Where, left_home: Callable[[str], bool]
) -> SpikeError | None:
    """`left_home` says whether a path that was not sealed exists in the user's directory."""
    if problem := command_problem("falsify_cmd", result, where, seal):
        return problem
    if result.green:
        skipped = " Its tests were all skipped." if set(result.tests.values()) == {"skipped"} else ""
        return SpikeError(
            "baseline_green",
            f"The falsifier already passes {where}, so it cannot show that anything was fixed.{skipped}",
            "Write a test that fails until the claim holds.",
        )
    for what, remedy in _false_reds(result, seal, where, left_home):
        return _broken(f"The falsifier fails {where} only because {what}.", result, remedy)
    return None


def command_problem(
    key: str, result: CommandResult, where: Where, seal: Seal | None = None
) -> SpikeError | None:
    """For any test command: did it get as far as a result?"""
    if result.timed_out:
        what = f"{key} was still running {where} after {duration(result.seconds)}."
        return _broken(what, result, "Narrow it to fewer tests, or raise max_minutes.")
    if result.broken:
        remedy = (
            _install(result.missing, where, seal)
            if result.missing
            else f"Mend {key}, so that it runs its tests."
        )
        return _broken(f"{key} gave no test result {where}: {result.broken.rstrip('.')}.", result, remedy)
    return None


def _broken(what: str, result: CommandResult, remedy: str) -> SpikeError:
    return SpikeError("baseline_broken", f"{what}\n{last_lines(plain_output(result.output))}".strip(), remedy)


def _install(name: str, where: Where, seal: Seal | None) -> str:
    if where == HOME:
        return (
            f"The replay runs at home, so install {name} on PATH or in the project's .venv or node_modules."
        )
    if name in ("node", "npm", "npx"):
        return "Install Node.js on the host, by hand or with a setup_cmd line; nvm needs no sudo."
    line = seal and setup_line.supplying(name, seal.spike.falsify_cmd, seal.by_path)
    if not seal or not line:
        return f"Install {name} on the host, by hand or with a line in the spike file: setup_cmd: COMMAND"
    if seal.spike.setup_cmd:
        return (
            f"setup_cmd does not install {name}. Extend it, or replace it with this line:\nsetup_cmd: {line}"
        )
    return f"Add this line to the spike file, to install {name} on the host:\nsetup_cmd: {line}"


def _false_reds(
    result: CommandResult, seal: Seal, where: Where, left_home: Callable[[str], bool]
) -> Iterator[tuple[str, str]]:
    """Causes of a failure that lie outside the patch's reach, each with its remedy."""
    failures = "\n".join(result.messages.values()) or result.output
    for withheld in seal.withheld:
        if re.search(rf"(?<![\w.-]){re.escape(withheld.path)}(?![\w-]|\.\w)", failures):
            secret = (
                f"Release it with --send-secret {withheld.path}, or make"
                if withheld.reason == "secret"
                else "Make"
            )
            yield f"it needs {withheld.path}, which is withheld", f"{secret} the test do without it."
    for path in _missing_paths(failures):
        if path not in seal.by_path and left_home(path):
            yield f"it needs {path}, which git ignores", f"Add it to the spike file: include_paths: {path}"
    unloaded = [test for test, outcome in result.tests.items() if outcome == "unloaded"]
    imports = "\n".join(result.messages.get(test, "") for test in unloaded) if result.tests else failures
    for name in _NO_MODULE.findall(imports) + _NO_PACKAGE.findall(imports):
        if _is_sealed(name, seal):
            remedy = (
                "Put its folder on the import path in falsify_cmd, as in `PYTHONPATH=src python -m pytest`."
            )
            yield f"the project's own {name} is not on the import path", remedy
        elif not _will_exist(name, seal):
            remedy = f"If the agent is to write it, name it in the claim. {_install(name, where, seal)}"
            yield f"{name} is not installed", remedy
    for test in unloaded:
        if any(path.endswith(test) for path in _LAST_FRAME.findall(result.messages.get(test, ""))):
            yield f"the test file {test} has a syntax error", "Mend it: the agent may not."


def _module_files(name: str) -> list[str]:
    stem = name.replace(".", "/")
    return [f"{root}{stem}{ending}" for root in ("", "src/", "lib/") for ending in (".py", "/__init__.py")]


def _missing_paths(failures: str) -> Iterator[str]:
    for name in _NO_MODULE.findall(failures):
        yield from _module_files(name)
    for path in _NO_FILE.findall(failures):
        parts = posixpath.normpath(path).strip("/").split("/")
        # An absolute path runs through a copy whose place is not known here, so try each of its tails.
        for start in range(len(parts)) if path.startswith("/") else [0]:
            if ".." not in parts:
                yield "/".join(parts[start:])


def _is_sealed(name: str, seal: Seal) -> bool:
    return any(path in seal.by_path for path in _module_files(name))


def _will_exist(name: str, seal: Seal) -> bool:
    """A new part of one of the project's own packages, or a name that the spike file promises."""
    top = name.split(".")[0]
    if "." in name and any(f"/{top}/" in f"/{path}" for path in seal.by_path):
        return True
    promised = " ".join((seal.spike.claim, *seal.spike.allowed_paths))
    return bool(re.search(rf"(?<![^\W_]){re.escape(top)}(?![^\W_])", promised, re.IGNORECASE))
