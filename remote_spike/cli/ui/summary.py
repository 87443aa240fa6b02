"""A verdict, as a person reads it."""

from __future__ import annotations

from remote_spike.cli.ui import output
from remote_spike.cli.ui.output import field
from remote_spike.model.attempts import plainest
from remote_spike.model.route import HOME
from remote_spike.model.verdict import EXIT_CODES, Finding, Verdict
from remote_spike.portable.text import duration, last_lines, one_line, plural, some

_MOST_FINDINGS, _MOST_NAMES = 12, 50
_MOST_SAID = 5  # lines


def conclude(verdict: Verdict, as_json: bool) -> int:
    """Print the verdict, and return its exit code."""
    if as_json:
        output.emit(verdict)
    else:
        output.line()
        show(verdict)
    return EXIT_CODES[verdict.verdict]


def show(verdict: Verdict, *, in_full: bool = False) -> None:
    from remote_spike.ecosystems.registry import worth_naming  # loaded while `run` connects

    colour = output.COLOURS[verdict.verdict]
    word = (verdict.verdict or "no verdict yet").upper()
    output.hanging([(word, f"bold {colour}"), "  "], (one_line(verdict.claim), "bold"))
    most = None if in_full else _MOST_FINDINGS
    _findings("reason", verdict.reasons, colour, most)
    _findings("warning", verdict.warnings, "yellow", most)
    for attempt in verdict.attempts:
        field("attempt", (one_line(str(attempt)), "" if attempt.chosen else "dim"))
    for each in plainest(verdict.disagreements, _MOST_FINDINGS if in_full else 3):
        field("differs", (one_line(each.subject), "cyan"), f" {one_line(each.outcome)}")
    if verdict.red_to_green:
        field("now green", _names(verdict.red_to_green, in_full))
    if verdict.measured:
        field("measured", str(verdict.measured))
    if verdict.changed:
        lines = f"{plural(verdict.hunks, 'hunk')}, +{verdict.lines_added} -{verdict.lines_removed}"
        field("patch", _names(verdict.changed, in_full), (f"  ({lines})", "dim"))
    if verdict.packages:
        field("packages", _names(tuple(map(str, verdict.packages)), in_full))
    if set_aside := worth_naming(verdict.set_aside):
        field("set aside", (_names(set_aside, in_full), "dim"))
    if verdict.agent_said and (in_full or verdict.verdict != "ship"):
        said = verdict.agent_said if in_full else last_lines(verdict.agent_said, _MOST_SAID)
        field("agent", ("Its own account, which is no evidence:\n", "dim"), said)
    _gates(verdict, in_full)
    if verdict.strength:
        field("strength", verdict.strength)
    _findings("note", verdict.notes, "cyan", most)
    for hint in verdict.hints:
        field("hint", hint)
    if in_full:
        field("falsifier", verdict.falsify_cmd)
        field("directory", verdict.directory)
        field("seal", verdict.seal)
    field("run", verdict.run, (_circumstances(verdict), "dim"))
    field("next", verdict.next_step or _how_to_finish(verdict))


def _how_to_finish(verdict: Verdict) -> str:
    if verdict.target:
        return f"Follow it to its verdict: remote-spike attach {verdict.run}"
    return f"Make the fix, then in the spike directory: remote-spike judge {verdict.run} --tree ."


def _names(names: tuple[str, ...], in_full: bool) -> str:
    shown = [one_line(name) for name in names]
    more = [f"and {len(shown) - _MOST_NAMES:,} more, which --json lists"] * (len(shown) > _MOST_NAMES)
    return "\n".join([*shown[:_MOST_NAMES], *more]) if in_full else some(shown, 3)


def _findings(label: str, findings: tuple[Finding, ...], colour: str, most: int | None) -> None:
    for finding in findings[:most]:
        field(label, (finding.code, colour), f": {finding.detail}")
    if most and len(findings) > most:
        field(label, f"and {len(findings) - most} more, which `remote-spike show` lists")


def _gates(verdict: Verdict, in_full: bool) -> None:
    if in_full:
        styles = {"held": "green", "broken": "red", "not_run": "dim"}
        for number, gate in enumerate(verdict.gates):
            shown = (f"{gate.state.replace('_', ' '):<8}", styles[gate.state])
            field("" if number else "gates", f"{gate.name:<13}", shown, (gate.detail, "dim"))
    elif verdict.verdict == "ship":
        for label, state in (("held", "held"), ("not run", "not_run")):
            if names := [gate.name for gate in verdict.gates if gate.state == state]:
                field(label, (", ".join(names), "" if state == "held" else "dim"))


def _circumstances(verdict: Verdict) -> str:
    usage, elapsed = verdict.usage, verdict.elapsed_seconds
    facts = [
        f"on {verdict.target}" if verdict.target else "by hand",
        verdict.replayed_on not in (None, HOME) and f"replayed on {verdict.replayed_on}",
        elapsed is not None and f"{duration(elapsed)} of {duration(verdict.budget_seconds)}",
        (verdict.rounds or 0) > 1 and f"{verdict.rounds} rounds",
        verdict.model and one_line(verdict.model),
        verdict.rejudge_of and f"rejudge of {verdict.rejudge_of}",
        verdict.rerun_of and f"rerun of {verdict.rerun_of}",
        verdict.continued_from and f"from the patch of {verdict.continued_from}",
        verdict.earlier_tries
        and verdict.total_seconds is not None
        and f"{duration(verdict.total_seconds)} over {len(verdict.earlier_tries) + 1} tries",
        usage.input_tokens is not None and f"{usage.input_tokens:,} tokens in",
        usage.output_tokens is not None and f"{usage.output_tokens:,} out",
        usage.cost_usd is not None and f"${usage.cost_usd:.2f}",
    ]
    return "  " + ", ".join(fact for fact in facts if fact)
