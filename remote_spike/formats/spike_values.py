"""Sentences, commands, durations and counts, as people write them."""

from __future__ import annotations

import re
import textwrap
import unicodedata

from remote_spike.formats.spike_goal import parse_goal
from remote_spike.formats.spike_layout import BULLET, CONTINUES, UNFINISHED, Field
from remote_spike.formats.spike_text import Fault
from remote_spike.model.errors import SpikeError
from remote_spike.model.measured import Goal

_CODE_SPAN = re.compile(r"(`+)(?!`)(.+?)(?<!`)\1(?!`)")
_QUOTED = re.compile(
    r""""((?:[^"\\]|\\.)*)"|'((?:[^']|'')*)'|[\u201c\u201e]([^\u201c\u201d]*)[\u201c\u201d]|\u2018([^\u2018]*)\u2019"""
)
_SHELL_PIECE = re.compile(r"""\\.|"(?:[^"\\]|\\.)*"|'[^']*'|(?P<comment>\s+#.*)|(?P<bare>[^\\"'\s]+)""")
_STRAIGHT = str.maketrans("\u201c\u201d\u201e\u2018\u2019", '"""\'\'')
_NOTHING = re.compile(r"(?i)\(?(?:none|null|n/a|~|-|\u2014|\[\s*\]|\"\"|'')?\)?")
_AMOUNT = re.compile(r"(\d+(?:\.\d+|,\d{1,2})?|\.\d+)[ -]?([a-z]*)\.?(?:,? and |, | )?")
_UNITS = {
    name: seconds
    for seconds, names in (
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
    )
    for name in names.split()
}
_LONGEST = 365 * 86400


def is_empty(field: Field) -> bool:
    text = " ".join(part.text for part in field.parts)
    return bool(_NOTHING.fullmatch(without_comment(text).strip())) and not opts_out(field)


def opts_out(field: Field) -> bool:
    """`regression_cmd: none` is a choice, where any other key's `none` only leaves it unset."""
    text = without_comment(" ".join(part.text for part in field.parts))
    return field.key == "regression_cmd" and text.strip("`'\"()*.- ").lower() in ("none", "off")


def without_comment(text: str) -> str:
    return re.sub(r"\s#(?:\s.*|[^\W\d].*)?$", "", text).strip()


def unquote(text: str) -> str | None:
    """What is inside, if the whole text is one quotation or one code span."""
    if (span := _CODE_SPAN.match(text)) and span.end() == len(text):
        return span[2].strip()
    if not (quoted := _QUOTED.fullmatch(text)):
        return None
    if quoted[1] is not None:
        return re.sub(r'\\(["\\])', r"\1", quoted[1])
    return quoted[2].replace("''", "'") if quoted[2] is not None else quoted[3] or quoted[4] or ""


def _texts(field: Field, remedy: str) -> list[str]:
    """The value's lines. It may be written as a list, but only of one item."""
    texts = [part.text.strip() for part in field.parts if part.text.strip()]
    items = [text for text in texts[bool(field.inline) :] if BULLET.match(text)]
    if field.style or not items:
        return texts
    if len(items) > 1 or not BULLET.match(texts[0]):
        raise Fault(f"{field.key} takes one value, but a list follows.", remedy, field.line.number)
    return [BULLET.sub("", texts[0], 1), *texts[1:]]


def sentence(field: Field) -> str:
    texts = _texts(field, "Write one sentence: a spike has one claim.")
    # `#42` and `issue # 42` are part of the sentence; a comment is set off by two spaces.
    text = " ".join(texts if field.style else (re.sub(r"\s\s#\s.*", "", text).strip() for text in texts))
    inner = None if field.style else unquote(text)
    return text if inner is None else inner.strip()


def word(field: Field) -> str:
    text = " ".join(map(without_comment, _texts(field, "Give just one.")))
    return (unquote(text) or text).strip("* ")


