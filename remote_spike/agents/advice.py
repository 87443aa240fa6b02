"""What the host needs to check an agent's work. Nothing in it names a file that stays home."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from remote_spike.agents import prompts
from remote_spike.agents.agent import Agent
from remote_spike.ecosystems.registry import RUNNERS
from remote_spike.job import programs
from remote_spike.job.stage import Snapshot, on_wire
from remote_spike.model.limits import Limits
from remote_spike.model.patterns import ignore_lines
from remote_spike.model.run import Baseline
from remote_spike.model.seal import Seal
from remote_spike.model.steps import CHECK
from remote_spike.portable.changes import Change, Read
from remote_spike.probe import scripts
from remote_spike.tree import ignore
from remote_spike.witnesses import suite
from remote_spike.witnesses.discover import Witnesses

COMMAND, PLAN_PATH = "spike-check", {"SPIKE_CHECK": "aux/check.json"}
RUN_CHECK = programs.command_with_file("check.main", "SPIKE_CHECK")
_MARK = "the-files-stand-here"


@dataclass(frozen=True)
class Advice:
    of_seal: Mapping[str, Any]
    baseline: Baseline
    start: Sequence[Change] = ()  # the earlier patch that the workspace starts with


def files(advice: Advice, agent: Agent, prompt: str, limits: Limits) -> dict[str, str]:
    """`spike-check` and its plan, for a stage's `aux` folder."""
    sealed, red = advice.of_seal, advice.baseline.falsifier
    at_home = None if advice.baseline.lent else advice.baseline.regression  # a test's name can quote its data
    plan = {
        **sealed,
        "suite": sealed["suite"] and {**sealed["suite"], "already_red": at_home.red if at_home else []},
        "rules": {**sealed["rules"], "built": advice.baseline.built},
        "silence": max(sealed["silence"], 0 if red.hung else 3 * red.seconds),
        "start": {change.path: change.after or () for change in advice.start},
        "snapshot": on_wire(Snapshot(CHECK), limits),
        "droppings": ignore_lines(agent.droppings).value,
        "private": agent.private_variables,
        "opening": prompts.render("round").strip(),
        "prompt": prompt,
    }
    return {"check.json": json.dumps(plan), f"bin/{COMMAND}": f"#!/bin/sh\n{RUN_CHECK}\n"}


def of_seal(seal: Seal, read: Read, known: Witnesses | None = None) -> dict[str, Any]:
    """The part of the plan of `host.check` that the seal decides. `known` are the seal's own witnesses."""
    spike = replace(seal.spike, holdout_cmd=None, holdout_paths=())
    sent = replace(seal, spike=spike, holdout=(), withheld=())
    at_home = [*(each.path for each in seal.withheld), *(entry.path for entry in seal.holdout)]
    witnesses = known if known and sent == seal else Witnesses(sent, read)
    return {
        "rules": witnesses.rules.value,
        "ignored": ignore.compiled(seal.ignore, sent=seal.by_path, unsaid=at_home),
        "unsent": seal.patterns(spike.exclude_paths).value,
        "readers": [runner.name for runner in RUNNERS],
        "falsifier": _command(spike.falsify_cmd, sent),
        "suite": _suite(sent, next(iter(witnesses.suites), None)),
        "measure": _measure(sent),
        "silence": 2 * spike.silence,
    }


def _measure(seal: Seal) -> dict[str, Any] | None:
    text, goal = seal.spike.measure_cmd, seal.spike.measure_goal
    if not text or not goal:
        return None
    script = scripts.wrap(text, seal.spike, seal.folders, measured=True)
    return {"text": text, "script": script, "kind": goal.kind, "ratio": goal.ratio, "words": str(goal)}


def _suite(seal: Seal, found: suite.FoundSuite | None) -> dict[str, Any] | None:
    spike = seal.spike
    if found and not found.adds_nothing:
        command, seconds, some = found.command, spike.suite_seconds, _some(found, seal)
    elif spike.regression_cmd:
        command, seconds, some = spike.regression_cmd, spike.regression_budget or spike.phase_limit, None
    else:
        return None
    after_build = scripts.wrap(command, replace(spike, build_cmd=None), seal.folders)
    return {**_command(command, seal), "after_build": after_build, "seconds": seconds, "some": some}


def _some(found: suite.FoundSuite, seal: Seal) -> dict[str, Any] | None:
    """A command in which the host can put some of `files` for `mark`, if the runner takes them that way."""
    files = [file for file in found.suite.files if shlex.quote(file) == file and not file.startswith("-")]
    template, sample = found.command_for([_MARK]), files[:1] + files[-1:]
    if not files or found.command_for(sample) != template.replace(_MARK, " ".join(sample)):
        return None
    return {**_command(template, seal), "mark": _MARK, "files": files}


def _command(text: str, seal: Seal) -> dict[str, str]:
    return {"text": text, "script": scripts.wrap(text, seal.spike, seal.folders)}
