"""Test results for a check: of a step that has run, or of a command that the check runs itself."""

from __future__ import annotations

import contextlib
import json
import math
import os
import select
import subprocess
import time
from typing import Any

from remote_spike.host import processes
from remote_spike.host.check.workspace import Place
from remote_spike.host.layout import JobFolder
from remote_spike.host.setup import toolchains
from remote_spike.portable import files
from remote_spike.portable.reports import gather
from remote_spike.portable.results.reading import MAX_REPORT_BYTES, read_result
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.stall import Stall

_TAIL_BYTES = 2**16
_NO_MARK = "none"  # the job's own mark is on the agent too, which may be what called us


class Tests:
    """A command is an object with its `text`, and the `script` that runs it under the probe."""

    def __init__(self, job: JobFolder, plan: dict[str, Any]) -> None:
        self._job = job
        self._readers = plan["readers"]
        self._patience = plan["patience"]
        inherited = {name: value for name, value in os.environ.items() if name not in plan["private"]}
        self._environment = toolchains.with_tools(job, inherited, for_agent=False)

    def of_step(self, stage: str, step: str, command: dict[str, Any]) -> CommandResult | None:
        ran = [each for each in self._job.events(stage) if each.get("step") == step and "exit" in each]
        if not ran:
            return None
        log, reports = self._job.path("logs", f"{step}.log"), {}
        tail = b"".join(files.read(log, max(os.path.getsize(log) - _TAIL_BYTES, 0)))
        with contextlib.suppress(OSError, ValueError):
            reports = json.loads(b"".join(files.read(self._job.path("logs", f"{step}.reports"))))
        return read_result(
            self._readers,
            command["text"],
            exit_code=ran[0]["exit"],
            hung=ran[0]["cut"] == "hang",
            output=tail.decode("utf-8", "replace"),
            reports={name: text.encode("utf-8", "replace") for name, text in reports.items()},
        )

    def run(self, command: dict[str, Any], place: Place, seconds: float = math.inf) -> CommandResult:
        out, began = self._job.path("out", "checking"), time.monotonic()
        files.remove(out)
        os.makedirs(out)
        environment = {name: place.moved(value) for name, value in self._environment.items()}
        processes.adopt_orphans()
        with subprocess.Popen(
            ["/bin/sh", "-c", command["script"]],
            cwd=place.root,
            env={**environment, "SPIKE_OUT": out, "SPIKE_PROBE": self._job.path("aux", "probe")},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as child:
            stall = Stall(self._patience, out, lambda: processes.find(_NO_MARK, os.getpid(), child.pid))
            try:
                output, cut = _tail(child, began + min(seconds, seconds_left()), stall)
            finally:
                processes.end_all(_NO_MARK, os.getpid(), session=child.pid)
        return read_result(
            self._readers,
            command["text"],
            exit_code=child.returncode,
            output=output.decode("utf-8", "replace"),
            reports=gather(out, MAX_REPORT_BYTES),
            seconds=time.monotonic() - began,
            timed_out=cut == "timeout",
            hung=cut == "hang",
        )


def seconds_left() -> float:
    """The deadline is given in whole seconds, and the supervisor is what enforces it."""
    return float(os.environ["SPIKE_DEADLINE"]) + 1 - time.time()


def _tail(child: subprocess.Popen[bytes], until: float, stall: Stall) -> tuple[bytes, str | None]:
    """The end of its output, and why it must be cut. What it leaves running may hold the pipe open."""
    assert child.stdout
    output, printed, pipes = b"", 0, [child.stdout.fileno()]
    while time.monotonic() < until:
        has_exited = child.poll() is not None
        for pipe in select.select(pipes, [], [], 0 if has_exited else 0.02)[0]:
            data = os.read(pipe, 2**20)
            output, pipes = (output + data)[-_TAIL_BYTES:], pipes if data else []
            printed += len(data)
        if has_exited or stall.reached(printed):
            return output, None if has_exited else "hang"
    return output, "timeout"
