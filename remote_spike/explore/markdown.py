"""Other people's text in our Markdown files, where it must stay text and never pass for a status."""

from __future__ import annotations

import re

from remote_spike.portable.text import fenced, plain_output
from remote_spike.store import documents

MARK = f"<!-- remote-spike format {documents.FORMAT} -->"

_MARK = re.compile(r"<!-- remote-spike format (\d{1,9}) -->")
# What would open a tag, a link's target or an image.
_ACTIVE = re.compile(r"<(?=[A-Za-z/!?])|(?<=\])[(:]|(?<=!)\[")
_SPAN = re.compile(r"((?<!\S)`[^`|\n]+`(?!`))")
_ENTITY = re.compile(r"&#(60|40|58|91);")
_RULING = r"(?<![a-z])(?:status|verdict)[*_` ]{0,8}[:=\n][\W_]{0,40}"
_VERDICT = "confirmed|refuted|inconclusive"


def check_format(text: str, name: str) -> None:
    if mark := _MARK.search(text):
        documents.check_format({"format": int(mark[1])}, name)


def flat(text: str) -> str:
    return " ".join(plain_output(text).split())


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1].rsplit(" ", 1)[0].rstrip(" ,;:") + "…"


def escape(text: str) -> str:
    """An entity would show as written in a code span, so spans are spared if no backtick is in doubt."""
    parts = _SPAN.split(text)
    if any("`" in part for part in parts[::2]):
        parts = [text]
    parts[::2] = [_ACTIVE.sub(lambda match: f"&#{ord(match[0])};", part) for part in parts[::2]]
    return "".join(parts)


def unescape(text: str) -> str:
    return _ENTITY.sub(lambda match: chr(int(match[1])), text)


def inline(text: str) -> str:
    return escape(flat(text))


def without_verdicts(text: str) -> str:
    """Only the sealed analysis gives one. `status: failed` stays: it is common in claims and in metrics."""
    return re.sub(rf"(?i){_RULING}(?:{_VERDICT})\b", "(omitted)", plain_output(text))


def without_rulings(text: str) -> str:
    """An agent's prose, less also the lines that give it a status of any kind."""
    line = rf"(?im)^[ \t#>*_`-]{{0,12}}{_RULING}(?:{_VERDICT}|failed|pending)[*_`. ]{{0,8}}$\n?"
    return without_verdicts(re.sub(line, "", plain_output(text)))


def quote(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in escape(without_rulings(text)).strip().splitlines())


def fence(text: str) -> str:
    return fenced(without_verdicts(text).strip("\n"))


def field(text: str, label: str) -> re.Match[str] | None:
    """The first `Label: value` line or `## Label` section, however a person has dressed it up."""
    return re.search(
        rf"(?im)^\ufeff?(?:[ \t*_-]*(?:{label})[*_ ]*:[*_ \t]*|#+ *(?:{label}) *(?::[ \t]*|\r?\n\s*))"
        r"(?P<value>[^\s#][^\r\n]*)",
        text,
    )


def value(text: str, label: str) -> str:
    found = field(text, label)
    return flat(unescape(found["value"])) if found else ""


def section(text: str, title: str) -> str:
    """What stands under a heading, up to the next heading that is no deeper."""
    kept: list[str] = []
    depth, in_code = 0, False
    for line in text.lstrip("\ufeff").splitlines():
        in_code ^= line.lstrip().startswith(("```", "~~~"))
        heading = None if in_code else re.match(r"(#{1,6})\s+(.*)", line)
        if depth and heading and len(heading[1]) <= depth:
            break
        if depth:
            kept.append(line)
        elif heading and heading[2].strip(" #:").lower() == title.lower():
            depth = len(heading[1])
    return "\n".join(kept).strip()
