"""What the user's shell has and the tests lack: variables, files that stay home, and the rest of the disk."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from remote_spike.diagnosis.kinds import is_installed
from remote_spike.ecosystems.registry import NAMES, RUNTIMES
from remote_spike.model.debug import swallow
from remote_spike.portable import files
from remote_spike.portable.paths import basename
from remote_spike.replay.environment import inherited
from remote_spike.replay.place import Extras
from remote_spike.replay.session import Session
from remote_spike.sandbox.policy import NEVER_SHOWN, SYSTEM, TEMPORARY
from remote_spike.tree.ignore import ignored

Suspect = str | Path  # a variable's name, or a path
# These name what no test at home can reach, or only change how a runner prints.
_BESIDE_THE_POINT = re.compile(
    r"(?i:\w*_proxy)|(?:REMOTE_)?SPIKE_\w+|SSH_\w+|GIT_(?:AUTHOR_\w+|COMMITTER_\w+|DIR|INDEX_FILE|WORK_TREE)"
    r"|TMP|TEMP|TMPDIR|XDG_RUNTIME_DIR|DBUS_\w+|(?:WAYLAND_)?DISPLAY|_|(?:OLD)?PWD|SHLVL"
    r"|TERM\w*|COLUMNS|LINES|\w*COLOU?R\w*|MAKE(?:LEVEL|FLAGS|_TERM\w+)|MFLAGS"
)
_NOT_THE_USERS = ("/proc", "/dev", "/run", "/boot", "/lost+found", *SYSTEM, *map(str, TEMPORARY))


def suspects(session: Session) -> list[Suspect]:
    variables = sorted(
        name for name in os.environ.keys() - inherited().keys() if not _BESIDE_THE_POINT.fullmatch(name)
    )
    return [*_in_checkout(session), *variables, *_outside(session.origin)]


def extras(chosen: Iterable[Suspect]) -> Extras:
    chosen = list(chosen)
    return Extras(
        {s: os.environ[s] for s in chosen if isinstance(s, str)}, [s for s in chosen if isinstance(s, Path)]
    )


def parts(folder: Path, session: Session) -> list[Path]:
    """What a folder holds, less what no control may see."""
    closed = {session.origin, session.home.root, *(Path.home() / name for name in NEVER_SHOWN), *TEMPORARY}
    with swallow(OSError):
        return [path for path in sorted(folder.iterdir()) if path not in closed and path.name != ".git"]
    return []


def _outside(origin: Path) -> list[Path]:
    """The temporary folders hold other programs' sockets, so of them only the project's own is shown."""
    tops = [
        path
        for path in sorted(Path("/").iterdir())
        if str(path) not in _NOT_THE_USERS and path.is_dir() and not path.is_symlink()
    ]
    around = [folder for folder in origin.parents if folder.parent in TEMPORARY]
    found = dict.fromkeys([Path.home(), *around, *tops])
    return [path for path in found if os.access(path, os.R_OK | os.X_OK) and not path.is_relative_to(origin)]


def _in_checkout(session: Session) -> list[Path]:
    """What git ignores or we withhold. Held-out tests stay out, as do files newer than the seal."""
    seal, origin = session.seal, session.origin
    reasons = {each.path: each.reason for each in seal.withheld}
    closed = {path for path, reason in reasons.items() if reason not in ("secret", "excluded")}
    folders = {"", *files.parents([*seal.by_path, *closed])}
    made = {path.rstrip("/") for path in session.built or ()} | {
        name for each in RUNTIMES for _, name, _ in each.cache_links
    }
    found = {
        f"{folder}/{entry.name}" if folder else entry.name: entry.is_dir()
        for folder in folders
        if os.path.isdir(origin / folder)
        for entry in os.scandir(origin / folder)
    }
    unsealed = {
        path: f"{path}/." if is_folder else path
        for path, is_folder in found.items()
        if not (
            path in seal.by_path
            or path in folders
            or path in closed
            or path in made
            or basename(path) == ".git"
        )
        and not (NAMES.is_tool_cache(f"{path}/" if is_folder else path) and not is_installed(origin / path))
    }
    staying = {*reasons, *files.parents(reasons), *seal.folders}
    hidden = ignored(seal.ignore, unsealed.values())
    return [
        origin / path
        for path, asked in sorted(unsealed.items())
        if asked in hidden or path in staying or is_installed(origin / path)
        if not session.home.root.is_relative_to(origin / path)
    ]
