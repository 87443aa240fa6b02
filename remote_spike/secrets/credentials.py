"""What a key, a token or a password looks like: in a file's text, and in a command."""

from __future__ import annotations

import base64
import contextlib
import re
from collections.abc import Callable, Iterable, Iterator

MASK = "[secret]"
SHORTEST = 8  # a shorter value turns up in other text by chance, so it is masked only where it was typed

_KEY_HEADER = r"-{4,5} ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
# A header is only a mention unless it opens the file, or key material follows it.
_KEY = re.compile(
    rf"""\A\W{{0,8}}{_KEY_HEADER}"""
    rf"""|{_KEY_HEADER}(?:[\s"'`+,]|\\[rn]|[\w-]+: [^\n\\]{{0,80}}(?:\n|\\n)){{1,80}}+[A-Za-z0-9+/]{{40}}"""
    rf'|"private_key": *"{_KEY_HEADER}\\n\w'
    r"|\APuTTY-User-Key-File-|AGE-SECRET-KEY-1[A-Z0-9]{58}"
    r"|(?i:aws_secret_access_key)\W{1,6}(?![\w/+]{0,40}EXAMPLE)[\w/+]{40}|client-key-data: *[\w+/]{40}"
)
_KEY_CLUES = ("PRIVATE KEY", "PuTTY-", "SECRET", "aws_secret", "client-key")
_KEY_MATERIAL = re.compile(r"(?:(?<=\\n)|(?<![A-Za-z0-9+/\\]))[A-Za-z0-9+/]{20,}={0,2}")
# Tokens whose issuer marks them, so that they can be told under any name.
_ISSUED = re.compile(
    r"(?<![\w-])(?:gh[pousr]_|github_pat_|glpat-|sk-(?=ant-|proj-|or-|[A-Za-z0-9]{32})|[sr]k_live_|xox[abeprs]-"
    r"|npm_(?=[A-Za-z0-9]{30})|pypi-(?=Ag)|hf_(?=[A-Za-z0-9]{30})|AIza|ya29\.|SG\.(?=[\w-]{20})|dop_v1_|gsk_"
    r"|xai-(?=[A-Za-z0-9]{30})|hvs\.)[\w.-]{16,}|https://hooks\.slack\.com/services/T\w+/B\w+/\w{20,}"
)
_URL_PASSWORD = re.compile(
    r"""://(?P<user>[^\s/:@"']{0,200}):(?P<value>[^\s/@"']{1,400})@(?P<host>[\w.\[-]*)"""
)
_URL_TOKEN = re.compile(r"https?://(?P<value>[\w-]{20,400})@")
_SECRET_WORD = (
    r"(?:token|secret|passw(?:or)?d|passphrase|_auth|authident|(?:api|access|secret|auth|private)[_-]?key)"
)
_SETTING = re.compile(
    rf"""(?:{_SECRET_WORD}|[_-](?:pat|pass|pwd)|(?-i:[A-Z]_KEY))"""
    r"""(?:["']?[ \t]*[=:](?:[ \t]*(?:\[|\r?\n[ \t]*- )?["']?)|>|[ \t]+"|" value="|", ?")"""
    r"""(?:[a-z]{3,12}=)?(?P<value>[^\s"'<>,;]{1,4000})(?=[ \t]*(?:["'<,;#\]}\r\n]|$))"""
    r"""|\b(?:bearer|authorization\W{1,5}(?:basic|token))[ \t]+(?P<sent>[\w.~+/=-]{8,4000})""",
    re.IGNORECASE,
)
_CLUES = ("token", "secret", "pass", "auth", "key", "_pat", "-pat", "pwd", "bearer")
# What stands in for a value, or says where it is.
_NO_VALUE = re.compile(
    r"[$%{<\[(*!~^=:@&|]|.*[{}()]|\.{0,2}/[\w.-]+/|\w+://|(?:npm|env|file|workspace|keyring|vault):|ENC\[|v?\d+\.\d|.*(.)\1{7}"
    r"|(?:.*[\W_])?(?:your|example|sample|change_?me|placeholder|redacted|replace|insert|todo|x{4})(?![a-z\d])"
    r"|(?:true|false|null|none|(?-i:[A-Z]+(?:_[A-Z]+)+)|[\w/.-]+\.(?:json|txt|pem|key|ya?ml|py|js|md))$|.*EXAMPLE",
    re.IGNORECASE,
)
_FOR_TESTS = re.compile(
    r"(?i)(?:^|[\W_])(?:test(?:ing)?|dummy|fake|dev|local|insecure|not|mock|demo|ci)(?![a-z])"
)
_USUAL_PASSWORDS = re.compile(
    r"(?i)(?:my|test|db)?[_-]?(?:p|pw|pwd|pass|passwd|password|secret|token|test|root|admin|guest|postgres|mysql"
    r"|user|foo|bar|x|x-oauth-basic)[_-]?(?:1|123)?"
)
_WORD = r"""(?P<value>"[^"]*"|'[^']*'|[^\s"';&|]+)"""
_IN_COMMAND = (
    re.compile(
        r"(?i)(?<![\w-])[\w-]{0,60}?(?:key|token|secret|passw(?:or)?d|credentials?|(?<![a-z])(?:pat|pass|pwd|auth))"
        rf"(?:_\w{{1,20}})?={_WORD}"
    ),
    re.compile(
        rf"(?i)(?:-(?:key|token|password|secret|pat)|\bbearer|(?:api-key|token):"
        rf"|authorization: (?:basic|token))\s+{_WORD}"
    ),
    re.compile(
        r"""=["']?(?P<value>(?=[\w-]{0,99}\d)(?=[\w-]{0,99}[A-Z])(?=[\w-]{0,99}[a-z])"""
        r"""(?=[\w-]{0,99}[^\W_]{20})[\w-]+)"""
    ),
    re.compile(r"""(?:-u|--user)\s+["']?[\w.@-]+:(?P<value>[^\s"']+)"""),
    _URL_PASSWORD,
    _URL_TOKEN,
    re.compile(f"(?P<value>{_ISSUED.pattern})"),
)
_RANDOM = re.compile(r"(?=[A-Za-z]*\d+[A-Za-z]+\d)[A-Za-z\d]{16}")
_ENCODED = re.compile(
    r"""(?<![\w+/.-])(?P<name>(?:[\w.-]{1,80}["']? ?[:=] ?["']?)?)"""
    r"""(?P<value>(?:[A-Za-z\d+/]{4}){3,}+(?:[A-Za-z\d+/]{2,3}={1,2})?)(?![\w+/=.:-])"""
)
_ASSIGNMENT = re.compile(r"""\s*(?:export\s+)?["']?[\w./:@-]+?["']?\s*(?:=|:\s|:(?=["']))\s*(.*)""")


