"""Ask the host which agents it has, and say what is wrong with the one that is wanted."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from remote_spike.formats.playbook import Playbook
from remote_spike.host.setup.survey import PROBE_SECONDS, REPORT
from remote_spike.job import programs
from remote_spike.job.outcome import Outcome
from remote_spike.job.stage import Step
from remote_spike.model.errors import SpikeError
from remote_spike.portable.text import json_value, last_lines, one_line, plain_output

STEP = "survey"
TOOLS = {"SPIKE_TOOLS": "../../tools"}
_VERSION = re.compile(r"\d\.\d")


def step(books: Sequence[Playbook], logged_in: Collection[str] = (), *, first: bool) -> Step:
    """With `first`, it stops at the first agent that works, and leaves the machine unexamined.

    Agents that are logged in come first. Those in `logged_in` count as that, whatever the host shows.
    """
    agents = [
        {
            "name": book.name,
            "probe": book.probe,
            "refuses_root": book.refuses_root,
            "node": book.install.node,
            "login": None if book.name in logged_in or not asks_for_login(book) else asdict(book.login),
        }
        for book in books
    ]
    command = programs.command("setup.survey", {"agents": agents, "first": first})
    # With `forward` it has the agent's PATH, on which no host tool bears an agent's name.
    return Step(STEP, command, seconds=PROBE_SECONDS * (len(books) + 1), paths=TOOLS, forward=True)


def asks_for_login(book: Playbook) -> bool:
    return bool(book.login.env or book.login.files or book.login.probe)


class Survey:
    """What that step found. Like everything from the host, it is untrusted."""

    def __init__(self, outcome: Outcome, hello: Mapping[str, Any]) -> None:
        self.as_root = hello.get("uid") == 0
        report = json_value(outcome.reports(STEP).get(REPORT, ""))
        if not isinstance(report, dict) or not isinstance(report.get("agents"), dict):
            said = last_lines(plain_output(outcome.tail(STEP)), 5)
            detail = f"The host could not be searched for agents.\n{said}".strip()
            raise SpikeError(
                "host_error", detail, "Check that python3 works there, and that the disk has room."
            )
        self.facts: dict[str, Any] = report

    def _about(self, book: Playbook) -> dict[str, Any]:
        found = self.facts["agents"].get(book.name)
        return found if isinstance(found, dict) else {"absent": True}

    def has(self, book: Playbook) -> bool:
        return not self._about(book).get("absent")

    def version(self, book: Playbook) -> str:
        said = plain_output(str(self._about(book).get("said", "")))
        return one_line(next((line for line in said.split("\n") if _VERSION.search(line)), "").strip())[:80]

    def login(self, book: Playbook) -> str:
        """The variable or file that suggests credentials, if there is one."""
        return one_line(str(self._about(book).get("login", "")))[:200]

    def installed_in(self, book: Playbook) -> str:
        """The program's folder, if it is the one that `--install` fills. The user's own PATH lacks that."""
        return one_line(str(self._about(book).get("installed_in", "")))[:1000]

    def choose(self, books: Sequence[Playbook]) -> Playbook:
        """The best that can start. Otherwise raises what is wrong with the likeliest."""
        for book in self.usable(books):
            return book
        for book in books if len(books) == 1 else filter(self.has, books):
            if problem := self.obstacle(book):
                raise problem
        raise none_found(books)

    def usable(self, books: Sequence[Playbook]) -> list[Playbook]:
        """Those that can start, with the ones that are logged in first."""
        return sorted(
            (book for book in books if not self.obstacle(book)), key=lambda book: not self.login(book)
        )

    def obstacle(self, book: Playbook) -> SpikeError | None:
        return self.fault(book) or self.root_fault(book)

    def fault(self, book: Playbook) -> SpikeError | None:
        about = self._about(book)
        if about.get("absent"):
            detail = f"{book.name} is not on the host's PATH, even in a login shell."
            return SpikeError("agent_missing", detail, _install_remedy(book))
        if old := about.get("old_node"):
            detail = (
                f"{book.name} needs Node.js {book.install.node} or newer, and gets {one_line(str(old))[:20]}."
            )
            return SpikeError("agent_broken", detail, _install_remedy(book))
        if about.get("exit") != 0:
            said = last_lines(plain_output(str(about.get("said", ""))), 6)
            detail = f"{book.name} is on the host, but `{book.probe}` failed.\n{said}".strip()
            scripts = " With npm's install scripts off it installs as a stub." if book.install.npm else ""
            return SpikeError("agent_broken", detail, f"Repair or remove that copy.{scripts}")
        return None

    def root_fault(self, book: Playbook) -> SpikeError | None:
        if book.refuses_root and self.as_root:
            detail = f"{book.name} refuses to work unattended as root."
            return SpikeError("agent_refuses_root", detail, "Connect as an ordinary account.")
        return None


def none_found(books: Sequence[Playbook]) -> SpikeError:
    return SpikeError(
        "no_agent",
        f"None of these agents is on the host: {', '.join(book.name for book in books)}.",
        "Install one with `remote-spike doctor TARGET --agent NAME --install`, or pass --agent-cmd CMD.",
    )


def _install_remedy(book: Playbook) -> str:
    ours = f"Install it with `remote-spike doctor TARGET --agent {shlex.quote(book.name)} --install`."
    known = book.install.npm or book.install.pypi
    return f"{ours if known else 'Install it there.'} {book.install.hint}".strip()
