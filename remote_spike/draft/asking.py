"""Ask an agent for a failing test, and bring home its tests and nothing else."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from remote_spike.agents import prompts
from remote_spike.agents.agent import Role
from remote_spike.agents.jobs import AgentJobs
from remote_spike.agents.replies import INVALID, Failure, labelled, literal
from remote_spike.ecosystems.registry import NAMES
from remote_spike.model.patterns import Patterns
from remote_spike.model.seal import Seal
from remote_spike.model.spike import Spike
from remote_spike.portable.changes import Change, patched
from remote_spike.portable.paths import basename
from remote_spike.portable.text import duration, fenced
from remote_spike.store.home import Home
from remote_spike.tree.diffing import diff
from remote_spike.witnesses.discover import Witnesses

_LONGEST_LINE = 1_000


@dataclass(frozen=True)
class Draft:
    spike: Spike
    tests: tuple[Change, ...]
    held_out: tuple[Change, ...]
    left_out: dict[str, str]  # the agent's other changes, each with the reason


def ask(jobs: AgentJobs, seal: Seal, project: str, report: str, *, may_rewrite: bool) -> Draft:
    """The workspace is gone when this returns, and with it the host's copy of the held-out tests."""
    budget = duration(jobs.terms.seconds)
    role = Role(
        "draft", prompts.render("draft", project=project, report=fenced(report), budget=budget), writes=()
    )
    with jobs.workspace(role.name, seal) as workspace:
        spike = _spike(workspace.ask(jobs.find_agent(workspace), role), seal.spike.id)
        changes, commands = workspace.own_changes(), " ".join(spike.test_commands)
        # By its name, so that a build's output is not fetched to find out.
        likely = {c.path for c in changes if NAMES.serves_tests(c.path) or basename(c.path) in commands}
        fetched = {entry.path for entry in workspace.fetch(likely.__contains__)}
    candidates = [change for change in changes if change.path in fetched]
    taken = _tests_among(candidates, replace(seal, spike=spike), jobs.home)
    left_out = {change.path: "no test" for change in changes if change not in taken}
    if not may_rewrite:
        rewritten = [each.path for each in diff(taken, jobs.home.read) if each.lines_removed]
        left_out |= dict.fromkeys(rewritten, "it changes lines of yours; --force allows that")
    taken = [change for change in taken if change.path not in left_out]
    hidden = Patterns(spike.holdout_paths, fetched)
    held_out = [change for change in taken if not change.before and hidden.matches(change.path)]
    draft = Draft(spike, tuple(c for c in taken if c not in held_out), tuple(held_out), left_out)
    if not held_out or not spike.holdout_cmd:
        return without_held_out(draft, "HOLDOUT_CMD does not say how to run it")
    return replace(draft, spike=replace(spike, holdout_paths=tuple(change.path for change in held_out)))


def without_held_out(draft: Draft, why: str) -> Draft:
    spike = replace(draft.spike, holdout_paths=(), holdout_cmd=None)
    return Draft(spike, draft.tests, (), draft.left_out | {change.path: why for change in draft.held_out})


def _spike(reply: str, name: str) -> Spike:
    lines = {"CLAIM": " ".join(labelled(reply, "CLAIM").split()), "FALSIFIER": literal(reply, "FALSIFIER")}
    for label, text in lines.items():
        if not 0 < len(text) <= _LONGEST_LINE:
            raise Failure(f"{INVALID}: no {label}: line of up to {_LONGEST_LINE:,} characters", reply)
    paths = re.findall(r"""[^\s,;`'"]+""", labelled(reply, "HOLDOUT_PATHS"))
    return Spike(
        lines["CLAIM"],
        lines["FALSIFIER"],
        name,
        holdout_paths=tuple(map(posixpath.normpath, paths)),
        holdout_cmd=literal(reply, "HOLDOUT_CMD") or None,
    )


def _tests_among(changes: Sequence[Change], seal: Seal, home: Home) -> list[Change]:
    """Tests and their data, and a new script that a command runs. An old script may well be the product."""
    tree = tuple(sorted(patched(seal.files, changes)))
    spike = replace(seal.spike, holdout_paths=())
    before, after = (
        Witnesses(replace(seal, spike=spike, files=files), home.read) for files in (seal.files, tree)
    )
    return [
        change
        for change in changes
        if before.role(change.path) != "shadow"
        and after.role(change.path) in ("test", "fixture", *(() if change.before else ("named",)))
    ]
