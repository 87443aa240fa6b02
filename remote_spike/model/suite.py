"""What the project's own suite showed of a patch."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class SuiteResult:
    """Tests are given by id, and where their ids are unknown, by file."""

    kept: tuple[str, ...] = ()  # passed before the patch and after it
    broken: tuple[str, ...] = ()
    said: str = ""  # how the first broken test ended
    broken_in: str = ""  # the narrowest command that runs the broken tests
    mixed: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()  # red before the patch, or did not load
    unreached: tuple[str, ...] = ()
    always_red: tuple[str, ...] = ()  # commands with only an exit code, which failed before and after
    line_to_add: str = ""  # for the spike file, if the project has other tests and none guarded the patch
    only_own_files: bool = False  # the rest of the suite could have reached this machine's servers
    is_falsifier: bool = False  # it runs the whole suite itself
    why_not: str = ""  # nothing was run, for this reason
