"""End a stage's processes at once if its supervisor and the guardian are both killed.

A shell waits for that, since it takes little memory and shares no name with them. It has no copy of the
secrets, so saving the changes is left to the next connection.
"""

from __future__ import annotations

import contextlib
import os
import subprocess
from typing import Callable

from remote_spike.host import processes
from remote_spike.host.layout import JobFolder


def stand_by(job: JobFolder, stage: str) -> Callable[[], None]:
    """It acts once this process and its forks have gone. Returns the call that stands it down."""
    reaper = job.command("stage.reaper", stage=stage)
    shell = subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _ || eval "exec $REAPER"'],
        env={**os.environ, "REAPER": reaper},  # in its arguments, `pkill -f python` would find it
        stdin=subprocess.PIPE,
        start_new_session=True,
    )

    def stand_down() -> None:
        with contextlib.suppress(OSError):
            shell.communicate(b"\n")

    return stand_down


def main(plan: dict[str, str]) -> None:
    job = JobFolder(plan["root"], plan["job"])
    if not job.ended(plan["stage"]):  # or else its processes may be those of the next stage
        processes.end_all(job.id)
