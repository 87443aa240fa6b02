"""The debug log: one in each run's folder, and one in the state directory for a bug outside any run."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from remote_spike import __version__
from remote_spike.model.debug import log
from remote_spike.model.errors import SpikeError
from remote_spike.portable.text import printable

if TYPE_CHECKING:
    from remote_spike.store.run import Run

NAME = "debug.log"  # beside the run's logs/, whose files are printed and shared
_MOST_BYTES = 4 * 2**20
_MOST_WAITING = 500
_FORMAT = logging.Formatter("%(asctime)s [%(process)d] %(module)s:%(lineno)d %(message)s")


@dataclass(eq=False)
class _Held:
    run: Run
    waiting: deque[logging.LogRecord]  # a run has no folder until its tree is sealed
    thread: int = field(default_factory=threading.get_ident)
    stored: bool = False


class _Writer(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.arguments: Sequence[str] = ()
        self.held: list[_Held] = []
        self.outside: deque[logging.LogRecord] = deque(maxlen=_MOST_WAITING)  # from before any run was held
        self._recent: deque[logging.LogRecord] = deque(maxlen=_MOST_WAITING)
        self._sent_secrets: set[str] = set()

    def createLock(self) -> None:
        """Before Python 3.13, a Ctrl-C can leave logging's own lock held, and other threads stuck on it."""
        self.lock, self._turn = None, threading.RLock()

    def handle(self, record: logging.LogRecord) -> bool:
        with self._turn:
            self.emit(record)
        return True

    def emit(self, record: logging.LogRecord) -> None:
        self._recent.append(record)
        everyone = self.held.copy()
        if not everyone:
            self.outside.append(record)
        saved = []
        # A batch holds each run in a thread of its own. Any other thread may be working for any of them.
        for held in [held for held in everyone if held.thread == record.thread] or everyone:
            held.waiting.append(record)
            with contextlib.suppress(OSError):  # a full disk must not cost a run its verdict
                saved += self._write_for(held)
        if (saved_in := getattr(record, "saved_in", None)) is not None:
            with contextlib.suppress(OSError):
                saved_in += saved or [self._write_recent()]

    def _write_for(self, held: _Held) -> list[str]:
        from remote_spike.secrets.leaks import Sent

        if not held.run.folder.exists():
            return []
        if not held.stored:
            held.stored = True
            with contextlib.suppress(SpikeError, ValueError):  # the run itself reports a damaged seal
                self._sent_secrets.update(*Sent(held.run.seal, held.run.read).values.values())
        records, held.waiting = held.waiting, deque(maxlen=_MOST_WAITING)
        return [self._append(held.run.folder, records)]

    def _write_recent(self) -> str:
        from remote_spike.store.home import default_root

        folder = default_root()
        folder.mkdir(0o700, parents=True, exist_ok=True)
        records, self._recent = self._recent, deque(maxlen=_MOST_WAITING)
        return self._append(folder, records)

    def _append(self, folder: Path, records: Sequence[logging.LogRecord]) -> str:
        path = folder / NAME
        if path.exists() and path.stat().st_size > _MOST_BYTES:
            path.replace(folder / f"{NAME}.1")
        text = "".join(f"{_FORMAT.format(record)}\n" for record in records)
        with open(path, "a", encoding="utf-8", opener=lambda name, how: os.open(name, how, 0o600)) as file:
            file.write(printable(self._masked(text)))
        return str(path)

    def _masked(self, text: str) -> str:
        from remote_spike.secrets import credentials

        known = {*self._sent_secrets, *_own_secrets(tuple(os.environb.items()), tuple(self.arguments))}
        known.update(credentials.key_material(text), credentials.in_settings(text, personal=True))
        for value in sorted(known, key=len, reverse=True):
            text = text.replace(value, credentials.MASK).replace(repr(value)[1:-1], credentials.MASK)
        return credentials.masked_command(text)


@functools.lru_cache(maxsize=1)
def _own_secrets(variables: tuple[tuple[bytes, bytes], ...], arguments: tuple[str, ...]) -> set[str]:
    """Whatever is forwarded to an agent comes from our environment, so all of that is looked at."""
    from remote_spike.job.variables import secrets
    from remote_spike.secrets import credentials

    values = secrets(os.fsdecode(name) for name, _ in variables).values()
    return {value for value in values if not os.path.exists(value)}.union(
        *map(credentials.in_command, arguments)
    )


_WRITER = _Writer()


def start(arguments: Sequence[str]) -> None:
    _WRITER.arguments = arguments
    log.setLevel(logging.DEBUG)
    log.addHandler(_WRITER)
    log.info("version %s, Python %s on %s", __version__, sys.version.split()[0], sys.platform)
    # The values of flags are commands and addresses, which can hold a key in any shape.
    flags = [word.partition("=")[0] for word in arguments if word.startswith("--")]
    log.info("command: %s", " ".join([*arguments[:1], *flags]))


@contextlib.contextmanager
def recording(run: Run) -> Iterator[None]:
    """Write to this run's log meanwhile."""
    held = _Held(run, _WRITER.outside.copy())
    _WRITER.held.append(held)
    try:
        log.info("holding run %s", run.id)
        yield
    finally:
        _WRITER.held.remove(held)
