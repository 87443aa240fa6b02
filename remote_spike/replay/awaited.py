"""A program or a module that is missing makes a run red, and not broken, if the agent is to write it."""

from __future__ import annotations

from dataclasses import replace

from remote_spike.ecosystems.diagnosis import Red
from remote_spike.ecosystems.registry import ECOSYSTEMS, NAMES
from remote_spike.ecosystems.syntax import shell
from remote_spike.model.seal import Seal
from remote_spike.portable.paths import basename
from remote_spike.portable.results.result import CommandResult


def awaiting(result: CommandResult, command: str, seal: Seal) -> CommandResult:
    """`result`, without any complaint about something that the spike says is yet to be written."""
    for ecosystem in ECOSYSTEMS:
        result = ecosystem.diagnose.awaited(Red(result, seal, NAMES))
    # A missing program also needs something else to judge it.
    name = basename(result.missing or "")
    promised = name in map(basename, seal.spike.allowed_paths) or ("." in name and name in seal.spike.claim)
    if not name or not promised or name in map(basename, seal.by_path):
        return result
    if any(call.runs(name) and not call.checked for call in shell.split(command)):
        return result
    return replace(result, broken=None, missing=None)
