"""Every ecosystem, and what they say together. A new language is one module, and one entry here."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields

from remote_spike.ecosystems import cmake, common, go, jvm, launchers, make, meson, php, ruby, table
from remote_spike.ecosystems.base import Ecosystem
from remote_spike.ecosystems.javascript import ecosystem as javascript
from remote_spike.ecosystems.python import ecosystem as python
from remote_spike.ecosystems.rust import ecosystem as rust
from remote_spike.ecosystems.syntax.source import Language
from remote_spike.portable.names import Names
from remote_spike.portable.paths import basename, extension
from remote_spike.portable.text import words

ECOSYSTEMS: tuple[Ecosystem, ...] = (
    make.MAKE,
    launchers.LAUNCHERS,
    rust.RUST,
    go.GO,
    cmake.CMAKE,
    python.PYTHON,
    javascript.JAVASCRIPT,
    ruby.RUBY,
    jvm.JVM,
    php.PHP,
    meson.MESON,
    table.TABLE,
    common.COMMON,  # last, since its JUnit file may only repeat what a runner has reported
)
NAMES = Names(
    **{
        key.name: [item for each in ECOSYSTEMS for item in getattr(each.names, key.name)]
        for key in fields(Names)
    }
)
RUNNERS = [runner for each in ECOSYSTEMS for runner in each.runners]
SECTIONS = {name: parts for each in ECOSYSTEMS for name, parts in each.sections.items()}
RUNTIMES = [each.runtime for each in ECOSYSTEMS]
DEPENDENCIES = [folder for runtime in RUNTIMES for folder in runtime.dependencies]

_BY_EXTENSION = {suffix: each for each in ECOSYSTEMS for suffix in each.extensions}
_HASH_COMMENTS = words("zsh bats rb pl pm r jl ex exs pyi pyx")


def ecosystem_of(path: str) -> Ecosystem | None:
    """That of a source file which we have a grammar for."""
    return _BY_EXTENSION.get(extension(path))


def lexer(path: str) -> Language | None:
    """A source file's language, or the one whose comments and strings are most like its own."""
    if own := ecosystem_of(path):
        return own.extensions[extension(path)]
    if extension(path) in ("sh", "bash"):
        return "shell"
    return ("python" if extension(path) in _HASH_COMMENTS else "c") if NAMES.is_source(path) else None


def worth_naming(paths: Iterable[str]) -> tuple[str, ...]:
    """Of what was set aside, all but caches and installed dependencies, which no reader wants listed."""
    dull = {".git", *(name for kind in DEPENDENCIES for name in kind.names)}
    return tuple(path for path in paths if not NAMES.is_tool_cache(f"{path}/") and basename(path) not in dull)
