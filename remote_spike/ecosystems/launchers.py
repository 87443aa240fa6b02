"""Programs that keep a project's environment and run its tasks by name: tox, hatch, pixi and mise."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from typing import Any

from remote_spike.ecosystems.base import Ecosystem, Inner, Project, Runtime, Words
from remote_spike.ecosystems.conda import Package
from remote_spike.ecosystems.installs import text_of
from remote_spike.ecosystems.proposal import Checkout, Proposal, at, strings, table_at, toml_of
from remote_spike.ecosystems.syntax.shell import Call
from remote_spike.portable.names import Names
from remote_spike.portable.text import some

_PLACEHOLDER = re.compile(r"\{(?:pos)?args(?::([^{}]*))?\}")
_TASK_FILES = {
    "mise": (("mise.toml", "tasks"), (".mise.toml", "tasks")),
    "pixi": (("pixi.toml", "tasks"), ("pyproject.toml", "tool", "pixi", "tasks")),
}


def handed_on(call: Call) -> Words:
    """The last words of a call of tox or hatch, which it gives to the task's command."""
    if call.runs("tox") and "--" in call.words:
        return call.words[call.words.index("--") + 1 :]
    words = call.starting_at("hatch")
    plain = [at for at, word in enumerate(words) if word[:1] not in "+-"]
    return words[plain[2] + 1 :] if len(plain) > 2 and words[plain[1]] == "run" else ()


def tasks(call: Call, project: Project) -> Iterator[Inner]:
    """The commands of the task that a call names."""

    def table(file: str, *keys: str) -> dict[str, Any]:
        return table_at(toml_of(project.text(call.path(file))), *keys)

    commands: list[str] = []
    for program, places in _TASK_FILES.items():
        words = [word for word in call.starting_at(program)[1:] if word not in ("run", "r")]
        for task in (table(*place).get(word) for place in places for word in words[:3]):
            commands += strings(task.get("run") or task.get("cmd") if isinstance(task, dict) else task)
    if words := [word for word in call.starting_at("hatch")[1:] if word[:1] not in "+-"]:
        environments = table("pyproject.toml", "tool", "hatch", "envs") | table("hatch.toml", "envs")
        where, _, script = "".join(words[1:2]).rpartition(":")
        named = strings(at(environments, where or "default", "scripts", script))
        commands += [f"pytest {shlex.join(words[1:])}"] if words[0] == "test" else named
    if call.runs("tox"):
        commands += re.findall(r"(?m)^commands\s*=(.*(?:\n[ \t]+.*)*)", project.text(call.path("tox.ini")))
        for settings in (table("pyproject.toml", "tool", "tox"), table("tox.toml")):
            lines = at(settings, "env_run_base", "commands")
            for line in lines if isinstance(lines, list) else ():
                if isinstance(line, list):
                    commands.append(shlex.join(word for word in line if isinstance(word, str)))
    given = shlex.join(handed_on(call))
    filled = (_PLACEHOLDER.sub(lambda found: given or found[1] or "", command) for command in commands)
    return (Inner(command, call.folder, scripted=True) for command in filled)


def _propose(checkout: Checkout) -> Proposal:
    """The host gets the launcher, and has it make the environment before the clock."""
    proposal = Proposal()
    if checkout.starts("pixi"):
        proposal.tools.append(checkout.tool("pixi --version", "pixi", 0))
        proposal.setup.append("pixi install" + " --frozen" * ("pixi.lock" in checkout.sent))
    if checkout.starts("mise"):
        proposal.tools.append(checkout.tool("mise --version", "mise", 0))
        proposal.setup += ["mise trust", "mise install"]
    if names := re.findall(
        r"(?m)^\s*export +(\w+)=", text_of(checkout.directory / ".envrc") if checkout.directory else ""
    ):
        proposal.notes.append(
            f".envrc sets {some(names)}, and the tests get none of your shell's variables. "
            "List any that they need under test_env."
        )
    return proposal


LAUNCHERS = Ecosystem(
    "launchers",
    names=Names(configuration=(r"\.?mise\.toml", r"pixi\.toml")),
    runtime=Runtime(
        conda=(Package("pixi"), Package("mise")),
        offline={"PIXI_FROZEN": "true", "PIXI_NO_INSTALL": "true", "MISE_OFFLINE": "true"},
    ),
    expand=tasks,
    propose=_propose,
)
