"""The bug report, from wherever the user has it."""

from __future__ import annotations

import sys
from pathlib import Path

from remote_spike.agents.jobs import PENDING
from remote_spike.explore.folder import Folder
from remote_spike.explore.hypothesis import FINDINGS
from remote_spike.model.errors import SpikeError
from remote_spike.model.limits import KB
from remote_spike.portable.text import plain_output, size, some

STDIN = "-"
_LARGEST = 64 * KB


def read(directory: Path, text: str | None, file: str | None, finding: str | None) -> str:
    if [text, file, finding].count(None) != 2:
        raise SpikeError("usage", "draft takes one bug report.", "Give one of --bug, --bug-file and --from.")
    if finding is not None:
        text = _of_finding(directory, finding)
    content = (text or "").encode(errors="replace") if file is None else _of_file(file)
    if len(content) > _LARGEST:
        remedy = "Cut it down to what was done, what happened and what should have."
        raise SpikeError("bad_report", f"The bug report is larger than {size(_LARGEST)}.", remedy)
    if b"\0" in content:
        raise SpikeError("bad_report", "The bug report is not UTF-8 text.", "Save it as that, and try again.")
    if not (report := plain_output(content.decode("utf-8-sig", "replace")).strip()):
        raise SpikeError("bad_report", "The bug report is empty.", "Say what goes wrong, and on which input.")
    return report


def _of_file(name: str) -> bytes:
    try:
        with open(sys.stdin.fileno() if name == STDIN else name, "rb", closefd=name != STDIN) as file:
            return file.read(_LARGEST + 1)
    except OSError as error:
        detail = f"{name} cannot be read: {error.strerror}."
        raise SpikeError("bad_report", detail, "Name a file of text, or - for standard input.") from error


def _of_finding(directory: Path, name: str) -> str:
    folder = Folder(directory)
    tested = [each for each in folder.hypotheses() if each.status != PENDING]
    wanted = name.strip("/ ").rpartition("/")[2].lower()
    for each in tested:
        if wanted in (each.id.lower(), str(each.number), each.name.lower()):
            return f"Hypothesis: {each.claim}\nStatus: {each.status}\n\n{folder.text(each.path(FINDINGS))}"
    known = some([each.id.lower() for each in tested], 20)
    remedy = f"Choose among {known}." if known else "Run `remote-spike explore` first."
    raise SpikeError("usage", f"--from {name} names no tested hypothesis in {directory}.", remedy)
