"""The command that runs one file of tests, such as a new one that an agent wrote."""

from __future__ import annotations

import shlex

from remote_spike.model.seal import Seal
from remote_spike.portable.changes import Read
from remote_spike.portable.paths import extension
from remote_spike.witnesses.discover import Witnesses
from remote_spike.witnesses.suite import find, guards


def command_for(path: str, seal: Seal, read: Read) -> str | None:
    """The falsifier's runner on this file, or this file in place of its script, or the project's runner."""
    spike = seal.spike
    if found := find(seal, read):
        return found.command_for([path]) if found.suite.some([path]) else None
    named = Witnesses(seal, read).commands.named
    alike = [each for each in named if extension(each) == extension(path) and each in spike.falsify_cmd]
    if len(alike) == 1:
        return spike.falsify_cmd.replace(alike[0], shlex.quote(path))
    return next((own.command_for([path]) for own in guards(seal, read) if path in own.suite.files), None)
