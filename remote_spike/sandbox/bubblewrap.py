"""Linux namespaces through bubblewrap."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from remote_spike.sandbox.base import Launch, Layout, Sandbox
from remote_spike.sandbox.mounts import WORK, mounts

# Root keeps its capabilities unless they are dropped, and could then undo the mounts.
# Control groups stay shared: Java fails to read its memory limit if they and /sys disagree on their paths.
_ISOLATION = (
    *("--unshare-user-try", "--unshare-ipc", "--unshare-pid", "--unshare-net", "--unshare-uts"),
    *("--die-with-parent", "--new-session", "--cap-drop", "ALL"),
    *("--proc", "/proc", "--dev", "/dev"),
)


class Bubblewrap(Sandbox):
    name = "bubblewrap"
    own_network = True

    @property
    def has_overlays(self) -> bool:
        return _knows_overlays()

    def obstacle(self) -> str | None:
        return None if shutil.which("bwrap") else "is not installed"

    @contextmanager
    def enter(self, layout: Layout) -> Iterator[Launch]:
        # By its full path, since the command's PATH starts with folders of the project.
        prefix = [shutil.which("bwrap") or "/usr/bin/bwrap", *_ISOLATION, *["--share-net"] * layout.network]
        in_memory = [Path("/dev")]
        plan = mounts(layout)
        in_memory += [mount.place for mount in plan if mount.kind == "overlay"][:1]  # they share one store
        for kind, place, source in plan:
            if kind == "empty":
                in_memory.append(place)
                prefix += ["--tmpfs", str(place)]
            elif kind == "overlay":
                prefix += ["--overlay-src", os.path.realpath(source), "--tmp-overlay", str(place)]
            else:
                option = "--bind" if kind == "write" else "--ro-bind"
                prefix += [option, os.path.realpath(source), str(place)]
        prefix += ["--remount-ro", "/", "--chdir", str(layout.origin)]
        # The copy is a mount of its own, and git would not look above it.
        yield Launch(prefix, layout.origin, WORK, {"GIT_DISCOVERY_ACROSS_FILESYSTEM": "1"}, in_memory)


@functools.cache
def _knows_overlays() -> bool:
    """From version 0.11."""
    return b"--tmp-overlay" in subprocess.run(["bwrap", "--help"], capture_output=True).stdout
