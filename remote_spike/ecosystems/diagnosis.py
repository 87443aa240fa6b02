"""What an ecosystem can say of a failure that no fix to the code would mend."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from remote_spike.model.seal import Seal
from remote_spike.portable.names import Names
from remote_spike.portable.paths import extension
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.results.symptoms import Symptoms


class Cause(NamedTuple):
    what: str  # follows "only because"
    remedy: str = ""
    lacks: str = ""  # something to install; how depends on the machine


NO_SERVER = Cause(
    "it could not reach a server",
    "The tests see none of your running servers, and in the sandbox no network. Start what they need with "
    "service_cmd, which should return once that is listening.",
)


@dataclass(frozen=True)
class Red:
    """A command that failed on the sealed tree."""

    result: CommandResult
    seal: Seal
    names: Names

    @cached_property
    def failures(self) -> str:
        return "\n".join(self.result.messages.values()) or self.result.output

    @cached_property
    def load_failures(self) -> str:
        """Why files did not load. An import that fails inside a test may be what that test is about."""
        result = self.result
        unloaded = (test for test, outcome in result.tests.items() if outcome == "unloaded")
        return (
            "\n".join(result.messages.get(test, "") for test in unloaded) if result.tests else self.failures
        )

    def is_allowed(self, module: str) -> bool:
        """Whether allowed_paths names a source file or a folder for this module."""
        parts = (part for path in self.seal.spike.allowed_paths for part in path.split("/"))
        return any(
            part.partition(".")[0] == module and (self.names.is_source(part) or not extension(part))
            for part in parts
        )

    def crash(self, frame: str) -> Iterable[Cause]:
        """A stack trace, with lines like `frame`, that came before any test and shows none of the project."""
        output = self.result.output
        if self.result.tests or self.result.hung or not re.search(frame, output):
            return
        words = {word for word in re.findall(r"[\w./@+-]+", output) if not re.search(frame, word)}
        tails = {word[start.end() :] for word in words for start in re.finditer("^|/", word)}
        own = filter(self.names.is_source, tails & self.seal.by_path.keys())
        if all(map(self.names.is_configuration, own)):
            yield Cause(
                "its runner crashed before the first test", "Mend the runner's settings, or its install."
            )


def unbuilt(what: str, example: str) -> Cause:
    return Cause(f"{what} is not built", f"Add a line that builds it, such as `build_cmd: {example}`.")


@dataclass(frozen=True)
class Diagnosis:
    symptoms: Symptoms = field(default_factory=Symptoms)  # of a command that never got as far as a test
    causes: Callable[[Red], Iterable[Cause]] = lambda _: ()
    # For each module that could not be found, the paths at which the project might have had it.
    modules: Callable[[Red], Iterable[str]] = lambda _: ()
    build: str = ""  # a command that commonly builds those
    # The result as a red one, if it is broken only for want of new code.
    awaited: Callable[[Red], CommandResult] = lambda red: red.result
