"""Which files look like secrets: by name, and by content where a key or token is plausible."""

from __future__ import annotations

import os
import re
import stat
from collections import Counter
from collections.abc import Mapping

from remote_spike.model.limits import KB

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
    r"|config/gcloud/|config/gh/hosts\.yml$|kube/config$|docker/config\.json$)"
)
_HARMLESS_NAME = re.compile(
    r"(?:^|[._-])(?:example|sample|template|tmpl|tpl|dist|schema)(?:$|[._-])|\.defaults?$"
)
# These usually hold only settings, which a build may need.
_MAY_HOLD_TOKEN = re.compile(
    r"""(?:^|/)(?: \.npmrc | \.yarnrc(?:\.yml)? | \.pypirc | pip\.(?:conf|ini) | auth\.(?:json|toml)
      | \.my\.cnf | \.terraformrc | [^/]+\.tfvars | bunfig\.toml | gradle\.properties | nuget\.config
      | \.m2/settings\.xml | \.aws/config | token\.json )$""",
    re.VERBOSE,
)
_TOKEN = re.compile(
    rb"(?:token|_auth|authident|password|secret|secret_(?:access_)?key|api_?key)"
    rb"""["']?(?:[ \t]*[=:][ \t]*["']?|[ \t]+")[^\s"'$<{=:]"""
    rb"""|<password>[^$<]|password" value="[^%"]|://[^\s/:@]+:[^\s/@$]+@""",
    re.IGNORECASE,
)
_KEY_HEADER = rb"-{4,5} ?BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-{4,5}"
# A header is only a mention unless it opens the file, or key material follows it.
_KEY = re.compile(
    rb"\A\W{0,8}%s|%s(?:\s|\\[rn]|[\w-]+: [^\n\\]{0,80}(?:\n|\\n)){1,80}+[A-Za-z0-9+/]{40}"
    rb'|"private_key": *"%s\\n\w'
    rb"|\APuTTY-User-Key-File-|AGE-SECRET-KEY-1[A-Z0-9]{58}"
    rb"|(?i:aws_secret_access_key)\W{1,6}(?![\w/+]*EXAMPLE)[\w/+]{40}|client-key-data: *[\w+/]{40}"
    % (_KEY_HEADER, _KEY_HEADER, _KEY_HEADER)
)
_KEY_CLUES = (b"PRIVATE KEY", b"PuTTY-", b"SECRET", b"aws_secret", b"client-key")
_PUBLIC = re.compile(rb"BEGIN [A-Z0-9 ]*(?:CERTIFICATE|PUBLIC KEY|PARAMETERS|CRL)|\A(?:ssh|ecdsa)-")
_KEY_SUFFIXES = frozenset({"pem", "key", "p8", "pk8"})
_KEY_HINT = re.compile(r"key|secret|cred|priv|ident|token|account|deploy|^id_|rsa|ed25519")
_NEVER_KEYS = frozenset({
    "py", "pyi", "pyc", "js", "mjs", "cjs", "jsx", "ts", "tsx", "go", "rs", "c", "h", "cc", "cpp", "hpp",
    "java", "kt", "scala", "swift", "cs", "rb", "php", "ex", "exs", "lua", "dart", "vue", "svelte", "css",
    "scss", "html", "pub", "png", "jpg", "jpeg", "gif", "svg", "ico", "webp", "woff", "woff2", "ttf",
    "o", "so", "class",
})  # fmt: skip
_KEY_SIZES = range(32, 64 * KB)
_BULK = 1_000  # more files of one suffix than this are data, and are read only if their names hint at a key


def secrets_among(root: str, files: Mapping[str, os.stat_result]) -> set[str]:
    """The secret-looking paths of `files`, which lie under `root`. A link is never one."""
    names = {path: path.rpartition("/")[2].lower() for path in files}
    suffixes = {path: name.rpartition(".")[2] if "." in name else "" for path, name in names.items()}
    counts = Counter(suffixes.values())
    found = set()
    for path, status in files.items():
        name, suffix = names[path], suffixes[path]
        if suffix in _NEVER_KEYS or not stat.S_ISREG(status.st_mode):
            continue
        if _named_as_secret(path, name):
            secret = not (name == "credentials" and status.st_mode & stat.S_IXUSR)  # a script
        elif _MAY_HOLD_TOKEN.search(path[-100:].lower()):
            secret = bool(_TOKEN.search(_head(root + path)))
        elif suffix in _KEY_SUFFIXES:
            content = _head(root + path, 1024 * KB)
            secret = b"PRIVATE KEY" in content or not (_PUBLIC.search(content) or _HARMLESS_NAME.search(name))
        else:
            plausible = status.st_size in _KEY_SIZES and (counts[suffix] <= _BULK or _KEY_HINT.search(name))
            secret = bool(plausible) and _holds_key(_head(root + path))
        if secret:
            found.add(path)
    return found


def _named_as_secret(path: str, name: str) -> bool:
    return bool(_SECRET_NAME.fullmatch(name) or _SECRET_PLACE.search(path)) and not _HARMLESS_NAME.search(
        name
    )


def _holds_key(content: bytes) -> bool:
    return any(clue in content for clue in _KEY_CLUES) and bool(_KEY.search(content))


def _head(file: str, most: int = _KEY_SIZES.stop) -> bytes:
    try:
        with open(file, "rb", buffering=0) as stream:
            return stream.read(most)
    except OSError:
        return b""  # what cannot be read cannot be sent either
