"""The only writes that a trial makes to the user's tree: a declared evidence file, and `apply`."""

from __future__ import annotations

from pathlib import Path

from remote_spike.model.errors import SealDamaged, SpikeError
from remote_spike.model.watch import Watcher
from remote_spike.store import documents
from remote_spike.store.run import Run
from remote_spike.tree import patch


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


def patch_to_apply(run: Run, force: bool) -> bytes:
    verdict, content = run.verdict(), run.diff()
    if verdict.verdict != "ship" and not force:
        state = f"is a {verdict.verdict}" if verdict.verdict else "has no verdict yet"
        remedy = f"Read it with `remote-spike diff {run.id}`; --force applies it anyway."
        raise SpikeError("not_a_ship", f"Run {run.id} {state}, and only a ship is applied.", remedy)
    if verdict.patch and verdict.patch != documents.digest(content):
        raise SealDamaged(f"The stored patch of run {run.id} is not the one that was judged.")
    if not content:
        raise SpikeError("no_patch", f"Run {run.id} has no patch to apply.", "See `remote-spike show`.")
    return content


def apply(run: Run, force: bool) -> None:
    content, directory = patch_to_apply(run, force), Path(run.record.directory)
    if not directory.is_dir():
        remedy = f"Apply it where the project is now: remote-spike diff {run.id} | git apply"
        raise SpikeError("no_directory", f"The spike directory {directory} is gone.", remedy)
    patch.apply(content, directory)
