"""C and C++, and CMake."""

from __future__ import annotations

import glob
import posixpath
import re
import shlex
from collections.abc import Iterator

from remote_spike.ecosystems.base import (
    Discovered,
    Ecosystem,
    Inner,
    OwnTests,
    Project,
    Runner,
    Runtime,
    Suite,
    Words,
)
from remote_spike.ecosystems.conda import Package
from remote_spike.ecosystems.diagnosis import Cause, Diagnosis, Red, unbuilt
from remote_spike.ecosystems.installs import text_of
from remote_spike.ecosystems.proposal import C_COMPILER, Checkout, Proposal, Tool, program_of
from remote_spike.ecosystems.selection import Options, after, select
from remote_spike.ecosystems.syntax.shell import Call
from remote_spike.portable.names import Names
from remote_spike.portable.paths import parents, within

_SUFFIXES = ("c", "h", "cc", "cpp", "cxx", "hpp")
_CTEST = Options("-R --tests-regex -L --label-regex -I --tests-information", "--rerun-failed", "-E -LE")


def _suite_cmd(call: Call, _project: Project) -> Suite | None:
    """ctest knows its tests by name alone, so none can be run by its file."""
    start = after(call, "ctest")
    return Suite(select(call, start, _CTEST, lambda _: False).kept) if start else None


def _own_tests(folder: str, project: Project) -> list[OwnTests]:
    has_tests = re.search(
        r"(?i)enable_testing|include\s*\(\s*CTest", project.text(within(folder, "CMakeLists.txt"))
    )
    command = "cmake -S . -B build && cmake --build build && ctest --test-dir build"
    return [OwnTests(2, command, folder)] if has_tests else []


def _all_targets(call: Call) -> Words:
    start = after(call, "cmake", "make", "ninja")
    if not start or ("cmake" in call.words[start - 1] and "--build" not in call.words):
        return call.words
    if "--build" in call.words:
        start = call.words.index("--build") + 2 * ("--preset" not in call.words)
    elif not call.values("-C"):  # a plain Makefile's default target may well build no test
        return call.words
    return select(
        call,
        start,
        Options("--target -t", valued="-C -j --parallel --config --preset"),
        lambda word: not word.isdigit(),
    ).kept


def _propose(checkout: Checkout) -> Proposal:
    source = checkout.folder_of("CMakeLists.txt", "cmake", "ctest")
    folder = _build_folder(checkout)
    if source is None or (folder is None and not checkout.starts("cmake", "ctest")):
        return Proposal()
    cache = text_of(checkout.directory / folder / "CMakeCache.txt") if checkout.directory and folder else ""
    ninja = "CMAKE_GENERATOR:INTERNAL=Ninja" in cache or checkout.runs("Ninja", "-GNinja")
    maker = Tool("ninja --version", "ninja") if ninja else Tool("make --version", "make", usual=True)
    proposal = Proposal(tools=[checkout.tool("cmake --version", "cmake", 1), maker, C_COMPILER])
    calls = [call for call in checkout.calls if call.runs("cmake")]
    presets = [name for call in checkout.calls for name in call.values("--preset")]
    if all("--build" in call.words for call in calls):
        place = ["--preset", presets[0]] if presets else [folder or "."]
        configure = place if presets else ["-S", source or ".", "-B", *place, *["-GNinja"] * ninja]
        proposal.build = [shlex.join(["cmake", *configure, *_options(checkout, cache)])]
        proposal.build += [] if calls else [shlex.join(["cmake", "--build", *place, "--parallel", "4"])]
    if folder and within(folder, "CMakeCache.txt") in checkout.sent:
        proposal.exclude_paths = [f"{folder}/"]  # it is tied to this machine's paths
    elif (
        folder
        and proposal.build
        and (fetched := list(checkout.on_disk(f"{glob.escape(folder)}/_deps/*-src")))
    ):
        # Home is offline, so FetchContent gets the sources that it has already fetched.
        proposal.include_paths = [f"{path}/" for path in fetched]
        proposal.build[0] += " -DFETCHCONTENT_FULLY_DISCONNECTED=ON"
    return proposal


def _build_folder(checkout: Checkout) -> str | None:
    for call in checkout.calls:
        for named in call.values("--test-dir", "--build", "-B") if call.runs("cmake", "ctest") else ():
            if not named.startswith("-"):
                return call.path(named)
        if call.runs("ctest") and call.folder:
            return call.folder
        for folder in (call.folder, *parents(call.path(program_of(call)))):
            if folder and any(checkout.on_disk(within(glob.escape(folder), "CMakeCache.txt"))):
                return folder
    return None


