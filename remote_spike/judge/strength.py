"""How strong a ship is, in one line."""

from __future__ import annotations

from collections.abc import Mapping

from remote_spike.judge.gates import Facts
from remote_spike.judge.result import GateResult
from remote_spike.judge.suite import passed
from remote_spike.model.run import Replayed
from remote_spike.portable.text import plural

_OPTIONAL = ("regression", "holdout", "canary")


def strength(facts: Facts, results: Mapping[str, GateResult]) -> str:
    if not facts.replayed:
        return ""
    count = len(_guards(facts.replayed))
    idle = [name for name in _OPTIONAL if not results[name].ran]
    held_out = len(passed(facts.replayed.holdout)) if facts.replayed.holdout else 0
    guarded = (
        f"Guarded by {plural(count + held_out, 'test')}" if count + held_out else "Guarded by an exit code"
    )
    if facts.measures and not count + held_out and not results["measure"].warnings:
        guarded = "Guarded by the output of measure_cmd"
    gates = f"; not run: {', '.join(idle)}" if idle else ""
    return f"{guarded}{gates}. {_best_step(facts, facts.replayed, results, idle)}"


def _guards(replayed: Replayed) -> set[str]:
    runs = filter(None, (*replayed.falsifier[-1:], replayed.regression))
    return {*(test for run in runs for test in passed(run)), *replayed.suite.kept}


def _best_step(facts: Facts, replayed: Replayed, results: Mapping[str, GateResult], idle: list[str]) -> str:
    """In the order of how many wrong patches each would stop."""
    is_partial = any(note.code == "regression_partial" for note in results["regression"].notes)
    is_bare = facts.has_falsifier and not replayed.falsifier[-1].tests
    steps = (
        (bool(results["measure"].warnings), "have measure_cmd print its result"),
        (is_bare, "give the falsifier a runner that reports each test"),
        (replayed.suite.only_own_files, "run the whole suite, in a sandbox or as regression_cmd"),
        (is_partial, "raise regression_budget"),
        ("regression" in idle, "give the project's other tests as regression_cmd"),
        ("holdout" in idle, "add tests that the agent never sees (holdout_paths, holdout_cmd)"),
        ("canary" in idle, "keep the expected values in a JSON file, named in oracle_paths"),
    )
    step = next((step for applies, step in steps if applies), "add cases to the held-out tests")
    return f"To strengthen it, {step}."
