"""`apply`: merge a run's patch into the user's tree, once it is known to be a ship there too."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from remote_spike.apply import own_tests
from remote_spike.apply.red_tests import red_tests
from remote_spike.judge.gates import BY_NAME, Facts
from remote_spike.judge.outcomes import no_longer_green
from remote_spike.judge.suite import ids
from remote_spike.model.errors import SpikeError
from remote_spike.model.verdict import Verdict
from remote_spike.model.watch import Watcher
from remote_spike.portable.changes import Entry, patched
from remote_spike.portable.results.comparing import unmet
from remote_spike.portable.text import one_line, some
from remote_spike.replay.session import Session
from remote_spike.sandbox.choice import choose_sandbox
from remote_spike.store.disclosure import Disclosure
from remote_spike.store.home import Home
from remote_spike.store.patches import edits_of
from remote_spike.store.run import Run
from remote_spike.tree import writing
from remote_spike.tree.branching import Branch, Committed
from remote_spike.tree.merging import Conflict, Edit, merge
from remote_spike.trial import by_hand


@dataclass(frozen=True)
class Request:
    force: bool = False
    branch: str | None = None
    directory: Path | None = None  # in place of the run's own
    released: Sequence[str] = ()  # files whose secrets may be committed
    with_tests: bool = False


@dataclass(frozen=True)
class Applied:
    directory: Path
    checked: bool  # False if the tree or the commit is not what shipped, and --force passed over the tests
    committed: Committed | None = None  # of its uncommitted files, only the sealed ones
    tests: tuple[str, ...] = ()  # the set-aside test files that were taken too


def apply(run: Run, request: Request, watcher: Watcher) -> Applied:
    _check_wanted(run, request.force)
    directory, patch = _directory(run, request.directory), edits_of(run, request.directory)
    tests_patch = own_tests.patch_of(run, request.directory) if request.with_tests else b""
    tests = edits_of(run, request.directory, tests_patch) if tests_patch else {}
    patch |= tests

    def check() -> bool:
        if tests and not request.force:
            _check_tests(run, directory, edits, tests, watcher)
        return _check_merged(run, directory, patch, edits, request.force, watcher)

    with writing.alone_in(directory):
        edits = _merged(run, patch, directory)
        if request.branch is None:
            if not edits:
                detail = f"The patch is already applied in {directory}."
                raise SpikeError("already_applied", detail, "Nothing was changed.")
            checked = check()
            with writing.written(directory, edits):
                return Applied(directory, checked, tests=tuple(tests))
        shown = Disclosure(run, request.released)
        shown.check_patch("a commit", tests_patch)
        branch = Branch(
            directory, request.branch, patch, run.seal.base_commit, partial(red_tests, run, directory)
        )
        checked = check() and _check_commit(run, directory, patch, branch, request.force, watcher)
        done = branch.switch(_message(shown.so_far(), stamped=checked), writing.written(directory, edits))
    # Without the sealed files the branch cannot verify.
    sealed = run.seal.by_path.keys() - set(run.seal.sent_secrets)
    uncommitted = tuple(filter(sealed.__contains__, done.uncommitted))
    return Applied(directory, checked, replace(done, uncommitted=uncommitted), tuple(tests))


def _check_wanted(run: Run, force: bool) -> None:
    verdict = run.verdict()
    if verdict.verdict != "ship" and not force:
        state = f"is a {verdict.verdict}" if verdict.verdict else "has no verdict yet"
        remedy = f"Read it with `remote-spike diff {run.id}`; --force applies it anyway."
        raise SpikeError("not_a_ship", f"Run {run.id} {state}, and only a ship is applied.", remedy)
    if not run.judged_patch():
        raise SpikeError("no_patch", f"Run {run.id} has no patch to apply.", "See `remote-spike show`.")


def _directory(run: Run, given: Path | None) -> Path:
    directory = given or Path(run.record.directory)
    remedy = f"Go to where the spike directory is now, and there: remote-spike apply {run.id} --to ."
    if not directory.is_dir():
        raise SpikeError("no_directory", f"The spike directory {directory} is gone.", remedy)
    if given and not any((given / path).exists() for path in run.seal.by_path):
        raise SpikeError("no_directory", f"{given} holds none of the sealed files.", remedy)
    return directory


def _merged(run: Run, patch: Mapping[str, Edit], directory: Path) -> dict[str, Edit]:
    try:
        return merge(patch, writing.present(directory, patch))
    except Conflict as conflict:
        raise SpikeError(
            "patch_conflict",
            f"Since the seal, {some(conflict.paths)} changed where the patch changes it too.",
            f"Nothing was changed. Undo those edits, or merge by hand from `remote-spike diff {run.id}`.",
        ) from None


def _check_merged(
    run: Run,
    directory: Path,
    patch: Mapping[str, Edit],
    edits: Mapping[str, Edit],
    force: bool,
    watcher: Watcher,
) -> bool:
    """Whether the verdict holds for the tree that `edits` will make. Refuses one in which it does not."""
    home, seal, verdict = run.home, run.seal, run.verdict()
    if verdict.verdict != "ship":
        return True
    with home.holding_content():
        now = patched(seal.files, by_hand.changes_in_tree(home, seal, directory, also=patch))
        merged = _after(home, now, edits)
        moved = sorted({entry.path for entry in merged ^ _after(home, seal.files, patch)})
        if not moved or force:
            return not moved
        since = f"Your tree has changed since the seal ({one_line(some(moved, 3))})"
        watcher.say(f"{since}, so the falsifier runs on it first.")
        with home.scratch() as scratch:
            result = _session(run, directory, merged, scratch).falsify("apply", merged)
    if why := no_longer_green(verdict.red_to_green, result):
        raise SpikeError(
            "stale_ship",
            f"{since}, and with the patch the falsifier does not pass in it. {why}",
            "Nothing was changed. Start a new run on this tree, or pass --force to apply it unchecked.",
        )
    return True


def _check_commit(
    run: Run, directory: Path, patch: Mapping[str, Edit], branch: Branch, force: bool, watcher: Watcher
) -> bool:
    """Whether the verdict holds for the commit's own tree. Refuses one in which it does not."""
    home, seal, verdict = run.home, run.seal, run.verdict()
    if verdict.verdict != "ship":
        return True
    with home.holding_content(), home.scratch() as scratch:
        now = patched(seal.files, by_hand.changes_in_tree(home, seal, directory, also=patch))
        paths, at_home = {entry.path for entry in now}, {each.path for each in seal.withheld}
        after, before = (
            _after(home, now, {p: Edit(None, file) for p, file in files.items() if p not in at_home})
            for files in (branch.checkout(paths), branch.checkout(paths, verdict.changed))
        )
        moved = sorted({entry.path for entry in after ^ _after(home, seal.files, patch)} - {seal.spike_file})
        if not moved or force:
            return not moved
        unlike = f"The commit differs from the tree that shipped ({one_line(some(moved, 3))})"
        watcher.say(f"{unlike}, so the falsifier and the other tests run on it first.")
        changes = by_hand.compare(replace(seal, files=tuple(before)), after)
        baseline, replayed = _session(run, directory, before, scratch).compare(changes)
    reasons = BY_NAME["regression"].check(Facts(baseline=baseline, replayed=replayed)).reasons
    lost = unmet(baseline.falsifier, replayed.falsifier[0], only_passed=True)
    why = no_longer_green(verdict.red_to_green, replayed.falsifier[0]) or next(
        (r.detail for r in reasons), ""
    )
    if why := why or (lost and f"Passed before the patch, and not after: {ids(lost)}") or "":
        raise SpikeError(
            "stale_ship",
            f"{unlike}, and its tests do not pass. {why}",
            "Nothing was changed. Commit any file that the tests need, or start a new run on this tree. "
            "--force commits it without Spike-Verdict.",
        )
    return True


