"""Fix a spike directory's content and rules."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from remote_spike.formats.spike_file import SpikeFile
from remote_spike.model.errors import SpikeError
from remote_spike.model.seal import Seal
from remote_spike.model.watch import Watcher
from remote_spike.portable import files
from remote_spike.portable.text import plural, size, some
from remote_spike.store.evidence_file import check_evidence_path
from remote_spike.store.home import Home
from remote_spike.store.intake import take_in
from remote_spike.tree.choose import check_not_home, choose
from remote_spike.tree.line_endings import converted_in
from remote_spike.tree.repository import repository_of


def seal(
    home: Home, directory: Path, source: SpikeFile, send_secrets: Sequence[str], watcher: Watcher
) -> Seal:
    check_not_home(directory)
    watcher.begin("seal")
    check_evidence_path(directory, source.spike.evidence_path)
    chosen = choose(
        directory,
        source.spike,
        spike_file=source.name,
        send_secrets=send_secrets,
        skip=[home.root],
        limits=home.limits,
    )
    entries = {entry.path: entry for entry in take_in(home, directory, chosen.files | chosen.holdout)}
    sealed = Seal(
        source.spike,
        source.name,
        files=tuple(entries[path] for path in chosen.files),
        holdout=tuple(entries[path] for path in chosen.holdout),
        withheld=chosen.withheld,
        sent_secrets=chosen.sent_secrets,
        ignore=chosen.ignore,
        base_commit=chosen.base_commit,
        folders=chosen.folders,
        converted=converted_in(directory, chosen.files) if chosen.base_commit else (),
        salt=os.urandom(16).hex() if chosen.sent_secrets else "",
        repository=repository_of(directory, chosen.ignore.prefix),
    )
    for name, content in source.texts.items():
        own = entries.get(name)
        if not own or (own.kind != "link" and own.digest != files.measure([content])[1]):
            detail = f"{name} changed while it was being sealed."
            raise SpikeError("spike_file_changed", detail, "Try again.")
    oracles = [p for p in source.spike.oracle_paths if not p.startswith("!")]
    if lost := [p for p in oracles if not any(map(sealed.patterns((p,)).matches, entries))]:
        detail = f"oracle_paths lists {some(lost)}, which matches no sealed file."
        raise SpikeError(
            "oracle_missing", detail, "Correct the path, or add an ignored file to include_paths."
        )
    watcher.end("seal", f"{plural(len(sealed.files), 'file')}, {size(sum(e.size for e in sealed.files))}")
    return sealed
