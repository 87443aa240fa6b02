"""Say which files of a patch were searched only roughly. A grammar lags its language, so that is no fault."""

from __future__ import annotations

from collections.abc import Sequence

from remote_spike.ecosystems.registry import lexer
from remote_spike.ecosystems.syntax.source import decode, unparsed_line
from remote_spike.model.verdict import Finding
from remote_spike.portable.changes import Change, Read
from remote_spike.portable.text import one_line

_MOST = 10


def unparsed(changes: Sequence[Change], read: Read) -> list[Finding]:
    notes: list[Finding] = []
    for entry in (change.after for change in changes if change.after):
        language = lexer(entry.path) if entry.kind != "link" else None
        if language and len(notes) < _MOST and (line := unparsed_line(decode(read(entry)), language)):
            detail = f"{entry.path}:{line} does not parse here, so it was searched for gaming only in part."
            notes.append(Finding("not_parsed", one_line(detail), entry.path, line))
    return notes
