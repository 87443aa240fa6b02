"""What a confined command may read, whichever sandbox confines it."""

from __future__ import annotations

import contextlib
import functools
import os
import pwd
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from remote_spike.model.debug import swallow
from remote_spike.sandbox.base import Layout

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys", "/nix/store", "/snap")
TEMPORARY = (Path("/tmp"), Path("/var/tmp"))
NEVER_SHOWN = (".ssh", ".gnupg")
CREDENTIALS = (
    *(".aws", ".azure", ".kube", ".docker", ".netrc", ".npmrc", ".pypirc"),
    *(".git-credentials", ".config/gh", ".config/gcloud", ".cargo/credentials", ".cargo/credentials.toml"),
)


@dataclass(frozen=True)
class Policy:
    """Of the system's folders and `shown`, all may be read but what is `private` or `hidden`."""

    homes: set[Path]
    private: set[Path]  # these look empty, but for what is shown within them
    shown: list[Path]
    hidden: set[Path]


@dataclass(frozen=True)
class Access:
    """A policy in real paths, for a sandbox that cannot mount."""

    shown: list[Path]  # the user's, to be read but for what is hidden within
    readable: list[Path]  # ours, whatever they lie in
    writable: list[Path]


def policy_for(layout: Layout) -> Policy:
    homes = _homes(layout)
    around = _surroundings(layout.origin)
    own = {home for home in homes if any(map(home.is_relative_to, layout.given))}
    private = {*homes, *TEMPORARY, *([] if layout.is_control else around)} - {*layout.lent, *own}

    def in_homes(names: Iterable[str]) -> set[Path]:
        return {Path(os.path.realpath(home / name)) for home in homes - own for name in names}

    closed = {*(Path(os.path.realpath(path)) for path in layout.hidden), *in_homes(NEVER_SHOWN)}
    closed.update(folder / ".git" for folder in around if layout.lent)
    real = {path: Path(os.path.realpath(path)) for path in layout.lent}
    lent = [path for path in real if closed.isdisjoint((real[path], *real[path].parents))]
    hidden = closed | (set() if layout.is_control else in_homes(CREDENTIALS) - set(real.values()))

    too_wide = {above for folder in (*private, layout.origin) for above in (folder, *folder.parents)}

    def may_be_shown(path: Path) -> bool:
        upwards = {path, *path.parents}
        return path.resolve() not in too_wide and layout.origin not in upwards and hidden.isdisjoint(upwards)

    resolver = [Path(os.path.realpath("/etc/resolv.conf"))] if layout.network else []
    shown = {*filter(may_be_shown, layout.needed), *lent, *layout.given, *own, *filter(Path.exists, resolver)}
    return Policy(homes, private, sorted(shown), {*hidden, *_closed_in_etc()})


def _homes(layout: Layout) -> set[Path]:
    names = [layout.home]
    with contextlib.suppress(KeyError):
        names.append(pwd.getpwuid(os.getuid()).pw_dir)
    homes = {Path(spell(name)) for name in names if os.path.isabs(name) for spell in (str, os.path.realpath)}
    return {home for home in homes if home != Path("/") and str(home) not in SYSTEM and os.path.isdir(home)}


def _surroundings(origin: Path) -> list[Path]:
    """The repositories around the spike directory, which may themselves lie under /opt or /usr."""
    around = [parent for parent in origin.parents[:-1] if os.path.exists(parent / ".git")]
    if not origin.exists():  # its mount point can only be made where there is room to write
        around += [parent for parent in origin.parents[:-1] if parent.exists()][:1]
        return [parent for parent in around if parent != Path("/usr")]
    return [parent for parent in around if str(parent) not in (*SYSTEM, "/usr/local")]


@functools.cache
def _closed_in_etc() -> list[Path]:
    """What this user can read in /etc and others cannot: as root, host keys and password hashes."""
    closed = []
    for parent, folders, files in os.walk("/etc"):
        for name in (*folders, *files):
            path = os.path.join(parent, name)
            with swallow(OSError):
                if not os.lstat(path).st_mode & stat.S_IROTH and os.access(path, os.R_OK):
                    closed.append(Path(path))
    return closed
