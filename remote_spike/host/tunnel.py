"""Carry a step's traffic to home over the job's one connection."""

from __future__ import annotations

from .frames import Frame
from .layout import JobFolder
from .wire import Wire


class Tunnel:
    def __init__(self, job: JobFolder, wire: Wire) -> None:
        self._job = job
        self._wire = wire

    def take(self, frame: Frame) -> None:
        """A `tunnel` frame from home."""
