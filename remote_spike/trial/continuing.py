"""`rerun --continue`: the workspace takes an earlier try's patch, once the sealed tree has shown its red."""

from __future__ import annotations

import base64
import json

from remote_spike.job import programs
from remote_spike.job.job import Job, StopPolicy
from remote_spike.job.stage import Stage, Step
from remote_spike.model.errors import HostLost
from remote_spike.portable.text import last_lines, plain_output
from remote_spike.store.run import Run

_NAME = "continue"


def start_from_patch(run: Run, job: Job, policy: StopPolicy) -> None:
    if not (changes := run.record.follow_up.start):
        return
    plan = {
        "deleted": [change.path for change in changes if not change.after],
        "written": [
            (entry.path, entry.kind, base64.b64encode(run.home.read(entry)).decode())
            for entry in (change.after for change in changes)
            if entry
        ],
    }
    step = Step(
        _NAME,
        programs.command_with_file("stage.overlay", "SPIKE_PATCH"),
        paths={"SPIKE_PATCH": f"aux/{_NAME}"},
        seconds=run.seal.spike.phase_limit,
        required=True,
    )
    outcome = job.run(Stage(_NAME, [step], files={_NAME: json.dumps(plan)}), policy=policy)
    if outcome.how != "finished":
        said = last_lines(plain_output(outcome.tail(_NAME)), 1)
        raise HostLost(f"The host could not take the earlier patch ({outcome.how}). {said}".strip())
