"""What an agent's ending says: its answer, what it spent, and whether it ever got to work."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from remote_spike.host.agent.events import (
    AWAY,
    GIVE_UP,
    IDLE,
    LIMITED,
    LINGERED,
    LONGEST_LINE,
    SIGNALLED,
    UNAVAILABLE,
    Reader,
)
from remote_spike.host.logs import DISK_FULL
from remote_spike.job.outcome import Outcome
from remote_spike.model.verdict import Finding, Usage
from remote_spike.portable.text import last_lines, plain_output
from remote_spike.relay.metering import LEDGER, Ledger

STEP = "agent"
_LONGEST_SAYING = 2000
_ENDINGS = {
    IDLE: Finding("agent_idle", "The agent gave no sign of life for the time of --idle, and was ended."),
    LINGERED: Finding("agent_lingered", "The agent gave its final answer and did not exit, so it was ended."),
}


@dataclass(frozen=True)
class Account:
    """What can be read from an agent's output. None of it counts towards a ship."""

    reply: str = ""
    gave_up: str | None = None
    problem: Finding | None = None  # one of the host gate's reasons
    usage: Usage = field(default_factory=Usage)
    notes: tuple[Finding, ...] = ()
    interrupted: str | None = None  # what kept it from finishing, through no fault of its own
    last_words: str | None = None
    model: str | None = None


def read(
    outcome: Outcome, reader: Reader, steps: Sequence[str], step: str, *, worked: bool, remedy: str
) -> Account:
    """The account of `step`, with what all of the agent's `steps` spent. `remedy` follows a complaint."""
    ledger, later = Ledger(outcome.log(step).with_name(LEDGER)), steps.index(step) + 1
    told = [_read_log(outcome, each, reader) for each in steps[:later]]
    found = _ending(outcome, step, reader, ledger, told[-1], worked=worked, remedy=remedy)
    reply = reader.reply if reader.has_replies else outcome.tail(step, "stdout")
    said = reply if reader.has_replies else last_lines(next(filter(str.strip, reversed(told)), ""), 10)
    for each in steps[later:]:
        _read_log(outcome, each, reader)
    return replace(
        found,
        reply=reply,
        usage=_usage(reader, ledger),
        last_words=_shortened(plain_output(said).strip()) or None,
        model=_quoted(reader.model, 100) or None,
    )


def _ending(
    outcome: Outcome, step: str, reader: Reader, ledger: Ledger, told: str, *, worked: bool, remedy: str
) -> Account:
    reports = outcome.reports(step)
    gave_up = _quoted(reports[GIVE_UP], _LONGEST_SAYING) if GIVE_UP in reports else None
    failing = reports.get(UNAVAILABLE) or reader.failing
    # An agent that ended content may have had a side call fail, such as one for a title.
    failing = _quoted(failing if reader.working and not failing else ledger.failing or failing)
    problem, notes = ledger.halt, [note for name, note in _ENDINGS.items() if name in reports]
    if UNAVAILABLE in reports or (not ledger.answered and (ledger.failing or reader.never_answered)):
        # With no model there was no attempt, so only changes that passed are worth judging.
        worked = worked and not any(ran.exit_code for name, ran in outcome.steps.items() if name != step)
        gave_up = None
    if outcome.tail(step).endswith(DISK_FULL):
        full = "The host's disk was full as the agent ended, so it may not have saved its work."
        if worked or problem:
            notes.append(Finding("host_disk_full", full))
        else:
            problem = Finding("host_lost", full)
    interrupted = _signalled(outcome, step)
    if LIMITED in reports:
        interrupted = f"It met a limit that did not lift in time. {failing or _quoted(reports[LIMITED])}"
    if AWAY in reports:
        interrupted = "It gave up on a request while home was away, and home was not back in time."
    if not problem and not worked and gave_up is None:
        detail = failing or ("" if interrupted else _crash(outcome, step, told))
        problem = Finding("agent_unavailable", detail) if detail else None
    if problem and problem.code == "agent_unavailable" and failing:
        problem = replace(problem, detail=f"{problem.detail}\n{remedy}".strip())
    if failing and not problem:
        notes.append(Finding("agent_cut_short", f"The agent's last call to its model failed. {failing}"))
    interrupted = interrupted if gave_up is None else None
    return Account(gave_up=gave_up, problem=problem, notes=tuple(notes), interrupted=interrupted)


def _read_log(outcome: Outcome, step: str, reader: Reader) -> str:
    """The end of the log as the display tells it."""
    if not reader.has_rules:
        return outcome.tail(step)
    told: list[str] = []
    with contextlib.suppress(FileNotFoundError), outcome.log(step).open("rb") as log:
        for line in iter(partial(log.readline, LONGEST_LINE), b""):
            told = [*told, *reader.read(line)][-5:]
    return "\n".join(told)


def _signalled(outcome: Outcome, step: str) -> str | None:
    ran = outcome.steps.get(step)
    if not ran or ran.cut or not (name := SIGNALLED.get(ran.exit_code)):
        return None
    hint = ", which is what the host's out-of-memory killer sends" if name == "SIGKILL" else ""
    return f"It was ended by {name}{hint}."


def _crash(outcome: Outcome, step: str, told: str) -> str:
    ran = outcome.steps.get(step)
    if not ran or not ran.exit_code or ran.cut or outcome.how not in ("finished", "timeout"):
        return ""
    said = last_lines(plain_output(told), 3)
    return f"It exited {ran.exit_code} before any work" + (f": {said}" if said else ".")


def _shortened(text: str) -> str:
    """Cut between words, so that no half of a secret is left that masking would not know."""
    if len(text) <= _LONGEST_SAYING:
        return text
    return " ".join([*text[:_LONGEST_SAYING].rsplit(maxsplit=1)[:-1], "…"])


def _quoted(text: str, most: int = 500) -> str:
    return " ".join(plain_output(text).split())[:most]


def _usage(reader: Reader, ledger: Ledger) -> Usage:
    """Home's own count comes first. An agent that knows no price says 0, which is no figure."""
    own, counted = reader.amounts, ledger.usage
    if counted == Usage():
        counted = Usage(round(own["input_tokens"]) or None, round(own["output_tokens"]) or None)
    return replace(counted, cost_usd=round(own["cost_usd"], 6) or None)
