"""A patch that changes dependencies: only a fresh environment may judge it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from remote_spike.gaming import packages
from remote_spike.judge.gates import Facts
from remote_spike.model.errors import SpikeError
from remote_spike.model.verdict import Finding
from remote_spike.portable.changes import Change, patched
from remote_spike.portable.text import one_line, some
from remote_spike.replay.session import Session
from remote_spike.witnesses import dependencies

FLAG = "--replay-on local"


class NeedsFreshEnvironment(SpikeError):
    def __init__(self, paths: str) -> None:
        detail = f"The patch changes dependencies ({paths}), so the packages that you have cannot judge it."
        super().__init__("needs_fresh_environment", detail, f"Add {FLAG}, which builds a fresh environment.")


def caution(session: Session) -> str | None:
    """For a spike that allows such a patch, where none could be judged."""
    rules = session.witnesses.rules
    paths = [one_line(path) for path in session.seal.by_path if dependencies.is_offered(path, rules)]
    lacks = [*[FLAG] * (not session.place.is_fresh), *["a setup_cmd"] * (not session.seal.spike.setup_cmd)]
    if not paths or not lacks:
        return None
    return (
        f"allowed_paths names {some(paths, 3)}. If the patch changes dependencies there, its verdict needs "
        f"a fresh environment (needs_fresh_environment), which takes {' and '.join(lacks)}."
    )


def check(session: Session, patch: Sequence[Change]) -> None:
    if not session.place.is_fresh and (changes := _changed(session, patch)):
        raise NeedsFreshEnvironment(one_line(some([change.path for change in changes], 3)))


def with_packages(facts: Facts, session: Session, patch: Sequence[Change]) -> Facts:
    if not facts.replayed or not (changes := _changed(session, patch)):
        return facts
    sealed = session.seal.files
    before, after = session.place.packages(sealed), session.place.packages(patched(sealed, patch))
    warnings = (*facts.warnings, *packages.warnings(changes, before, after, session.home.read))
    return replace(facts, packages=packages.compare(before, after), warnings=warnings)


def notes(facts: Facts) -> list[Finding]:
    detail = "The patch changes dependencies, yet the same packages were installed. Does setup_cmd read them?"
    is_built = facts.replayed and any(run.green for run in facts.replayed.falsifier)
    return [Finding("packages_unchanged", detail)] if facts.packages == () and is_built else []


def _changed(session: Session, patch: Sequence[Change]) -> list[Change]:
    return dependencies.changed(patch, session.witnesses.rules, session.home.read)
