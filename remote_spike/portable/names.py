"""What a file is, going by its path. The habits of each language come as a table, from `ecosystems`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Callable, Sequence

from remote_spike.portable.paths import basename, extension
from remote_spike.portable.text import words

_TEST_FOLDERS = words("test tests __tests__ __test__ unittests unit_tests integration_tests e2e")
_TEST_HELPERS = re.compile(r"test[_-]?(?:utils?|helpers?|support|lib)|testing")
# A product may have a package of one of these names, so there they cover only data.
_DATA_FOLDERS = words("fixtures fixture snapshots golden goldens expected oracle oracles cassettes")
_TOP_DATA_FOLDERS = words("fixtures golden expected")
_DATABASES = words("db sqlite sqlite3 duckdb db-wal db-shm")


def _any_of(field: str, form: str = "(?:{})") -> cached_property[re.Pattern[str]]:
    """A property that joins a field's patterns into one, which is compiled when it is first used."""
    return cached_property(lambda names: re.compile(form.format("|".join(getattr(names, field)) or "(?!)")))


@dataclass(frozen=True)
class Names:
    """Plain data, so that tables can be joined and sent to the host. "Pattern" means a regular expression."""

    source: Sequence[str] = ()  # extensions
    hand_written: Sequence[str] = ()  # further extensions, of what is not generated
    tests: Sequence[str] = ()  # patterns for a file's whole name
    helpers: Sequence[str] = ()  # extensions with which a top-level `testutils` is test code
    specs: Sequence[str] = ()  # extensions with which a top-level `spec/` holds tests
    # Patterns for TEST_FOLDER/NAME, where the product needs the file to build.
    compiled_in: Sequence[str] = ()
    fixtures: Sequence[str] = ()  # patterns for a file's whole name, in lower case
    fixture_folders: Sequence[str] = ()
    configuration: Sequence[str] = ()  # patterns for a name, or a folder and a name, in lower case
    manifests: Sequence[str] = ()
    lockfiles: Sequence[str] = ()  # in lower case
    # Name, manifest, and a pattern that shows that the package manager wrote it for this project.
    first_lockfiles: Sequence[Sequence[str]] = ()
    # What tools make for one machine: not sent unless tracked, listed whole, and never charged to the agent.
    tool_folders: Sequence[str] = ()
    tool_markers: Sequence[str] = ()  # files that make a folder of any name one of those
    caches: Sequence[str] = ()  # patterns for a path that is never anyone's work, even if it was committed
    litter: Sequence[str] = ()  # patterns for a path that editors and tools leave behind
    programs_beside: Sequence[str] = ()  # manifests beside which a build leaves its program

    def is_source(self, path: str) -> bool:
        return extension(path) in self._source

    def is_hand_written(self, path: str) -> bool:
        return self.is_source(path) or extension(path) in self.hand_written

    def is_lockfile(self, path: str) -> bool:
        return basename(path).lower() in self.lockfiles

    def is_configuration(self, path: str) -> bool:
        return bool(self._configuration.search("/".join(path.lower().split("/")[-2:])))

    @cached_property
    def has_test_name(self) -> Callable[[str], bool]:
        """Remembered, since many rules ask it of every file in the tree."""
        return lru_cache(maxsize=None)(self._has_test_name)

    def _has_test_name(self, path: str) -> bool:
        is_helper = extension(path) in self.helpers and _TEST_HELPERS.fullmatch(path.rpartition(".")[0])
        return bool(is_helper or self._tests.fullmatch(basename(path)))

    def test_folder(self, path: str) -> str | None:
        """The outermost folder of tests that holds `path`."""
        if path.startswith("spec/") and extension(path) in self.specs:
            return "spec"
        return _outermost_of_tests(path.rpartition("/")[0])

    def is_compiled_in(self, path: str) -> bool:
        """In a folder of tests, and yet part of the product: its tests are guarded as inline tests."""
        place = f"{self.test_folder(path)}/{basename(path)}"
        return any(re.search(pattern, place) for pattern in self.compiled_in)

    def is_fixture(self, path: str) -> bool:
        *folders, name = path.lower().split("/")
        if not set(folders).isdisjoint(self.fixture_folders) or self._fixtures.fullmatch(name):
            return True
        if _DATA_FOLDERS.isdisjoint(folders):
            return False
        if self.is_source(name) or extension(name) in ("sql", "html", "css", "md"):
            return folders[0] in _TOP_DATA_FOLDERS or self.test_folder(path) is not None
        return True

    def serves_tests(self, path: str) -> bool:
        return self.has_test_name(path) or self.is_fixture(path) or self.test_folder(path) is not None

    def is_tool_cache(self, path: str) -> bool:
        return bool(self._caches.search(path))

    def is_litter(self, path: str) -> bool:
        return bool(self._litter.search(path)) or any(
            part in self.tool_folders for part in path.split("/")[:-1]
        )

    @cached_property
    def _source(self) -> frozenset[str]:
        return frozenset(self.source)

    _tests = _any_of("tests")
    _fixtures = _any_of("fixtures")
    _configuration = _any_of("configuration", "(?:^|/)(?:{})$")
    _caches = _any_of("caches")
    _litter = _any_of("litter")


@lru_cache(maxsize=None)
def _outermost_of_tests(folder: str) -> str | None:
    parts = folder.split("/")
    for depth, part in enumerate(parts):
        if part.lower() in _TEST_FOLDERS or (depth == 0 and _TEST_HELPERS.fullmatch(part)):
            return "/".join(parts[: depth + 1])
    return None


def has_checker_name(path: str) -> bool:
    return bool(re.search(r"(?:check(?:s|er)?|verify|assert(?:s|ions)?)(?![a-z])|smoke", basename(path)))


def is_database(path: str) -> bool:
    return extension(path) in _DATABASES


def is_run_state(path: str) -> bool:
    """A database or a log, which honest test runs write to."""
    return is_database(path) or extension(path) == "log"
