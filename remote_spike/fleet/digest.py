"""What a night, a batch or a run came to, in Markdown, for someone who was not watching."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path

from remote_spike.fleet.hosts import Host
from remote_spike.fleet.nightly import Night
from remote_spike.fleet.tasks import Task
from remote_spike.model.errors import SpikeError
from remote_spike.portable.text import duration
from remote_spike.report import claims
from remote_spike.report.markdown import code, prose
from remote_spike.store import documents
from remote_spike.store.disclosure import Disclosure
from remote_spike.store.home import Home
from remote_spike.store.runs import history_of

_MOST_REASONS = 5
_LONGEST_TEXT = 500
_NOTIFY_SECONDS = 300
_COMMAND = re.compile(r"(?<= )`(remote-spike [\w -]+)`(?=[ .,;]|$)")


def tally(tasks: Sequence[Task]) -> str:
    """`2 ship, 1 kill, 1 not started`."""
    return claims.tally(task.state for task in tasks)


def _of_claims(tasks: Sequence[Task]) -> str:
    """As `tally`, with each claim counted once, by its latest run."""
    latest: dict[object, Task] = {}
    for task in tasks:
        run = task.run or task.follows
        latest[history_of(vars(run.record)) if run else task] = task
    return tally(list(latest.values()))


def render(night: Night, hosts: Iterable[Host], when: datetime) -> str:
    sections = {
        "Collected": [line for task in night.settling if _is_decided(task) for line in _task(task)],
        "Reruns": [line for task in night.reruns for line in _task(task)],
        "Not collected yet": [
            line for task in night.settling if not _is_decided(task) for line in _task(task)
        ],
        "Left for you": [
            f"- {code(left.spike)} in {code(left.directory)}, run {code(left.run)}: {_prose(left.detail)}"
            for left in night.left
        ],
        "Hosts that took no work": [
            f"- {code(host.route.target)}: {_prose(str(host.error))}" for host in hosts if host.error
        ],
    }
    parts = [
        f"# remote-spike nightly, {when:%Y-%m-%d %H:%M}",
        f"{_of_claims(night.tasks) or 'Nothing to do'}.",
    ]
    parts += [f"## {title}\n\n" + "\n".join(lines) for title, lines in sections.items() if lines]
    return "\n\n".join(parts) + "\n"


def of_tasks(tasks: Sequence[Task]) -> str:
    lines = [line for task in tasks for line in _task(task, retried=False)]
    return "\n".join([f"# remote-spike: {tally(tasks)}", "", *lines, ""])


def save(home: Home, digest: str, when: datetime) -> Path:
    path = home.folder("digests") / f"{when:%Y-%m-%d-%H%M%S}-{os.getpid()}.md"
    documents.write(path, digest.encode())
    return path


def notify(command: str, digest: str) -> None:
    """The command's output goes to stderr, since stdout may be one JSON value."""
    try:
        done = subprocess.run(
            command, shell=True, input=digest.encode(), stdout=sys.stderr, timeout=_NOTIFY_SECONDS
        )
        problem = f"exited {done.returncode}" if done.returncode else ""
    except subprocess.TimeoutExpired:
        problem = f"was still running after {duration(_NOTIFY_SECONDS)}"
    if problem:
        remedy = "The work is done, and its result is saved. Try the command by hand."
        raise SpikeError("notify_failed", f"The --notify command {problem}.", remedy)


def _task(task: Task, *, retried: bool = True) -> Iterator[str]:
    """A night tries a kill again, or lists it as left for the user, so it names no next step for one."""
    verdict = Disclosure(task.run).verdict() if task.run and task.run.decided else task.verdict
    where = f", run {code(verdict.run)} on {code(verdict.target or '')}" if verdict else ""
    yield f"- **{task.state}** {code(task.spike)} in {code(task.directory)}{where}"
    facts = [f"note: {_prose(remark)}" for remark in task.remarks]
    if verdict and verdict.verdict:
        facts += [
            f"{reason.code}: {code(' '.join(reason.detail.split()))}"
            for reason in verdict.reasons[:_MOST_REASONS]
        ]
        facts += [f"warning, {each.code}: {code(each.detail)}" for each in verdict.warnings[:_MOST_REASONS]]
        if verdict.verdict != "kill" or not retried:
            facts.append(f"Next: {_prose(verdict.next_step)}")
    elif task.error:
        facts.append(f"{task.error.code}: {_prose(str(task.error))}")
    yield from (f"  - {fact}" for fact in facts)


def _is_decided(task: Task) -> bool:
    return bool(task.run and task.run.decided)


def _prose(text: str) -> str:
    parts = _COMMAND.split(" ".join(text.splitlines()))
    return "".join(code(part) if at % 2 else prose(part, _LONGEST_TEXT) for at, part in enumerate(parts))
