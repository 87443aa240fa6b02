"""The trial that takes a run further, whether it has one attempt or several."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from remote_spike.model.watch import Watcher
from remote_spike.store.run import Run

if TYPE_CHECKING:
    from remote_spike.trial.trial import Trial


def trial_of(run: Run, watcher: Watcher, *given: Any, **named: Any) -> Trial:
    """Takes what `Trial` does. An attempt is never taken further alone, so it stands for its run."""
    from remote_spike.trial.trial import Trial  # loaded while `run` connects

    run = run if run.id == run.whole_id else Run(run.home, run.whole_id)
    record = run.record
    if record.attempt:
        from remote_spike.attempts.rejudging import Rejudging

        return Rejudging(run, watcher, *given, **named)
    if record.plan and record.plan.attempts > 1:
        from remote_spike.attempts.leading import Leading

        return Leading(run, watcher, *given, **named)
    return Trial(run, watcher, *given, **named)
