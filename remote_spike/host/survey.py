"""Look for agents, and at what the host has to offer. This runs as a step, as `launcher` does."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import re
import shutil
import subprocess
import tempfile
from typing import Any

from remote_spike.host import processes
from remote_spike.portable import files

REPORT = "survey.json"
PROBE_SECONDS = 60


def main(plan: dict[str, Any]) -> int:
    agents = {}
    for agent in plan["agents"]:
        agents[agent["name"]] = found = _look_for(agent)
        if plan["first"] and found["exit"] == 0 and not (agent["refuses_root"] and os.getuid() == 0):
            break
    report = {"agents": agents, **({} if plan["first"] else _machine())}
    files.write(os.path.join(os.environ["SPIKE_OUT"], REPORT), [json.dumps(report).encode()])
    return 0


def _look_for(agent: dict[str, Any]) -> dict[str, Any]:
    code, said = _run(agent["probe"])
    signs = [name for name in agent["env"] if os.environ.get(name)]
    signs += [path for path in agent["files"] if os.path.exists(os.path.expanduser(path))]
    program = next((word for word in agent["probe"].split() if "=" not in word), "")
    folder = os.path.dirname(shutil.which(program) or "")
    ours = folder and os.path.realpath(folder) == os.path.realpath(f"{os.environ['SPIKE_TOOLS']}/bin")
    return {
        "exit": code,
        "said": said,
        "absent": code == 127 and not folder,
        "login": signs[0] if signs else "",
        "installed_in": folder if ours else "",
    }


def _run(command: str) -> tuple[int, str]:
    """Output goes to a file, since a pipe would stay open for as long as any child of the command lives."""
    with tempfile.TemporaryFile(dir=os.environ["SPIKE_SCRATCH"]) as output:
        try:
            code = subprocess.call(command, shell=True, stdout=output, stderr=output, timeout=PROBE_SECONDS)
        except subprocess.TimeoutExpired:
            return 124, f"no answer in {PROBE_SECONDS} seconds"
        output.seek(0)
        return code, output.read(4096).decode("utf-8", "replace")


def _machine() -> dict[str, Any]:
    drop_ins = sorted(glob.glob("/etc/systemd/logind.conf.d/*.conf"))
    logind = "\n".join(map(_read, ["/etc/systemd/logind.conf", *drop_ins]))
    kills = re.findall(r"(?m)^\s*KillUserProcesses\s*=\s*(\w+)", logind)
    return {
        "disk": shutil.disk_usage(".").free,
        "memory": _memory(),
        "subreaper": processes.adopt_orphans(),
        "killed_at_logout": bool(kills) and kills[-1] in ("yes", "true", "on", "1"),
    }


def _memory() -> int | None:
    """What is available, or a container's limit if that is less."""
    sizes = [int(kb) * 1024 for kb in re.findall(r"MemAvailable:\s*(\d+)", _read("/proc/meminfo"))]
    return min(sizes + [int(n) for n in re.findall(r"\d+", _read("/sys/fs/cgroup/memory.max"))], default=None)


def _read(path: str) -> str:
    with contextlib.suppress(OSError), open(path, errors="replace") as file:
        return file.read()
    return ""
