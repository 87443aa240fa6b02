"""For `doctor`: do home and the host have the programs that a project's tests need?"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from remote_spike.agents.doctor import Check
from remote_spike.ecosystems.proposal import Tool, version_in
from remote_spike.ecosystems.registry import ECOSYSTEMS
from remote_spike.formats import named_spikes
from remote_spike.host.conda import OLDEST_MINOR
from remote_spike.job.job import Job
from remote_spike.job.outcome import Outcome
from remote_spike.job.stage import Step
from remote_spike.model.errors import SpikeError
from remote_spike.model.spike import Spike
from remote_spike.trial import proposing

_NAME = "toolchain"
_PROBE_SECONDS = 60


@dataclass
class Toolchain:
    directory: Path
    spike: Spike | None

    @classmethod
    def of(cls, directory: Path | None, limit: int) -> Toolchain:
        """Without one spike file to go by, the project's manifests say what it needs."""
        try:
            place = named_spikes.locate(directory, limit)
            return cls(place.directory, place.load(limit).spike)
        except SpikeError as error:
            if directory and error.code not in ("no_spike_file", "ambiguous_spike"):
                raise
            return cls(directory or Path(), None)

    @functools.cached_property
    def tools(self) -> list[Tool]:
        manifests = (name for each in ECOSYSTEMS for name in each.builds)
        if not self.spike and not any((self.directory / name).exists() for name in manifests):
            return []
        return proposing.propose(self.directory, self.spike or Spike("", "", "")).tools

    def steps(self) -> list[Step]:
        return [Step(f"{_NAME}{n}", tool.probe, seconds=_PROBE_SECONDS) for n, tool in enumerate(self.tools)]

    def checks(self, job: Job, outcome: Outcome) -> Iterator[Check]:
        python = tuple(map(int, filter(None, version_in(str(job.connection.hello.get("python"))).split("."))))
        for tool, step in zip(self.tools, self.steps(), strict=True):
            ran = outcome.steps.get(step.name)
            there = version_in(outcome.tail(step.name)) if ran and not ran.exit_code else ""
            if not proposing.ask(self.directory, tool.probe.split()):
                detail = f"{tool.program} is not on the PATH at home, where the tests are replayed."
                yield Check(_NAME, "problem" if self.spike else "warning", detail, "Install it here.")
            else:
                yield self._on_host(tool, there, can_install=python >= (3, OLDEST_MINOR))

    def _on_host(self, tool: Tool, there: str, *, can_install: bool) -> Check:
        listed = self.spike.host_tools if self.spike else ()
        asked = next(
            (each for each in listed if each.partition("=")[0] in (tool.package, tool.program)), None
        )
        version = asked.partition("=")[2].removesuffix(".*") if asked else tool.version
        if there and (not version or f"{there}.".startswith(f"{version}.")):
            return Check(_NAME, "ok", f"{tool.program} {there}")
        if asked and can_install:
            return Check(_NAME, "ok", f"{asked}, which host_tools will install (not tried)")
        if tool.usual and can_install:
            return Check(_NAME, "ok", f"{tool.program}, which a run will install (not tried)")
        if not can_install:
            remedy = f"Install {tool.spec} there yourself: host_tools needs Python 3.{OLDEST_MINOR} or newer."
        elif self.spike:
            remedy = f"Add {tool.spec} to host_tools in the spike file."
        else:
            remedy = f"Add {tool.spec} to host_tools in the spike file, if `remote-spike init` does not."
        if there and not asked:
            return Check(
                _NAME, "warning", f"The host has {tool.program} {there}, and home {version}.", remedy
            )
        detail = f"The project needs {asked or tool.program}, which the host lacks."
        return Check(_NAME, "problem" if self.spike else "warning", detail, remedy)
