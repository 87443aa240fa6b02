"""macOS's Seatbelt, through `sandbox-exec`. The profile allows by default, and its last match wins."""

from __future__ import annotations

import functools
import json
import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from remote_spike.model.debug import swallow
from remote_spike.sandbox import keeper
from remote_spike.sandbox.base import Launch, Layout, Sandbox
from remote_spike.sandbox.links import linked_with_own_home
from remote_spike.sandbox.policy import Access, Policy, policy_for

_OTHERS = ("/Users", "/Volumes", "/private/var/folders", "/Library/Keychains")
# The keychain, the pasteboard, and ways to have an unconfined program do the work.
_SERVICES = (
    *("com.apple.SecurityServer", "com.apple.securityd", "com.apple.securityd.xpc", "com.apple.secd"),
    *(
        "com.apple.pasteboard.1",
        "com.apple.coreservices.appleevents",
        "com.apple.coreservices.launchservicesd",
    ),
)
# The starts of names: other programs keep secrets and sockets in these folders.
_PER_USER = {
    "DARWIN_USER_TEMP_DIR": ("tmp.", "xcrun_db", "TemporaryItems"),
    "DARWIN_USER_CACHE_DIR": ("xcrun_db", "clang", "org.llvm.clang", "com.apple.DeveloperTools"),
}
_DEVICES = '(regex #"^/dev/(null|zero|tty|ptmx|dtracehelper|stdout|stderr|fd/[0-9]+|ttys[0-9]+)$")'
_LOOPBACK = (
    # `(allow network* (local ip …))` would let every outgoing connection through.
    '(allow network-bind network-inbound (local ip "localhost:*"))',
    '(allow network-outbound (remote ip "localhost:*"))',
)

_OUTSIDE = ('(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))',)


class Seatbelt(Sandbox):
    name = "seatbelt"

    @property
    def no_outside_network(self) -> bool:
        return True

    @property
    def can_forbid_tcp(self) -> bool:
        return True

    @property
    def left_open(self) -> list[str]:
        return ["this machine's own servers", "your terminals", "what mktemp and xcrun keep for your account"]

    def obstacle(self) -> str | None:
        return None if _program() else "needs sandbox-exec, which is not installed"

    @contextmanager
    def enter(self, layout: Layout) -> Iterator[Launch]:
        with linked_with_own_home(layout, policy := policy_for(layout)) as (launch, access):
            (file := layout.work / "seatbelt.sb").write_bytes(os.fsencode(profile(layout, policy, access)))
            # The JVM would reach loopback as ::ffff:127.0.0.1, which no rule can name, and ignores TMPDIR.
            java = f"-Djava.net.preferIPv4Stack=true -Djava.io.tmpdir={launch.variables['TMPDIR']}"
            yield replace(
                launch,
                prefix=[*keeper.prefix(), _program() or "", "-f", str(file)],
                variables={**launch.variables, "JAVA_TOOL_OPTIONS": java},
            )


def _program() -> str | None:
    return shutil.which("sandbox-exec", path=f"/usr/bin:{os.environ.get('PATH', '')}")


def profile(layout: Layout, policy: Policy, access: Access) -> str:
    """Only content is denied: tools ask for the status of every folder above the one they work in."""
    reading = "file-read-data file-read-xattr"
    own = _under([*access.readable, *access.writable])
    services = " ".join(f'(global-name "{name}")' for name in _SERVICES)
    rules = [
        "(version 1)",
        "(allow default)",
        f"(deny {reading} {_under([*policy.private, *map(Path, _OTHERS), layout.origin])})",
        *([f"(allow {reading} {_under(access.shown)})"] if access.shown else []),
        f"(deny {reading} {_under(policy.hidden)})",
        f"(allow {reading} {own})",
        "(deny file-write* file-link)",
        f"(allow file-write* file-link {_under(access.writable)})",
        f"(allow file-write* {_DEVICES})",
        *(f"(allow {reading} file-write* {names})" for names in _per_user()),
        "(deny network*)",
        f"(allow network* {_under(access.writable)})",  # Unix sockets
        *(() if layout.no_tcp else _LOOPBACK),
        *(_OUTSIDE if layout.network else ()),
        f"(deny mach-lookup {services})",
        "(deny appleevent-send lsopen job-creation signal)",
        "(allow signal (target same-sandbox))",
    ]
    return "\n".join(rules) + "\n"


@functools.cache
def _per_user() -> list[str]:
    """Filters for what Apple's tools keep in the account's own folders, whatever TMPDIR says."""
    found = []
    for setting, names in _PER_USER.items():
        with swallow(OSError, subprocess.SubprocessError):
            if folder := subprocess.check_output(
                ["getconf", setting], stderr=subprocess.DEVNULL, text=True
            ).strip():
                found += [f"(prefix {json.dumps(f'{os.path.realpath(folder)}/{name}')})" for name in names]
    return found


def _under(paths: Iterable[Path]) -> str:
    """Seatbelt sees real paths only: `/private/tmp`, never `/tmp`."""
    real = sorted({os.path.realpath(path) for path in paths})
    return " ".join(f"(subpath {json.dumps(path, ensure_ascii=False)})" for path in real)
