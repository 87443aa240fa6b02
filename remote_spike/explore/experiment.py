"""An experiment: designed by an agent, sealed on approval, run on the host and analysed at home."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from remote_spike.agents.agent import Role
from remote_spike.agents.jobs import FAILED, AgentJobs
from remote_spike.agents.replies import INVALID, Failure, FinalFailure
from remote_spike.agents.workspace import Workspace
from remote_spike.ecosystems.registry import NAMES
from remote_spike.explore import replies
from remote_spike.explore.hypothesis import ANALYZE, FILE, FINDINGS, OUTPUT, RUN, Hypothesis
from remote_spike.job.stage import Step
from remote_spike.model.run import Rules
from remote_spike.model.seal import Seal
from remote_spike.portable.changes import Entry
from remote_spike.portable.results.reading import OUTPUT_CHARACTERS
from remote_spike.portable.text import last_lines, one_line, some

RETRIES = 3
REQUIRED = (RUN, ANALYZE, FINDINGS)
# A script with no #! line is read by the shell that starts it, and is most often written for bash.
_RUN = f'mkdir -p {OUTPUT} && "$(command -v bash || echo sh)" -c ./{RUN}'
# A warning on stderr must not displace the verdict from the last line, so stderr shows only after a crash.
_ANALYZE = (
    f"{{ said=$(python3 {ANALYZE} 2>&1 >&3); }} 3>&1 || {{ code=$?; printf '%s\\n' \"$said\"; exit $code; }}"
)


@dataclass(frozen=True)
class Design:
    index: int
    hypothesis: Hypothesis
    summary: dict[str, str]
    paths: tuple[str, ...]  # every file of the experiment, the scripts first


@dataclass
class Result:
    """Filled in as the experiment goes on, so that one which fails keeps what it had."""

    hypothesis: Hypothesis
    design: Design | None = None
    sealed: Sequence[Entry] = ()
    status: str = FAILED
    finding: str = ""
    metrics: str = ""
    interpretation: str = ""
    log: str = ""
    outputs: Sequence[Entry] = ()
    notes: list[str] = field(default_factory=list)

    def fail(self, failure: Failure) -> None:
        self.status, self.finding, self.log = FAILED, failure.reason, failure.log


def with_folder(seal: Seal, hypothesis: Hypothesis, entries: Iterable[Entry]) -> Seal:
    """The project, with exactly `entries` in the hypothesis's folder."""
    others = (entry for entry in seal.files if not entry.path.startswith(hypothesis.path("")))
    return replace(seal, files=tuple(sorted([*others, *entries])))


def scaffold(
    jobs: AgentJobs, tree: Seal, index: int, hypothesis: Hypothesis, prompt: str
) -> tuple[Design, list[Entry]]:
    """An agent's design, and the files that it wrote. Trial outputs and edits to the claim stay behind."""

    def is_its_own(path: str) -> bool:
        name = path.removeprefix(hypothesis.path(""))
        is_ours = name.partition("/")[0].casefold() in (OUTPUT, FILE.casefold())
        return name != path and not is_ours and not NAMES.is_litter(name)

    required = [hypothesis.path(name) for name in REQUIRED]
    with jobs.workspace(f"scaffold-{hypothesis.name}", tree) as workspace:
        reply = workspace.ask(jobs.agent(), Role("scaffold", prompt, index, required, hypothesis.variables))
        if outside := _outside(workspace, hypothesis):
            raise Failure(f"wrote outside its own folder: {one_line(some(outside, 3))}")
        summary, written = replies.design(reply), workspace.fetch(is_its_own)
        kept = set(filter(is_its_own, tree.by_path)) - {change.path for change in workspace.changes}
    paths = kept | {entry.path for entry in written}
    if missing := [name for name in REQUIRED if hypothesis.path(name) not in paths]:
        raise Failure(f"{INVALID}: it did not write {some(missing)}", reply)
    return Design(index, hypothesis, summary, (*required, *sorted(paths - set(required)))), written


