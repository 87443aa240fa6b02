"""Find the keys among a spike file's lines, and the lines that make up each value."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import takewhile

from remote_spike.formats.spike_keys import ALSO_PROSE, COMMANDS, LISTS, PATHS, REQUIRED, key_for, resembled
from remote_spike.formats.spike_text import Fault, Line

BULLET = re.compile(
    r"\s*(?:[-*+\u2013\u2014]\s+|[\u2022\u2023\u25aa\u25cf\u25e6\u00b7]\s*|\d{1,3}[.)]\s+)(?:\[[ xX]\]\s+)?"
)
_LABEL = re.compile(
    r"""(?P<lead>(?:[^\w/~;]|_){0,40}?(?:(?:\d{1,3}[.)]|\[[xX]\])(?:[^\w/]|_){0,8}?)?)
        (?P<label>[^\W\d_](?:[\w \\\u2010-\u2013-]{0,40}[^\W_])?(?:\ ?\([\w ]{1,20}\))?)
        (?P<close>[*_`"']{0,4})\s*(?:(?P<colon>[:=\uff1a])(?!//)(?P<value>.*)|\#*$)""",
    re.VERBOSE,
)
_RULE = re.compile(r"\s*(?:[-=*_+.] ?){3,}\s*")
_BLOCK_SCALAR = re.compile(r"([|>])[-+\d]{0,2}(?:\s+#.*)?")
_PATH_LIKE = re.compile(r"\S*[/.*]\S*[^\s.]|\w*[a-z]file")
_VARIABLE = re.compile(r"""\s*["'`]?(?:export )?[A-Za-z_]\w*=""")
_SAFE_TO_WIDEN = ("forbidden_paths", "exclude_paths")  # a stray word taken for a path lets nothing through
UNFINISHED = re.compile(r"(?:\\|&&|\|)\s*$")
CONTINUES = re.compile(r"\s*(?:--?\w|&&|\|)")


@dataclass
class Field:
    """A key as it was written. `style` is "|" for literal lines, ">" for folded ones, and otherwise ""."""

    key: str
    line: Line
    inline: str
    heading: int = 0  # its level, if the key was written as a heading
    body: list[Line] = field(default_factory=list)
    style: str = ""

    @property
    def parts(self) -> list[Line]:
        return [self.line._replace(text=self.inline)] * bool(self.inline) + self.body


@dataclass(frozen=True)
class _Label:
    word: str
    value: str
    colon: bool
    hashes: int
    bulleted: bool

    @property
    def key(self) -> str | None:
        key = key_for(self.word)
        if key == "format" and not re.match(r"\W*v?\d", self.value):
            return None  # "Format: one row a refund" is prose
        return key if self.colon or not (self.bulleted or key == "id") else None

    @property
    def commented_out(self) -> bool:
        return self.hashes == 1 and self.colon and self.word.islower()


def find_fields(lines: list[Line]) -> tuple[list[Field], list[Line]]:
    """The keys to read, and the lines that look like keys but are not read."""
    blocks: dict[int, list[Line]] = {}
    for line in lines:
        blocks.setdefault(line.block, []).append(line)
    held = {number: _required_in(block) for number, block in blocks.items()}
    whole = [number for number in blocks if len(held[number]) == len(REQUIRED)]
    if front := [number for number in whole if number and not blocks[number][0].fenced]:
        whole = front
    if len(whole) > 1:
        detail = "this block gives a claim and a falsify_cmd, and so does another part of the file."
        raise Fault(detail, "Keep one: a spike has one claim.", max(whole))

    opened = set(whole) or {number for number in blocks if held[number]}
    only = whole[0] if whole else 0
    readable = [
        line._replace(fenced=False) if line.block in opened else line
        for line in lines
        if not only or line.block == only
    ]
    fields, ignored = _scan(readable)
    ignored += [line for line in lines if only and line.block != only and _worth_listing(line)]
    return fields, ignored


def _required_in(block: list[Line]) -> set[str]:
    labels = filter(None, map(_label, block))
    keys = {label.key for label in labels if label.colon and label.hashes != 1}
    return {key for key in REQUIRED if key in keys or (key == "falsify_cmd" and "measure_cmd" in keys)}


def _label(line: Line) -> _Label | None:
    match = _LABEL.match(line.text.strip())
    if not match:
        return None
    lead, value = match["lead"], (match["value"] or "").strip()
    bullet = BULLET.match(lead)
    emphasis = re.search(r"[*_`]*$", lead)
    if emphasis and emphasis[0] and not match["close"]:  # **key:** value, or **key: value**
        closing = emphasis[0][::-1]
        value = value.removeprefix(closing) if value.startswith(closing) else value.removesuffix(closing)
    hashes = len(lead) - len(lead.lstrip("#"))
    if hashes and (line.indent > 1 or line.block or (BULLET.match(lead[hashes:]) and hashes == 1)):
        return None  # a comment
    return _Label(match["label"], value.strip(), bool(match["colon"]), hashes, bool(bullet))


def _worth_listing(line: Line) -> bool:
    label = _label(line)
    if not label or label.commented_out:
        return False
    if label.colon:
        return bool(label.key or _meant(label)) or not (
            line.fenced or label.hashes or label.word.count(" ") > 2
        )
    return label.key not in (None, "claim")


def _meant(label: _Label) -> str | None:
    """The key that an unknown label resembles."""
    if label.hashes == 1 and label.colon:
        return None
    if not label.colon and (label.bulleted or not (label.hashes or "_" in label.word)):
        return None
    if not label.colon and not label.hashes and " " in label.word:
        return None
    value = label.value
    sentence = value.count(" ") > 1 and " -" not in value and (value[0].isupper() or value.endswith("."))
    key = resembled(label.word, before_prose=sentence or bool(label.hashes))
    return None if key == "claim" and not label.colon else key  # a title such as "Hypotheses"


def _scan(lines: list[Line]) -> tuple[list[Field], list[Line]]:
    fields: list[Field] = []
    ignored: list[Line] = []
    at = 0
    while at < len(lines):
        line, at = lines[at], at + 1
        label = None if line.fenced else _label(line)
        if label and label.commented_out:
            continue
        # `# BUDGET: 30` is as likely switched off as it is a heading.
        if label and label.key and (label.key in REQUIRED or label.hashes != 1 or not label.colon):
            inline = re.sub(r"^#\s.*", "", label.value)
            found = Field(label.key, line, inline, label.hashes or (0 if label.colon else 2))
            at = _gather(found, lines, at)
            fields.append(found)
            continue
        if not line.fenced:
            _refuse_near_miss(line, label)
        if _worth_listing(line):
            ignored.append(line)
    return fields, ignored


def _refuse_near_miss(line: Line, label: _Label | None) -> None:
    if label and (key := _meant(label)):
        remedy = f"Did you mean {key}? If the line is only prose, reword it."
        raise Fault(f"{label.word!r} is not a key.", remedy, line.number)
    words = re.sub(r"[*`;]", " ", BULLET.sub("", line.text, 1)).split()
    if len(words) < 2 or words[-1].endswith(".") or (label and label.colon):
        return
    for count in (1, 2):
        name, rest = " ".join(words[:count]), [word for word in words[count:] if word != "-"]
        key = None if name.startswith(("#", "/", "~")) else key_for(name)
        if not key or not rest or key in ("id", "format", "claim") or (key in ALSO_PROSE and "_" not in name):
            continue
        valued = rest[0][0].isdigit() or _PATH_LIKE.fullmatch(rest[0])
        if valued or ("_" in name and (key in COMMANDS or len(rest) == 1)):
            raise Fault(f"there is no colon after {name}.", f"Write `{key}: …`.", line.number)


def _gather(found: Field, lines: list[Line], at: int) -> int:
    """Give `found` the lines from `at` on that belong to its value, and return where they end."""
    if scalar := _BLOCK_SCALAR.fullmatch(found.inline):
        inside = takewhile(lambda line: line.indent > found.line.indent or not line.text.strip(), lines[at:])
        found.inline, found.style, found.body = "", scalar[1], list(inside)
        return at + len(found.body)

    end, gap = at, False
    for index in range(at, len(lines)):
        line = lines[index]
        underline = index == at and found.heading and _RULE.fullmatch(line.text)
        if line.fenced:
            introduced = found.key in COMMANDS and found.heading and not found.inline
            if found.parts and not (introduced and found.body[-1].text.rstrip().endswith((":", "."))):
                break
            found.body = [other for other in lines[index:] if other.block == line.block]
            found.style = "|"
            return index + len(found.body)
        if not line.text.strip() or underline:
            gap = True
        elif _is_comment(found, lines, index, gap):
            continue
        elif _belongs(found, line, gap):
            found.body.append(line)
            end, gap = index + 1, False
        else:
            break
    return end


def _is_comment(found: Field, lines: list[Line], index: int, gap: bool) -> bool:
    """Whether a line is a comment within a value, rather than a heading that ends it."""
    line = lines[index]
    if not re.match(r"\s*#(?![#\d])", line.text):
        return False
    if line.indent or line.block:
        return True
    label, following = _label(line), lines[index + 1 : index + 2]
    if label and label.key:
        return False
    return not found.heading and (not gap or any(other.indent for other in following))


def _belongs(found: Field, line: Line, gap: bool) -> bool:
    last = found.body[-1].text if found.body else found.inline
    label = _label(line)
    if found.key == "test_env" and _VARIABLE.match(BULLET.sub("", line.text, 1)):
        return line.block == found.line.block  # even TIMEOUT=5, which resembles a key
    if label and (label.key or _meant(label)) and (label.colon or not line.indent):
        return False
    if found.key in COMMANDS and last and not gap and (UNFINISHED.search(last) or CONTINUES.match(line.text)):
        return True
    if _RULE.fullmatch(line.text) or re.match(r"#+(?!\d)", line.text) or line.block != found.line.block:
        return False
    deeper = line.indent > found.line.indent
    # `Note: …` starts something new, but `C:\src` and `CI=1 pytest` are values.
    prose = bool(label and label.colon and re.search(r"^[^=]*?[:\uff1a][*_]*(?:\s|$)", line.text))
    if not last:
        sentence = re.fullmatch(r"[A-Z][a-z]* [^`]*[a-z][.!?]", line.text.rstrip())
        if sentence and gap and not found.heading and found.key != "claim":
            return False  # the key was left empty, and prose follows
        return (
            deeper
            or not prose
            or (found.key in COMMANDS and bool(found.heading) and not (label and label.value))
        )
    if found.key in (*PATHS, *LISTS):
        return _is_another_path(found, line, gap, prose)
    if gap:
        return False
    if found.key == "claim" and not deeper:  # wrapped, as Markdown allows; a second bullet is a second claim
        if BULLET.match(line.text):
            return bool(found.body and BULLET.match(found.body[0].text))
        return (
            not prose
            and not last.rstrip("\"'*`\u201d ").endswith((".", "!", "?"))
            and not (found.heading and found.inline)
        )
    return deeper or bool(found.body and not prose and line.indent >= found.body[0].indent)


def _is_another_path(found: Field, line: Line, gap: bool, prose: bool) -> bool:
    first, last = found.parts[0].text.strip(), found.parts[-1].text
    if first.startswith("[") and "]" not in last:
        return True
    if line.indent > found.line.indent:
        return not prose or bool(BULLET.match(line.text))
    if prose:
        return False
    if bullet := BULLET.match(line.text):
        same_list = bool(found.body) and found.body[-1].indent == line.indent
        sibling = bool(BULLET.match(found.line.text)) and not same_list
        item = line.text[bullet.end() :].strip()
        if _PATH_LIKE.fullmatch(item):
            return True
        if found.key in _SAFE_TO_WIDEN and not sibling and re.fullmatch(r"`[^`]+`|[\w-]+/?", item):
            return True
        # After a blank line, a bullet of several words starts a list of notes.
        return same_list and " " not in item if gap else not sibling
    return not gap and (
        last.rstrip().endswith(",") or " " not in line.text.strip() or line.text.lstrip()[0] == "`"
    )
