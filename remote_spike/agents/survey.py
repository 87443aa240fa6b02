"""Ask the host which agents it has, and say what is wrong with the one that is wanted."""

from __future__ import annotations

import contextlib
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from remote_spike.formats.playbook import Playbook
from remote_spike.host.survey import PROBE_SECONDS, REPORT
from remote_spike.job import programs
from remote_spike.job.outcome import Outcome
from remote_spike.job.stage import Step
from remote_spike.model.errors import SpikeError
from remote_spike.portable.text import last_lines, one_line, plain_output

STEP = "survey"
TOOLS = {"SPIKE_TOOLS": "../../tools"}
_VERSION = re.compile(r"\d\.\d")


def step(books: Sequence[Playbook], *, first: bool) -> Step:
    """With `first`, it stops at the first agent that works, and leaves the machine unexamined."""
    agents = [{"name": b.name, "probe": b.probe, "refuses_root": b.refuses_root, **_signs(b)} for b in books]
    command = programs.command("survey", {"agents": agents, "first": first})
    # With `forward` it has the agent's PATH, on which no host tool bears an agent's name.
    return Step(STEP, command, seconds=PROBE_SECONDS * (len(books) + 1), paths=TOOLS, forward=True)


def _signs(book: Playbook) -> dict[str, Sequence[str]]:
    return {"env": book.login.env, "files": book.login.files}


class Survey:
    """What that step found. Like everything from the host, it is untrusted."""

    def __init__(self, outcome: Outcome, hello: Mapping[str, Any]) -> None:
        self.as_root = hello.get("uid") == 0
        report = None
        with contextlib.suppress(ValueError, RecursionError):
            report = json.loads(outcome.reports(STEP).get(REPORT, ""))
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
        """The first that can start. Otherwise raises what is wrong with the likeliest."""
        for book in books:
            if not self.obstacle(book):
                return book
        for book in books if len(books) == 1 else filter(self.has, books):
            if problem := self.obstacle(book):
                raise problem
        raise none_found(books)

    def obstacle(self, book: Playbook) -> SpikeError | None:
        return self.fault(book) or self.root_fault(book)

    def fault(self, book: Playbook) -> SpikeError | None:
        about = self._about(book)
        if about.get("absent"):
            detail = f"{book.name} is not on the host's PATH, even in a login shell."
            return SpikeError("agent_missing", detail, _install_remedy(book))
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