def command(field: Field) -> str:
    if field.style == "|":
        return _script([line.text for line in field.body])
    texts = _texts(field, "Join the commands with &&.")
    text = texts[0]
    for following in texts[1:]:
        if text.endswith("\\"):
            text = text[:-1].rstrip() + " " + following
        elif field.inline or field.style or UNFINISHED.search(text) or CONTINUES.match(following):
            text = _as_typed(text) + " " + following
        else:
            remedy = f"Join commands with &&, or write `{field.key}: |` above a script."
            raise Fault(
                f"{field.key} has several lines, which may be one command or more.", remedy, field.line.number
            )
    for candidate in (
        text,
        _as_typed(text),
        re.sub(r"(?<=`)(?:\.|\s+(?:\(|#|[-\u2013\u2014]\s).*)$", "", text),
    ):
        if (inner := unquote(candidate)) is not None:
            return inner.strip().removeprefix("$ ") if candidate[0] in "`\"'" else _as_typed(inner)
    if re.match(r"`|[A-Z][a-z]+:? [^'\"]*`", text):
        remedy = "Give the command alone; for the shell's backticks, write $(…)."
        raise Fault(f"{field.key} mixes `code` with other words.", remedy, field.line.number)
    return _as_typed(text).removeprefix("$ ")


def _script(lines: list[str]) -> str:
    text = textwrap.dedent("\n".join(lines)).strip()
    if text.startswith("$ "):  # pasted from a terminal, perhaps with its output
        return "\n".join(re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)", text))
    return text


def _as_typed(text: str) -> str:
    """A command without its comment, and with the quotes and dashes that a word processor replaced."""

    def restore(piece: re.Match[str]) -> str:
        if not piece["bare"]:
            return piece[0]
        bare = re.sub(r"^[\u2013\u2014\u2212](?=\w\b(?!-))", "-", piece[0].translate(_STRAIGHT))
        return re.sub(r"^[\u2013\u2014]", "--", bare)

    text = _SHELL_PIECE.sub(restore, text)
    return _SHELL_PIECE.sub(lambda piece: "" if piece["comment"] else piece[0], text).strip()


def count(field: Field) -> int:
    text = word(field)
    match = re.fullmatch(r"(\d{1,6})(?:\.0)?(?: ?(?:x|times?|hunks?))?\.?", text)
    if not match or int(match[1]) < 1:
        raise Fault(f"{field.key} is {text!r}.", "Give a whole number, 1 or more.", field.line.number)
    return int(match[1])


def goal(field: Field) -> Goal:
    try:
        return parse_goal(word(field))
    except SpikeError as error:
        raise Fault(error.detail, error.remedy, field.line.number) from error


def seconds(field: Field) -> float:
    try:
        return parse_duration(word(field))
    except SpikeError as error:
        name = "max_minutes (the budget)" if field.key == "max_minutes" else field.key
        raise Fault(f"{name}: {error.detail}", error.remedy, field.line.number) from error


def parse_duration(text: str) -> float:
    """Seconds, as an int when whole, from `90`, `90 minutes`, `1h30m` or `45s`. A bare number is minutes."""
    rest = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    rest = re.sub(r" \([^\d()]*\)$", lambda note: note[0] if re.search("hour|sec|day", note[0]) else "", rest)
    total, previous = 0.0, None
    while amount := _AMOUNT.match(rest):
        unit = _UNITS.get(amount[2]) if amount[2] else 60 if previous in (None, 3600) else None
        if not unit or (previous and unit >= previous):
            break
        total += float(amount[1].replace(",", ".")) * unit
        rest, previous = rest[amount.end() :], unit if amount[2] else 1
    remedy = "Write it like 90, 90 minutes, 1h30m or 45s."
    if rest or previous is None:
        problem = (
            "could mean hours or minutes"
            if re.fullmatch(r"\s*\d+:\d+\s*", text)
            else "is not a length of time"
        )
        raise SpikeError("bad_duration", f"{text!r} {problem}.", remedy)
    total = round(total, 3)
    if not 0 < total <= _LONGEST:
        raise SpikeError("bad_duration", f"{text!r} must be more than zero and at most a year.", remedy)
    return int(total) if total.is_integer() else total