def _options(checkout: Checkout, cache: str) -> Iterator[str]:
    """The switches that the user has thrown. Other entries of the cache may hold paths or tokens."""
    lists = "".join(checkout.text(p) for p in checkout.sent if p.endswith(("CMakeLists.txt", ".cmake")))
    declared = re.findall(r'(?i)option\s*\(\s*(\w+)\s+"[^"]*"\s*([^)\s]*)', lists)
    defaults = {"BUILD_TESTING": "ON", **{name: default.upper() or "OFF" for name, default in declared}}
    for name, value in re.findall(r"(?m)^(\w+):BOOL=(\w+)$", cache):
        if defaults.get(name, value.upper()) != value.upper():
            yield f"-D{name}={value}"
    for name, value in re.findall(r"(?m)^(CMAKE_BUILD_TYPE|CMAKE_C(?:XX)?_STANDARD):\w+=(\w+)$", cache):
        yield f"-D{name}={value}"


def _lists(project: Project) -> list[str]:
    return [path for path in project.files if path.endswith(("CMakeLists.txt", ".cmake"))]


def _test_commands(call: Call, project: Project) -> Iterator[Inner]:
    for path in _lists(project) if call.runs("ctest") else ():
        folder = posixpath.dirname(path)
        for command in re.findall(r"(?i)\badd_test\s*\(([^()]*)\)", project.text(path)):
            command = re.sub(r"\$\{CMAKE_CURRENT_(?:SOURCE|LIST)_DIR\}", ".", command)
            command = re.sub(
                r"\$\{(?:CMAKE|PROJECT)_SOURCE_DIR\}", posixpath.relpath("/", f"/{folder}"), command
            )
            words = command.rpartition("COMMAND ")[2].split()
            yield Inner(" ".join(word for word in words if "$" not in word), folder, scripted=True)


def _discover(project: Project) -> Discovered:
    """The included files that say which tests there are, and how they are judged."""
    paths = _lists(project) if any(call.runs("ctest") for call in project.calls) else []
    defines = re.compile(r"(?i)\b(?:add_test|set_tests_properties|\w+_discover_tests)\s*\(")
    return Discovered(named={path for path in paths if defines.search(project.text(path))})


_NO_BUILD_FOLDER = re.compile(
    r"(?m)^Error: (?:\S+ is not a directory|could not load cache|not a CMake build directory)"
    r"|^Failed to change working directory to|^No tests were found!|^Could not find executable"
    r"|^g?make: \*\*\* \S*build\S*: No such file|^ninja: (?:fatal: chdir to|error: loading 'build.ninja')"
)


def _causes(red: Red) -> Iterator[Cause]:
    if _NO_BUILD_FOLDER.search(red.result.output):
        yield unbuilt("its build folder", "cmake -S . -B build && cmake --build build")
    for library in re.findall(r"([^\s:]+): cannot open shared object file", red.failures):
        yield unbuilt(library, "make")


CMAKE = Ecosystem(
    "cmake",
    names=Names(
        source=_SUFFIXES,
        tests=(r"(?:test_.*|.*_tests?|tests?)\.(?:c|cc|cpp)",),
        configuration=(
            r"ctest(?:custom|config)\.(?:cmake|ctest)(?:\.in)?",
            r"cmake(?:user)?presets\.json",
            r"cmakelists\.txt",
        ),
        litter=(r"\.(?:profraw|gcda|gcno)$",),
    ),
    titles={"C": "c h", "C++": "cc cpp cxx hpp cu"},
    builds={"CMakeLists.txt": "cmake -B build && cmake --build build"},
    compiled=_SUFFIXES,
    runtime=Runtime(
        conda=(Package("cmake", ("ctest",), "cmake --version"),),
        kept=("CC", "CXX", "PKG_CONFIG_PATH", "SDKROOT", "DEVELOPER_DIR"),
        search_paths=("LD_LIBRARY_PATH",),
    ),
    suite_cmd=_suite_cmd,
    own_tests=_own_tests,
    widen=_all_targets,
    tools="cmake|ctest",
    propose=_propose,
    runners=(Runner("ctest", ("ctest",), relayed=("ctest",), on_relay="relay/ctest.sh", trusts_exit=True),),
    expand=_test_commands,
    discover=_discover,
    diagnose=Diagnosis(causes=_causes),
)
