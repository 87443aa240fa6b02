"""seal and judge: the same clock and gates for a fix that is made by hand or in another tool."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from remote_spike.cli.flags import options
from remote_spike.cli.flags.judging import RuleFlags
from remote_spike.cli.flags.options import HERE, Json, RunId, SpikePath
from remote_spike.cli.flags.spike import mention_what_stays, read_spike
from remote_spike.cli.ui import output, summary
from remote_spike.cli.ui.progress import display
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import Evidence
from remote_spike.portable.text import duration
from remote_spike.store.run import CLOCK, Run
from remote_spike.store.runs import all_runs
from remote_spike.trial import by_hand
from remote_spike.trial.opening import open_trial
from remote_spike.trial.planning import ConnectionPolicy
from remote_spike.trial.trial import Trial


def seal(
    spike: SpikePath = None,
    *,
    judging: RuleFlags,
    link: options.LinkFlags,
    send_secret: options.SendSecrets = None,
    as_json: Json = False,
) -> None:
    """Seal the spike and start its clock, for a fix that you make yourself."""
    home = options.open_home()
    (directory, source), rules = read_spike(home, spike), link.to_replay_host(judging.rules())
    with (
        display(as_json) as screen,
        open_trial(home, directory, source, None, rules, send_secret or (), screen, screen.ask) as trial,
    ):
        mention_what_stays(source, trial.run.seal, screen)
        trial.start()
    if as_json:
        output.emit(trial.run.undecided())
        return
    output.line(("Sealed. ", "bold green"), f"The clock runs: you have {duration(source.spike.max_seconds)}.")
    output.line(f"Make the fix, then in the spike directory: remote-spike judge {trial.run.id} --tree .")


def judge(
    run: RunId = None,
    *,
    patch: Annotated[Path | None, Option(metavar="FILE", help="The fix as a patch; - for stdin.")] = None,
    tree: Annotated[Path | None, Option(metavar="DIR", help="A directory that holds the fixed tree.")] = None,
    judging: RuleFlags,
    link: options.LinkFlags,
    as_json: Json = False,
) -> int:
    """Judge a fix against a seal: ship, convert or kill."""
    if (patch is None) == (tree is None):
        raise SpikeError("usage", "The fix is given by exactly one of --patch and --tree.", "Try --tree .")
    found = options.find_run(run)
    if not _awaits_a_fix(found):
        raise _not_open(found)
    rules = link.to_replay_host(judging.rules(found.record.rules))
    with display(as_json) as screen, found.home.holding_content():
        policy = ConnectionPolicy(ask=screen.ask, released=judging.released)
        with Trial(found, screen, policy, rules) as trial:
            verdict = trial.hand_in(lambda: _evidence(found, patch, tree))
    return summary.conclude(verdict, as_json)


def _awaits_a_fix(run: Run) -> bool:
    return not run.record.plan and not run.decided


def _not_open(run: Run) -> SpikeError:
    """An open seal is named and not taken: a fix that was meant for another would use up its one verdict."""
    why = "already has its verdict" if run.decided else "belongs to an agent"
    remedy = "Start from the unpatched tree with `remote-spike seal`."
    if seals := list(filter(_awaits_a_fix, all_runs(run.home, Path(run.record.directory)))):
        remedy = f"Seal {seals[-1].id} is still open. If the fix is for that, give `judge` its id."
    return SpikeError("not_open", f"Run {run.id} {why}, and a run is judged once.", remedy)


def _evidence(run: Run, patch: Path | None, tree: Path | None) -> Evidence:
    if patch is None:
        return by_hand.from_tree(
            run.home, run.seal, options.spike_directory(tree or HERE), run.need(CLOCK).wall
        )
    try:
        content = sys.stdin.buffer.read() if str(patch) == "-" else patch.read_bytes()
    except OSError as error:
        raise SpikeError(
            "bad_patch", f"{patch} cannot be read: {error.strerror}.", "Check the path."
        ) from error
    return by_hand.from_patch(run.home, run.seal, content)
