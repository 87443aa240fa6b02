"""Seal a directory and open a run on it. While the host answers, that is done and the rest is loaded."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from remote_spike.formats.spike_file import SpikeFile
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import Plan, Rules
from remote_spike.model.seal import Seal
from remote_spike.model.watch import Watcher
from remote_spike.store.home import Home
from remote_spike.store.run import Run, new_id
from remote_spike.transport.dial import Dialer
from remote_spike.transport.stream import Ask
from remote_spike.trial.background import Background
from remote_spike.trial.planning import ConnectionPolicy, check_plan

if TYPE_CHECKING:
    from remote_spike.trial.trial import Trial


def open_trial(
    home: Home,
    directory: Path,
    source: SpikeFile,
    plan: Plan | None,
    rules: Rules,
    send_secrets: Sequence[str],
    watcher: Watcher,
    ask: Ask | None = None,
    kind: Callable[..., Trial] | None = None,
) -> Trial:
    """`kind` makes the trial, if that may be other than a plain `Trial`."""

    def seal() -> Seal:
        if dialer:
            dialer.waiting.wait()  # until then, this would only slow what the handshake needs
        from remote_spike.ecosystems.syntax import grammars
        from remote_spike.sandbox.choice import choose_sandbox
        from remote_spike.store import sealing

        Background(lambda: grammars.parse("", "shell"))  # which starts the parser's process
        probed = Background(lambda: rules.is_fresh or choose_sandbox(rules.sandbox))
        found = sealing.seal(home, directory, source, send_secrets, watcher)
        import_module("remote_spike.trial.trial")
        probed.result()
        return found

    run, dialer, job = Run(home, new_id()), Dialer(plan.route, ask) if plan else None, None
    policy = ConnectionPolicy(ask=ask, dialer=dialer)
    if plan:
        check_plan(plan, rules)
        job = policy.job(run, plan, watcher, rules=rules)
    with contextlib.ExitStack() as undo, home.holding_content():
        sealed = Background(seal)
        try:
            if plan and job:
                undo.callback(job.close)
                watcher.begin("connect")
                job.connect()
                watcher.end("connect", plan.route.target)
        except SpikeError:
            sealed.result()  # a fault in the spike comes first
            raise
        found = sealed.result()
        from remote_spike.trial import new_run, trial

        run = new_run.open_run(home, run.id, directory, found, plan, rules)
        opened = (kind or trial.Trial)(run, watcher, policy, new=True, job=job)
        undo.pop_all()
    return opened