def _check_tests(
    run: Run, directory: Path, edits: Mapping[str, Edit], tests: Mapping[str, Edit], watcher: Watcher
) -> None:
    home = run.home
    watcher.say(f"The tests that were set aside run first: {one_line(some(list(tests), 3))}")
    with home.holding_content(), home.scratch() as scratch:
        now = patched(run.seal.files, by_hand.changes_in_tree(home, run.seal, directory, also=edits))
        fix = {path: edit for path, edit in edits.items() if path not in tests}
        tree, without = (sorted(_after(home, now, changes)) for changes in (edits, fix))
        own_tests.check(run, _session(run, directory, tree, scratch), tests, tree, without)


def _after(home: Home, tree: Sequence[Entry], changes: Mapping[str, Edit]) -> set[Entry]:
    new = {path: edit.after for path, edit in changes.items() if edit.after}
    stored = {Entry(path, file.kind, *home.content.add([file.content])) for path, file in new.items()}
    return {entry for entry in tree if entry.path not in changes} | stored


def _session(run: Run, directory: Path, tree: Iterable[Entry], scratch: Path) -> Session:
    """It reads `tree` alone, since gc may have freed the sealed one."""
    box, seal = (
        choose_sandbox(run.record.rules.sandbox),
        replace(run.seal, files=tuple(sorted(tree)), holdout=()),
    )
    return Session(run.home, seal, directory, box, scratch, scratch, run.record.environment)


def _message(verdict: Verdict, *, stamped: bool) -> str:
    claim = one_line(verdict.claim)
    stamp = f"Spike-Verdict: {verdict.verdict or 'none'}\n" if stamped else ""
    return (
        f"{textwrap.wrap(claim, 69)[0] + '...' if len(claim) > 72 else claim}\n\n"
        f"Claim: {claim}\nFalsifier: {one_line(verdict.falsify_cmd)}\n\n"
        f"{stamp}Spike-Run: {verdict.run}\nSpike-Seal: {verdict.seal}\n"
    )
