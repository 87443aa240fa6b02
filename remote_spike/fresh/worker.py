"""Serve a fresh environment's job: all that any job's server does, and home's test runs.

Requests are pickles, as home is trusted. Answers are JSON, which home checks.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from remote_spike.fresh import packages
from remote_spike.fresh.surroundings import Surroundings
from remote_spike.host import transfer
from remote_spike.host.frames import Frame
from remote_spike.host.layout import READ_BY_SETUP
from remote_spike.host.serve.server import Server
from remote_spike.host.wire import Wire
from remote_spike.model.errors import as_refusal
from remote_spike.model.run import Rules
from remote_spike.portable import files
from remote_spike.portable.changes import Entry
from remote_spike.replay.place import TestRun
from remote_spike.replay.sandboxed import SandboxedPlace
from remote_spike.store import documents
from remote_spike.store.home import Home


class Worker(Server):
    """All that tests are given or write lies in one folder, which goes when the link does."""

    def __init__(self, wire: Wire, opening: dict[str, Any]) -> None:
        super().__init__(wire, opening, {})
        self._folder = Path(self._job.path("tests")).resolve()
        self._busy: threading.Thread | None = None
        self._incoming: tuple[transfer.Receiver, Callable[[], None]] | None = None
        self._handlers |= {"terms": self._take_terms, "call": self._call}
        self._take_over()

    def close(self) -> None:
        self._stop()
        self._clear()

    def _take_over(self) -> None:
        """End the worker of an earlier link, which may not have noticed that home is gone."""
        lock = os.open(self._job.path("worker"), os.O_RDWR | os.O_CREAT)
        while not files.try_lock(lock):
            with contextlib.suppress(ValueError, ProcessLookupError):
                os.kill(int(os.pread(lock, 20, 0)), signal.SIGTERM)
            time.sleep(0.1)
        os.pwrite(lock, b"%-20d" % os.getpid(), 0)
        files.try_lock(os.open(self._job.path("attended"), os.O_RDWR | os.O_CREAT))
        self._clear()

    def _clear(self) -> None:
        vars(self).pop("_place", None)
        files.remove(self._folder)

    def _take_terms(self, frame: Frame) -> None:
        self._seal, self._terms = pickle.loads(frame.body)
        self._home = Home(self._folder, self._terms.limits)
        self._around = Surroundings(self._job, self._terms)
        self._around.furnish()
        self._made = self._around.made()
        self._installed = [*self._made, self._around.home]
        self._answer(frame, lambda: (self._place.sandbox.name, self._place.sandbox))

    @cached_property
    def _place(self) -> SandboxedPlace:
        around, rules = self._around, Rules(sandbox=self._terms.sandbox)
        scratch, logs = self._home.folder("scratch"), self._home.folder("logs")
        variables = around.test_variables()
        return SandboxedPlace(
            self._home, self._seal, around.workspace, rules, variables, scratch, logs, around.own
        )

    def _surroundings(self) -> str:
        found = self._place.surroundings(self._installed)
        return self._around.identity(found, has_setup=bool(self._seal.spike.setup_cmd))

    def _call(self, frame: Frame) -> None:
        """Ask for the content that is lacking, and do the work once that is here."""
        run: TestRun = replace(pickle.loads(frame.body), lent=self._made)
        lacking = {entry.digest: entry.size for entry in self._lacking([*run.tree, *self._seal.files])}
        self._wire.send(frame.stream, {"op": "need"}, "".join(lacking).encode())
        works: dict[str, Callable[[], object]] = {
            "run": lambda: self._place.run(run),
            "outputs": lambda: self._place.outputs(run),
            "surroundings": self._surroundings,
            "read": lambda: self._job.load_or(READ_BY_SETUP, []),
            "packages": lambda: packages.installed(self._installed),
        }

        def work() -> object:
            try:
                return works[frame.head["what"]]()
            finally:
                with contextlib.ExitStack() as afterwards:
                    if frame.head["held_out"]:
                        afterwards.callback(self._clear)
                    for log in self._home.folder("logs").iterdir():
                        afterwards.callback(log.unlink)
                        self._send(frame, "log", files.read(str(log)))

        receiver = transfer.Receiver(lacking, str(self._folder / "incoming"))
        self._incoming = receiver, lambda: self._answer(frame, work)
        self._go_if_whole()

    def _lacking(self, entries: Iterable[Entry]) -> Iterable[Entry]:
        """A link to what the job's cache has keeps that from being trimmed away."""
        content = self._home.content
        self._home.folder("content")
        for entry in (each for each in entries if not content.has(each.digest)):
            try:
                os.link(self._job.cache.path(entry.digest), content.path(entry.digest))
            except OSError:
                yield entry

    def _content(self, frame: Frame) -> None:
        if self._incoming:
            for digest, content in self._incoming[0].take(frame):
                transfer.keep(self._home.content, digest, content)
            self._go_if_whole()

    def _go_if_whole(self) -> None:
        if self._incoming and not self._incoming[0].missing:
            (_, go), self._incoming = self._incoming, None
            go()

    def _answer(self, frame: Frame, work: Callable[[], object]) -> None:
        """In a thread, so that a stop or a lost link is noticed meanwhile."""

        def answer() -> None:
            try:
                reply = {"value": work()}
            except Exception as error:
                refusal = as_refusal(error)
                reply = {"code": refusal.code, "detail": refusal.detail}
            with contextlib.suppress(EOFError):
                self._send(frame, "answer", [documents.to_json(reply).encode()])
                self._wire.send(frame.stream, {"op": "done"})

        self._busy = threading.Thread(target=answer, daemon=True)
        self._busy.start()

    def _send(self, frame: Frame, op: str, pieces: Iterable[bytes]) -> None:
        for piece in pieces:
            for at in range(0, len(piece), files.CHUNK_BYTES):
                self._wire.send(frame.stream, {"op": op}, piece[at : at + files.CHUNK_BYTES])

    def _stop(self, _: Frame | None = None) -> None:
        if self._busy and self._busy.is_alive():
            self._place.stop()
            self._busy.join()

    def _remove(self, frame: Frame) -> None:
        self.close()
        super()._remove(frame)
