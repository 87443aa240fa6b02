"""Watch how much disk and memory a test command takes at home, and how many processes it starts."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from remote_spike.model.limits import KB, MB, Limits
from remote_spike.portable import files
from remote_spike.portable.meter import figure
from remote_spike.portable.results.result import Excess
from remote_spike.portable.text import size
from remote_spike.sandbox.base import Launch

_RESIDENT, _SHARE = ("status", b"VmRSS:"), ("smaps_rollup", b"Pss:")
_LOOK_SECONDS = 0.25
_LEAST_TO_BLAME = 4 * MB  # a disk that less than this fills was full already
_MOST_KEPT_FREE = 256 * MB


def prelude(limits: Limits) -> str:
    """Shell lines for what a fork bomb or a sudden leak could do between two looks. Linux heeds them.

    The kernel counts all of the user's threads, so its cap starts from those that exist.
    """
    with contextlib.suppress(OSError):
        existing = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
        cap = existing + 2 * limits.replay_processes
        return f"{{ ulimit -u {cap} || ulimit -p {cap}; echo 1000 >/proc/self/oom_score_adj; }} 2>/dev/null\n"
    return ""


class Gauge:
    """For one run of a command that may write to `folders`, from now on."""

    def __init__(self, limits: Limits, launch: Launch, folders: Sequence[Path]) -> None:
        self._limits, self._launch = limits, launch
        self._room = {folder: shutil.disk_usage(folder).free for folder in folders}
        self._began = time.time() - 1  # a file's clock is coarser than ours
        self._next_look = time.monotonic() + _LOOK_SECONDS
        self._next_count = 0.0

    def excess(self, processes: Callable[[], Collection[int]]) -> Excess | None:
        """Cheap enough to ask many times a second: a dear look is followed by a long pause."""
        began = time.monotonic()
        if began >= self._next_count and (found := self.on_disk()):
            return found
        if began < self._next_look:
            return None
        found = self._of_processes(processes())
        self._next_look = began + max(_LOOK_SECONDS, 5 * (time.monotonic() - began))
        return found

    def on_disk(self) -> Excess | None:
        """A change in free space only raises the suspicion, since any other program may have taken it.

        So does a rise: what another program has freed may hide what this one wrote.
        """
        limit, free = self._limits.replay_disk_bytes, {}
        for folder in self._room:
            with contextlib.suppress(OSError):  # the command may have removed it
                free[folder] = shutil.disk_usage(folder).free
        filled = [self._room[f] for f in free if free[f] < min(self._room[f] / 20, _MOST_KEPT_FREE)]
        if not filled and all(abs(self._room[folder] - left) <= limit for folder, left in free.items()):
            return None
        began = time.monotonic()
        written = sum(map(self._written, free))
        self._next_count = began + 5 * (time.monotonic() - began)
        if written > limit:
            return self._too_much_written()
        if filled and written >= max(min(filled) / 2, _LEAST_TO_BLAME):
            return Excess(f"filled the disk, which had {size(min(filled))} free")
        return None

    def _written(self, folder: Path) -> int:
        total = 0
        with contextlib.suppress(OSError):
            for _, status in files.walk(folder):
                total += status.st_blocks * 512 * (status.st_ctime >= self._began)
        return total

    def _too_much_written(self) -> Excess:
        return Excess(f"wrote more than {size(self._limits.replay_disk_bytes)}", "replay_disk_bytes")

    def _of_processes(self, pids: Collection[int]) -> Excess | None:
        most, memory = self._limits.replay_processes, self._limits.replay_memory_bytes
        if len(pids) > most or sum(figure(pid, "status", b"Threads:") for pid in pids) > most:
            return Excess(f"had more than {most:,} processes and threads", "replay_processes")
        held = self._in_memory(pids)
        if held > self._limits.replay_disk_bytes:
            return self._too_much_written()
        # Resident sizes count a shared page once for each process. The exact figure is slow to get.
        if all(held + _memory(pids, *where) > memory for where in (_RESIDENT, _SHARE)):
            return Excess(f"took more than {size(memory)} of memory", "replay_memory_bytes")
        return None

    def _in_memory(self, pids: Collection[int]) -> int:
        """What it has written to folders that exist only inside the sandbox, such as its /tmp."""
        roots = (f"/proc/{pid}/root" for pid in (pids if self._launch.in_memory else ()))
        with contextlib.suppress(OSError, StopIteration):
            root = next(root for root in roots if os.path.exists(f"{root}{self._launch.work}"))
            return sum(shutil.disk_usage(f"{root}{place}").used for place in self._launch.in_memory)
        return 0


def _memory(pids: Collection[int], file: str, label: bytes) -> int:
    """Only Linux divides shared pages among those that map them."""
    if sys.platform == "linux":
        return KB * sum(figure(pid, file, label) for pid in pids)
    listed = subprocess.run(["ps", "-o", "rss=", "-p", ",".join(map(str, pids))], capture_output=True)
    return KB * sum(map(int, listed.stdout.split()))
