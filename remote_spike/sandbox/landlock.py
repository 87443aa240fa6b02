"""Linux's Landlock, which needs no privilege. It only grants access, and can neither mount nor hide."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from remote_spike.sandbox import keeper, landlock_rules, seccomp
from remote_spike.sandbox.base import Launch, Layout, Sandbox
from remote_spike.sandbox.links import linked_with_own_home
from remote_spike.sandbox.policy import SYSTEM, Access, policy_for

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")
# Each with the version of Landlock that closes it.
_OPENINGS = (
    (landlock_rules.TRUNCATION, "emptying your files"),
    (landlock_rules.SCOPES, "signals to your processes"),
)


@dataclass(frozen=True)
class Landlock(Sandbox):
    version: int
    guarded: bool = False  # the keeper makes its network calls: see `sandbox.network`
    name = "landlock"

    @property
    def only_own_servers(self) -> bool:
        return self.guarded

    @property
    def can_forbid_tcp(self) -> bool:
        return not self.guarded and self.version >= landlock_rules.TCP

    @property
    def fits_a_control(self) -> bool:
        return self.guarded and self.version >= landlock_rules.TRUNCATION

    @property
    def left_open(self) -> list[str]:
        network = ["the network", "this machine's own servers"]
        if self.version < landlock_rules.SOCKET_PATHS:
            network.append("your Unix sockets (Docker's, your SSH agent's)")
        newer = (what for closed_by, what in _OPENINGS if self.version < closed_by)
        return [
            *([] if self.guarded else network),
            "your terminals",
            "the modes and times of your files",
            *newer,
        ]

    def obstacle(self) -> str | None:
        if self.version < landlock_rules.MOVES:  # before that, no file could be moved to another folder
            return "is missing from this kernel, or is older than that of Linux 5.19"
        if self.guarded and not seccomp.is_known_processor():
            return "cannot guard the network on this processor"
        return None

    @contextlib.contextmanager
    def enter(self, layout: Layout) -> Iterator[Launch]:
        with linked_with_own_home(layout, policy := policy_for(layout)) as (launch, access):
            closed = {
                Path(os.path.realpath(path)) for path in (*policy.private, *policy.hidden, layout.origin)
            }
            system = [Path(os.path.realpath(path)) for path in (*SYSTEM, "/proc", "/etc/resolv.conf")]
            grants = [*_grants([*system, *access.shown], closed), *_own(access)]
            guarded = self.guarded and not layout.network
            plan = {
                "version": self.version,
                "no_tcp": (layout.no_tcp or guarded) and self.version >= landlock_rules.TCP,
                "sockets": list(map(str, access.writable)) if guarded else None,
                "grants": grants,
            }
            (file := layout.work / "landlock.json").write_text(json.dumps(plan))
            yield replace(launch, prefix=keeper.prefix(str(file)))


def _own(access: Access) -> Iterator[tuple[str, str]]:
    yield from (("read", str(path)) for path in access.readable)
    yield from (("write", str(path)) for path in access.writable)
    yield from (("write", f"/dev/{name}") for name in _DEVICES)


def _grants(paths: list[Path], closed: set[Path]) -> Iterator[tuple[str, str]]:
    """A rule covers all that lies beneath it, so a folder with something closed is granted in pieces."""
    holders = {parent for path in closed if os.path.lexists(path) for parent in path.parents}
    waiting = [path for path in dict.fromkeys(paths) if path not in closed]
    while waiting:
        path = waiting.pop()
        yield "list" if path in holders else "read", str(path)
        with contextlib.suppress(OSError):
            inside = path.iterdir() if path in holders else ()
            waiting += [each for each in inside if each not in closed and not each.is_symlink()]
