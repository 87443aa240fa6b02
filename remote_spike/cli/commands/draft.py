"""draft: from a bug report to a failing test and its spike file."""

from __future__ import annotations

import sys
from typing import Annotated

from typer import Option

from remote_spike.agents.jobs import AgentJobs, Terms
from remote_spike.agents.replies import Failure
from remote_spike.cli.commands.init import Name, check_free
from remote_spike.cli.flags import options
from remote_spike.cli.flags.agent import AgentFlags
from remote_spike.cli.flags.judging import SandboxFlags
from remote_spike.cli.flags.options import HERE, Json, LinkFlags
from remote_spike.cli.ui import drafts, output
from remote_spike.cli.ui.progress import display
from remote_spike.draft import asking, report, writing
from remote_spike.draft.checking import Checker
from remote_spike.explore import answers
from remote_spike.explore.project import open_project
from remote_spike.formats import named_spikes
from remote_spike.model.errors import SpikeError
from remote_spike.places.opening import sandbox_of
from remote_spike.portable.text import last_lines, plain_output
from remote_spike.store import drafted
from remote_spike.tree.diffing import diff
from remote_spike.tree.writing import present

_NOT_DRAFTED = 1
_REPORT = "The bug report"


def draft(
    target: options.UsualTarget = None,
    directory: options.Project = None,
    *,
    bug: Annotated[
        str | None, Option(metavar="TEXT", help="The bug report.", rich_help_panel=_REPORT)
    ] = None,
    bug_file: Annotated[
        str | None,
        Option(metavar="FILE", help="A file that holds the report, or - for stdin.", rich_help_panel=_REPORT),
    ] = None,
    finding: Annotated[
        str | None,
        Option("--from", metavar="hN", help="Use this finding of `explore`.", rich_help_panel=_REPORT),
    ] = None,
    name: Name = None,
    yes: Annotated[bool, Option("--yes", help="Write the failing test without asking.")] = False,
    force: Annotated[
        bool, Option("--force", help="Replace the spike file, and let the draft change lines of your tests.")
    ] = False,
    job_timeout: Annotated[str, Option(metavar="TIME", help="The agent's time limit.")] = "15m",
    setup_cmd: Annotated[
        str | None, Option(metavar="CMD", help="Runs first on the host, and goes into the spike file.")
    ] = None,
    agent: AgentFlags,
    link: LinkFlags,
    judging: SandboxFlags,
    send_secret: options.SendSecrets = None,
    patience: options.Patience = None,
    as_json: Json = False,
) -> int:
    """Have an agent on TARGET turn a bug report into a failing test, and write a spike file for it."""
    target, directory = options.target_and_path(target, directory)
    directory, file = named_spikes.to_write(directory or HERE, name)
    text, route = report.read(directory, bug, bug_file, finding), link.route(target)
    check_free(directory / file, force)
    if bug_file == report.STDIN:
        drafts.ask_on_the_terminal()
    if not yes and not sys.stdin.isatty():
        raise SpikeError("usage", "There is no terminal on which to approve the draft.", "Pass --yes.")
    home, rules = options.open_home(), judging.rules()
    terms = Terms(answers.seconds(job_timeout), 1, setup_cmd, patience, judging.released)
    choice, replaced = agent.choice(route), present(directory, [file])[file]
    try:
        with home.holding_content():
            with display(as_json) as screen:
                project = open_project(home, directory, send_secret or ())
                jobs, seal = AgentJobs(home, route, choice, terms, screen.ask, screen), project.seal(home)
                host, jobs.origin = jobs.connect(), directory
                box = sandbox_of(home, rules, jobs.reach)
                screen.say(f"The agent has {job_timeout} to write a test. Logs: {jobs.logs}")
                found = asking.ask(jobs, seal, project.describe(), text, may_rewrite=force)
                screen.end("work")
            patch = b"".join(each.patch for each in diff([*found.tests, *found.held_out], home.read))
            (copy := jobs.logs / "draft.diff").write_bytes(patch)
            drafts.show(found, patch, jobs, as_json)
            if box.why_none and found.tests:
                drafts.ask_to_run(found, box.why_none, copy)
            checked = Checker(jobs, seal, file, rules).check(found)
            drafts.show_red(checked, found, as_json)
            if not yes and not drafts.agrees(f"Write these tests and {file}?"):
                raise Failure("you did not approve it")
            drafted.record(home, host, str(directory), (c.after for c in checked.draft.held_out if c.after))
            writing.write(home, directory, file, replaced, checked, copy)
    except Failure as failure:
        return _give_up(failure, as_json)
    drafts.conclude(checked, directory, file, [target, *link.words()], as_json)
    return 0


def _give_up(failure: Failure, as_json: bool) -> int:
    detail = f"Nothing was written: {failure.reason}\n{last_lines(plain_output(failure.log), 8)}".strip()
    remedy = (
        "A report that gives the input, the result and the right result helps. Or use `remote-spike init`."
    )
    output.refuse(SpikeError("no_draft", detail, remedy), as_json)
    return _NOT_DRAFTED
