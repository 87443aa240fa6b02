"""run, attach and cancel: the commands that take a run to its verdict."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from remote_spike.attempts.opening import trial_of
from remote_spike.cli import signals
from remote_spike.cli.command import NOT_COLLECTED
from remote_spike.cli.flags import notify as notifying
from remote_spike.cli.flags import options
from remote_spike.cli.flags.attempts import AttemptFlags
from remote_spike.cli.flags.challenge import ChallengeFlags
from remote_spike.cli.flags.judging import RuleFlags
from remote_spike.cli.flags.notify import Notify
from remote_spike.cli.flags.options import Json, LinkFlags, RunId, SpikePath
from remote_spike.cli.flags.rounds import RoundFlags
from remote_spike.cli.flags.spike import mention_what_stays, read_spike
from remote_spike.cli.ui import output, summary
from remote_spike.cli.ui.display import Display
from remote_spike.cli.ui.progress import display
from remote_spike.model.errors import NotCollected, SpikeError
from remote_spike.model.run import Plan, Rules
from remote_spike.model.verdict import Verdict
from remote_spike.store import standing
from remote_spike.store.documents import fields
from remote_spike.store.run import CANCELLED, EVIDENCE, RELEASED, Run
from remote_spike.trial import clock
from remote_spike.trial.opening import open_trial
from remote_spike.trial.planning import CANCEL_PATIENCE

if TYPE_CHECKING:
    from remote_spike.trial.trial import Trial  # loaded while `run` connects

Slurm = Annotated[
    str | None,
    Option(metavar="[=OPTIONS]", help="Submit it to Slurm on TARGET, with these options for sbatch."),
]


def run(
    target: options.UsualTarget = None,
    spike: SpikePath = None,
    *,
    agent: AttemptFlags,
    tries: RoundFlags,
    second: ChallengeFlags,
    link: LinkFlags,
    judging: RuleFlags,
    send_secret: options.SendSecrets = None,
    detach: options.Detach = False,
    keep: options.Keep = False,
    cancel_on_signal: options.CancelOnSignal = False,
    patience: options.Patience = None,
    slurm: Slurm = None,
    notify: Notify = None,
    as_json: Json = False,
) -> int:
    """Hand the spike to an agent on TARGET, then judge its work: ship, convert or kill."""
    notifying.check(notify, detached=detach)
    target, spike = options.target_and_path(target, spike)
    home, route = options.open_home(), link.route(target)
    plan = with_flags(Plan(route, agent.choice(route, detached=detach)), keep, patience, slurm)
    plan = agent.over(tries.over(second.over(plan, agent), queued=detach))
    rules, (directory, source) = judging.rules(), read_spike(home, spike)

    def begin(screen: Display) -> Trial:
        trial = open_trial(
            home, directory, source, plan, rules, send_secret or (), screen, screen.ask, trial_of
        )
        mention_what_stays(source, trial.run.seal, screen)
        screen.begin("run")
        screen.end("run", trial.run.id)
        return trial

    return drive(begin, methodcaller("detach" if detach else "finish"), as_json, notify, cancel_on_signal)


def with_flags(plan: Plan, keep: bool, patience: float | None, slurm: str | None) -> Plan:
    patience = plan.patience if patience is None else patience
    return replace(plan, keep=keep, patience=patience, slurm=plan.slurm if slurm is None else slurm)


def attach(
    run: RunId = None,
    everything: Annotated[
        bool, Option("--all", help="Follow every open run, in any directory. Exits as `batch` does.")
    ] = False,
    *,
    link: LinkFlags,
    judging: RuleFlags,
    cancel_on_signal: options.CancelOnSignal = False,
    patience: options.Patience = None,
    notify: Notify = None,
    as_json: Json = False,
) -> int:
    """Follow a run to its verdict, from wherever it had got to."""
    if everything:
        from remote_spike.cli.commands.many import attach_all

        options.check_all(run)
        return attach_all(link, judging, patience, notify, as_json, cancel_on_signal)
    found = options.find_run(run)
    rules = judging.rules(found.record.rules)
    rules = rules if found.record.plan else link.to_replay_host(rules)
    take = _resume(found, link, rules, patience=patience, released=judging.released)
    return drive(take, methodcaller("finish"), as_json, notify, cancel_on_signal)


def cancel(
    run: RunId = None,
    on: Annotated[
        str | None,
        Option(metavar="TARGET", help="Remove a run that `list --on TARGET` shows, whoever began it."),
    ] = None,
    *,
    link: LinkFlags,
    patience: options.Patience = None,
    as_json: Json = False,
) -> int:
    """Stop a run. What it had done so far is kept."""
    if on is None:
        return _cancel(options.find_run(run), link, patience, as_json)
    from remote_spike.cli.commands.on_host import jobs_on, say_freed

    if not run:
        raise SpikeError("usage", "With --on, the run must be named.", f"See `remote-spike list --on {on}`.")
    host = jobs_on(route := link.route(on))
    held = host.find(run)
    known = Run(options.open_home(), held.run)
    # Its home is this one after all, so its patch is collected before the workspace goes.
    if (plan := known.record.plan) and known.clock_started and not known.has(EVIDENCE):
        return _cancel(known, LinkFlags(), patience, as_json, route=route, keep=False)
    host.free(held)
    if plan:
        known.put(RELEASED if known.clock_started else CANCELLED, clock.now())
    say_freed(held, route, as_json)
    return 0


def _cancel(run: Run, link: LinkFlags, patience: float | None, as_json: bool, **how: Any) -> int:
    patience = CANCEL_PATIENCE if patience is None else patience
    return drive(
        _resume(run, link, None, patience=patience, settle=True, **how), methodcaller("cancel"), as_json
    )


def _resume(run: Run, link: LinkFlags, rules: Rules | None, **how: Any) -> Callable[[Display], Trial]:
    """`how` are further fields of its `ConnectionPolicy`."""
    from remote_spike.cli.commands.status import policy_for

    policy = replace(policy_for(run, link), **how)
    return lambda screen: trial_of(run, screen, replace(policy, ask=screen.ask), rules)


def drive(
    take: Callable[[Display], Trial],
    go: Callable[[Trial], Verdict | None],
    as_json: bool,
    notify: str | None = None,
    cancel_on_signal: bool = False,
) -> int:
    """Show a trial's progress while `go` moves it on, then its verdict or how to get one."""
    trial = None
    if cancel_on_signal:
        signals.interrupt_once()
    try:
        with display(as_json) as screen, take(screen) as trial:
            was_open = not trial.run.decided
            verdict = go(trial)
        later = _next_try(trial.run, was_open) if verdict else None
    except KeyboardInterrupt:
        if not trial or not trial.run.clock_started:
            raise
        if cancel_on_signal and not trial.run.decided:
            output.line(f"Cancelling run {trial.run.id}.", stderr=True)
            return _cancel(trial.run, LinkFlags(), None, as_json, route=trial.policy.route)
        return (
            summary.conclude(trial.run.verdict(), as_json)
            if trial.run.decided
            else _leave(trial.run, as_json)
        )
    except NotCollected as error:
        if "--verbose" in sys.argv:
            traceback.print_exc()
        if as_json and trial:
            output.emit({**fields(trial.run.undecided()), "error": output.error_json(error)})
        output.explain(error)
        if trial:
            notifying.of_run(notify, trial.run, error)
        return NOT_COLLECTED
    except SpikeError as error:
        if trial:
            notifying.of_run(notify, trial.run, error)
        raise
    if verdict and later:
        ended = " ".join([str(verdict.verdict), *sorted(verdict.codes)])
        output.line(f"Run {verdict.run}: {ended}. Its next try is run {later.id}.", stderr=as_json)
        return drive(partial(trial.of_next_try, later), go, as_json, notify, cancel_on_signal)
    if verdict:
        code = summary.conclude(verdict, as_json)
        notifying.of_run(notify, trial.run)
        return code
    _leave(trial.run, as_json)
    return 0


def _next_try(run: Run, was_open: bool) -> Run | None:
    """The try to go on with. A run that had its verdict already leads on only to one that has none."""
    if not (run.record.plan and run.record.plan.retries):
        return None
    from remote_spike.fleet.rerun import next_try

    later = next_try(run, may_open=was_open)
    return later if was_open or not later or not later.decided else _next_try(later, False)


def _leave(run: Run, as_json: bool) -> int:
    if as_json:
        output.emit(run.undecided())
    goes_on = "goes on, and the host keeps the deadline"
    if (heard := standing.load(run.logs)) and heard.place:
        goes_on = f"waits in the host's queue ({heard}), and its clock starts with its turn"
    output.line(("Detached. ", "bold"), f"Run {run.id} {goes_on}.", stderr=as_json)
    output.line(f"  Get its verdict:  remote-spike attach {run.id}", stderr=as_json)
    output.line(f"  Or stop it:       remote-spike cancel {run.id}", stderr=as_json)
    if run.record.plan and run.record.plan.agent.relay:
        output.line("The agent cannot reach its model until you attach: the relay runs here.", stderr=as_json)
    return NOT_COLLECTED