def holds_key(text: str) -> bool:
    return any(clue in text for clue in _KEY_CLUES) and bool(_KEY.search(text))


def key_material(text: str) -> Iterator[str]:
    """The encoded lines of each private key in the text."""
    for key in _KEY.finditer(text) if holds_key(text) else ():
        block = text[key.start() : key.start() + 2**14].partition("-END ")[0]
        yield from _KEY_MATERIAL.findall(block if "BEGIN" in key[0] else key[0])


def issued_tokens(text: str) -> Iterator[str]:
    return (token for token in _ISSUED.findall(text) if not _NO_VALUE.match(token))


def in_settings(text: str, *, personal: bool) -> Iterator[str]:
    """Tokens and passwords. A project's shared settings also hold values for tests, and labels such as
    `"password": "Passwort"`, so unless the file is `personal` a value must look random as well.
    """
    yield from issued_tokens(text)
    for url in _URL_PASSWORD.finditer(text) if "@" in text else ():
        value = url["value"]
        is_local = url["host"] in ("localhost", "127.0.0.1", "[") and (
            value.isalpha() or _FOR_TESTS.search(value)
        )
        if not (
            _NO_VALUE.match(value) or _USUAL_PASSWORDS.fullmatch(value) or value == url["user"] or is_local
        ):
            yield value
    yield from (
        url["value"]
        for url in _URL_TOKEN.finditer(text)
        if re.search(r"\d", url["value"]) and not _NO_VALUE.match(url["value"])
    )
    lowered = text.lower()
    for setting in _SETTING.finditer(text) if any(clue in lowered for clue in _CLUES) else ():
        value = setting["value"] or setting["sent"]
        if len(value) < SHORTEST or _NO_VALUE.match(value) or _USUAL_PASSWORDS.fullmatch(value):
            continue
        is_random = re.search(r"[A-Za-z]\W?\d|\d\W?[A-Za-z]|(?:[a-z][A-Z]+){5}", value)
        if (is_random and not _FOR_TESTS.search(value)) or (
            personal and not re.fullmatch(r"[a-z]{1,12}", value)
        ):
            yield value


