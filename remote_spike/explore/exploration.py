"""One exploration: the work behind each screen, and the only writer of the project's `hypotheses/`."""

from __future__ import annotations

import contextlib
import threading
from collections import Counter
from collections.abc import Sequence

from remote_spike.agents import prompts
from remote_spike.agents.agent import Role
from remote_spike.agents.jobs import DONE, DROPPED, FAILED, REPLACED, RUNNING, AgentJobs, Board
from remote_spike.agents.replies import Failure
from remote_spike.agents.workspace import Stopped
from remote_spike.explore import background, catalog, committing, experiment, findings, markdown, replies
from remote_spike.explore.answers import FOCUSES
from remote_spike.explore.background import Background
from remote_spike.explore.experiment import Design, Result
from remote_spike.explore.folder import CONTEXT, Folder
from remote_spike.explore.hypothesis import FILE, FINDINGS, OUTPUT, RUN, VERDICTS, Hypothesis
from remote_spike.explore.project import Project
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import Rules
from remote_spike.portable.changes import Entry
from remote_spike.portable.text import duration

_FIRST_ANGLES = ("the most obvious gap", "performance", "edge cases")
_LATER_ANGLES = ("configuration", "integration", "recent changes")
_MOST_CLAIMS = 200


def angle(index: int) -> str:
    """What steers the job with this index apart from the others."""
    return _FIRST_ANGLES[index - 1] if index <= 3 else _LATER_ANGLES[(index - 1) % 3]


