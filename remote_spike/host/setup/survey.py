"""Look for agents, and at what the host has to offer. This runs as a step, as `launcher` does."""

from __future__ import annotations

import glob
import json
import os
import re
import resource
import shutil
import subprocess
import tempfile
from typing import Any

from remote_spike.host import processes
from remote_spike.portable import files
from remote_spike.portable.paths import parents

REPORT = "survey.json"
PROBE_SECONDS = 60


def main(plan: dict[str, Any]) -> int:
    agents = {}
    logins = {agent["name"]: _sign_of_login(agent["login"]) for agent in plan["agents"]}
    for agent in sorted(plan["agents"], key=lambda agent: not logins[agent["name"]]):
        agents[agent["name"]] = found = {**_look_for(agent), "login": logins[agent["name"]]}
        works = found["exit"] == 0 and not found["old_node"]
        if plan["first"] and works and not (agent["refuses_root"] and os.getuid() == 0):
            break
    report = {"agents": agents, **({} if plan["first"] else _machine())}
    files.write(os.path.join(os.environ["SPIKE_OUT"], REPORT), [json.dumps(report).encode()])
    return 0


def _sign_of_login(login: dict[str, Any] | None) -> str:
    if login is None:
        return "no need of one"
    signs = [name for name in login["env"] if os.environ.get(name)]
    signs += [path for path in login["files"] if os.path.exists(os.path.expanduser(path))]
    return signs[0] if signs else "a login" if login["probe"] and not _run(login["probe"])[0] else ""


def _old_node(program: str, oldest: int) -> str:
    """The version of the Node.js that this script would get, if that is too old."""
    if not oldest or not re.match(r"#!.*\benv\b.* node\b", _read(shutil.which(program) or "")[:200]):
        return ""
    version = re.match(r"v(\d+)[\d.]*", _run("node --version")[1])
    return version[0] if version and int(version[1]) < oldest else ""


def _look_for(agent: dict[str, Any]) -> dict[str, Any]:
    code, said = _run(agent["probe"])
    program = next((word for word in agent["probe"].split() if "=" not in word), "")
    folder = os.path.dirname(shutil.which(program) or "")
    ours = folder and os.path.realpath(f"{folder}/..") == os.path.realpath(os.environ["SPIKE_TOOLS"])
    return {
        "exit": code,
        "said": said,
        "absent": code == 127 and not folder,
        "old_node": _old_node(program, agent["node"]),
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
    """What is available, or less if a control group or a ulimit holds this account to less."""
    sizes = [int(kb) * 1024 for kb in re.findall(r"MemAvailable:\s*(\d+)", _read("/proc/meminfo"))]
    sizes += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for controller, group in re.findall(r"(?m)^\d+:(|memory):(.*)", _read("/proc/self/cgroup")):
        # Any group above may set the limit. In a container, the top one is the container's own.
        for folder in {"", *parents(f"{group}/")}:
            for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
                sizes += map(int, re.findall(r"\d+", _read(f"/sys/fs/cgroup/{controller}{folder}/{name}")))
    return min((size for size in sizes if 0 <= size < 2**60), default=None)


def _read(path: str) -> str:
    return files.read_or_empty(path, 2**16).decode(errors="replace")
