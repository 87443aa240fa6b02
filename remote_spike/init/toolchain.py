"""For `doctor`: do home and the host have the programs that a project's tests need?"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from remote_spike.agents.doctor import Check, problem
from remote_spike.ecosystems.proposal import Tool, version_in
from remote_spike.ecosystems.registry import ECOSYSTEMS
from remote_spike.formats import named_spikes
from remote_spike.init import proposing
from remote_spike.job import programs, setup
from remote_spike.job.outcome import Outcome
from remote_spike.job.stage import Step, Tree
from remote_spike.model.errors import SpikeError
from remote_spike.model.seal import Seal
from remote_spike.model.spike import Spike
from remote_spike.model.watch import Watcher
from remote_spike.store import sealing
from remote_spike.store.home import Home

_NAME, _PORTS = "toolchain", "ports"
_PROBE_SECONDS = 60


@dataclass
class Toolchain:
    directory: Path
    seal: Seal | None
    needed_at_home: bool = True

    @classmethod
    def of(cls, home: Home, directory: Path | None) -> Toolchain:
        """Without one spike file to go by, the project's manifests say what it needs."""
        try:
            place = named_spikes.locate(directory, home.limits.spike_file_bytes)
            source = place.load(home.limits.spike_file_bytes)
        except SpikeError as error:
            if directory and error.code not in ("no_spike_file", "ambiguous_spike"):
                raise
            return cls(directory or Path(), None)
        return cls(place.directory, sealing.seal(home, place.directory, source, (), Watcher()))

    @property
    def spike(self) -> Spike | None:
        return self.seal.spike if self.seal else None

    @property
    def tree(self) -> Tree:
        """The files leave only if there is a set-up to try on them."""
        return (
            setup.tree(self.directory.name, self.seal) if self.seal and self._set_up else Tree("doctor", [])
        )

    @functools.cached_property
    def _set_up(self) -> list[Step]:
        """As a run has it, which then starts warm."""
        seal, spike = self.seal, self.spike
        if not (seal and spike and (spike.setup_cmd or spike.host_tools or spike.build_cmd)):
            return []
        return setup.steps(seal, self.directory)

    @functools.cached_property
    def tools(self) -> list[Tool]:
        manifests = (name for each in ECOSYSTEMS for name in each.builds)
        if not self.spike and not any((self.directory / name).exists() for name in manifests):
            return []
        sealed = self.seal.files if self.seal else ()
        return proposing.propose(self.directory, self.spike or Spike("", "", ""), sealed=sealed).tools

    def steps(self, ports: Sequence[int]) -> list[Step]:
        """The probes come last, and so see what the set-up has installed."""
        guard = [Step(_PORTS, programs.command("stage.port_guard", {"ports": ports}), seconds=_PROBE_SECONDS)]
        return [*guard * bool(ports), *self._set_up, *self._probes()]

    def _probes(self) -> list[Step]:
        return [Step(f"{_NAME}{n}", tool.probe, seconds=_PROBE_SECONDS) for n, tool in enumerate(self.tools)]

    def checks(self, outcome: Outcome) -> Iterator[Check]:
        try:
            setup.check(outcome)
            setup.check_ports(outcome, _PORTS)
        except SpikeError as error:
            yield problem("set-up", error)
            return
        if self._set_up:
            yield Check("set-up", "ok", "the spike's tools and set-up work there")
        for tool, step in zip(self.tools, self._probes(), strict=True):
            ran = outcome.steps.get(step.name)
            there = version_in(outcome.tail(step.name)) if ran and not ran.exit_code else ""
            if self.needed_at_home and not proposing.ask(self.directory, tool.probe.split()):
                detail = f"{tool.program} is not on the PATH at home, where the tests are replayed."
                yield Check(
                    _NAME,
                    "problem" if self.spike else "warning",
                    detail,
                    "Install it here, or pass --replay-on.",
                )
            else:
                yield self._on_host(tool, there)

    def _on_host(self, tool: Tool, there: str) -> Check:
        listed = self.spike.host_tools if self.spike else ()
        asked = next(
            (each for each in listed if each.partition("=")[0] in (tool.package, tool.program)), None
        )
        version = asked.partition("=")[2].removesuffix(".*") if asked else tool.version
        if there and (not version or f"{there}.".startswith(f"{version}.")):
            return Check(_NAME, "ok", f"{tool.program} {there}")
        if tool.usual and not self._set_up:
            return Check(_NAME, "ok", f"{tool.program}, which a run will install (not tried)")
        unless = "" if self.spike else ", if `remote-spike init` does not"
        remedy = f"Add {tool.spec} to host_tools in the spike file{unless}."
        if tool.installer and not asked:
            remedy = (
                f"Use the host_tools and setup_cmd that `remote-spike init` writes: they install {tool.spec}."
            )
        if there and not asked:
            return Check(
                _NAME, "warning", f"The host has {tool.program} {there}, and home {version}.", remedy
            )
        detail = f"The project needs {asked or tool.program}, which the host lacks."
        return Check(_NAME, "problem" if self.spike else "warning", detail, remedy)