def in_source(text: str) -> Iterator[str]:
    """Keys and tokens in code or prose, where `token = oauth2_token` and `X_KEY = "user_v2"` are none."""
    yield from key_material(text)
    issued = set(issued_tokens(text))
    for value in in_settings(text, personal=False):
        is_literal = re.search(rf"""["'`= ]{re.escape(value)}["'`\n]""", text) and _RANDOM.search(value)
        if value in issued or is_literal or f":{value}@" in text:
            yield value


def in_base64(text: str, find: Callable[[str], Iterable[str]]) -> Iterator[str]:
    """The encoded values that hold a private key, or what `find` finds beside their names once decoded."""
    for match in _ENCODED.finditer(text):
        with contextlib.suppress(ValueError):  # a digest, or a long word
            plain = base64.b64decode(match["value"]).decode()
            if "".join(plain.split()).isprintable() and (
                holds_key(plain) or any(find(plain)) or any(find(match["name"] + plain.strip() + "\n"))
            ):
                yield match["value"]


def in_secret_file(text: str) -> Iterator[str]:
    """Every value in a file that is a secret as a whole."""
    for line in text.splitlines():
        setting = _ASSIGNMENT.fullmatch(line[:5000])
        quoted = re.findall(r'[:=]\s*"([^"]+)"', line)
        for value in (setting[1] if setting and setting[1].strip("=") else line, *quoted):
            if len(value := value.strip(" \t\"',")) >= SHORTEST:
                yield value
    yield from (
        value for value in (*key_material(text), *in_settings(text, personal=True)) if len(value) >= SHORTEST
    )


def in_command(command: str) -> Iterator[str]:
    """What was typed into a shell command as a key, and is long enough to be looked for elsewhere."""
    values = (match["value"].strip("\"'") for pattern in _IN_COMMAND for match in pattern.finditer(command))
    return (value for value in values if len(value) >= SHORTEST and not value.startswith("$"))


def in_prose(text: str) -> Iterator[str]:
    """Keys in a user's own words. `key=str.lower` and `bearer authentication` are none."""
    yield from key_material(text)
    yield from in_settings(text, personal=False)
    for value in in_command(text):
        is_variable = re.search(rf"""[A-Z]=["']?{re.escape(value)}""", text)
        if MASK not in value and (is_variable or re.search(r"\d", value)) and not _NO_VALUE.match(value):
            yield value


def masked_command(command: str) -> str:
    def mask(match: re.Match[str]) -> str:
        start, end = (at - match.start() for at in match.span("value"))
        return (
            match[0]
            if match["value"].lstrip('"').startswith("$")
            else match[0][:start] + MASK + match[0][end:]
        )

    for pattern in _IN_COMMAND:
        command = pattern.sub(mask, command)
    return command
