"""What an ecosystem can say. All but its name has a default, and every ecosystem applies to every tree."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple, Protocol

from remote_spike.ecosystems.conda import Package, Wish
from remote_spike.ecosystems.diagnosis import Diagnosis
from remote_spike.ecosystems.proposal import Checkout, Proposal
from remote_spike.ecosystems.syntax.shell import Call
from remote_spike.ecosystems.syntax.source import Language
from remote_spike.portable.changes import Entry
from remote_spike.portable.names import Names
from remote_spike.portable.paths import basename
from remote_spike.portable.patterns import Matcher

_IS_NO_CODE = re.compile(r"(?!-[cem]$)").match
# For signals: the start of a string that speaks of tests.
TEST_WORD = r"""["'`/][\w./\\|-]{0,40}?(?<![a-z])(?:tests?|spec|jest|mocha|vitest)(?![a-z(])"""

Words = tuple[str, ...]


class Project(Hashable, Protocol):
    """A sealed tree and its test commands, as an ecosystem may look at them."""

    names: Names
    files: Mapping[str, Entry]
    allowed: Matcher
    calls: list[Call]  # what the commands run; still empty while they are being expanded

    @property
    def named(self) -> set[str]:
        """The files that the commands name. Not to be asked during `expand` or `discover`."""

    def text(self, path: str) -> str:
        """A sealed script or settings file, or nothing."""

    def nearest(self, folder: str, *names: str) -> list[str]:
        """The nearest folder, from `folder` up, that holds one of `names`, if there is one."""

    def files_for(self, call: Call, word: str) -> Iterator[str]:
        """The files, sealed or yet to be written, that one word of a call stands for."""

    def uses_other_runner(self, ecosystem: str) -> bool:
        """Whether the commands are seen to run a test runner that is not this ecosystem's."""


class Inner(NamedTuple):
    """A command that a call goes on to run. It is `scripted` if it is a line of a script or a recipe."""

    command: str
    folder: str
    scripted: bool = False


@dataclass
class Discovered:
    """What the test commands rely on, beyond the files that stand in them as words."""

    named: set[str] = field(default_factory=set)
    deciding: set[str] = field(default_factory=set)  # files whose own exit code may be the result
    tests: set[str] = field(default_factory=set)  # those of the named files that are tests, by any name
    misnamed: set[str] = field(default_factory=set)  # sealed files that are witnesses in name only
    build_scripts: set[str] = field(default_factory=set)  # a build runs these, though no command names them
    shadows: set[str] = field(default_factory=set)  # patterns for new files that replace part of a runner


class Inline(NamedTuple):
    """A test inside source, or something that tests rely on. `text` leaves out layout and comments."""

    name: str
    text: str
    defines: str = ""  # a name that it brings into the tests' scope


@dataclass(frozen=True)
class Runner:
    """Its shims leave reports in $SPIKE_OUT. Paths are those of files in `probe/shims`."""

    name: str  # of its reader in `portable.results`, or else of the journal that its shim keeps
    programs: Sequence[str] = ()  # words that show it in a command
    relayed: Sequence[str] = ()  # programs that `relay.sh` stands in front of
    on_relay: str = ""  # shell code that runs before each of those
    on_enter: str = ""  # shell code that runs before the test command
    script_shim: str = ""  # a preloaded shim hands it each process whose script fits one of these patterns
    script_path: str = ""
    script_text: str = ""
    takes_wildcards: bool = False
    trusts_exit: bool = False  # each test is a program, which passes if it exits with status 0 at any point


@dataclass(frozen=True)
class Dependencies:
    """A folder of installed dependencies, which a fresh copy borrows from the user's tree."""

    names: Sequence[str]  # the first is also looked for above the spike directory, and made on the host
    programs: str  # the folder within it that goes on PATH
    interpreter: str = ""  # the program that it is installed for
    managers: str = ""  # on a host a second such folder, for the package managers that set-up puts there
    marker: str = ""  # a file that it must hold; at the top, any folder that holds it will do
    # What tools write inside it, each with the packages that fail if they cannot.
    caches: Mapping[str, Sequence[str]] = field(default_factory=dict)
    has_links: bool = False  # its entries may be links to the user's own packages
    # Variables that name it. If there are any, only the nearest such folder is used.
    variables: Sequence[str] = ()
    # The other projects that it leads to.
    linked: Callable[[Path, Path], Iterable[Path]] = lambda _folder, _origin: ()


@dataclass(frozen=True)
class Runtime:
    """How to run tests at home, offline, and what they need to see there and to have on the host."""

    dependencies: Sequence[Dependencies] = ()
    offline: Mapping[str, str] = field(default_factory=dict)
    caches: Mapping[str, str] = field(default_factory=dict)  # variables, each with a private folder's name
    kept: Sequence[str] = ()  # the user's variables that tests inherit
    roots: Sequence[str] = ()  # inherited too; these name a toolchain, which a sandbox then shows
    search_paths: Sequence[str] = ()  # inherited too; each is a list of folders
    under_home: Sequence[str] = ()  # where toolchains are usually installed
    package_folders: Sequence[str] = ()  # wildcards: where in a toolchain or its `lib` packages are installed
    version_files: Sequence[str] = ()  # looked for in the folders above
    prefix_signs: Sequence[str] = ()  # beside a `bin`, these show that the whole folder is an installation
    needed: Callable[[Mapping[str, str]], Iterable[Path]] = lambda _: ()  # further paths, by the variables
    stand_ins: Callable[[Mapping[str, str]], Mapping[Path, str]] = lambda _: {}  # settings, less their tokens
    # Given the variables and the spike directory: variables that name an environment kept for that path.
    keyed: Callable[[Mapping[str, str], Path], Mapping[str, str]] = lambda *_: {}
    cache_links: Sequence[tuple[str, str, str]] = ()  # beside this manifest, this name leads to this cache
    # Those of `caches` that a later run may start from, each with a pattern for the paths that it may not.
    warm_caches: Mapping[str, str] = field(default_factory=dict)
    conda: Sequence[Package] = ()
    # Given the spike directory, where that is known, and the commands that the host will run.
    wishes: Callable[[Path | None, str], Iterable[Wish]] = lambda _origin, _commands: ()
    on_host: Mapping[str, str] = field(default_factory=dict)  # variables for every step there


@dataclass(frozen=True)
class Signals:
    """Marks of gaming. `gaming.signals` looks for them in code whose comments are blanked."""

    patterns: Sequence[tuple[str, str]] = ()  # a warning's code, and its pattern
    variables: str = ""  # a pattern for those that its runners set
    exit_call: str = ""  # a pattern whose last group is the status
    product_code: Callable[[str, str], str] = lambda text, _path: text  # without its inline tests
    plainly: Callable[[str], str] = lambda code: code  # with aliases spelled the usual way
    further: Callable[[str], Iterable[tuple[str, int, str]]] = lambda _bare: ()  # code, offset and key


@dataclass(frozen=True)
class Sections:
    """A manifest's keys, as `table/key` with wildcards. A key that is not listed here is a witness."""

    ordinary: Sequence[str]  # they describe the package, and may change like its source
    dependencies: Sequence[str]
    # The keys of linters and the like, by their programs. They are ordinary unless a test runs that.
    tools: Mapping[str, str] = field(default_factory=dict)
    testing: Sequence[str] = ()  # keys by which the tests could come to run one
    package: str = ""  # the table that holds its name and version, unless those are at the top
    ordered: Sequence[str] = ()  # top-level keys within which order has a meaning


@dataclass(frozen=True)
class Suite:
    """The tests that a call takes its own from. Each way to run them is given as the words of a call."""

    whole: Words
    files: Sequence[str] = ()  # of tests, as far as they can be run apart
    some: Callable[[Sequence[str]], Words] = lambda _: ()  # to run these files, in full
    covered: Collection[str] = ()  # the files that the call itself runs in full
    has_more: bool = False  # it may hold tests that are in none of `files`
    file_of: Callable[[str], str] = lambda test: test.partition("::")[0]  # given a test's id
    reports: bool = True  # false if the call may run its tests with a library whose results we do not read

    def adds_nothing_to(self, call: Call) -> bool:
        is_covered = bool(self.files) and not self.has_more and set(self.files) <= set(self.covered)
        return self.whole == call.words or is_covered


class OwnTests(NamedTuple):
    """How a project says to run its tests, in one folder."""

    rank: int  # 0 for a manifest's script, 1 for make, 2 for a build tool's task, 3 for a runner's own files
    command: str
    folder: str = ""
    # For one package of a workspace: its folder and those of the packages that it depends on.
    concerns: Collection[str] = ()


@dataclass(frozen=True)
class Failures:
    """How code refuses and hides errors. Patterns, for code whose comments and strings are blanked."""

    function: str  # a line that begins one, less its indentation; the last group is its name
    check: str  # a statement that can stop the work
    # A handler of any error. Its code is the group `body`, or the block that it opens. `error` is a name.
    catch_alls: Sequence[str] = ()


@dataclass(frozen=True)
class Ecosystem:
    name: str
    extensions: Mapping[str, Language] = field(default_factory=dict)  # suffix to grammar
    names: Names = field(default_factory=Names)
    sections: Mapping[str, Sections] = field(default_factory=dict)  # by a manifest's name
    titles: Mapping[str, str] = field(default_factory=dict)  # a language's name, and its suffixes
    builds: Mapping[str, str] = field(default_factory=dict)  # a manifest, and how its project is built
    runners: Sequence[Runner] = ()
    examiners: Sequence[str] = ()  # tools that take no orders from the source files that they are given
    compiled: Sequence[str] = ()  # suffixes of what is built before it runs, and so is the product
    runtime: Runtime = field(default_factory=Runtime)
    complete: Callable[[Call, Project], Call] = lambda call, _: call  # with the options that settings add
    expand: Callable[[Call, Project], Iterable[Inner]] = lambda _call, _project: ()
    spellings: Callable[[Call, str], Iterable[str]] = lambda *_: ()  # other files that a word may mean
    scripts: Callable[[Call], Iterable[str]] = lambda _: ()  # the words that a call hands to an interpreter
    discover: Callable[[Project], Discovered] = lambda _: Discovered()
    # Given a path, a way to read it, and the project.
    inline_tests: Callable[[str, Callable[[], str], Project], Iterable[Inline]] = lambda *_: ()
    diagnose: Diagnosis = field(default_factory=Diagnosis)  # why a failure is no fair red
    # For a command that overwrites the variable which loads the shims: the same command, with them kept.
    keep_shims: Callable[[str], str] = lambda command: command
    signals: Signals = field(default_factory=Signals)
    failures: Failures | None = None
    suite_cmd: Callable[[Call, Project], Suite | None] = lambda *_: (
        None
    )  # if the call runs one of its runners
    # Given a folder. If it holds no project of this ecosystem's, there are none.
    own_tests: Callable[[str, Project], Iterable[OwnTests]] = lambda *_: ()
    widen: Callable[[Call], Words] = lambda call: call.words  # a build, for all of its targets
    tools: str = ""  # a pattern for the words that show a command to be this ecosystem's
    propose: Callable[[Checkout], Proposal] = lambda _: Proposal()  # for `init` and `doctor`


def operand(call: Call, *programs: str) -> list[str]:
    """The first word after one of these programs that looks like a file, if no code is given inline."""
    words = call.starting_at(*programs)[1:]
    return [word for word in takewhile(_IS_NO_CODE, words) if re.match(r"(?!-).*[./]", word)][:1]


def tested_by(rank: int, commands: Mapping[str, str]) -> Callable[[str, Project], list[OwnTests]]:
    """For `Ecosystem.own_tests`: the first command whose key, a pattern, fits the path of some file."""

    def find(folder: str, project: Project) -> list[OwnTests]:
        start = f"{folder}/"
        inside = (path.removeprefix(start) for path in project.files if path.startswith(start))
        paths = list(inside if folder else project.files)
        found = (command for sign, command in commands.items() if any(map(re.compile(sign).fullmatch, paths)))
        return [OwnTests(rank, command, folder) for command in islice(found, 1)]

    return find


def beside(project: Project, manifest: str, name: str) -> set[str]:
    """`name` in each folder that has this manifest."""
    return {path.removesuffix(manifest) + name for path in project.files if basename(path) == manifest}
