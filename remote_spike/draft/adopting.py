"""`adopt`: make a challenger's test part of the spike, so that the next run must pass it."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from remote_spike.formats import spike_file
from remote_spike.formats.spike_file import SpikeFile
from remote_spike.model.challenge import Counterexample
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SpikeError
from remote_spike.portable.text import one_line
from remote_spike.store.run import Run
from remote_spike.tree import writing
from remote_spike.tree.merging import Edit, File


def adopt(run: Run, directory: Path) -> tuple[Counterexample, SpikeFile]:
    """Returns the test, and the spike file as it now is."""
    if not (found := run.verdict().counterexample):
        remedy = "Only a run with --challenge can have one."
        raise SpikeError("no_counterexample", f"Run {run.id} has no counterexample.", remedy)
    limit, test = run.home.limits.spike_file_bytes, File("file", found.source.encode())
    source = spike_file.load(directory, limit, run.seal.spike_file)
    with writing.alone_in(directory):
        now = writing.present(directory, [found.path, source.name])
        if now[found.path] not in (None, test):
            detail = f"There is another {one_line(found.path)} in {directory}."
            raise SpikeError("patch_conflict", detail, "Nothing was changed. Move it away, and try again.")
        if not (own := now[source.name]) or own.kind == "link":
            raise _by_hand(source, found.command)
        wanted = {found.path: test, source.name: File(own.kind, _also_running(source, found.command))}
        edits = {path: Edit(now[path], file) for path, file in wanted.items() if now[path] != file}
        with writing.written(directory, edits):
            return found, spike_file.load(directory, 2 * limit, source.name)


def _also_running(source: SpikeFile, command: str) -> bytes:
    """The file as the user laid it out, with `command` after the falsifier."""
    old = source.spike.falsify_cmd.rstrip()
    # What leads up to the runner, such as a `cd`, has been done by then.
    ends = [
        step.end() for step in re.finditer(r"(?:&&|;|\n)\s*", old) if command.startswith(old[: step.end()])
    ]
    more = f" && {command[max(ends, default=0) :]}"
    if more in old:
        return source.content
    wanted = replace(source.spike, falsify_cmd=old + more)
    for last in re.finditer(re.escape(old.rpartition("\n")[2].strip().encode()), source.content):
        content = source.content[: last.end()] + more.encode() + source.content[last.end() :]
        with swallow(SpikeError):
            if spike_file.parse(content, source.name, wanted.id, source.defaults).spike == wanted:
                return content
    raise _by_hand(source, command)


def _by_hand(source: SpikeFile, command: str) -> SpikeError:
    remedy = f"Nothing was changed. Add ` && {one_line(command)}` to it yourself, then adopt again."
    return SpikeError("bad_spike_file", f"falsify_cmd in {source.name} cannot be extended.", remedy)
