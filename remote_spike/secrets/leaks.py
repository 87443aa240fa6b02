"""Which files are secrets, by name or by content, and where a patch adds one."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from remote_spike.ecosystems.registry import NAMES
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SealDamaged
from remote_spike.model.limits import KB, MB
from remote_spike.model.seal import Seal
from remote_spike.model.verdict import Finding
from remote_spike.portable.changes import FileDiff, Read
from remote_spike.portable.paths import basename, extension
from remote_spike.portable.text import one_line, words
from remote_spike.secrets import credentials

_SECRET_NAME = re.compile(
    r"""(?: \.env(?:[._~-].*)? | .+\.env | \.envrc | \.flaskenv | \.dev\.vars
      | id_(?:rsa|dsa|ecdsa|ed25519)(?:[._~-].*)? | ssh_host_\w+_key
      | [._]netrc | \.pgpass | \.htpasswd | \.git-credentials | \.vault[-_](?:token|pass\w*)
      | \.s3cfg | \.boto
      | \.dockercfg | (?:.+\.)?kubeconfig | \.secrets? | \.?secrets\.(?:json|ya?ml|toml|ini)
      | \.?credentials(?:\.(?:json|toml|ya?ml|ini|csv|db|tfrc\.json))?
      | (?:client_secret.*|application_default_credentials|service[-_]?account(?:[-_]?key)?)\.json
      | .+\.(?:p12|pfx|jks|keystore|kdbx|ppk|keytab|tfstate|tfstate\.backup) )""",
    re.VERBOSE | re.DOTALL,
)
_SECRET_PLACE = re.compile(
    r"(?:^|/)\.(?:ssh/(?!known_hosts|authorized_keys|config$)|gnupg/|aws/(?:sso|cli)/|azure/.*token"
    r"|config/gcloud/|config/gh/hosts\.yml$|kube/config$|docker/config\.json$|git-crypt/keys/.*(?<!\.gpg)$)"
)
_HARMLESS_NAME = re.compile(
    r"(?:^|[._-])(?:example|sample|template|tmpl|tpl|dist|schema)(?:$|[._-])|\.defaults?$"
)
# These are made to hold a login, so any value at all counts as one.
_LOGIN_FILE = re.compile(
    r"""(?:^|/)(?: \.npmrc | \.yarnrc(?:\.yml)? | \.pypirc | pip\.(?:conf|ini) | auth\.(?:json|toml)
      | \.my\.cnf | \.terraformrc | [^/]+\.tfvars | bunfig\.toml | gradle\.properties | nuget\.config
      | \.m2/settings\.xml | \.aws/config | token\.json )$""",
    re.VERBOSE,
)
_LOGIN = re.compile(
    r"(?:token|_auth|authident|password|secret|secret_(?:access_)?key|api_?key)"
    r"""["']?(?:[ \t]*[=:][ \t]*["']?|[ \t]+")[^\s"'$<{=:]"""
    r"""|<password>[^$<]|password" value="[^%"]|://[^\s/:@]+:[^\s/@$]+@""",
    re.IGNORECASE,
)
_PUBLIC = re.compile(r"BEGIN [A-Z0-9 ]*(?:CERTIFICATE|PUBLIC KEY|PARAMETERS|CRL)|\A(?:ssh|ecdsa)-")
_KEY_SUFFIXES = words("pem key p8 pk8")
_SETTINGS = words(
    "json jsonc json5 toml yaml yml ini cfg conf config cnf properties xml plist hcl tf rc lock "
    "settings xcconfig http local"
)
_SETTINGS_NAME = re.compile(r"[^.]*|.*(?:requirements|constraints).*\.(?:txt|in)|dockerfile.*")
_PERSONAL = re.compile(
    r"(?:^|/)\.(?!github/|gitlab|circleci/|travis|devcontainer/|pre-commit)"
    r"|[._-](?:local|creds?|credentials|secrets?)\b"
)
_SAMPLES = re.compile(r"(?:^|/)(?:examples?|samples?|docs?|locales?|i18n|translations|benchmarks?|specs?)/")
_NEVER_SECRETS = words(
    "py pyi pyc js mjs cjs jsx ts tsx go rs c h cc cpp hpp java kt scala swift cs rb php ex exs lua dart vue "
    "svelte css scss html pub png jpg jpeg gif svg ico webp woff woff2 ttf o so class"
)
_FIRST_VALUES = 20  # of one file; each costs a search of the rest of the project
_MOST_MASKED = 1000  # a file with more values than this is a secret as a whole
_WINDOW, _OVERLAP = MB, 32 * KB
_USUAL_BYTES = 64 * KB  # a larger file is data, unless its name says otherwise
_BYTECODE = re.compile(r"(?:__pycache__/([^/]+?)(?:\.(?:cpython|pypy)[^/]*)?|([^/]+))\.py[co]$")
_COPY = re.compile(
    r"""(?: \.(?P<swap>.+)\.(?:sw[a-p]|un~) | \#(?P<auto>.+)\# | (?:\.\#|Copy\ of\ )(?P<led>.+)
      | (?P<kept>.+?)(?: \.?~[\d~]* | [._-](?:bak|bkp|backup|orig|old|save|tmp|copy|prev)(?:[._-]?\d[\d._-]*)?
                       | \.\d[\d._T-]* )
      | (?P<stem>.+?)(?: \ (?:-\ )?[Cc]opy(?:\ \(?\d+\)?)? | \ \(\d+\)
                       | [._-](?:bak|backup|orig|old|copy) )(?P<end>\.\w+)?
    )""",
    re.VERBOSE,
)


class Leak(NamedTuple):
    """A secret in a patch. A `whole` one is the file itself; otherwise only the `values` are secret."""

    path: str
    line: int
    values: tuple[str, ...]
    whole: bool

    @property
    def warning(self) -> Finding:
        what = "is a file of secrets" if self.whole else "holds a key, a token or a password"
        return Finding("secret_in_patch", one_line(f"{self.path}:{self.line}: {what}"), self.path, self.line)


def originals(path: str) -> list[str]:
    """What `path` is a copy of, going by its name: `#.env#`, `.npmrc.bak~`, `auth copy.json`, bytecode."""
    found = [_BYTECODE.sub(r"\1\2.py", path)] if path.endswith((".pyc", ".pyo")) else []
    folder, slash, name = path.rpartition("/")
    while (copy := _COPY.fullmatch(name)) and len(found) < 4:
        name = "".join(filter(None, copy.groups()))
        found.append(folder + slash + name)
    return found


def could_be_secret(path: str) -> bool:
    return extension(path) not in _NEVER_SECRETS


def holds_token(path: str, text: str) -> bool:
    """For a file of any kind that git does not track, and that nobody has therefore agreed to share."""
    name = basename(path).lower()
    is_sample = NAMES.serves_tests(path) or _SAMPLES.search(path) or _HARMLESS_NAME.search(name)
    return any(credentials.issued_tokens(text) if is_sample else credentials.in_source(text))


def is_secret(path: str, size: int, read: Callable[[], bytes], *, committed: bool = False) -> bool:
    """`read` gives the start of the file. A copy is judged under its original's name too."""
    return any(
        _is_secret(name, size, read, committed) for name in (path, *originals(path)) if could_be_secret(name)
    )


def _is_secret(path: str, size: int, read: Callable[[], bytes], committed: bool) -> bool:
    is_large = size >= _USUAL_BYTES and not (_is_settings(path) and _PERSONAL.search(path) and size < MB)
    text = "" if is_large and extension(path) not in _KEY_SUFFIXES else read().decode("utf-8", "replace")
    if _is_secret_throughout(path, text) or (_LOGIN_FILE.search(path[-100:].lower()) and _LOGIN.search(text)):
        return True
    return credentials.holds_key(text) or (_is_settings(path) and any(_tokens(path, text, committed)))


def _is_secret_throughout(path: str, text: str) -> bool:
    name = basename(path).lower()
    if (_SECRET_NAME.fullmatch(name) or _SECRET_PLACE.search(path)) and not _HARMLESS_NAME.search(name):
        return not (name == "credentials" and text.startswith("#!"))
    if extension(name) in _KEY_SUFFIXES:
        return "PRIVATE KEY" in text or not (_PUBLIC.search(text) or _HARMLESS_NAME.search(name))
    return False


def _is_settings(path: str) -> bool:
    name = basename(path).lower()
    return name.startswith(".") or extension(name) in _SETTINGS or bool(_SETTINGS_NAME.fullmatch(name))


def _tokens(path: str, text: str, committed: bool) -> Iterator[str]:
    """Files of settings also keep them in base64, as a Kubernetes secret does."""
    yield from _plain_tokens(path, text, committed)
    if _is_settings(path):
        yield from credentials.in_base64(text, lambda plain: _plain_tokens(path, plain, committed))


def _plain_tokens(path: str, text: str, committed: bool) -> Iterator[str]:
    """Test data and examples are full of made-up tokens, and tests fail without them."""
    if NAMES.is_fixture(path) or NAMES.test_folder(path):
        return iter(()) if committed else credentials.issued_tokens(text)
    if not _is_settings(path) or _HARMLESS_NAME.search(basename(path).lower()) or _SAMPLES.search(path):
        return credentials.issued_tokens(text)
    return credentials.in_settings(text, personal=bool(_PERSONAL.search(path)))


class Sent:
    """The secrets that --send-secret released to a run."""

    def __init__(self, seal: Seal, read: Read) -> None:
        self._seal, self._read = seal, read
        self.values = {
            path: tuple(credentials.in_secret_file(read(seal.by_path[path]).decode("utf-8", "replace")))
            for path in seal.sent_secrets
        }

    def private(self, values: Iterable[str]) -> list[str]:
        """Without those that the project's other files spell out, as they do the `localhost` of a `.env`."""
        left = list(dict.fromkeys(values))
        for entry in self._seal.files:
            if left and entry.path not in self.values and entry.size < MB:
                with swallow(SealDamaged):
                    content = self._read(entry)
                    left = [value for value in left if value.encode() not in content]
        return left


def in_diffs(diffs: Iterable[FileDiff], sent: Sent) -> list[Leak]:
    found, suspects = [], []
    for diff in diffs:
        windows = _windows(diff)
        start, head = next(windows), next(iter(diff.pieces), b"")
        is_binary = b"\nGIT binary patch\n" in head and b"\ndeleted file mode" not in head
        is_written = diff.lines_added or is_binary
        names = filter(could_be_secret, (diff.path, *originals(diff.path))) if is_written else ()
        if diff.path in sent.values or any(_is_secret_throughout(name, start) for name in names):
            values = tuple(islice(credentials.in_secret_file(start), _MOST_MASKED))
            found.append(Leak(diff.path, diff.first_line, values, True))
        elif values := tuple(islice(_unique(_in_patch(diff, chain([start], windows), sent)), _MOST_MASKED)):
            suspects.append((diff, values))
    private = set(sent.private([value for _, values in suspects for value in values[:_FIRST_VALUES]]))
    # A file whose first values are all public may still have a secret further down.
    rest = [value for _, values in suspects if private.isdisjoint(values) for value in values[_FIRST_VALUES:]]
    private.update(sent.private(rest))
    for diff, values in suspects:
        if first := next(filter(private.__contains__, values), None):
            line = next((number for number, row in diff.added if first in row), 1)
            found.append(Leak(diff.path, line, values, whole=len(values) == _MOST_MASKED))
    return found


def _in_patch(diff: FileDiff, windows: Iterable[str], sent: Sent) -> Iterator[str]:
    known = {value.encode(): value for values in sent.values.values() for value in values}
    for text in windows:
        yield from credentials.key_material(text)
        yield from _tokens(diff.path, text, committed=False)
        yield from (value for value in known.values() if value in text)  # a bulk file's pieces are encoded
    before = b""
    for piece in diff.pieces if known else ():
        both, before = before + piece, piece
        yield from (value for raw, value in known.items() if raw in both)


def _windows(diff: FileDiff) -> Iterator[str]:
    """The added text, in parts that overlap by more than any key is long."""
    text, last = io.StringIO(), None
    for number, row in diff.added:
        if text.tell() > _WINDOW:
            yield (full := text.getvalue())
            text = io.StringIO()
            text.write(full[-_OVERLAP:])
        text.write(row if last in (None, number) else f"\n{row}")
        last = number
    yield text.getvalue()


def _unique(values: Iterable[str]) -> Iterator[str]:
    seen = set()
    for value in values:
        if value not in seen:
            seen.add(value)
            yield value
