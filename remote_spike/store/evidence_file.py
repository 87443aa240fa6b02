"""The only write that a trial makes to the user's tree: a declared evidence file."""

from __future__ import annotations

import errno
import json
import os
from dataclasses import fields
from pathlib import Path

from remote_spike.model.debug import log_swallowed, swallow
from remote_spike.model.errors import SealDamaged, SpikeError
from remote_spike.model.limits import MB
from remote_spike.model.verdict import Verdict
from remote_spike.model.watch import Watcher
from remote_spike.store import documents
from remote_spike.store.disclosure import Disclosure
from remote_spike.store.run import Run

_LARGEST_VERDICT = 64 * MB
_KEYS = {field.name for field in fields(Verdict)}


def check_evidence_path(directory: Path, name: str | None) -> None:
    """Refuse a path that holds anything but an earlier verdict."""
    if name and os.path.lexists(directory / name) and not _is_a_verdict(directory / name):
        detail = (
            f"evidence_path names {name}, which is no verdict of remote-spike's, and would be overwritten."
        )
        raise SpikeError("bad_spike_file", detail, "Move it, or name a new file, such as verdict.json.")


def _is_a_verdict(path: Path) -> bool:
    """One to which the user has added a key of their own is theirs."""
    with swallow(OSError, ValueError, RecursionError):
        if path.is_file() and not path.is_symlink() and path.stat().st_size <= _LARGEST_VERDICT:
            found = json.loads(path.read_bytes())
            return isinstance(found, dict) and {"format", "run", "seal", "verdict"} <= found.keys() <= _KEYS
    return False


def write(run: Run, watcher: Watcher) -> None:
    try:
        name = run.seal.spike.evidence_path
    except SealDamaged as error:
        log_swallowed(error)
        return
    directory = Path(run.record.directory)
    if not name or not directory.is_dir():
        return
    path = directory / name
    try:
        if not path.parent.resolve().is_relative_to(directory.resolve()):
            raise OSError(0, "a link leads out of the spike directory")
        content = (documents.to_json(Disclosure(run).verdict(), indent=2) + "\n").encode()
        if _is_a_verdict(path) or not os.path.lexists(path):
            documents.write(path, content)
        else:
            raise OSError(errno.EEXIST, "another file is there now, and was left alone")
    except OSError as error:
        watcher.say(f"The verdict was not copied to {path}: {error.strerror}.")
