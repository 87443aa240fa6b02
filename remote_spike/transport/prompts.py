"""Questions for the user while connecting, and the time limit that waits for the answers."""

from __future__ import annotations

import contextlib
import math
import re
import time
from collections.abc import Iterator

from remote_spike.portable.text import printable
from remote_spike.transport.stream import Ask

# After a person has been involved, the next step may be theirs too: a touch, or a tap on a phone.
PERSON_SECONDS = 60.0
_LASTING = re.compile(r"password|passphrase", re.IGNORECASE)
_ONE_TIME = re.compile(r"one.time|\botp\b|\boath\b|\btoken\b|\bcode\b", re.IGNORECASE)


class TimeLimit:
    """How long the current step of a connection may still take."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._deadline = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def renew(self, seconds: float = 0.0) -> None:
        self._deadline = max(self._deadline, time.monotonic() + max(seconds, self.seconds))

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._deadline = math.inf
        try:
            yield
        finally:
            self._deadline = time.monotonic() + self.seconds


class Prompts:
    """Asks through `ask`, and keeps passwords and passphrases in memory for the next connection."""

    def __init__(self, ask: Ask | None) -> None:
        self._ask = ask
        self._remembered: dict[str, str] = {}
        self._given: set[str] = set()
        self.time_limit = TimeLimit(0)  # until a connection begins

    @property
    def can_ask(self) -> bool:
        return self._ask is not None

    def begin(self, seconds: float) -> None:
        """Start a connection."""
        self._given.clear()
        self.time_limit = TimeLimit(seconds)

    def forget(self) -> None:
        self._remembered.clear()

    def answer(self, question: str, *, secret: bool = True) -> str | None:
        """The answer, or None with nobody to ask. A question that comes twice was answered wrongly."""
        repeated = question in self._given
        self._given.add(question)
        if question in self._remembered and not repeated:
            return self._remembered[question]
        if self._ask is None:
            return None
        try:
            with self.time_limit.paused():
                answer = self._ask(printable(question).strip(), secret)
        except EOFError:  # Ctrl-D, or the terminal has gone
            self._ask = None
            return None
        if secret:
            self.time_limit.renew(PERSON_SECONDS)
            if _LASTING.search(question) and not _ONE_TIME.search(question):
                self._remembered[question] = answer
        return answer

    def confirm(self, question: str) -> bool:
        answer = (self.answer(question, secret=False) or "").strip()
        is_fingerprint = answer.startswith("SHA256:") and answer in re.findall(r"SHA256:[\w+/]+", question)
        return is_fingerprint or answer.lower() in ("y", "yes")
