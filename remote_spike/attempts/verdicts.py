"""From the attempts' verdicts to the choice of one, and to the verdict of the run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, replace

from remote_spike.attempts.attempt import Shared
from remote_spike.attempts.patches import patch_of
from remote_spike.attempts.stored import CHOICE
from remote_spike.choosing import ranking
from remote_spike.choosing.comparing import disagreements
from remote_spike.choosing.trees import Trees
from remote_spike.model.attempts import DISAGREE, Choice, Disagreement
from remote_spike.model.debug import log_swallowed
from remote_spike.model.errors import SpikeError, as_refusal
from remote_spike.model.verdict import Attempt, Finding, Usage, Verdict
from remote_spike.model.watch import Watcher
from remote_spike.portable.text import one_line, plural
from remote_spike.store.run import Run


def choice(run: Run, shared: Shared, watcher: Watcher) -> Choice:
    verdicts = _verdicts(run)
    ships = {number: each for number, each in verdicts.items() if each.verdict == "ship"}
    if not ships:
        return Choice(min(verdicts, key=lambda n: _distance(verdicts[n])), "none ships, and it came nearest")
    found, extent = list[Disagreement](), "The patches that ship are identical." * (len(ships) > 1)
    if len({each.patch for each in ships.values()}) > 1:
        watcher.begin("comparing")
        trees = Trees(shared.home.session, shared.baseline())
        try:
            found, extent = disagreements(trees, {number: patch_of(run.attempt(number)) for number in ships})
        except (SpikeError, OSError):  # the verdict can wait until home is well again
            raise
        except Exception as error:  # but no test that an agent wrote may put it off for ever
            log_swallowed(error)
            extent = f"The patches could not be compared: {as_refusal(error).detail}"
        watcher.end("comparing", plural(len(found), "disagreement"))
    candidates = [ranking.Candidate(n, len(each.warnings), _gain(each)) for n, each in ships.items()]
    return replace(ranking.choose(candidates, found), extent=extent)


def _verdicts(run: Run) -> dict[int, Verdict]:
    return {each.record.attempt or 0: each.verdict() for each in run.attempts}


def _gain(verdict: Verdict) -> float:
    return verdict.measured.ratio if verdict.measured else 0


def _distance(verdict: Verdict) -> tuple[object, ...]:
    """From a ship. One that kept the rules is nearer than any that did not, and then one that fixed more."""
    is_void, fixed = verdict.verdict == "kill", len(verdict.red_to_green)
    return is_void, -fixed, -_gain(verdict), not verdict.changed, len(verdict.codes)


def renamed(attempt: Run, run: Run) -> Verdict:
    """The attempt's verdict as the run's."""
    verdict = attempt.verdict()
    notes = tuple(replace(note, detail=note.detail.replace(attempt.id, run.id)) for note in verdict.notes)
    return replace(verdict, run=run.id, notes=notes, next_step=verdict.next_step.replace(attempt.id, run.id))


def of_whole(run: Run, verdict: Verdict) -> Verdict:
    """The chosen attempt's `verdict`, with all the attempts, what they cost and where they differ."""
    chosen, verdicts = run.need(CHOICE), _verdicts(run)
    own = verdicts[chosen.attempt]
    verdict = verdicts[chosen.attempt] = replace(verdict, agent=own.agent, model=own.model)
    why = f"Attempt {chosen.attempt} of {len(verdicts)} stands: {chosen.why}. {chosen.extent}".strip()
    return replace(
        with_disagreements(verdict, chosen.disagreements, run.id),
        attempts=tuple(
            Attempt(number, each.agent, each.verdict, each.reasons, number == chosen.attempt)
            for number, each in verdicts.items()
        ),
        notes=(Finding("attempt_chosen", why), *verdict.notes),
        usage=_total([each.usage for each in verdicts.values()]),
    )


def with_disagreements(verdict: Verdict, found: Sequence[Disagreement], run_id: str) -> Verdict:
    """The warning is added after the gates, so that --strict does not count it."""
    verdict, unsettled = replace(verdict, disagreements=tuple(found)), [d for d in found if not d.settled]
    if verdict.verdict != "ship" or not unsettled:
        return verdict
    detail = (
        f"The evidence does not settle {plural(len(unsettled), 'disagreement')} among the attempts that "
        f"ship. For example: {one_line(unsettled[0].subject)} {one_line(unsettled[0].outcome)}."
    )
    step = f"Decide which result is right. To read another patch: remote-spike diff {run_id} --attempt N"
    return replace(
        verdict,
        warnings=(*verdict.warnings, Finding(DISAGREE, detail)),
        next_step=f"{step}\nThen: {verdict.next_step}",
    )


def _total(usages: Sequence[Usage]) -> Usage:
    """Of those that are known."""
    known = (
        [x for each in usages if (x := getattr(each, field.name)) is not None] for field in fields(Usage)
    )
    return Usage(*(round(sum(amounts), 6) if amounts else None for amounts in known))
