"""The user's SSH configuration for one target, as ssh itself reads it."""

from __future__ import annotations

import contextlib
import os
import pwd
import re
import shutil
import subprocess
from dataclasses import dataclass

from remote_spike.model.errors import LinkDown, SpikeError
from remote_spike.model.route import Route
from remote_spike.portable.files import read_or_empty
from remote_spike.portable.text import last_lines, plain_output
from remote_spike.transport.target import Target

CONNECT_SECONDS = 10
_OFF = ("", "no", "false", "none", "off")
_KEYCHAIN = re.compile(rb'(?im)^[ \t]*UseKeychain[ \t="]+(?:yes|true)')
_USUAL_KEYS = ["~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"]
# What `ssh -G` would have filled in.
_DEFAULTS = {
    "port": "22",
    "stricthostkeychecking": "ask",
    "userknownhostsfile": "~/.ssh/known_hosts ~/.ssh/known_hosts2",
    "globalknownhostsfile": "/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2",
    "pubkeyauthentication": "yes",
    "passwordauthentication": "yes",
    "kbdinteractiveauthentication": "yes",
}


@dataclass(frozen=True)
class Settings:
    ssh: str | None  # the system ssh, if home has one
    route: Route
    target: Target
    values: dict[str, list[str]]
    changed: frozenset[str]  # the options, in lower case, that are not as ssh has them by default

    def get(self, key: str, default: str = "") -> str:
        return self.values.get(key.lower(), [default])[0]

    def is_on(self, key: str) -> bool:
        return self.get(key).lower() not in _OFF

    @property
    def can_hand_over(self) -> bool:
        """Whether the system ssh may take over where fabric cannot connect."""
        return self.ssh is not None and self.route.transport is None

    @property
    def user(self) -> str:
        return self.get("User")

    @property
    def host(self) -> str:
        return self.get("HostName")

    @property
    def port(self) -> int:
        return int(self.get("Port"))

    @property
    def login(self) -> str:
        return f"{self.user}@{self.host}"

    @property
    def timeout(self) -> int:
        seconds = self.get("ConnectTimeout")
        return (int(seconds) if seconds.isdigit() else 0) or CONNECT_SECONDS

    @property
    def identity_files(self) -> list[str]:
        given = [self.route.identity] if self.route.identity else []
        configured = [self.expand(path) for path in self.values.get("identityfile", [])]
        return list(dict.fromkeys(given + configured))

    def files(self, key: str) -> list[str]:
        """A list of files. ssh prints it unquoted, so only a space before a path's start parts two."""
        return [self.expand(path) for path in re.split(r" +(?=[/~])", self.get(key)) if self.is_on(key)]

    def expand(self, path: str) -> str:
        """Fill in `~`, variables and the usual % tokens. Any other token stays, for the caller to notice."""
        user, home = _account()
        tokens = {"%": "%", "d": home, "u": user, "i": str(os.getuid()), "n": self.target.host}
        tokens |= {"h": self.host, "p": str(self.port), "r": self.user}
        path = re.sub("%(.)", lambda match: tokens.get(match[1], match[0]), os.path.expandvars(path))
        return home + path[1:] if path.startswith("~/") else os.path.expanduser(path)


def ssh_flags(route: Route, target: Target) -> list[str]:
    flags = {"-F": route.ssh_config, "-i": route.identity, "-l": target.user, "-p": target.port}
    return [word for flag, value in flags.items() if value is not None for word in (flag, str(value))]


def read_settings(route: Route, target: Target) -> Settings:
    if not (ssh := shutil.which("ssh")):
        values = _read_file(route, target)
        changed = {key for key in values if values[key][0].lower() not in _OFF}
        return Settings(None, route, target, values, frozenset(changed))
    values, files = _ask_ssh(ssh, *ssh_flags(route, target), "--", target.host)
    defaults, _ = _ask_ssh(ssh, "-F", os.devnull, "--", target.host)
    changed = {key for key in values if values[key] != defaults.get(key)}
    # Apple's own option, which `ssh -G` cannot be relied on to print. It counts if set for any host.
    if any(_KEYCHAIN.search(read_or_empty(path)) for path in files if os.path.isfile(path)):
        changed.add("usekeychain")
    return Settings(ssh, route, target, values, frozenset(changed))


def _account() -> tuple[str, str]:
    """The user's name and home. Like ssh, this believes the account's entry over $HOME."""
    with contextlib.suppress(KeyError):
        entry = pwd.getpwuid(os.getuid())
        return entry.pw_name, entry.pw_dir
    return os.environ.get("USER", ""), os.path.expanduser("~")


def _ask_ssh(ssh: str, *arguments: str) -> tuple[dict[str, list[str]], list[str]]:
    """Every option's values, and the files that they came from."""
    command = [ssh, "-G", "-T", "-v", *arguments]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=CONNECT_SECONDS)
    except subprocess.TimeoutExpired:
        raise LinkDown("`ssh -G` did not finish: a name lookup or a `Match exec` hangs.") from None
    except OSError as error:
        raise SpikeError("ssh_failed", f"Cannot run {ssh}: {error.strerror}.", "Reinstall OpenSSH.") from None
    values: dict[str, list[str]] = {}
    for line in os.fsdecode(done.stdout).splitlines():
        key, _, value = line.partition(" ")
        values.setdefault(key.lower(), []).append(value)
    messages = plain_output(done.stderr)
    if done.returncode or "hostname" not in values:
        said = last_lines(re.sub(r"(?m)^(?:debug\d:|OpenSSH_).*\n", "", messages), 4)
        raise LinkDown(said) if "Could not resolve" in said else _bad_config(said)
    return values, re.findall(r"(?m)^debug1: Reading configuration data (.*)", messages)


def _read_file(route: Route, target: Target) -> dict[str, list[str]]:
    """The plain part of the configuration, for a home without ssh."""
    import paramiko

    user, home = _account()
    path = route.ssh_config or f"{home}/.ssh/config"
    try:
        config = paramiko.SSHConfig.from_path(path) if os.path.exists(path) else paramiko.SSHConfig()
        found: dict[str, str | list[str] | None] = {"user": user, **_DEFAULTS, **config.lookup(target.host)}
    except (OSError, ValueError, paramiko.SSHException) as error:
        raise _bad_config(f"{path}: {error}") from None
    if "include" in found:
        raise _bad_config(
            f"{path} has an Include, which only the OpenSSH client follows, and none is installed"
        )
    found |= {"user": target.user or found["user"], "port": str(target.port or found["port"])}
    if not str(found["port"]).isdigit():
        raise _bad_config(f"{path}: Port is not a number")
    found.setdefault("identityfile", None if route.identity else _USUAL_KEYS)
    return {key: [value] if isinstance(value, str) else value for key, value in found.items() if value}


def _bad_config(said: str) -> SpikeError:
    return SpikeError(
        "bad_ssh_config",
        f"The SSH configuration cannot be read: {said}.",
        "Mend it, or name another with -F.",
    )
