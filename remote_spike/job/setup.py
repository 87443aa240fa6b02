"""What makes a sealed tree ready for work on the host, for a trial and for an exploration alike."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from remote_spike.ecosystems.conda import has_version
from remote_spike.ecosystems.python.setup import for_bare_host, trying_first
from remote_spike.ecosystems.registry import DEPENDENCIES, ECOSYSTEMS, NAMES, RUNTIMES
from remote_spike.ecosystems.setup import toolchain_remedy
from remote_spike.formats import named_spikes, spike_file
from remote_spike.host.layout import COLD, WARM
from remote_spike.host.logs import DISK_FULL
from remote_spike.job import programs
from remote_spike.job.outcome import Outcome
from remote_spike.job.stage import Step, Tree
from remote_spike.model.errors import SpikeError
from remote_spike.model.seal import Seal
from remote_spike.portable import ports
from remote_spike.portable.text import duration, last_lines, one_line, plain_output
from remote_spike.probe.scripts import in_shell
from remote_spike.replay import service_ports

_PACKAGES = [package for runtime in RUNTIMES for package in runtime.conda]
_ALIASES = {alias: package.name for package in _PACKAGES for alias in package.aliases}
_SPIKE_FILES = rf"(?i)^(?:{'|'.join(map(re.escape, spike_file.NAMES))}|{named_spikes.FOLDER}/[^/]*\.md)$"
# By step: the key that it carries out, and the remedy if it fails.
REQUIRED = {
    "tools": (
        "Installing host_tools",
        "Check host_tools' names and versions. Or install them on the host yourself, and drop that key.",
    ),
    "setup": ("setup_cmd", "Mend setup_cmd in the spike file, then run again."),
}


def tree(name: str, seal: Seal) -> Tree:
    """A subfolder of a repository lies as deep in the host's, since tools count the folders between."""
    if seal.repository and seal.repository.prefix:
        name = f"repository/{seal.repository.prefix.rstrip('/')}"
    return Tree(name, seal.files, seal.sent_secrets)


def steps(seal: Seal, origin: Path, agents: Collection[str] = (), *, cold: bool = False) -> list[Step]:
    """`origin` is the user's directory, and `agents` are the programs that no tool may stand in for."""
    found, setup_cmd, seconds = [], seal.spike.setup_cmd, seal.spike.phase_limit
    required: dict[str, Any] = {"seconds": seconds, "required": True, "installs": True}
    if seal.repository or setup_cmd or seal.spike.build_cmd or seal.spike.host_tools:
        found.append(Step("tools", _tools(seal, setup_cmd or "", origin, agents), **required))
    if seal.repository:
        plan = {"tag": seal.repository.tag, "ignored": NAMES.tool_folders}
        found.append(Step("repository", programs.command("setup.repository", plan), seconds=seconds))
    if setup_cmd:
        found.append(Step("setup", _setup(seal, setup_cmd), {COLD: "1"} if cold else {}, **required))
    return found


def check(outcome: Outcome, where: str = "on the host") -> None:
    """Raise if one of those steps failed."""
    for step, (what, remedy) in REQUIRED.items():
        ran = outcome.steps.get(step)
        if ran and (ran.exit_code or ran.timed_out):
            how = (
                f"was still running after {duration(ran.seconds)}"
                if ran.timed_out
                else f"exited {ran.exit_code}"
            )
            said = last_lines(plain_output(outcome.tail(step)))
            missing = re.findall(r"([\w.-]+): (?:command )?not found", said)
            remedy = next(filter(None, map(toolchain_remedy, missing)), remedy)
            raise SpikeError("setup_failed", f"{what} {how} {where}.\n{said}".strip(), remedy)


def filled_disk(outcome: Outcome) -> bool:
    return any(outcome.tail(step).endswith(DISK_FULL) for step in outcome.begun)


def was_warm(outcome: Outcome) -> bool:
    """Whether a stored copy stood in for `setup_cmd`."""
    return WARM in outcome.reports("setup")


def check_ports(outcome: Outcome, step: str) -> None:
    """Raise if this step found a port of its services in use."""
    if port := outcome.reports(step).get(ports.REFUSED):
        raise service_ports.refusal(one_line(port[:5]), "on the host")


def _tools(seal: Seal, setup_cmd: str, origin: Path, agents: Collection[str]) -> str:
    """A host that has all that is wanted, in the versions that are named, installs nothing."""
    asked = (tool.partition("=") for tool in seal.spike.host_tools)
    versions = {_ALIASES.get(name, name): version for name, _, version in asked}
    probes = {package.name: package.probe for package in _PACKAGES}
    has_all = [
        has_version(probes[name], version) if version and probes.get(name) else "false"
        for name, version in versions.items()
    ]
    commands = "\n".join(
        [setup_cmd, *seal.spike.support_commands, seal.spike.falsify_cmd, seal.spike.measure_cmd or ""]
    )
    wishes = [
        wish
        for runtime in RUNTIMES
        for wish in runtime.wishes(origin, commands)
        if wish.spec.partition("=")[0] not in versions
    ]
    plan = {
        "specs": sorted(f"{name}={version}" if version else name for name, version in versions.items()),
        "wishes": wishes,
        "fix_ups": {package.name: package.fix_up for package in _PACKAGES if package.fix_up},
        "disposable": "|".join(NAMES.caches),
        "agents": sorted(agents),
    }

    def unless(lines: list[str], command: str) -> str:
        return f"{{ {' && '.join(f'({line})' for line in lines)}; }} >/dev/null 2>&1 || {command}"

    # Each command ends in an exec, so the shell gets past the first line only if host_tools are there.
    first = [unless(has_all, programs.command("setup.toolchains", plan))] if versions else []
    rest = unless([wish.met for wish in wishes], programs.command("setup.toolchains", {**plan, "specs": []}))
    return "\n".join([*first, rest])


def _setup(seal: Seal, command: str) -> str:
    words = [word.rpartition("/")[2] for word in re.findall(r"[\w./-]+", command)]
    used = [each.runtime for each in ECOSYSTEMS if any(re.fullmatch(each.tools, w) for w in words if w)]
    needs = [kind.names for runtime in used for kind in runtime.dependencies]
    plan: dict[str, object] = {
        "command": command,
        "script": in_shell(for_bare_host(command)),
        "with_uv": in_shell(trying_first(programs.command("setup.uv", {}), command)),
        "tag": seal.repository and seal.repository.tag,
        "needs": needs or [[name for kind in DEPENDENCIES for name in kind.names]],
        "programs": [kind.interpreter for kind in DEPENDENCIES if kind.interpreter],
        "names": {key: getattr(NAMES, key) for key in ("tests", "helpers", "specs", "caches")},
        "spike_files": _SPIKE_FILES,
    }
    return programs.command("setup.env_cache", plan)
