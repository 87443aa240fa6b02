"""Give a job its `host_tools`. This runs as a step of its own: see `job.programs`.

It leaves `tools.json` in the job's folder, from which `with_tools` sets up every later step.
"""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shlex
import shutil
import subprocess
import time
from typing import Any, Collection, Mapping, Sequence

from remote_spike.host import leases
from remote_spike.host.layout import JobFolder
from remote_spike.host.objects import key_of
from remote_spike.host.setup import conda
from remote_spike.portable import files

_NOTE, _FOR_AGENT = "tools.json", "agent-tools"
_DISCOURAGED_SECONDS = 24 * 3600
_NOT_KEPT = re.compile(r"CONDA_\w+|PATH|PWD|OLDPWD|SHLVL|_")
_ACTIVATE = """{{ for each in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do [ -e "$each" ] && . "$each"; done
{fix_ups}
}} >&2; exec /usr/bin/env -0"""


def main(plan: dict[str, Any]) -> int:
    """`specs` must be installed. Each of `wishes` is a spec and a shell line that makes it needless."""
    job, specs, toolchain = JobFolder.of_step(), plan["specs"], None
    wished = {
        spec
        for spec, met in plan["wishes"]
        if subprocess.run(met, shell=True, capture_output=True).returncode
    }
    both = sorted({*specs, *wished})
    failed = job.cache.path(key_of(["failed", *both]))
    if wished and not (
        os.path.exists(failed) and time.time() - os.stat(failed).st_mtime < _DISCOURAGED_SECONDS
    ):
        try:
            toolchain = get(job, both, plan["disposable"], hasty=True)
        except OSError as error:
            print(f"Going on without {', '.join(sorted(wished))}. {error}", flush=True)
            with contextlib.suppress(OSError):
                files.write(failed, [b"\n"])
    try:
        toolchain = toolchain or (get(job, sorted(specs), plan["disposable"], hasty=False) if specs else None)
    except OSError as error:
        print(error)
        return 1
    if toolchain:
        _link_for_agent(job, f"{toolchain.prefix}/bin", plan["agents"])
        job.save(
            _NOTE,
            {"name": os.path.basename(toolchain.folder), **_activate(toolchain.prefix, plan["fix_ups"])},
        )
    return 0


def of_job(job: JobFolder) -> leases.Toolchain | None:
    return leases.Toolchain(job.root, job.load(_NOTE)["name"]) if os.path.exists(job.path(_NOTE)) else None


def with_tools(job: JobFolder, environment: dict[str, str], *, for_agent: bool) -> dict[str, str]:
    """The tools come ahead of the host's own, and behind only the environments that the project made."""
    toolchain = of_job(job)
    if not toolchain:
        return environment
    note, folders = job.load(_NOTE), environment["PATH"].split(":")
    own = [folder for folder in folders if folder.startswith(f"{job.folder}/tree/")]
    tools = [job.path(_FOR_AGENT) if for_agent else f"{toolchain.prefix}/bin", *note["path"]]
    return {**environment, **note["variables"], "PATH": ":".join(dict.fromkeys([*own, *tools, *folders]))}


def get(job: JobFolder, specs: Sequence[str], disposable: str, *, hasty: bool) -> leases.Toolchain:
    toolchain = leases.lease(job, key_of([os.uname().machine, *specs])[:16])
    if not toolchain.mend(disposable):
        print(f"Installing {', '.join(specs)} from conda-forge.", flush=True)
        toolchain.empty()
        try:
            conda.install(specs, toolchain.prefix, job.path("installer"), hasty=hasty)
        except BaseException:
            toolchain.empty()
            raise
        toolchain.record()
    return toolchain


def _activate(prefix: str, fix_ups: Mapping[str, str]) -> dict[str, Any]:
    """What the packages' own scripts, and then our fix-ups, add to the environment."""
    lines = [
        text for name, text in fix_ups.items() if glob.glob(f"{glob.escape(prefix)}/conda-meta/{name}-[0-9]*")
    ]
    before = {**os.environ, "CONDA_PREFIX": prefix, "PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    command = [shutil.which("bash") or "/bin/sh", "-c", _ACTIVATE.format(fix_ups="\n".join(lines))]
    said = os.fsdecode(subprocess.run(command, env=before, stdout=subprocess.PIPE).stdout)
    after = dict(pair.split("=", 1) for pair in said.split("\0") if "=" in pair)
    return {
        "variables": {k: v for k, v in after.items() if before.get(k) != v and not _NOT_KEPT.fullmatch(k)},
        "path": [
            each
            for each in after.get("PATH", "").split(":")
            if each and each not in before["PATH"].split(":")
        ],
    }


def _link_for_agent(job: JobFolder, programs: str, agents: Collection[str]) -> None:
    """The agent runs the tests, so it gets the tools too: all but any that bears an agent's name."""
    folder = job.path(_FOR_AGENT)
    os.makedirs(folder)
    names = set(os.listdir(programs)) if os.path.isdir(programs) else set()
    for name in names.difference(agents):
        os.symlink(f"{programs}/{name}", f"{folder}/{name}")
    # An agent that starts with `#!/usr/bin/env node` keeps the host's node, whatever the project's is.
    for script in filter(None, map(shutil.which, agents)):
        with contextlib.suppress(OSError):
            first = re.match(
                rb"#! ?\S*/env +((?:-S +)?(\S+).*)", next(files.read(os.path.realpath(script)), b"")
            )
            wanted = os.fsdecode(first[2]) if first else ""
            if first and wanted in names and (own := shutil.which(wanted)):
                options = os.fsdecode(first[1]).partition(wanted)[2]
                text = f'#!/bin/sh\nexec {shlex.quote(own)}{options} {shlex.quote(script)} "$@"\n'
                files.write(f"{folder}/{os.path.basename(script)}", [os.fsencode(text)], 0o755)
