"""Test results for a check: of a step that has run, or of a command that the check runs itself."""

from __future__ import annotations

import math
import os
import time
from dataclasses import replace
from typing import Any

from remote_spike.host import processes
from remote_spike.host.check.workspace import Place
from remote_spike.host.layout import JobFolder
from remote_spike.host.setup import toolchains
from remote_spike.host.stage.command import Command
from remote_spike.portable import files
from remote_spike.portable.meter import Meter
from remote_spike.portable.results.reading import read_result
from remote_spike.portable.results.result import CommandResult

_TAIL_BYTES = 2**16
_NAME = "checking"


class Tests:
    """A command is an object with its `text`, and the `script` that runs it under the probe."""

    def __init__(self, job: JobFolder, plan: dict[str, Any]) -> None:
        self._job = job
        self._readers = plan["readers"]
        self._silence = plan["silence"]
        inherited = {name: value for name, value in os.environ.items() if name not in plan["private"]}
        self._environment = toolchains.with_tools(job, inherited, for_agent=False)

    def of_step(self, stage: str, step: str, command: dict[str, Any]) -> CommandResult | None:
        ran = [each for each in self._job.events(stage) if each.get("step") == step and "exit" in each]
        return self._result(step, command, ran[0]["exit"], ran[0]["cut"]) if ran else None

    def run(self, command: dict[str, Any], place: Place, seconds: float = math.inf) -> CommandResult:
        """A command with a `kind` is measured, and may be silent until it has its result."""
        meter = Meter(command["kind"]) if "kind" in command else None
        began, until = time.monotonic(), time.monotonic() + min(seconds, seconds_left())
        for ending in ("log", "reports"):
            files.remove(self._job.path("logs", f"{_NAME}.{ending}"))
        step = {
            "name": _NAME,
            "command": command["script"],
            "cwd": place.root,
            "paths": {"SPIKE_PROBE": "aux/probe"},
            "silence": 0 if meter else self._silence,
            "log_bytes": 2 * _TAIL_BYTES,
        }
        processes.adopt_orphans()
        code, cut = Command(self._job, step, {}, nested=True).run(
            {name: place.moved(value) for name, value in self._environment.items()},
            lambda: "timeout" if time.monotonic() > until else None,
            meter,
        )
        cost = meter.cost(self._job.path("out", _NAME)) if meter else None
        return replace(self._result(_NAME, command, code, cut), seconds=time.monotonic() - began, cost=cost)

    def _result(self, step: str, command: dict[str, Any], code: int, cut: str | None) -> CommandResult:
        reports = files.read_json(self._job.path("logs", f"{step}.reports"))
        output = self._job.tail(step, _TAIL_BYTES)
        ending = CommandResult(code, timed_out=cut == "timeout", hung=cut == "hang", output=output)
        encoded = {name: text.encode("utf-8", "replace") for name, text in reports.items()}
        return read_result(self._readers, command["text"], ending, encoded)


def seconds_left() -> float:
    """The deadline is given in whole seconds, and the supervisor is what enforces it."""
    return float(os.environ["SPIKE_DEADLINE"]) + 1 - time.time()
