"""Rate and usage limits: tell one from an agent's other complaints, and read when it lifts."""

from __future__ import annotations

import contextlib
import math
import re
import time
from datetime import datetime, timedelta

_LIMIT = re.compile(
    r"(?i)\b429\b|(?:rate|usage|spend|session|weekly|hour)[ _-]?limit|hit your .{0,20}limit|quota"
    r"|resource.?exhausted|credit balance"
)
# No credit, or a quota of zero, as a free tier has for the larger models.
NEVER_LIFTS = re.compile(
    r"""(?i)insufficient_quota|credit balance|(?:\blimit:|quota\w*value\W+) ?0(?!\w|\.\d)"""
)
_EPOCH = re.compile(r"(?i)(?:resets_?at\W{1,3}|ratelimit-reset\W{1,5}|until |\|)(\d{10})(?:\d{3})?\b")
_DELAY = re.compile(r"(?i)(?:retry-after|resets_in_seconds)\W{1,3}(\d{1,9})\b")
_PART = r"(\d{1,9}(?:\.\d+)?) ?(ms|d|h|m|s)[a-z]*[ ,]*"
_SPAN = re.compile(rf"(?i)(?:again|retry|retrying|resets?) in ((?:{_PART})+)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_MOMENT = re.compile(r"(?i)again at (?:([a-z]{3} \d+)[a-z]*(, \d{4}) )?(\d+:\d\d [ap]m)")


class Limit:
    """What stands between an agent and its model, by the agent's complaints and the relay's replies."""

    def __init__(self, answered: bool) -> None:
        self.answered = answered  # at any time in this piece of work
        self.said = ""  # empty unless the model is refusing now
        self.lifts: float | None = None  # in seconds since 1970, if anyone has said

    def complaint(self, text: str, details: str = "") -> None:
        if _LIMIT.search(text):
            self.said = text
            self.lifts = lifts(f"{text}\n{details}", time.time()) or self.lifts

    def answer(self) -> None:
        self.answered = True
        self.forget()

    def forget(self) -> None:
        self.said, self.lifts = "", None


def lifts(text: str, now: float) -> float | None:
    """When a limit ends by its own account. A time of day is the host's, as the agent wrote it here."""
    if NEVER_LIFTS.search(text):
        return math.inf
    if match := _EPOCH.search(text):
        return float(match[1])
    if match := _DELAY.search(text):
        return now + float(match[1])
    if match := _SPAN.search(text):
        return now + sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_PART, match[1].lower()))
    if match := _MOMENT.search(text):
        with contextlib.suppress(ValueError, OverflowError):
            day = match[1] + match[2] if match[1] else f"{datetime.fromtimestamp(now):%b %d, %Y}"
            # The seconds are left off, so the limit may hold until that minute is over.
            return (
                datetime.strptime(f"{day} {match[3]}", "%b %d, %Y %I:%M %p") + timedelta(0, 60)
            ).timestamp()
    return None
