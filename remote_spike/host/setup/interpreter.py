"""Install `spike-fresh` in a job, with a Python that is new enough for it. This runs as a step."""

from __future__ import annotations

import base64
import io
import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from typing import Any

from remote_spike.host.layout import FRESH, JobFolder
from remote_spike.host.setup import toolchains
from remote_spike.portable import files

_OLDEST = (3, 11)
_SPEC = "python=3.12"


def main(plan: dict[str, Any]) -> int:
    """The code is in the folder `installed`, or else in the job's file `archive`."""
    job = JobFolder.of_step()
    folder = plan["installed"] or job.path("fresh")
    if not plan["installed"]:
        content = base64.b64decode(b"".join(files.read(job.path("aux", plan["archive"]))))
        zipfile.ZipFile(io.BytesIO(content)).extractall(folder)
    try:
        python = (
            _present()
            or f"{toolchains.get(job, [_SPEC], plan['disposable'], hasty=False).prefix}/bin/python3"
        )
    except OSError as error:
        print(f"The sandbox needs Python 3.11 or newer, which is not here and could not be fetched. {error}")
        return 1
    code = f"import sys; sys.path.append({folder!r}); from remote_spike.fresh.main import main; main()"
    line = shlex.join([python, "-I", "-S", "-X", "utf8", "-c", code])
    files.write(job.path(FRESH), [os.fsencode(f'#!/bin/sh\nexec {line} "$@"\n')], 0o700)
    return 0 if plan["installed"] else subprocess.call([job.path(FRESH)])


def _present() -> str | None:
    if sys.version_info >= _OLDEST:
        return sys.executable
    for program in filter(
        None, (shutil.which(f"python3.{minor}") for minor in range(20, _OLDEST[1] - 1, -1))
    ):
        # A version manager has a shim for a version that is not chosen too.
        asked = subprocess.run([program, "-c", "import sys; print(sys.executable)"], capture_output=True)
        if not asked.returncode:
            return os.fsdecode(asked.stdout.strip())
    return None
