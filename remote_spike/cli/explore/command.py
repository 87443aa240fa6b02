"""explore: generate hypotheses about a project, test them on the host, and catalogue the findings."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from remote_spike.agents.jobs import AgentJobs, Terms
from remote_spike.cli.command import REFUSED
from remote_spike.cli.explore.dashboard import Screen
from remote_spike.cli.explore.flags import AnswerFlags, Given
from remote_spike.cli.explore.screens import Screens
from remote_spike.cli.explore.setup import Setup, ask_setup, show_setup
from remote_spike.cli.flags import options
from remote_spike.cli.flags.agent import AgentFlags
from remote_spike.cli.flags.judging import SandboxFlags
from remote_spike.cli.flags.options import HERE, Json, LinkFlags
from remote_spike.cli.ui import output
from remote_spike.explore import answers
from remote_spike.explore.exploration import Exploration
from remote_spike.explore.folder import Folder
from remote_spike.model.errors import SpikeError
from remote_spike.places.opening import sandbox_of
from remote_spike.portable.text import plural, some

_JOBS = "Jobs"


def explore(
    target: options.UsualTarget = None,
    directory: options.Project = None,
    *,
    flags: AnswerFlags,
    job_timeout: Annotated[
        str,
        Option(metavar="TIME", help="The limit for each job, such as 10m.", rich_help_panel=_JOBS),
    ] = "5m",
    jobs: Annotated[
        int, Option(metavar="N", min=1, help="The most jobs on the host at once.", rich_help_panel=_JOBS)
    ] = 10,
    setup_cmd: Annotated[
        str | None, Option(metavar="CMD", help="Runs first in each workspace.", rich_help_panel=_JOBS)
    ] = None,
    agent: AgentFlags,
    link: LinkFlags,
    judging: SandboxFlags,
    send_secret: options.SendSecrets = None,
    patience: options.Patience = None,
    as_json: Json = False,
) -> int:
    """Have agents propose hypotheses about a project, then test those that you approve on TARGET."""
    target, directory = options.target_and_path(target, directory)
    screen, given, route = Screen(stderr=as_json), flags.read(), link.route(target)
    if not screen.can_ask:
        given.check_complete()
    terms = Terms(answers.seconds(job_timeout), jobs, setup_cmd, patience, judging.released)
    home, rules = options.open_home(), judging.rules()
    agent_jobs = AgentJobs(home, route, agent.choice(route), terms, screen.ask if screen.can_ask else None)
    with home.holding_content():
        agent_jobs.connect()
        box = sandbox_of(home, rules, agent_jobs.reach)
        screen.heading(1)
        setup = ask_setup(screen, home, directory or HERE, given, send_secret or ())
        _check_numbers(given, setup)
        show_setup(screen, setup, agent_jobs.logs)
        try:
            with Exploration(agent_jobs, setup.project, setup.focus, rules) as exploration:
                problem = _go_through(
                    Screens(screen, exploration, given, target), exploration, setup, box.why_none
                )
        except KeyboardInterrupt:
            screen.note("What is unfinished stays pending, and is offered next time.")
            raise
        finally:
            _mention_leftovers(screen, agent_jobs)
    problem = agent_jobs.trouble or problem
    if agent_jobs.failures and not agent_jobs.worked and not problem:
        problem = SpikeError(
            "no_job_worked", f"Every job failed. The first: {agent_jobs.failures[0]}", "See the logs."
        )
    if as_json:
        output.emit(exploration.totals() | ({"error": output.error_json(problem)} if problem else {}))
    if problem:
        output.explain(problem)
    return REFUSED if problem else 0


def _go_through(
    screens: Screens, exploration: Exploration, setup: Setup, no_sandbox: str
) -> SpikeError | None:
    """Returns why the commit failed, if it did: the totals are due all the same."""
    screens.learn(setup)
    screens.generate(setup.count)
    screens.test(screens.scaffold(screens.select()), no_sandbox)
    exploration.write_catalog()
    try:
        screens.commit()
    except SpikeError as error:
        return error
    finally:
        screens.totals()
    return None


def _check_numbers(given: Given, setup: Setup) -> None:
    """A number that cannot turn up is refused now, before any agent has been paid for."""
    hypotheses_dir = Folder(setup.project.directory)
    first = hypotheses_dir.highest() + 1
    possible = [*(each.number for each in hypotheses_dir.pending()), *range(first, first + setup.count)]
    for flag, numbers in (("--select", given.select), ("--approve", given.approve)):
        if numbers and (unknown := numbers.beyond(possible)):
            detail = f"{flag} names what is neither pending nor about to be generated: {some(unknown)}."
            choices = some([f"H{number}" for number in possible], 20)
            remedy = f"Choose among {choices}." if choices else "Raise --count."
            raise SpikeError("usage", detail, remedy)


def _mention_leftovers(screen: Screen, agent_jobs: AgentJobs) -> None:
    if agent_jobs.left_behind:
        left = plural(agent_jobs.left_behind, "workspace")
        screen.note(f"{left} may be left on the host; `remote-spike gc TARGET` tidies up.", "yellow")
    screen.line()
    screen.line(("  Logs: ", "dim"), str(agent_jobs.logs))
