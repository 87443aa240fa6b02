"""The only writes that a trial makes to the user's tree: a declared evidence file, and `apply`."""

from __future__ import annotations

import textwrap
from dataclasses import replace
from pathlib import Path

from remote_spike.model.errors import SealDamaged, SpikeError
from remote_spike.model.text import one_line
from remote_spike.model.verdict import Verdict
from remote_spike.model.watch import Watcher
from remote_spike.store import documents
from remote_spike.store.run import Run
from remote_spike.tree import patch
from remote_spike.tree.branching import Committed, commit_on_branch


def write_evidence_file(run: Run, watcher: Watcher) -> None:
    try:
        name = run.seal.spike.evidence_path
    except SealDamaged:
        return
    directory = Path(run.record.directory)
    if not name or not directory.is_dir():
        return
    path = directory / name
    try:
        if not path.parent.resolve().is_relative_to(directory.resolve()):
            raise OSError(0, "a link leads out of the spike directory")
        documents.write(path, (run.folder / "verdict.json").read_bytes())
    except OSError as error:
        watcher.say(f"The verdict was not copied to {path}: {error.strerror}.")


def judged_patch(run: Run) -> bytes:
    content, judged = run.diff(), run.verdict().patch
    if judged and judged != documents.digest(content):
        raise SealDamaged(f"The stored patch of run {run.id} is not the one that was judged.")
    return content


def patch_to_apply(run: Run, force: bool) -> bytes:
    verdict = run.verdict()
    if verdict.verdict != "ship" and not force:
        state = f"is a {verdict.verdict}" if verdict.verdict else "has no verdict yet"
        remedy = f"Read it with `remote-spike diff {run.id}`; --force applies it anyway."
        raise SpikeError("not_a_ship", f"Run {run.id} {state}, and only a ship is applied.", remedy)
    if not (content := judged_patch(run)):
        raise SpikeError("no_patch", f"Run {run.id} has no patch to apply.", "See `remote-spike show`.")
    return content


def apply(run: Run, force: bool) -> None:
    patch.apply(patch_to_apply(run, force), _directory(run))


def apply_on_branch(run: Run, force: bool, branch: str) -> Committed:
    """Of the uncommitted files, only the sealed ones are returned: without them the branch cannot verify."""
    content, sealed = patch_to_apply(run, force), run.seal.by_path.keys() - set(run.seal.sent_secrets)
    done = commit_on_branch(content, _directory(run), branch, _message(run.verdict()))
    return replace(done, uncommitted=tuple(path for path in done.uncommitted if path in sealed))


def _directory(run: Run) -> Path:
    directory = Path(run.record.directory)
    if not directory.is_dir():
        remedy = f"Apply it where the project is now: remote-spike diff {run.id} | git apply"
        raise SpikeError("no_directory", f"The spike directory {directory} is gone.", remedy)
    return directory


def _message(verdict: Verdict) -> str:
    claim = one_line(verdict.claim)
    return (
        f"{textwrap.wrap(claim, 69)[0] + '...' if len(claim) > 72 else claim}\n\n"
        f"Claim: {claim}\nFalsifier: {one_line(verdict.falsify_cmd)}\n\n"
        f"Spike-Verdict: {verdict.verdict or 'none'}\nSpike-Run: {verdict.run}\nSpike-Seal: {verdict.seal}\n"
    )
