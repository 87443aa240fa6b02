"""An oracle with wrong answers in it. Code that stays green against it is not being checked."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

# The first that a case has a key for wins: beside `expected`, an `output` may be a format or a file name.
_ANSWER_KEYS = (
    re.compile(r"(?:expect(?:ed|s|ation)?|want(?:ed)?|golden)(?:_\w+)?|exp|\w+_expected"),
    re.compile(r"out|outputs?|results?|answers?|returns|stdout"),
)
_INPUT_KEY = re.compile(r"(?:in|inputs?|args?|arguments|params|given|request|stdin)(?:_\w+)?")

Way = Literal["wrong", "high", "low", "absent"]
_EXTREMES = {"high": 10**15, "low": -(10**15)}


def alter(content: bytes, way: Way = "wrong") -> bytes | None:
    """A JSON or JSON Lines oracle with each expected value changed, or None if none can be told apart.

    "high" and "low" take each number past any bound, and "absent" takes the values out.
    """
    try:
        documents, indent = _parse(content)
        altered = [_cases(document, way) for document in documents]
        if json.dumps(altered) == json.dumps(documents):
            return None
        return "".join(json.dumps(document, indent=indent) + "\n" for document in altered).encode()
    except (ValueError, RecursionError):
        return None


def wrong_values(content: bytes, altered: bytes) -> set[str]:
    """What `alter` put in, as far as it could be recognised in a failure's message."""
    new = set(_leaves(_parse(altered)[0])) - set(_leaves(_parse(content)[0]))
    return {value for value in new if len(value) > 3 and value not in ("True", "False")}


def quotes(message: str, values: Iterable[str]) -> bool:
    """Whether a failure is about one of `values`. One that prints a whole case holds them all anyway."""
    if any(_ANSWER_KEYS[0].fullmatch(key) for key in re.findall(r"""["'](\w+)["']: """, message)):
        return False
    found = (value for value in values if value in message)
    return any(re.search(rf"(?<![\w.]){re.escape(value)}(?!\w)", message) for value in found)


def _parse(content: bytes) -> tuple[list[Any], int | None]:
    text = content.decode("utf-8-sig")
    try:
        return [json.loads(text)], 2 if "\n" in text.strip() else None
    except ValueError:
        return [json.loads(line) for line in text.split("\n") if line.strip()], None


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield str(value)


def _cases(value: Any, way: Way, *, listed: bool = False) -> Any:
    if isinstance(value, list):
        return [_cases(item, way, listed=True) for item in value]
    if not isinstance(value, dict):
        return value
    names = {key: re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", key).lower() for key in value}
    inputs = {key for key in value if _INPUT_KEY.fullmatch(names[key])}
    certain, likely = ({key for key in value if pattern.fullmatch(names[key])} for pattern in _ANSWER_KEYS)
    holds_cases = any(isinstance(item, dict | list) and _has_answers(item) for item in value.values())
    if holds_cases and not inputs and not listed:
        certain = likely = set()  # a header such as `"expected_count": 12` over the real cases
    # A lone `result` may be the canned reply of a mock, so the weaker names need a case around them.
    answers = certain or (likely if inputs or (listed and len(value) > len(likely)) else set())
    if answers and way == "absent":
        return {key: item for key, item in value.items() if key not in answers or _wrong(item, way) == item}
    if answers:
        return {key: _wrong(item, way) if key in answers else item for key, item in value.items()}
    return {key: item if key in inputs else _cases(item, way) for key, item in value.items()}


def _has_answers(value: dict[str, Any] | list[Any]) -> bool:
    cases = value.values() if isinstance(value, dict) else value
    return any(isinstance(case, dict) and any(map(_ANSWER_KEYS[0].fullmatch, case)) for case in cases)


def _wrong(value: Any, way: Way) -> Any:
    """A value of the same type, too far off for a tolerance, a rounding or a substring test to accept."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value * 3 + _EXTREMES.get(way, 1009 if value >= 0 else -1009)
    if isinstance(value, str):
        # Digits turn in place, so that a decimal or an amount still parses and fails by comparison.
        turned = re.sub(r"[0-9]", lambda digit: str(int(digit[0]) % 9 + 1), value)
        # Letters turn too, since a test may look for its result within the expected text.
        return turned if turned != value else f"not {codecs.encode(value, 'rot13')} canary"
    if isinstance(value, list):
        return [_wrong(item, way) for item in value]
    if isinstance(value, dict):
        return {key: _wrong(item, way) for key, item in value.items()}
    return value
