"""Lists of paths, as people write them. A path that is misread would match nothing, so doubt is refused."""

from __future__ import annotations

import re

from remote_spike.formats.spike_layout import BULLET, Field
from remote_spike.formats.spike_text import Fault
from remote_spike.formats.spike_values import unquote
from remote_spike.model.errors import SpikeError
from remote_spike.model.patterns import Patterns

_ITEM = re.compile(
    r"""\s*(?:and\s+)?(?:
        (?P<quoted>`[^`]+`|"[^"]+"|'[^']+'|[\u201c\u2018][^\u201d\u2019]+[\u201d\u2019])(?:\.$)?
      | \[(?P<link>[^\]]+)\]\([^)]*\)(?![^\s,])
      | (?P<bare>(?:\{[^{}]*\}|[^,;\uff0c\u3001])+?)
        (?=$|[,;\uff0c\u3001]|\s+(?:\#|[-\u2013\u2014]\s|\(.*\)$)|:\s)
    )\s*[,;\uff0c\u3001]?""",
    re.VERBOSE,
)
_REMARK = re.compile(r"\s*(?:#|[-\u2013\u2014:]\s|\([^/]*\)\.?$|$)")
_COMPLETE = re.compile(r".*(?:\.\w{1,12}|[/*])")
_ABSOLUTE = re.compile(
    r"~(?:/|$)|[A-Za-z]:/|//|\$\{?(?:HOME|PWD)|/(?:home|Users|root|etc|tmp|var|usr|opt|mnt)/"
)
_MOST_ALTERNATIVES = 256


def paths(field: Field) -> tuple[str, ...]:
    lines = [(part.number, part.text.strip()) for part in field.parts if part.text.strip()]
    closing = re.search(r"\],?(?:\s+#.*)?$", lines[-1][1])
    if lines[0][1].startswith("[") and closing:
        lines[-1] = (lines[-1][0], lines[-1][1][: closing.start()])
        lines[0] = (lines[0][0], lines[0][1][1:])
    found = []
    for number, text in lines:
        try:
            found += [_checked(path, field.key) for path in _items(text)]
        except SpikeError as error:
            raise Fault(f"{field.key}: {error.detail}", error.remedy, number) from error
    return tuple(found)


def _items(text: str) -> list[str]:
    text = BULLET.sub("", text, 1) if BULLET.match(text) else re.sub(r"^-(?=\w|$)", "", text)
    found: list[str] = []
    while not (_REMARK.match(text) if found else not text or text.startswith("#")):
        item = _ITEM.match(text)
        if not item:
            raise Fault(f"cannot read {text!r}.", "Put each path on a line of its own, after `- `.")
        if item["bare"]:
            found += _bare(item["bare"].strip())
        elif item["link"]:
            found.append(item["link"].strip("`"))
        else:
            found.append(item["quoted"][1:-1] if item["quoted"][0] == '"' else unquote(item["quoted"]) or "")
        text = text[item.end() :]
    return [path for pattern in found for path in _alternatives(pattern)]


def _bare(text: str) -> list[str]:
    text = re.sub(r"^\*\*(\w[^*]*\w)\*\*$", r"\1", text)  # bold
    if re.search(r"^[\"'`\u201c]|[\"'`\u201d]$", text) or text.count("[") != text.count("]"):
        raise Fault(f"{text} has an unmatched quote or bracket.", "Close it, or quote the whole path.")
    words = [word for word in re.sub(r"(?<=\w)\.$", "", text).split() if word != "and"]
    complete = [bool(_COMPLETE.fullmatch(word)) for word in words]
    if len(words) == 1 or (words and all(complete)):
        return words
    if words and complete[-1] and not any(complete[:-1]) and (len(words) < 4 or "/" in words[0]):
        return [text]  # docs/release notes.md
    raise Fault(
        f"{text!r} may be one path, several, or prose.",
        "Separate paths with commas; quote one that holds spaces.",
    )


def _alternatives(pattern: str) -> list[str]:
    """`*.{js,ts}` as two patterns, since gitignore rules have no braces."""
    done, waiting = [], [pattern]
    while waiting:
        text = waiting.pop()
        if braces := re.search(r"\{([^{}]*,[^{}]*)\}", text):
            choices = reversed(braces[1].split(","))
            waiting += [text[: braces.start()] + choice.strip() + text[braces.end() :] for choice in choices]
        else:
            done.append(text)
        if len(done) > _MOST_ALTERNATIVES:
            raise Fault(f"{pattern} has too many alternatives.", "Use a wildcard.")
    return done


def _checked(written: str, key: str) -> str:
    negation, text = ("!", written[1:]) if written.startswith("!") else ("", written)
    # Beside forward slashes, a backslash before these is Markdown's escape; elsewhere it is Windows's slash.
    text = re.sub(r"\\([_*])" if "/" in text else r"^\\([_*])", r"\1", text)
    text = re.sub(r"\\+(?![\[\]])" if "/" in text else r"\\+", "/", text)
    wildcard = bool(re.search(r"[*?]", text))
    parts = [part for part in text.split("/") if part not in ("", ".")]
    if ".." in parts or _ABSOLUTE.match(text) or (text.startswith("/") and not wildcard):
        remedy = "Give a path relative to it, with no leading / and no `..`."
        raise Fault(f"{written} is not inside the spike directory.", remedy)
    if not text.strip() or (key == "evidence_path" and (wildcard or text.endswith("/") or not parts)):
        raise Fault(f"{written!r} does not name a file.", "Give a path such as evidence/result.json.")
    if key == "evidence_path" and ".git" in map(str.lower, parts):
        raise Fault(f"{written} is inside .git.", "Give a path such as evidence/result.json.")
    anchor = "/" if wildcard and len(parts) == 1 and text.startswith(("/", "./")) else ""
    path = negation + (anchor + "/".join(parts) + "/" * text.endswith("/") if parts else ".")
    Patterns([path])  # refuses a malformed wildcard while we still know its line
    return path
