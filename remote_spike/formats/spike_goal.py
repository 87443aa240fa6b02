"""A `measure_goal`, as people type it."""

from __future__ import annotations

import re
import unicodedata

from remote_spike.model.errors import SpikeError
from remote_spike.model.measured import Goal
from remote_spike.portable.text import words

_NUMBER = r"(?<![\w.,-])(\d{1,7}(?:\.\d+|,\d{1,2})?)(?![\d,])"
_TIMES = re.compile(rf"{_NUMBER}[ -]?(?:x|times|fold)\b|\bx ?(\d{{1,7}}(?:\.\d+)?)(?![\w,%])")
_PERCENT = re.compile(rf"{_NUMBER} ?(?:%|per ?cent\b)")
_SPELLED = {
    r"twice|doubled?": "2x",
    r"tripled?|thrice": "3x",
    r"(?:by |in )?half|halved?": "50% less",
    r"an order of magnitude": "10x",
    **{
        rf"{name}(?=[ -]?(?:times|fold|per ?cent))": str(number)
        for number, name in enumerate(
            ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"), 2
        )
    },
}
_FASTER = words("faster quicker speedup up")
_SPEED = _FASTER | words("fast quick speed")
_TIME = words("time runtime wall clock latency shorter")
_MEMORY = words("memory mem ram rss")
_LESS = words("less lower smaller shorter cut reduce reduced reduction save saving fewer")
_FILLER = words(
    "at least a an as the of by in its it be is must should run runs use uses usage take takes peak "
    "much than before now today"
)
_EXAMPLES = "Write it like `2x faster`, `30% faster`, `25% less time`, `2x less memory` or `half the memory`."


def parse_goal(typed: str) -> Goal:
    """`30% faster` is 1.3 times the speed, and `30% less time` is 0.7 times the time."""
    text = unicodedata.normalize("NFKC", typed).lower().replace("\u00d7", "x").rstrip(".!")
    text = re.sub(r"^\s*(?:>=?|[\u2265+~])|\+$|[()]|,(?= )|\bor (?:more|better)\b", "", text.strip())
    for pattern, digits in _SPELLED.items():
        text = re.sub(rf"\b(?:{pattern})", digits, text)
    times, percent = _TIMES.search(text), _PERCENT.search(text)
    amount = times or percent
    if not amount:
        raise _unread(typed, "does not say how many times, or how many per cent")
    number = float((amount[1] or amount[2]).replace(",", "."))
    said = set(re.findall(r"[^\s-]+", f"{text[: amount.start()]} {text[amount.end() :]}")) - _FILLER
    is_memory, is_less = bool(said & _MEMORY), bool(said & _LESS)
    if not said <= _LESS | (_MEMORY if is_memory else _TIME | _SPEED) or (is_less and said & _SPEED):
        raise _unread(typed, "cannot be read as a gain in speed or in memory")
    if (bool(said & (_MEMORY | _TIME)) != is_less and not said & _SPEED) or not (said or times):
        raise _unread(typed, "does not say what should be less, or faster")
    if times:
        ratio = number
    elif not is_less and said.isdisjoint(_FASTER):
        raise _unread(typed, "could mean that share of the speed, or that much more")
    elif is_less and number >= 100:
        raise _unread(typed, "would leave nothing at all")
    else:
        ratio = 100 / (100 - number) if is_less else 1 + number / 100
    if ratio <= 1:
        raise _unread(typed, "is no gain")
    return Goal("memory" if is_memory else "time", round(ratio, 6), typed.strip())


def _unread(typed: str, why: str) -> SpikeError:
    return SpikeError("bad_spike_file", f"measure_goal {typed!r} {why}.", _EXAMPLES)
