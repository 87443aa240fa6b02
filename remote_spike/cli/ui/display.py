"""Progress as plain lines, and the means to redraw something below them."""

from __future__ import annotations

import contextlib
import getpass
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from remote_spike.cli.ui import output
from remote_spike.cli.ui.output import Part
from remote_spike.host.logs import WAITING
from remote_spike.model import steps
from remote_spike.model.debug import swallow
from remote_spike.model.run import Standing
from remote_spike.model.watch import Watcher
from remote_spike.portable.text import duration, plain_output, printable
from remote_spike.transport.stream import Ask

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_MOST_LINES = 200
_LONGEST_LINE = 300
# A step's first output is home's only sign that it has begun.
_PHASE_OF_STEP = {
    "setup": "host set-up",
    "baseline": "host baseline",
    "agent": "agent",
    "falsifier": "host falsifier",
    "check": "host check",
}


class Display(Watcher, contextlib.ExitStack):
    """One line for each thing that happens. With --json they go to stderr."""

    def __init__(self, stderr: bool) -> None:
        super().__init__()
        self._stderr = stderr
        self._live: Live | None = None
        self._lock = threading.RLock()
        self._unfinished = b""
        self._agent_lines = 0
        self._step: str | None = None
        self._steps_seen: set[str] = set()
        self._round = 1
        self._standing = ""

    @property
    def ask(self) -> Ask | None:
        return self._ask if sys.stdin.isatty() else None

    def _ask(self, question: str, secret: bool) -> str:
        question = printable(question).rstrip() + " "
        with self._lock, contextlib.ExitStack() as afterwards:  # other threads wait to print
            if live := self._live:
                live.stop()
                afterwards.callback(live.start)
            if secret:
                return getpass.getpass(question)
            print(question, end="", file=sys.stderr, flush=True)
            return input()

    @contextlib.contextmanager
    def redrawing(self, draw: Callable[[], RenderableType]) -> Iterator[None]:
        """Keep what `draw` gives below the printed lines. It makes way while a question is asked."""
        from rich.live import Live

        self._live = live = Live(
            get_renderable=draw,
            console=output.console(self._stderr),
            refresh_per_second=2,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        live.start()
        try:
            yield
        finally:
            self._live = None
            with swallow(OSError):
                live.stop()

    def begin(self, phase: str) -> None:
        if phase == "reconnect":
            self.say("The link to the host is down; reconnecting.")

    def end(self, phase: str, detail: str = "") -> None:
        self.line(f"{phase}: {detail or 'done'}")

    def queued(self, standing: Standing) -> None:
        if self._standing != (text := str(standing)):
            self._standing = text
            self.line(f"queue: {text}")

    def clock(self, seconds_left: float) -> None:
        self.line(f"clock: running, {duration(seconds_left)} left")

    def say(self, text: str) -> None:
        self.line(text)

    def output(self, step: str, data: bytes) -> None:
        kind, number = steps.split(step)
        if step not in self._steps_seen and kind in _PHASE_OF_STEP:
            self._steps_seen.add(step)
            self._next_step(_PHASE_OF_STEP[kind])
            if number > self._round:
                self._next_round(number)
        if data.startswith(WAITING):
            self.say("Another run has the port of service_cmd on the host, so this one waits its turn.")
        if kind == steps.AGENT:
            *lines, rest = (self._unfinished + data).split(b"\n")
            self._unfinished = rest[: 2**20]
            self._show(lines)

    def _next_step(self, phase: str) -> None:
        if self._step == "agent":
            self._show([self._unfinished])
        self._step = phase
        self.begin(phase)

    def _next_round(self, number: int) -> None:
        self._round, self._unfinished, self._agent_lines = number, b"", 0
        self.say(f"round {number}: the check found a fault, and the agent tries again")

    def _show(self, lines: list[bytes]) -> None:
        for text in readable(lines[: max(_MOST_LINES + 1 - self._agent_lines, 0)]):
            self._agent_lines += 1
            self.line(
                f"agent | {text}" if self._agent_lines <= _MOST_LINES else "agent | (see `remote-spike logs`)"
            )

    def line(self, *parts: Part) -> None:
        # A reader that has gone away must not cost the run its verdict.
        with self._lock, swallow(OSError):
            output.line(*parts, stderr=self._stderr)


def readable(lines: list[bytes]) -> list[str]:
    texts = (plain_output(line[: 4 * _LONGEST_LINE].rstrip(b"\r")).rpartition("\n")[2] for line in lines)
    return [text[:_LONGEST_LINE] for text in texts if text.strip()]
