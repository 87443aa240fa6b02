"""Run a stage as a Slurm job. The node that gets it shares the job's files, and nothing else, with us."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import subprocess
import time
from typing import Any

from remote_spike.host.layout import JobFolder, Refusal
from remote_spike.portable.text import words

_ASK_SECONDS = 3.0
_COMMAND_SECONDS = 25
# What a login sets for Slurm's commands to find the cluster, and what would make them pass over our job.
_LOGIN = ("SLURM_CONF", "SLURM_CONF_SERVER", "LD_LIBRARY_PATH")
_FILTERS = ("SQUEUE_", "SCANCEL_", "SLURM_CLUSTERS")
_OVER = words("COMPLETED CANCELLED FAILED TIMEOUT NODE_FAIL PREEMPTED OUT_OF_MEMORY BOOT_FAIL DEADLINE")


def submit(job: JobFolder, stage: dict[str, Any], variables: dict[str, str]) -> None:
    plan = json.dumps({"root": job.root, "job": job.id, "stage": stage["name"]})
    script = f"#!/bin/sh\nexec python3 -I -S -X utf8 {shlex.join([job.program, 'stage.supervisor', plan])}\n"
    ours = ["--parsable", "--no-requeue", f"--chdir={job.folder}", "--output=slurm.out"]
    command = ["sbatch", f"--job-name=spike-{job.id}", *stage["slurm"], *ours]
    done = _run(command, variables, os.fsencode(script))
    number, _, cluster = done.stdout.decode(errors="replace").strip().rpartition("\n")[2].partition(";")
    if done.returncode or not number.isdigit():
        raise Refusal("slurm_refused", f"sbatch did not take the job: {done.stderr.decode(errors='replace')}")
    login = {name: variables[name] for name in _LOGIN if name in variables}
    saved = {"number": number, "cluster": cluster, "path": variables["PATH"], "login": login}
    job.save(f"{stage['name']}.slurm", saved)


class Submission:
    """A job that was submitted. Locks and process ids say nothing across nodes, so Slurm is asked."""

    def __init__(self, job: JobFolder, stage: str) -> None:
        saved = job.load(f"{stage}.slurm")
        self._number = saved["number"]
        self._cluster = [f"--clusters={saved['cluster']}"] if saved.get("cluster") else []
        own = {name: value for name, value in os.environ.items() if not name.startswith(_FILTERS)}
        self._variables = {**own, **saved.get("login", {}), "PATH": saved["path"]}
        self._asked = time.monotonic() - _ASK_SECONDS
        self._active = True

    def active(self) -> bool:
        """A controller that does not answer is no sign that the job is over."""
        if self._active and time.monotonic() - self._asked >= _ASK_SECONDS:
            asking = ["--noheader", "--states=all", "--format=%T", f"--jobs={self._number}"]
            done = _run(["squeue", *self._cluster, *asking], self._variables)
            lines = done.stdout.decode(errors="replace").splitlines()
            states = {line.strip() for line in lines if not line.startswith("CLUSTER:")}
            over = not done.returncode and states <= {"", *_OVER}
            self._active = not over and b"Invalid job id" not in done.stderr
            self._asked = time.monotonic()
        return self._active

    def cancel(self) -> None:
        _run(["scancel", *self._cluster, self._number], self._variables)


def cancel_all(job: JobFolder) -> None:
    with contextlib.suppress(OSError, Refusal):
        for name in os.listdir(job.path("stages")):
            if job.is_submitted(name) and not job.ended(name):
                Submission(job, name).cancel()


def _run(
    command: list[str], variables: dict[str, str], stdin: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            command, input=stdin, capture_output=True, env=variables, timeout=_COMMAND_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, b"", str(error).encode())
