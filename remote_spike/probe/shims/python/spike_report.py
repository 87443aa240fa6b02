"""Writes the lines that portable/results/journal.py reads."""

from __future__ import annotations

import json
import os
import sys
from binascii import crc32

# Taken now, since tests replace these with mocks, fake file systems and empty environments.
_open, _write, _encode = os.open, os.write, json.JSONEncoder().encode
OUT = os.environ.get("SPIKE_OUT", "")
ROOT = os.environ.get("SPIKE_ROOT", "")
LEAVE_OUT = os.environ.get("SPIKE_LEAVE_OUT")  # the id of a test that is known to hang


def outermost() -> bool:
    """False in a runner that a test started: its results are that test's business."""
    return bool(OUT) and not Report.active and not os.environ.get("SPIKE_NESTED")


def relative(path: str) -> str:
    for spelling in (os.path.abspath(path), os.path.realpath(path)):
        if spelling.startswith(ROOT + os.sep):
            return spelling[len(ROOT) + 1 :]
    return path


class Report:
    active = False

    def __init__(self, runner: str, out: str = OUT) -> None:
        self.file = _open(os.path.join(out, runner + ".jsonl"), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        self.writer = os.urandom(4).hex()

    def begin(self) -> None:
        Report.active = True
        os.environ["SPIKE_NESTED"] = "1"
        self.write("begin", "python", sys.version.split()[0])

    def release(self) -> None:
        Report.active = False
        os.environ.pop("SPIKE_NESTED", None)

    def write(self, kind: str, subject: str = "", text: str = "") -> None:
        if len(text) > 1600:
            text = text[:600] + "\n...\n" + text[-1000:]
        if len(subject) > 1000:
            subject = f"{subject[:990]}#{crc32(ascii(subject).encode()):08x}"
        try:  # noqa: SIM105
            _write(self.file, (_encode([self.writer, kind, subject, text]) + "\n").encode())
        except OSError:
            pass  # a test closed every descriptor; that is no reason to fail it
