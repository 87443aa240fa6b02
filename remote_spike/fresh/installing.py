"""Run `setup_cmd` in the sandbox, where it has the network, the index settings and its own folders."""

from __future__ import annotations

import json
import math
import os
import sys
import tempfile
import threading
import time
from pathlib import Path

from remote_spike.ecosystems.installers import INSTALLERS
from remote_spike.fresh import terms
from remote_spike.fresh.indexes import Indexes
from remote_spike.fresh.surroundings import Surroundings
from remote_spike.fresh.terms import Terms
from remote_spike.host.layout import JobFolder
from remote_spike.host.logs import Redactor
from remote_spike.host.setup.scrub import scrub
from remote_spike.portable import files
from remote_spike.replay import process, toolchains
from remote_spike.replay.usage import Gauge
from remote_spike.sandbox.base import Layout
from remote_spike.sandbox.choice import choose_sandbox


def main(script: str) -> int:
    """This runs inside the set-up's step, which has the time limit and stores the result."""
    given, job = Terms(**json.loads(os.environ[terms.VARIABLE])), JobFolder.of_step()
    around, indexes, began = Surroundings(job, given), Indexes(), time.time()
    logins = indexes.logins
    if logins and not given.logins:
        files.write(f"{os.environ['SPIKE_OUT']}/{terms.WITHHELD}", [])
    around.furnish()
    indexes.write(around.home, logins=given.logins)
    with tempfile.TemporaryDirectory(dir=job.folder, ignore_cleanup_errors=True) as work:
        try:
            ending = _run(script, job, around, indexes, given, Path(work).resolve())
        finally:
            indexes.write(around.home, logins=False)
            scrub(job, logins, began)
        redactor = Redactor({f"login {number}": value for number, value in enumerate(logins, 1)})
        sys.stdout.buffer.writelines(redactor.stream(files.read(f"{work}/log")))
    if ending.over:
        print(f"It {ending.over.what}: {ending.over.remedy}.")
    return ending.exit_code or int(bool(ending.over))


def _run(
    script: str, job: JobFolder, around: Surroundings, indexes: Indexes, given: Terms, work: Path
) -> process.Ending:
    for name in ("probe", "out", "cache"):
        (work / name).mkdir()
    variables, workspace, scratch = around.variables(), around.workspace, around.home.parent
    layout = Layout(
        workspace,
        workspace,
        work,
        str(around.home),
        needed=[*toolchains.needed(variables, workspace, {}), *indexes.paths],
        hidden=[*around.own.hidden, *toolchains.secrets(variables, workspace, {})],
        given=around.own.given,
        writable=[Path(job.top).resolve(), scratch],
        network=True,
    )
    with choose_sandbox(given.sandbox).enter(layout) as launch:
        caches = (name for installer in INSTALLERS for name in installer.download_caches)
        environment = {
            **launch.variables,
            **variables,
            **indexes.environment(logins=given.logins),
            **{name: str(launch.work / "cache" / name.lower()) for name in caches},
            **{name: os.environ[name] for name in given.variables},
            "SPIKE_SCRATCH": str(scratch),
        }
        return process.run(
            launch.prefix,
            script,
            cwd=workspace,
            environment=environment,
            timeout=math.inf,
            log=work / "log",
            limits=given.limits,
            gauge=Gauge(given.limits, launch, [Path(job.folder), *launch.temporary]),
            stop=threading.Event(),
            silence=None,
            reports=work / "out",
        )