class Exploration(contextlib.ExitStack):
    """Leaving it writes the catalog, if that is still due, and frees the hypotheses that it reserved."""

    def __init__(self, jobs: AgentJobs, project: Project, focus: str, rules: Rules) -> None:
        super().__init__()
        self.hypotheses_dir = Folder(project.directory)
        self.generated: list[Hypothesis] = []
        self.results: list[Result] = []
        self._jobs = jobs
        self._project = project
        self._seal = project.seal(jobs.home)
        self._rules = rules
        self._facts = project.describe()
        self._focus = focus if focus in FOCUSES else f"the component {focus}"
        self.background = ""
        self._attic = jobs.logs / REPLACED
        self._catalogued = False
        jobs.origin = project.directory
        jobs.check(self._seal)
        self.callback(self.write_catalog)

    def summarise(self, chosen: Background, board: Board) -> bool:
        def work(index: int, _: object) -> None:
            summary = background.summarise(self._jobs, self._seal, chosen, self._facts, self._focus)
            self._replace(CONTEXT, f"{summary}\n".encode(), board)
            self.background = summary
            board.show(index, DONE, CONTEXT)

        self._jobs.each([chosen], work, board, parallel=False)
        return bool(self.background)

    def generate(self, count: int, board: Board) -> None:
        claims = list(self._project.claims | self.hypotheses_dir.claims())[-_MOST_CLAIMS:]
        known = "\n".join(f"- {claim}" for claim in claims) or "(none)"
        replied: dict[int, tuple[str, str] | None] = {}
        turn = threading.Lock()

        def work(index: int, steer: str) -> None:
            prompt = self._prompt("formulate", index=index, count=count, angle=steer, claims=known)
            proposal = None
            try:
                with self._jobs.workspace(f"formulate-{index}", self._seal) as workspace:
                    reply = workspace.ask(self._jobs.agent(), Role("formulate", prompt, index))
                proposal = replies.proposal(reply)
                board.show(index, RUNNING, "replied")
            finally:
                # Numbers and duplicates go by index, not by who was quickest.
                with turn:
                    replied[index] = proposal
                    self._keep(replied, next(n for n in range(1, count + 2) if n not in replied), board)

        try:
            self._jobs.each([angle(n) for n in range(1, count + 1)], work, board, parallel=True)
        finally:
            with turn:
                self._keep(replied, count + 1, board)

    def reserve(self, wanted: Hypothesis) -> Hypothesis | None:
        return self.enter_context(self.hypotheses_dir.reserved(wanted))

    def scaffold(self, selected: Sequence[Hypothesis], board: Board, parallel: bool) -> list[Design]:
        designs: dict[int, Design] = {}

        def work(index: int, hypothesis: Hypothesis) -> None:
            earlier = (path for path in self._seal.by_path if path.startswith(hypothesis.path("")))
            paths = {*earlier, *map(hypothesis.path, (FILE, *experiment.REQUIRED))}
            secret = {withheld.path for withheld in self._seal.withheld}
            tree = experiment.with_folder(self._seal, hypothesis, self._take(sorted(paths - secret)))
            try:
                design, written = experiment.scaffold(
                    self._jobs, tree, index, hypothesis, self._prompt("scaffold", hypothesis)
                )
            except Failure as failure:
                result = Result(hypothesis, notes=["No experiment was run: its design failed."])
                result.fail(failure)
                self._conclude(result, board)
                raise
            for entry in written:
                self._place(hypothesis, entry, board)
            self.hypotheses_dir.written.update([hypothesis.path(FILE), *design.paths])
            designs[index] = design
            board.show(index, DONE, hypothesis.names(design.paths))

        self._jobs.each(selected, work, board, parallel)
        return [designs[index] for index in sorted(designs)]

    def approve(self, design: Design) -> Result:
        """Seal the files as they are on disk now, with any edits that the user has made to them."""
        return Result(design.hypothesis, design, self._take([design.hypothesis.path(FILE), *design.paths]))

    def test(self, approved: Sequence[Result], board: Board, parallel: bool) -> None:
        def work(row: int, result: Result) -> None:
            try:
                self._test(row, result, board)
            except Failure as failure:
                result.fail(failure)
            self._conclude(result, board)
            board.show(row, result.status, result.finding)

        self._jobs.each(approved, work, board, parallel)

    def write_catalog(self) -> None:
        if not self._catalogued:
            self._catalogued = True
            self.hypotheses_dir.write_catalog({result.hypothesis.name for result in self.results})

    def commit(self, *, successful_only: bool) -> tuple[str, int] | None:
        results = [r for r in self.results if r.status in VERDICTS or not successful_only]
        folders = tuple(result.hypothesis.path("") for result in results)
        paths = {p for p in self.hypotheses_dir.written if not successful_only or p.startswith(folders)}
        if not paths:
            return None
        paths |= {catalog.PATH} | ({CONTEXT} & self.hypotheses_dir.written)
        results.sort(key=lambda result: result.hypothesis.number)
        count = len({path.split("/")[1] for path in paths if path.count("/") > 1})
        subject = f"Record {count} explored {'hypothesis' if count == 1 else 'hypotheses'}"
        body = "\n".join(f"{r.hypothesis.id} {r.status}: {r.hypothesis.title}" for r in results)
        return committing.commit(self._project.directory, paths, f"{subject}\n\n{body}")

    @property
    def failures(self) -> list[str]:
        """Why each job or experiment failed. A design that failed is among the jobs."""
        tried = [result.finding for result in self.results if result.design and result.status == FAILED]
        return [*self._jobs.failures, *tried]

    def totals(self) -> dict[str, int]:
        counts = Counter(result.status for result in self.results)
        return {
            "generated": len(self.generated),
            "tested": sum(1 for result in self.results if result.design),
            **{status.lower(): counts[status] for status in VERDICTS},
            "failed": len(self.failures),
        }

    def _keep(self, replied: dict[int, tuple[str, str] | None], below: int, board: Board) -> None:
        for index in sorted(replied):
            if index < below and (proposal := replied[index]):
                replied[index] = None
                added = self.hypotheses_dir.add(*proposal, self._project.claims)
                if isinstance(added, str):
                    board.show(index, DROPPED, f"near-duplicate of {added}: {proposal[0]}")
                else:
                    self.generated.append(added)
                    board.show(index, DONE, f"{added.id}: {added.claim}")

    def _test(self, row: int, result: Result, board: Board) -> None:
        jobs, hypothesis, index = self._jobs, result.hypothesis, result.design.index if result.design else row
        tree = experiment.with_folder(self._seal, hypothesis, result.sealed)
        board.show(row, RUNNING, "run.sh, on the host")
        experiment.run(jobs, tree, index, result, lambda why: board.show(row, RUNNING, why))
        board.show(row, RUNNING, "analyze.py, at home")
        experiment.analyse(jobs, tree, self._rules, result)
        board.show(row, RUNNING, f"{result.status}; writing the interpretation")
        tree = experiment.with_folder(self._seal, hypothesis, [*result.sealed, *result.outputs])
        prompt = self._prompt("document", hypothesis, verdict=result.status, metrics=result.metrics)
        try:
            with jobs.workspace(f"document-{hypothesis.name}", tree) as workspace:
                reply = workspace.ask(
                    jobs.agent(), Role("document", prompt, index, None, hypothesis.variables)
                )
            result.finding, result.interpretation = replies.interpretation(reply)
        except (Failure, SpikeError, Stopped) as error:  # the verdict stands without it
            result.finding = f"See the metrics; there is no interpretation ({str(error) or 'interrupted'})."

    def _conclude(self, result: Result, board: Board) -> None:
        hypothesis, home = result.hypothesis, self._jobs.home
        if result.design and (moved := self.hypotheses_dir.put_aside(hypothesis.path(OUTPUT), self._attic)):
            board.say(f"The earlier {hypothesis.path(OUTPUT)} is now at {moved}")
        for entry in result.outputs:
            self.hypotheses_dir.write(entry.path, home.pieces(entry))
        method = self.hypotheses_dir.text(hypothesis.path(FINDINGS))
        if edited := [
            entry.path for entry in result.sealed if self.hypotheses_dir.read(entry.path) != home.read(entry)
        ]:
            result.notes.append(f"Edited after approval, and tested as approved: {hypothesis.names(edited)}.")
        self.hypotheses_dir.conclude(hypothesis, result.status, findings.render(result, method))
        self.results.append(result)

    def _place(self, hypothesis: Hypothesis, entry: Entry, board: Board) -> None:
        content = self._jobs.home.read(entry)
        if entry.path == hypothesis.path(FINDINGS):
            content = markdown.without_rulings(content.decode("utf-8", "replace")).encode()
        self._replace(entry.path, content, board, entry.kind == "exec" or entry.path.endswith(".sh"))

    def _replace(self, path: str, content: bytes, board: Board, executable: bool = False) -> None:
        if self.hypotheses_dir.read(path) != content and (
            moved := self.hypotheses_dir.put_aside(path, self._attic)
        ):
            board.say(f"The earlier {path} is now at {moved}")
        self.hypotheses_dir.write(path, [content], executable=executable)

    def _take(self, paths: Sequence[str]) -> list[Entry]:
        """Store those of the files that exist, as they are on disk now."""
        entries, store = [], self._jobs.home.content
        for path in paths:
            if (content := self.hypotheses_dir.read(path)) is not None:
                runs = path.endswith(f"/{RUN}") or (self._project.directory / path).stat().st_mode & 0o100
                entries.append(Entry(path, "exec" if runs else "file", *store.add([content])))
        return entries

    def _prompt(self, role: str, about: Hypothesis | None = None, **values: object) -> str:
        if about:
            values |= {"claim": about.claim, "refuted_if": about.refuted_if, "folder": about.folder}
        return prompts.render(
            role,
            project=self._facts,
            focus=self._focus,
            background=self.background or "(none)",
            budget=duration(self._jobs.terms.seconds),
            **values,
        )
