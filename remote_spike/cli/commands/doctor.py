"""doctor: is this host ready?"""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import Annotated

from typer import Option

from remote_spike.agents import doctor as checks
from remote_spike.agents.agent import Agent
from remote_spike.agents.doctor import Check
from remote_spike.cli.command import REFUSED
from remote_spike.cli.flags import options
from remote_spike.cli.flags.agent import AgentFlags
from remote_spike.cli.flags.judging import PlaceFlags
from remote_spike.cli.flags.options import Json, LinkFlags
from remote_spike.cli.ui import output
from remote_spike.cli.ui.progress import display
from remote_spike.init.toolchain import Toolchain
from remote_spike.job.job import Job
from remote_spike.model.errors import SpikeError
from remote_spike.model.watch import Watcher
from remote_spike.places.reach import Reach
from remote_spike.portable.text import plural
from remote_spike.replay import service_ports
from remote_spike.store.run import new_id
from remote_spike.transport.dial import Dialer

_STYLES = {"ok": "green", "warning": "yellow", "problem": "bold red"}


def doctor(
    target: options.UsualTarget = None,
    spike: options.SpikePath = None,
    *,
    agent: Annotated[
        str | None, Option(metavar="NAME|FILE", help="Require this agent. Default: the configured one.")
    ] = None,
    install: Annotated[
        bool, Option("--install", help="Install the agent under the remote root, without sudo.")
    ] = False,
    link: LinkFlags,
    place: PlaceFlags,
    as_json: Json = False,
) -> int:
    """Check that a host is ready for an agent and for this project. Exits 2 on a problem."""
    target, spike = options.target_and_path(target, spike)
    home, route = options.open_home(), link.route(target)
    choice = AgentFlags(agent=agent, allow_local_agent=True).choice(route)
    if install and not choice.name:
        raise SpikeError("usage", "--install needs to know which agent.", "Pass --agent NAME.")
    books, failure, rules = Agent(choice).candidates(), None, place.rules()
    with display(as_json) as screen, home.holding_content(), home.scratch() as logs:
        project = replace(Toolchain.of(home, spike), needed_at_home=not rules.is_fresh)
        probes = project.steps(service_ports.of_seal(project.seal, home.read) if project.seal else ())
        job = Job(home, Dialer(route, screen.ask), new_id(), logs, Watcher(), rules.setup_env)
        found = [Check("connection", "ok", target)]
        with home.holding_job(job.id), contextlib.closing(job):
            try:
                job.connect()
                screen.begin("install" if install else "checks")
                found += checks.examine(
                    job,
                    books,
                    project.tree,
                    probes,
                    project.checks,
                    named=bool(choice.name),
                    install=install,
                    setup_env=rules.setup_env,
                )
            except SpikeError as error:
                if error.code == "usage":
                    raise
                failure, name = error, _failed_check(error)
                found = [*(each for each in found if each.name != name), checks.problem(name, error)]
        reach = Reach(route, job.connection.account if job.connection.hello else "", screen.ask)
        found += checks.replay_place(home, project.seal, project.directory, rules, reach)
    problems = sum(check.state == "problem" for check in found)
    if as_json:
        more = {"error": output.error_json(failure)} if failure else {}
        output.emit({"target": target, "ready": not problems, "checks": found, **more})
    else:
        _show(found, problems)
    return REFUSED if problems else 0


def _failed_check(error: SpikeError) -> str:
    return {"no_python": "python", "host_disk_full": "disk", "host_error": "host"}.get(
        error.code, "connection"
    )


def _show(found: list[Check], problems: int) -> None:
    for check in found:
        lead: list[output.Part] = [(f"  {check.state:<8}", _STYLES[check.state]), f" {check.name:<12}"]
        output.hanging(lead, check.detail, (check.remedy and f"\n{check.remedy}", "bold"))
    warnings = sum(check.state == "warning" for check in found)
    if problems:
        output.line((f"Not ready: {plural(problems, 'problem')}.", "bold red"))
    elif not any(check.name == "credentials" for check in found):
        output.line(
            ("No agent can start there yet, so only a run with --agent-cmd will work.", "bold yellow")
        )
    else:
        output.line((f"Ready, with {plural(warnings, 'warning')}." if warnings else "Ready.", "bold green"))
