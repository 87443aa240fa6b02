"""Read an agent's output by its playbook's rules. The host does so to stop early, and home to report."""

from __future__ import annotations

import contextlib
import json
import re
import signal
from typing import Any, Mapping, Sequence

from remote_spike.portable.text import json_value

_FIELD = re.compile(r"\{([\w.]+)\}")
_AMOUNT = re.compile(r"(\d[\d,]*(?:\.\d+)?(?:e-\d+)?)([kM]?)")
_SCALES = {"": 1, "k": 1e3, "M": 1e6}
_AMOUNTS = ("input_tokens", "output_tokens", "cost_usd")
_MATCHED, _SUMMARY_MATCHED = 1000, 2**16
LONGEST_LINE = 2**24
# The reports of an agent's step: its own reason for giving up, and why the host waited for it no longer.
GIVE_UP = "give-up"
UNAVAILABLE, LIMITED, IDLE, LINGERED, AWAY = "unavailable", "limited", "idle", "lingered", "away"
# A shell gives 128 more than the signal's number. These have the same number on Linux and macOS.
SIGNALLED = {128 + number: signal.Signals(number).name for number in (1, 2, 3, 4, 6, 8, 9, 11, 15, 24, 25)}


class Lines:
    """Whole lines out of pieces that are cut anywhere. An empty piece ends the last line."""

    def __init__(self) -> None:
        self._rest = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        self._rest += data
        if b"\n" in data:
            *lines, rest = bytes(self._rest).split(b"\n")
        elif self._rest and (not data or len(self._rest) > LONGEST_LINE):
            lines, rest = [bytes(self._rest)], b""
        else:
            return []
        self._rest = bytearray(rest)
        return lines


class Reader:
    """A rule's keys are the fields of `formats.playbook.Rule`."""

    def __init__(self, rules: Sequence[Mapping[str, Any]]) -> None:
        self._rules = rules
        self._reply_is_open = False
        self.has_rules = bool(rules)
        self.has_replies = any(rule["reply"] or rule["reply_part"] for rule in rules)
        self.answers = 0
        self.failing = ""  # the latest complaint, unless the model has answered since
        self.hopeless = False  # and waiting will not mend it
        self.complaints = 0
        self.reply = ""
        self.finished = False  # it has given its final answer, and done nothing since
        self.model = self.conversation = ""
        self.amounts = dict.fromkeys(_AMOUNTS, 0.0)
        self._totals: dict[tuple[str, str], float] = {}

    @property
    def working(self) -> bool:
        """The model has answered at least once."""
        return self.answers > 0

    @property
    def never_answered(self) -> bool:
        """It has complained, and rules that would have noticed an answer have seen none."""
        return bool(self.failing) and not self.working and any(rule["working"] for rule in self._rules)

    def read(self, line: bytes) -> list[str]:
        """Take in one line, and return what to show of it."""
        text = line.decode("utf-8", "replace").rstrip("\r\n")
        event = json_value(text) if self._rules and text.startswith("{") else None
        shown, finals = [] if event else [text], []
        for rule in self._rules:
            fields = _matching(rule["when"], event or {"line": text})
            if fields is not None and not (rule["unless"] and _matching(rule["unless"], fields) is not None):
                self._apply(rule, fields)
                finals.append(rule["final"])
                shown += [_fill(rule["show"] or rule["failure"] or rule["trouble"], fields)] if event else []
        self.finished = any(finals) if finals else self.finished
        return [each for each in shown if each.strip()]

    def _apply(self, rule: Mapping[str, Any], fields: dict[str, Any]) -> None:
        if rule["working"]:
            self.answers, self.failing, self.hopeless = self.answers + 1, "", False
        if rule["failure"] or (rule["trouble"] and not self.hopeless):
            self.failing = _fill(rule["failure"] or rule["trouble"], fields)
            self.hopeless = bool(rule["failure"])
            self.complaints += 1
        if rule["reply"]:
            self.reply = _fill(rule["reply"], fields, last=True).strip() or self.reply
        if rule["reply_part"]:
            self.reply = (self.reply if self._reply_is_open else "") + _fill(rule["reply_part"], fields)
        self._reply_is_open = bool(rule["reply_part"])
        self.model = _fill(rule["model"], fields) or self.model
        self.conversation = _fill(rule["conversation"], fields) or self.conversation
        for name in _AMOUNTS:
            amount = sum(_amount(value) for path in rule[name] for value in _at(fields, path))
            if name in rule["totals"]:
                counted = self._totals.get((self.conversation, name), 0)
                self._totals[self.conversation, name] = max(amount, counted)
                amount = max(amount - counted, 0)
            self.amounts[name] += amount


def _matching(when: Mapping[str, str], event: dict[str, Any]) -> dict[str, Any] | None:
    """The event's fields and the patterns' named groups, if every pattern matches the whole of its field."""
    fields = dict(event)
    for path, pattern in when.items():
        matches = (re.fullmatch(pattern, _matched(path, value), re.DOTALL) for value in _at(event, path))
        match = next(filter(None, matches), None)
        if not match:
            return None
        fields.update(match.groupdict())
    return fields


def _matched(path: str, value: Any) -> str:
    """Patterns can be slow on long text, so they see the start of a field, or the end of a summary."""
    return _text(value)[-_SUMMARY_MATCHED:] if path == "summary" else _text(value)[:_MATCHED]


def _at(event: dict[str, Any], path: str) -> list[Any]:
    """The values at a dotted path, which runs through every item of a list. `*` stands for any key."""
    found: list[Any] = [event]
    for key in path.split("."):
        tables = [each for each in found if isinstance(each, dict)]
        values = [list(each.values()) if key == "*" else each.get(key) for each in tables]
        found = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [value for value in found if value is not None]


def _text(value: Any) -> str:
    with contextlib.suppress(RecursionError):
        return value if isinstance(value, str) else json.dumps(value)
    return ""


def _fill(template: str, fields: dict[str, Any], last: bool = False) -> str:
    def value(match: re.Match[str]) -> str:
        texts = list(filter(None, map(_text, _at(fields, match[1]))))
        return " ".join(texts[-1:] if last else texts)

    return _FIELD.sub(value, template)


def _amount(value: Any) -> float:
    match = _AMOUNT.fullmatch(_text(value))
    amount = float(match[1].replace(",", "")) * _SCALES[match[2]] if match else 0
    return amount if amount < 1e12 else 0
