"""explore's screens after the first. A screen whose flags answer all of it is shown, but does not wait."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence

from remote_spike.cli.explore.dashboard import STYLES, Screen
from remote_spike.cli.explore.flags import Given
from remote_spike.cli.explore.setup import Setup
from remote_spike.cli.ui import terminal
from remote_spike.cli.ui.form import Choice, Question
from remote_spike.explore import catalog, committing
from remote_spike.explore.answers import Numbers
from remote_spike.explore.experiment import Design, Result
from remote_spike.explore.exploration import Exploration, angle
from remote_spike.explore.hypothesis import FINDINGS, Hypothesis
from remote_spike.model.errors import SpikeError
from remote_spike.portable.text import one_line, plural, some

_EXECUTIONS = {"parallel": "quicker", "sequential": "steadier timings, and less load on the host"}
_COMMITS = {
    "all": ("Commit all", "everything that this exploration wrote"),
    "successful": ("Successful only", "those confirmed, refuted or inconclusive, and the catalog"),
    "later": ("Later", "leave the files uncommitted"),
}


class Screens:
    def __init__(self, screen: Screen, exploration: Exploration, given: Given, target: str) -> None:
        self._target = target
        self._screen = screen
        self._exploration = exploration
        self._given = given
        self._parallel = True

    def learn(self, setup: Setup) -> None:
        if not setup.background.sources:
            self._exploration.background = setup.background.text
            return
        with self._screen.dashboard(["Summary"]) as board:
            summarised = self._exploration.summarise(setup.background, board)
        if not summarised:
            self._screen.note(
                "Warning: the background could not be summarised. Going on without it.", "yellow"
            )

    def generate(self, count: int) -> None:
        self._screen.heading(2)
        if not count:
            self._screen.note("No new hypothesis was asked for.")
            return
        labels = [f"{n:>{len(str(count))}} {angle(n).removeprefix('the most ')}" for n in range(1, count + 1)]
        with self._screen.dashboard(labels) as board:
            self._exploration.generate(count, board)

    def select(self) -> list[Hypothesis]:
        screen, wanted = self._screen, self._given.select
        execution: str | None = self._given.execution
        screen.heading(3)
        pending = self._exploration.hypotheses_dir.pending()
        self._warn_of("--select", wanted, pending, "pending")
        if not pending:
            screen.note("No hypothesis is pending.")
            return []
        chosen = [each for each in pending if wanted and each.number in wanted]
        if not (chosen and execution) and screen.can_ask:
            chosen, execution = self._ask_selection(pending, chosen)
        if not chosen:
            detail = f"--select names none of the pending hypotheses: {some([h.id for h in pending], 20)}."
            raise SpikeError("none_selected", detail, "They stay pending. Explore again, and name one.")
        execution = execution or "parallel"
        self._parallel = execution == "parallel"
        selected = []
        for each in chosen:
            if reserved := self._exploration.reserve(each):
                selected.append(reserved)
            else:
                screen.note(f"{each.id} is left out: another exploration has taken it.", "yellow")
        screen.note(", ".join(each.id for each in selected) or "none", label="Selected")
        screen.note(execution, label="Execution")
        return selected

    def scaffold(self, selected: Sequence[Hypothesis]) -> list[Result]:
        screen, wanted, designs = self._screen, self._given.approve, []
        screen.heading(4)
        if selected:
            with screen.dashboard([each.id for each in selected]) as board:
                designs = self._exploration.scaffold(selected, board, self._parallel)
        if not designs:
            screen.note("There is no design to approve.")
            return []
        screen.line()
        self._warn_of("--approve", wanted, [design.hypothesis for design in designs], "designed")
        if wanted:
            for design in designs:
                screen.note(" ".join(_summary(design)), label=design.hypothesis.id)
            approved = [design for design in designs if design.hypothesis.number in wanted]
        else:
            approved = self._ask_approval(designs)
        sealed = [self._exploration.approve(design) for design in approved]
        screen.note(", ".join(design.hypothesis.id for design in approved) or "none", label="Approved")
        return sealed

    def test(self, approved: Sequence[Result], why_no_sandbox: str) -> None:
        self._screen.heading(5)
        if not approved:
            self._screen.note("Nothing was approved, so nothing is tested.")
            return
        if why_no_sandbox:
            self._screen.note(f"Each analyze.py runs here without a sandbox: {why_no_sandbox}.", "yellow")
        with self._screen.dashboard([result.hypothesis.id for result in approved]) as board:
            self._exploration.test(approved, board, self._parallel)

    def commit(self) -> None:
        screen = self._screen
        answer: str | None = self._given.commit
        screen.heading(6)
        in_git = committing.in_repository(self._exploration.hypotheses_dir.project)
        if not answer:
            usual = "all" if in_git else "later"
            choices = [Choice(key, label, key == usual, [what]) for key, (label, what) in _COMMITS.items()]
            question = Question("Commit", "Commit the results?", choices)
            terminal.ask(lambda: [question], screen.stream)
            answer = question.here.value
        if answer == "later":
            screen.note("Nothing is committed. The results are in hypotheses/.")
        elif not in_git:
            screen.note("Warning: nothing is committed, since this is not a git repository.", "yellow")
        elif made := self._exploration.commit(successful_only=answer == "successful"):
            screen.note(f"Committed {plural(made[1], 'file')} as {made[0]}.")
        else:
            screen.note("There is nothing to commit, or git ignores it.")

    def totals(self) -> None:
        self._screen.line()
        for name, count in self._exploration.totals().items():
            label = name.capitalize()
            self._screen.line((f"  {label:<13}", "dim"), (str(count), STYLES.get(label, "") if count else ""))
        self._point_at_results()

    def _point_at_results(self) -> None:
        screen, exploration = self._screen, self._exploration
        project, results = exploration.hypotheses_dir.project, exploration.results
        screen.line()
        for cause in exploration.failures[:1]:
            screen.note(one_line(cause), "red", label="First fault")
        for result in sorted(results, key=lambda result: result.hypothesis.number):
            screen.line(
                f"  {result.hypothesis.id:<11} {os.path.relpath(project / result.hypothesis.path(FINDINGS))}"
            )
        if (project / catalog.PATH).exists():
            screen.line(f"  {'Catalog':<11} {os.path.relpath(project / catalog.PATH)}")
        settled = [each for status in ("Confirmed", "Refuted") for each in results if each.status == status]
        for result in settled[:1]:
            words = [self._target, os.path.relpath(project), "--from", result.hypothesis.id.lower()]
            screen.line(f"  To turn one into a failing test: remote-spike draft {shlex.join(words)}")

    def _warn_of(self, flag: str, wanted: Numbers | None, among: Sequence[Hypothesis], state: str) -> None:
        if wanted and (unknown := wanted.beyond(each.number for each in among)):
            self._screen.note(f"Warning: {flag} names what is not {state}: {some(unknown)}.", "yellow")

    def _ask_selection(
        self, pending: Sequence[Hypothesis], preset: Sequence[Hypothesis]
    ) -> tuple[list[Hypothesis], str]:
        def check(answer: list[Choice]) -> None:
            if not answer:
                raise SpikeError("none_selected", "Select at least one hypothesis.")

        new = {each.name for each in self._exploration.generated}
        choices = [
            Choice(
                each.name,
                f"{each.id}{'' if each.name in new else ' (earlier)'}: {each.claim}",
                recommended=each.name in new or not new,
                details=[f"Refuted if: {each.refuted_if}"] if each.refuted_if else [],
                chosen=each in preset,
            )
            for each in pending
        ]
        which = Question(
            "Hypotheses", "Which should be tested?", choices, many=True, offers_all=True, check=check
        )
        ways = [
            Choice(way, way.capitalize(), way == "parallel", [what], chosen=way == self._given.execution)
            for way, what in _EXECUTIONS.items()
        ]
        how = Question("Execution", "How should they run?", ways)
        terminal.ask(lambda: [which, how], self._screen.stream)
        names = {choice.value for choice in which.answer}
        return [each for each in pending if each.name in names], how.here.value

    def _ask_approval(self, designs: Sequence[Design]) -> list[Design]:
        by_name = {design.hypothesis.name: design for design in designs}
        choices = [
            Choice(name, f"{design.hypothesis.id}: {design.hypothesis.claim}", True, _summary(design))
            for name, design in by_name.items()
        ]
        question = Question(
            "Approve",
            "Which experiments may run? Approval seals their scripts, thresholds included.",
            choices,
            many=True,
            offers_all=True,
            read=lambda choice: terminal.read(self._files(by_name[choice.value]), self._screen.stream),
        )
        terminal.ask(lambda: [question], self._screen.stream)
        return [by_name[choice.value] for choice in question.answer]

    def _files(self, design: Design) -> list[tuple[str, str]]:
        contents = ((path, self._exploration.hypotheses_dir.read(path) or b"") for path in design.paths)
        return [(path, content.decode("utf-8", "backslashreplace")) for path, content in contents]


def _summary(design: Design) -> list[str]:
    return [f"{part}: {text}" for part, text in design.summary.items()]
