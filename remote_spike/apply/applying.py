"""`apply`: merge a run's patch into the user's tree, once it is known to be a ship there too."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from remote_spike.apply import own_tests, today
from remote_spike.apply.checks import Checks
from remote_spike.apply.red_tests import red_tests
from remote_spike.ecosystems.registry import NAMES
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import Rules
from remote_spike.model.verdict import Verdict
from remote_spike.model.watch import Watcher
from remote_spike.places.opening import session_for
from remote_spike.places.reach import Reach
from remote_spike.portable import files
from remote_spike.portable.rules import SPIKE_DEFAULTS
from remote_spike.portable.text import one_line
from remote_spike.store.disclosure import Disclosure
from remote_spike.store.patches import edits_of
from remote_spike.store.run import Run
from remote_spike.tree import writing
from remote_spike.tree.branching import Branch, Committed, from_its_start

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\.\w\.)(?<!vs\.) +(?=[A-Z])")


@dataclass(frozen=True)
class Request:
    force: bool = False
    branch: str | None = None
    directory: Path | None = None  # in place of the run's own
    released: Sequence[str] = ()  # files whose secrets may be committed
    with_tests: bool = False
    rules: Rules | None = None  # in place of the run's own
    reach: Reach | None = None


@dataclass(frozen=True)
class Applied:
    directory: Path
    checked: bool  # False if the tree or the commit is not what shipped, and --force passed over the tests
    committed: Committed | None = None  # of its uncommitted files, only the sealed ones
    tests: tuple[str, ...] = ()  # the set-aside test files that were taken too
    lacks_last_fix: bool = False  # the run was sealed on another spike's branch, which this one does not hold


def apply(run: Run, request: Request, watcher: Watcher) -> Applied:
    _check_wanted(run, request.force)
    directory, patch = _directory(run, request.directory), edits_of(run, request.directory)
    tests_patch = own_tests.patch_of(run, request.directory) if request.with_tests else b""
    tests = edits_of(run, request.directory, tests_patch) if tests_patch else {}
    patch |= tests
    testing = partial(session_for, run, directory=directory, rules=request.rules, reach=request.reach)

    on_base = nullcontext(False) if request.branch is None else _on_base(run, directory)
    with writing.alone_in(directory), run.home.holding_content(), on_base as was_on_it:
        edits = today.merged(run, patch, writing.present(directory, patch), "Undo those edits")
        if request.branch is None:
            if not edits:
                detail = f"The patch is already applied in {directory}."
                raise SpikeError("already_applied", detail, "Nothing was changed.")
            checked = Checks(run, directory, patch, request.force, watcher, testing).in_tree(edits, tests)
            with writing.written(directory, edits):
                return Applied(directory, checked, tests=tuple(tests))
        shown = Disclosure(run, request.released)
        shown.check_patch("a commit", tests_patch)
        base = "HEAD" if was_on_it else run.seal.base_commit
        branch = Branch(directory, request.branch, patch, base, partial(red_tests, run, directory))
        checks = Checks(run, directory, patch, request.force, watcher, testing)
        checked = checks.in_tree(edits, tests) and checks.in_commit(branch)
        done = branch.switch(_message(shown.so_far(), stamped=checked), writing.written(directory, edits))
    # Without the sealed files the branch cannot verify.
    sealed = run.seal.by_path.keys() - set(run.seal.sent_secrets)
    uncommitted = tuple(filter(sealed.__contains__, done.uncommitted))
    return Applied(directory, checked, replace(done, uncommitted=uncommitted), tuple(tests), was_on_it)


def _on_base(run: Run, directory: Path) -> AbstractContextManager[bool]:
    """One branch holds one fix. The tests and the defaults that this spike shares with the last one stay."""
    verdict = run.verdict()
    own = {test.partition("::")[0] for test in verdict.baseline_red}

    def is_shared(path: str, sealed_there: bool) -> bool:
        if sealed_there and NAMES.has_test_name(path) and path not in own:
            return False  # it was sealed only because the last spike's branch was checked out
        sealed, now = run.seal.by_path.get(path), directory / path
        if (
            not sealed
            or not (NAMES.serves_tests(path) or path.lower() == SPIKE_DEFAULTS)
            or not now.is_file()
        ):
            return False
        return files.measure(files.read(str(now)))[1] == sealed.digest

    return from_its_start(
        directory, (f"Spike-Run: {run.id}", _about(verdict)), run.seal.base_commit, is_shared
    )


def _check_wanted(run: Run, force: bool) -> None:
    verdict = run.verdict()
    if verdict.verdict != "ship" and not force:
        state = f"is a {verdict.verdict}" if verdict.verdict else "has no verdict yet"
        remedy = f"Read it with `remote-spike diff {run.id}`; --force applies it anyway."
        raise SpikeError("not_a_ship", f"Run {run.id} {state}, and only a ship is applied.", remedy)
    if not run.judged_patch().stat().st_size:
        raise SpikeError("no_patch", f"Run {run.id} has no patch to apply.", "See `remote-spike show`.")


def _directory(run: Run, given: Path | None) -> Path:
    directory = given or Path(run.record.directory)
    remedy = f"Go to where the spike directory is now, and there: remote-spike apply {run.id} --to ."
    if not directory.is_dir():
        raise SpikeError("no_directory", f"The spike directory {directory} is gone.", remedy)
    if given and not any((given / path).exists() for path in run.seal.by_path):
        raise SpikeError("no_directory", f"{given} holds none of the sealed files.", remedy)
    return directory


def _about(verdict: Verdict) -> str:
    return f"Claim: {one_line(verdict.claim)}\nFalsifier: {one_line(verdict.falsify_cmd)}\n"


def _message(verdict: Verdict, *, stamped: bool) -> str:
    claim = one_line(verdict.claim)
    updated = "".join(f"Updated expectation: {one_line(path)}\n" for path in verdict.updated)
    stamp = f"Spike-Verdict: {verdict.verdict or 'none'}\n" if stamped else ""
    return (
        f"{_SENTENCE_END.split(claim)[0] if len(claim) > 72 else claim}\n\n"
        f"{_about(verdict)}{updated}\n"
        f"{stamp}Spike-Run: {verdict.run}\nSpike-Seal: {verdict.seal}\n"
    )
