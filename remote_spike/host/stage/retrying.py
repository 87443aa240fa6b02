"""After a try that is void by what the host can see, make the job of the next. Home judges them all.

A stage's `retry` has how many tries are `left`, and the `checks`: a step for each round.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from typing import Any, Callable

from remote_spike.host import queue
from remote_spike.host.agent.events import GIVE_UP, LIMITED, SIGNALLED, UNAVAILABLE
from remote_spike.host.checkout import Checkout
from remote_spike.host.layout import PREPARING, PROMPT, VOID, JobFolder, next_try
from remote_spike.host.logs import Redactor
from remote_spike.host.stage import environment
from remote_spike.portable import files

_MOST_REASONS, _LONGEST_REASON = 10, 1000
_INTERRUPTED = "agent_interrupted: The agent was interrupted before it had finished."


def why_void(job: JobFolder, stage: dict[str, Any], check: Callable[[dict[str, Any]], None]) -> list[str]:
    """The reasons, each after its code. There are none for a try that looks like a ship or a convert."""
    events = job.events(stage["name"])
    outcome = events[-1].get("outcome") if events else None
    if outcome == "lost":
        return [_INTERRUPTED]
    if outcome not in ("finished", "timeout"):
        return []
    checks = {step["env"]["SPIKE_FALSIFIER_STEP"]: step for step in stage["retry"]["checks"]}
    ran = [event for event in events if event.get("event") == "ran"]
    whole = [event for event in ran if event["step"] in checks and event["cut"] in (None, "hang")]
    if not whole:
        return ["timebox_exceeded: The work did not end in time."]
    # As at home, the last whole round counts. The check that followed it has left its findings.
    *_, agent, falsifier = ran[: ran.index(whole[-1]) + 1]
    if any(event["step"] in agents(stage) for event in ran[ran.index(falsifier) :]):
        return list(job.load_or(VOID, ()))
    reports = os.listdir(job.path("out", "agent"))
    if GIVE_UP in reports:
        return []
    check(checks[falsifier["step"]])
    did_nothing = agent["exit"] and not os.path.exists(job.path(VOID))
    is_limited = LIMITED in reports or (queue.met_limit(job) and (UNAVAILABLE in reports or did_nothing))
    is_interrupted = falsifier["exit"] and (is_limited or agent["exit"] in SIGNALLED)
    return list(job.load_or(VOID, ())) or [_INTERRUPTED] * bool(is_interrupted)


def agents(stage: dict[str, Any]) -> set[str]:
    """The names of the steps that run the agent."""
    return {step["name"] for step in stage["steps"] if step.get("forward")}


def next_job(job: JobFolder, reasons: list[str], secrets: dict[str, str]) -> JobFolder:
    """A job with the files that `job` was sent, and a prompt that gives the `reasons`."""
    later, about = JobFolder(job.root, next_try(job.id)), job.load("job.json")
    with contextlib.ExitStack() as undo:
        undo.callback(files.remove, later.folder)
        later.create(about["owner"], about["name"])
        later.program = shutil.copy(job.program, later.folder)
        index = job.load("index.json")
        manifest = [
            [path, kind, int(mark.partition(":")[0]), key] for path, (kind, key, mark) in index.items()
        ]
        checkout = Checkout(later, manifest, (index[path][1] for path in job.private))
        checkout.take_from(job.workspace)
        if not checkout.finish():
            raise FileNotFoundError("A file that was sent is neither in the cache nor as it was.")
        environment.write_fallbacks(later)
        shutil.copytree(job.path("aux"), later.path("aux"), symlinks=True)
        plan = job.load("aux/check.json")
        told = "".join(f"\n- {reason[:_LONGEST_REASON]}" for reason in reasons[:_MOST_REASONS])
        told = Redactor(secrets).whole(told.encode("utf-8", "replace")).decode("utf-8", "replace")
        plan["prompt"] += f"\nAn earlier try at this claim was void, and is undone. Why it was void:{told}\n"
        files.write(later.path("aux", PROMPT), [plan["prompt"].encode("utf-8", "replace")])
        files.write(later.path("aux", "check.json"), [json.dumps(plan).encode()])
        undo.pop_all()
    return later


def next_stage(job: JobFolder, stage: dict[str, Any]) -> dict[str, Any]:
    """The same work, with one try fewer left. The stages `before` it make its workspace ready."""
    before = [job.load_or(f"stages/{name}", None) for name in PREPARING]
    retry = {**stage["retry"], "left": stage["retry"]["left"] - 1}
    return {**stage, "before": list(filter(None, before)), "retry": retry if retry["left"] else None}