def run(jobs: AgentJobs, tree: Seal, index: int, result: Result, retrying: Callable[[str], None]) -> None:
    """Try run.sh, each time in a clean workspace, until it succeeds. Sets `result.outputs`."""
    for attempt in range(1, RETRIES + 2):
        try:
            with jobs.workspace(f"test-{result.hypothesis.name}-{attempt}", tree) as workspace:
                _try(workspace, tree, index, result)
            return
        except FinalFailure:
            raise
        except Failure as failure:
            result.notes.append(f"Try {attempt} failed: {failure.reason}")
            if attempt > RETRIES:
                raise
            retrying(f"retry {attempt} of {RETRIES}, after: {failure.reason}")


def _try(workspace: Workspace, tree: Seal, index: int, result: Result) -> None:
    hypothesis = result.hypothesis
    step = Step("experiment", _RUN, env={"SPIKE_INDEX": str(index)}, cwd=hypothesis.folder)
    failure = workspace.run(step, RUN, hypothesis.variables)
    now = {change.path: change.after for change in workspace.changes}
    _check_seal(
        hypothesis, [e.path for e in result.sealed if not _same(e, now.get(e.path, e))], "the experiment"
    )
    if failure:
        raise failure
    outputs = hypothesis.path(f"{OUTPUT}/")
    result.outputs = workspace.fetch(lambda path: path.startswith(outputs))
    fetched = {entry.path for entry in result.outputs}
    if left := [path for path in now if f"{path}/".startswith(outputs) and path not in fetched]:
        result.notes.append(f"Left on the host, as links, devices or caches: {hypothesis.names(left)}.")
    if edited := [path for path in _outside(workspace, hypothesis) if path in tree.by_path]:
        result.notes.append(f"In its own workspace, run.sh changed {some(edited)}.")


def analyse(jobs: AgentJobs, tree: Seal, rules: Rules, result: Result) -> None:
    """Run the sealed analyze.py on the outputs. Nothing else ever sets a verdict."""
    hypothesis = result.hypothesis
    enter = f"cd {shlex.quote(hypothesis.folder)} && mkdir -p {OUTPUT} || exit"
    seal = replace(tree, repository=None, spike=replace(tree.spike, setup_cmd=jobs.terms.setup_cmd))
    with jobs.session(seal, rules) as session:
        if why := session.place.sandbox.why_none:
            result.notes.append(f"analyze.py ran without a sandbox: {why}.")
        jobs.on_stop(session.place.stop)
        files, sealed = [*tree.files, *result.outputs], [entry.path for entry in result.sealed]
        try:
            ran = session.run(
                f"analyze-{hypothesis.name}",
                f'{enter}; export SPIKE_EXPERIMENT_DIR="$PWD"; {_ANALYZE}',
                files,
                jobs.terms.seconds,
                watched=sealed,
            )
        finally:
            jobs.check_going()
    _check_seal(hypothesis, list(ran.written), ANALYZE)
    if ran.timed_out:
        raise Failure("analysis timeout", ran.output)
    if ran.over:
        raise Failure(f"{ANALYZE} {ran.over.what}: {ran.over.remedy}", ran.output)
    if ran.exit_code:
        raise Failure(f"{ANALYZE} exited {ran.exit_code}: {last_lines(ran.output, 1).strip()}", ran.output)
    result.status, result.metrics = replies.verdict(ran.output)
    if len(ran.output) >= OUTPUT_CHARACTERS:
        result.notes.append(
            f"The metrics are the last {OUTPUT_CHARACTERS:,} characters that {ANALYZE} printed."
        )


def _outside(workspace: Workspace, hypothesis: Hypothesis) -> list[str]:
    return [each.path for each in workspace.own_changes() if not each.path.startswith(hypothesis.path(""))]


def _same(sealed: Entry, now: Entry | None) -> bool:
    return now is not None and now.kind in ("file", "exec") and now.digest == sealed.digest


def _check_seal(hypothesis: Hypothesis, altered: list[str], who: str) -> None:
    if altered:
        raise FinalFailure(f"{who} altered its sealed files: {hypothesis.names(altered)}")
