"""The account's settings for package indexes, with their logins or without."""

from __future__ import annotations

import netrc
import os
import re
from pathlib import Path
from urllib.parse import unquote

from remote_spike.ecosystems.installers import INDEX_VARIABLE, INSTALLERS
from remote_spike.ecosystems.installs import text_of
from remote_spike.model.debug import swallow
from remote_spike.portable import files
from remote_spike.secrets.logins import in_urls, without_url_logins

_SECRET_NAME = r"(?:_auth|authident|token|password|secret|http_basic|client[-_]cert|keyfile)"
# A line that sets a secret, Bundler's line for a server, and Maven's element. The group is the secret.
_LOGINS = re.compile(
    rf"""(?im)^[^=\n#]*?{_SECRET_NAME}[\w-]*["']?\s*[=:][ \t]*["']?([^\s"']*).*$"""
    r"""|^BUNDLE_(?!MIRROR|BUILD)\w+__\w+: *["']?(?:[^\s"':]*:)?([^\s"']+).*$"""
    r"|<(?:password|passphrase)>([^<]*)</\w+>"
)
_PATH = re.compile(r"""(?:file://|(?<![\w:/.~-]))(/[^\s"',;<]+)""")
_ROOTS = {".config": "XDG_CONFIG_HOME", ".cargo": "CARGO_HOME"}


class Indexes:
    """`files` are texts by their paths under a home directory."""

    def __init__(self) -> None:
        named = {name.upper(): value for name, value in os.environ.items()}
        self.variables = {name: value for name, value in os.environ.items() if INDEX_VARIABLE.fullmatch(name)}
        self.files = {
            name: text
            for installer in INSTALLERS
            for name, variable in installer.settings.items()
            if (text := text_of(Path(named.get(variable) or _place(name))))
        }
        logins = (name for installer in INSTALLERS for name in installer.login_files)
        self._login_files = {name: text for name in logins if (text := text_of(_place(name)))}
        if entries := _netrc_entries(self._said):
            self._login_files[".netrc"] = entries

    @property
    def _said(self) -> str:
        return "\n".join([*self.files.values(), *self.variables.values()])

    def paths(self, *, logins: bool) -> list[Path]:
        """The folders and certificates that they name. A client's key is a login."""
        texts = (text if logins else _without_logins(text) for text in self.files.values())
        said = "\n".join([*texts, *self.environment(logins=logins).values()])
        return [Path(path) for path in map(unquote, _PATH.findall(said)) if os.path.exists(path)]

    @property
    def logins(self) -> list[str]:
        text = "\n".join([self._said, *self._login_files.values()])
        found = [
            *in_urls(text),
            *("".join(groups) for groups in _LOGINS.findall(text)),
            *re.findall(r"(?m)^machine .* password (.*)", text),
            *(value for name, value in self.variables.items() if _is_login(name)),
        ]
        return [each for each in found if each and not each.startswith("$")]

    def environment(self, *, logins: bool) -> dict[str, str]:
        if logins:
            return self.variables
        return {n: without_url_logins(value) for n, value in self.variables.items() if not _is_login(n)}

    def write(self, home: Path, *, logins: bool) -> None:
        """Put the files in this home directory, in place of whatever has their names there."""
        for name, text in {**self.files, **self._login_files}.items():
            if (home / name).parent.resolve() != (home / name).parent:  # set-up has left a link
                continue
            files.remove(home / name)
            if logins or name in self.files:
                files.write(str(home / name), [(text if logins else _without_logins(text)).encode()], 0o600)


def _without_logins(settings: str) -> str:
    return without_url_logins(_LOGINS.sub("", settings))


def _is_login(name: str) -> bool:
    return bool(re.search(f"(?i){_SECRET_NAME}", name))


def _place(name: str) -> Path:
    top, _, rest = name.partition("/")
    root = os.environ.get(_ROOTS.get(top, ""))
    return Path(root, rest) if root else Path.home() / name


def _netrc_entries(settings: str) -> str:
    """Those for the servers that `settings` name. The rest of that file is no business of an installer."""
    with swallow(OSError, netrc.NetrcParseError):
        servers = set(re.findall(r"://(?:[^/@\s]+@)?([\w.-]+)", settings))
        hosts = netrc.netrc(Path.home() / ".netrc").hosts if (Path.home() / ".netrc").exists() else {}
        return "".join(
            f"machine {name} login {login} password {password}\n"
            for name, (login, _, password) in hosts.items()
            if name in servers
        )
    return ""
