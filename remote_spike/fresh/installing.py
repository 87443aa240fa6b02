"""Run `setup_cmd` in the sandbox, where it has the network, the index settings and its own folders."""

from __future__ import annotations

import json
import math
import os
import re
import signal
import stat
import sys
import tempfile
import threading
import time
from pathlib import Path

from remote_spike.ecosystems.installers import INSTALLERS
from remote_spike.fresh import terms
from remote_spike.fresh.indexes import Indexes
from remote_spike.fresh.surroundings import STAND_IN, Surroundings
from remote_spike.fresh.terms import Terms
from remote_spike.host.layout import JobFolder
from remote_spike.host.logs import Redactor
from remote_spike.host.setup.scrub import scrub
from remote_spike.model.errors import SpikeError
from remote_spike.portable import files
from remote_spike.portable.results.result import CommandResult
from remote_spike.replay import process, toolchains
from remote_spike.replay.usage import Gauge
from remote_spike.sandbox.base import Layout, Sandbox
from remote_spike.sandbox.choice import choose_sandbox
from remote_spike.sandbox.policy import SYSTEM, policy_for

_PIP = re.compile(r"(?<![\w/.-])pip3?\s+(?:-\S+\s+)*(?:install|sync)\b")
_OWN_PLACE = re.compile(r"venv|virtualenv|activate|\s(?:-t|--target|--prefix|--python|--system)\b")
# Where pip would install into the account's own Python, it gets one of its own. Elsewhere it takes the home.
_IS_ACCOUNTS = (
    "import os, sys; sys.exit(sys.prefix == sys.base_prefix and not os.access(sys.prefix, os.W_OK))"
)
_MAKE_STAND_IN = (
    f"if python3 -c '{_IS_ACCOUNTS}'; then "
    f"python3 -m venv --system-site-packages ~/{STAND_IN} || rm -rf ~/{STAND_IN}; hash -r; fi\n"
)


def main(script: str) -> int:
    """This runs inside the set-up's step, which has the time limit and stores the result."""
    given, job = Terms(**json.loads(os.environ[terms.VARIABLE])), JobFolder.of_step()
    around, indexes, began = Surroundings(job, given), Indexes(), time.time()
    try:
        sandbox = choose_sandbox(given.sandbox)
    except SpikeError as error:
        files.write(f"{os.environ['SPIKE_OUT']}/{terms.UNCONFINED}", [error.detail.encode()])
        raise
    logins = indexes.logins
    if logins and not given.logins:
        files.write(f"{os.environ['SPIKE_OUT']}/{terms.WITHHELD}", [])
    around.furnish()
    indexes.write(around.home, logins=given.logins)
    with tempfile.TemporaryDirectory(dir=job.folder, ignore_cleanup_errors=True) as work:
        try:
            ending = _run(script, sandbox, job, around, indexes, given, Path(work).resolve())
        finally:
            indexes.write(around.home, logins=False)
            scrub(job, logins, began)
        redactor = Redactor({f"login {number}": value for number, value in enumerate(logins, 1)})
        sys.stdout.buffer.writelines(redactor.stream(files.read(f"{work}/log")))
    if ending.over:
        print(f"It {ending.over.what}: {ending.over.remedy}.")
    return ending.exit_code or int(bool(ending.over))


def _run(
    script: str,
    sandbox: Sandbox,
    job: JobFolder,
    around: Surroundings,
    indexes: Indexes,
    given: Terms,
    work: Path,
) -> CommandResult:
    for name in ("probe", "out", "cache"):
        (work / name).mkdir()
    variables, workspace, scratch = around.variables(), around.workspace, around.home.parent
    layout = Layout(
        workspace,
        workspace,
        work,
        str(around.home),
        needed=[*toolchains.needed(variables, workspace, {}), *indexes.paths(logins=given.logins)],
        hidden=[*around.own.hidden, *toolchains.secrets(variables, workspace, {})],
        given=around.own.given,
        writable=[Path(job.top).resolve(), scratch],
        network=True,
    )
    if _PIP.search(script) and not _OWN_PLACE.search(script):
        script = _MAKE_STAND_IN + script
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())  # so that one which takes too long shows its output
    with sandbox.enter(layout) as launch:
        caches = (name for installer in INSTALLERS for name in installer.download_caches)
        environment = {
            **launch.variables,
            **variables,
            **indexes.environment(logins=given.logins),
            **{name: str(launch.work / "cache" / name.lower()) for name in caches},
            **{name: os.environ[name] for name in given.variables},
            "SPIKE_SCRATCH": str(scratch),
        }
        ending = process.run(
            launch.prefix,
            script,
            cwd=workspace,
            environment=environment,
            timeout=math.inf,
            log=work / "log",
            limits=given.limits,
            gauge=Gauge(given.limits, launch, [Path(job.folder), *launch.temporary]),
            stop=stop,
            silence=None,
            reports=work / "out",
        )
    if sandbox.name != "none" and not stop.is_set():
        _cut_links(layout)
    return ending


def _cut_links(layout: Layout) -> None:
    """Remove the links to what set-up was not shown, since the tests are lent whatever a link leads to."""
    policy = policy_for(layout)
    # Of the places that hold a path, the nearest decides.
    is_shown = {
        **dict.fromkeys(map(Path, SYSTEM), True),
        **dict.fromkeys(policy.private, False),
        **{path.resolve(): True for path in policy.shown},
        **dict.fromkeys(policy.hidden, False),
        **{path.resolve(): True for path in (*layout.given, *layout.writable)},
    }
    for top in layout.writable:
        for link in (top / path for path, s in files.walk(str(top), bool) if stat.S_ISLNK(s.st_mode)):
            real = Path(os.path.realpath(link))
            nearest = next((is_shown[each] for each in (real, *real.parents) if each in is_shown), False)
            if not nearest and os.path.exists(real):
                link.unlink()
