"""The flags that answer explore's screens, read and checked before any work."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from typer import Option

from remote_spike.explore import answers
from remote_spike.explore.answers import Numbers, Source
from remote_spike.model.errors import SpikeError

_PANEL = "Answers (without a terminal, --select, --approve and --commit are needed)"
_MOST_HYPOTHESES = 50
_answer = partial(Option, rich_help_panel=_PANEL)


Execution = Literal["parallel", "sequential"]
Commit = Literal["all", "successful", "later"]


@dataclass(frozen=True)
class Given:
    """None stands for a question that is left to its screen."""

    focus: str | None
    count: int | None
    background: tuple[Source, ...] | None
    select: Numbers | None
    execution: Execution | None
    approve: Numbers | None
    commit: Commit | None

    def check_complete(self) -> None:
        """A preference can take its recommended answer. What to run and to commit is never assumed."""
        decisions = {"--select": self.select, "--approve": self.approve, "--commit": self.commit}
        if missing := [flag for flag, answer in decisions.items() if answer is None]:
            detail = f"There is no terminal to ask on, and no answer for: {', '.join(missing)}."
            raise SpikeError("usage", detail, "Pass each, as in --select all --approve none --commit later.")


@dataclass(frozen=True)
class AnswerFlags:
    focus: Annotated[
        str | None, _answer(metavar="WHAT", help="all, performance, correctness, or a component.")
    ] = None
    count: Annotated[
        int | None, _answer(metavar="N", min=0, max=_MOST_HYPOTHESES, help="New hypotheses to ask for.")
    ] = None
    background: Annotated[
        list[str] | None,
        _answer(
            metavar="SOURCE",
            help="research, context, repo, local:PATH, github:OWNER/NAME, a URL, paper:TITLE, web or skip. "
            "Repeatable.",
        ),
    ] = None
    select: Annotated[str | None, _answer(metavar="all|N,…", help="Which hypotheses get an experiment.")] = (
        None
    )
    execution: Annotated[Execution | None, _answer(help="How to run the selected ones.")] = None
    approve: Annotated[str | None, _answer(metavar="all|none|N,…", help="Which experiments may run.")] = None
    commit: Annotated[Commit | None, _answer(help="What to commit.")] = None

    def read(self) -> Given:
        select, approve = self.select, self.approve
        return Given(
            None if self.focus is None else answers.focus(self.focus),
            self.count,
            answers.sources(self.background) if self.background else None,
            None if select is None else answers.numbers("--select", select, may_be_none=False),
            self.execution,
            None if approve is None else answers.numbers("--approve", approve, may_be_none=True),
            self.commit,
        )
