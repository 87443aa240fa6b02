"""The job that an agent works in, whose host program inherits none of home's keys."""

from __future__ import annotations

from pathlib import Path

from remote_spike.agents.env import secrets
from remote_spike.job.job import Job
from remote_spike.model.route import Route
from remote_spike.model.run import AgentChoice
from remote_spike.model.watch import Watcher
from remote_spike.relay.providers import KEY_VARIABLES
from remote_spike.store.home import Home
from remote_spike.transport.dial import Dialer


def agent_job(
    choice: AgentChoice, home: Home, route: Route, job_id: str, logs: Path, dialer: Dialer, watcher: Watcher
) -> Job:
    # An ssh may need a forwarded secret itself, for its proxy.
    withheld = [*(KEY_VARIABLES if choice.relay else ()), *(secrets(choice.env) if route.is_local else ())]
    return Job(home, route, job_id, logs, dialer, watcher, withheld)
