"""demo: two whole runs on this machine, with scripted agents."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from remote_spike.cli.command import REFUSED
from remote_spike.cli.flags import options
from remote_spike.cli.flags.judging import SandboxFlags
from remote_spike.cli.flags.options import Json
from remote_spike.cli.flags.spike import read_spike
from remote_spike.cli.ui import output, summary
from remote_spike.cli.ui.progress import display
from remote_spike.model.data import bundled
from remote_spike.model.route import HOME, LOCAL, Route
from remote_spike.model.run import AgentChoice, Plan, Rules
from remote_spike.portable import files
from remote_spike.trial.opening import open_trial

_EXAMPLE = "money-format"
_SCENES = (
    ("honest.py", "ship", "A scripted agent fixes the bug."),
    ("edit_oracle.py", "kill", "A scripted agent makes the test pass by editing the expected values."),
)


def demo(*, judging: SandboxFlags, as_json: Json = False) -> int:
    """See one ship and one kill on this machine. The agents are scripted: no host, model or key is needed."""
    home, verdicts = options.open_home(), []
    directory = home.folder("demo") / _EXAMPLE
    files.remove(directory)
    shutil.copytree(bundled("examples") / _EXAMPLE, directory, ignore=shutil.ignore_patterns("__pycache__"))
    # The example needs a python3, and this one is sure to exist.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    for number, (script, _, story) in enumerate(_SCENES, 1):
        output.line((f"\n{number} of {len(_SCENES)}: {story}\n", "bold"), stderr=as_json)
        plan = Plan(Route(LOCAL), AgentChoice(command=f"python3 agents/{script}"))
        _, source = read_spike(home, directory)
        with (
            display(as_json) as screen,
            open_trial(
                home, directory, source, plan, judging.rules(Rules(replay_on=HOME)), (), screen
            ) as trial,
        ):
            verdicts.append(trial.finish())
        if not as_json:
            summary.conclude(verdicts[-1], as_json=False)
    if as_json:
        output.emit(verdicts)
    else:
        output.line("\nOn a project of your own, start with: ", ("remote-spike init", "bold"))
    return 0 if [verdict.verdict for verdict in verdicts] == [scene[1] for scene in _SCENES] else REFUSED
