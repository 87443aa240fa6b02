"""A rejudge of one attempt of a run."""

from __future__ import annotations

from dataclasses import replace

from remote_spike.attempts.stored import CHOICE, numbered
from remote_spike.attempts.verdicts import with_disagreements
from remote_spike.choosing.ranking import settled_for
from remote_spike.model.errors import SpikeError
from remote_spike.model.verdict import Finding, Verdict
from remote_spike.store.run import Run
from remote_spike.trial.trial import Trial


def work_to_rejudge(run: Run, number: int | None, family: list[Run]) -> Run:
    """The attempt that is named or was chosen, or else the run. `family` is it and all of its rejudges."""
    chosen = choice.attempt if (choice := run.get(CHOICE)) else None
    work = numbered(run, number or chosen)
    failed = next((each for each in family if "holdout_failed" in each.verdict().codes), None)
    if failed and work is not run and work.record.attempt not in (attempt_in(failed), attempt_in(family[0])):
        detail = f"Run {failed.id} failed the held-out tests, and another attempt might pass them by luck."
        raise SpikeError("not_rejudgeable", detail, f"For a new try: remote-spike rerun {run.id}")
    return work


def attempt_in(run: Run) -> int | None:
    """The number of the attempt whose work the run's verdict is about, if there were several."""
    return choice.attempt if (choice := run.get(CHOICE)) else run.record.attempt


class Rejudging(Trial):
    """What the comparison of the attempts found still stands, and is weighed for this one."""

    def _verdict(self) -> Verdict:
        verdict, number, first = super()._verdict(), self.run.record.attempt or 0, self.run
        while earlier := first.record.rejudge_of:
            first = Run(first.home, earlier)
        found = settled_for(number, choice.disagreements) if (choice := first.get(CHOICE)) else ()
        note = Finding("attempt_chosen", f"This is the work of attempt {number} of run {first.id}.")
        return with_disagreements(replace(verdict, notes=(note, *verdict.notes)), found, first.id)
