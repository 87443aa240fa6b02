"""Bring each round's changes home as soon as the host has listed them, while the work is still followed."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from remote_spike.agents.agent import Agent
from remote_spike.host import transfer
from remote_spike.host.frames import Frame, FrameError
from remote_spike.host.objects import Damaged
from remote_spike.job.link import Link
from remote_spike.job.outcome import parse_changes
from remote_spike.model import steps
from remote_spike.model.debug import swallow
from remote_spike.model.errors import BadEvidence
from remote_spike.model.run import Plan
from remote_spike.portable.changes import Change
from remote_spike.portable.files import CHUNK_BYTES
from remote_spike.store.run import PREPARED, Run
from remote_spike.trial.collecting import sift


class Snapshots:
    """A job's `listener`. It only saves time, so it passes over whatever is large or wrong.

    `arrived` is given a round's changes, and `outdated` is called when another round begins.
    """

    def __init__(
        self, run: Run, plan: Plan, arrived: Callable[[Sequence[Change]], None], outdated: Callable[[], None]
    ) -> None:
        self._run, self._arrived, self._outdated = run, arrived, outdated
        prepared = run.need(PREPARED)
        self._left, self._droppings = prepared.left_by_setup, Agent(plan.agent, prepared.agent).droppings
        self._round = 0
        self._changes: Sequence[Change] = ()
        self._awaited: tuple[Link, int, transfer.Receiver] | None = None

    def __call__(self, link: Link, frame: Frame) -> None:
        with swallow(BadEvidence, Damaged, FrameError, OSError):
            if frame.head["op"] == "log":
                self._take_log(link, frame)
            elif (
                frame.head["op"] == "content" and self._awaited and self._awaited[:2] == (link, frame.stream)
            ):
                self._take_content(self._awaited[2], frame)

    def _take_log(self, link: Link, frame: Frame) -> None:
        step, number = steps.split(str(frame.head.get("name")).rpartition(".")[0])
        if number <= self._round:
            return
        self._awaited = None
        self._outdated()
        if step == steps.RESULT:
            self._round = number
            if not frame.head.get("offset") and len(frame.body) < CHUNK_BYTES:
                self._ask(link, frame.body)

    def _ask(self, link: Link, listing: bytes) -> None:
        home, seal = self._run.home, self._run.seal
        found = sift(
            parse_changes(listing.splitlines(), seal.by_path), seal, home.limits, self._left, self._droppings
        )
        new = {
            change.after.digest: change.after
            for change in found.changes
            if change.after and change.after.digest
        }
        # More than one frame could hold up the news that the work has ended.
        if found.problems or not found.changes or sum(entry.size for entry in new.values()) >= CHUNK_BYTES:
            return
        self._changes = found.changes
        if wanted := [(e.digest, e.path, 0, e.size) for e in new.values() if not home.content.has(e.digest)]:
            receiver = transfer.Receiver({row[0]: row[3] for row in wanted}, os.devnull)  # nothing to spool
            self._awaited = link, link.request({"op": "fetch", "wanted": wanted}), receiver
        else:
            self._arrived(self._changes)

    def _take_content(self, receiver: transfer.Receiver, frame: Frame) -> None:
        self._awaited = None
        for digest, content in receiver.take(frame):
            transfer.keep(self._run.home.content, digest, content)
        if not receiver.missing:
            self._arrived(self._changes)
