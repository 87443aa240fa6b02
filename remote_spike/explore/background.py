"""Background for the prompts: taken as it is from a file, or summarised by one agent job."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from remote_spike.agents import prompts
from remote_spike.agents.agent import Role
from remote_spike.agents.jobs import AgentJobs
from remote_spike.agents.replies import INVALID, Failure
from remote_spike.explore import markdown
from remote_spike.explore.answers import AS_IS, Kind, Source
from remote_spike.explore.folder import CONTEXT, Folder
from remote_spike.explore.project import Project, survey
from remote_spike.model.errors import SpikeError
from remote_spike.model.seal import Seal
from remote_spike.portable.text import duration, plain_output
from remote_spike.store.home import Home

FILES: dict[Kind, str] = {"research": "the Background section of research.md", "context": CONTEXT}
_LONGEST_SUMMARY = 60_000  # it goes into every prompt
_BESIDE = ".spike-background"
_WORDING: dict[Kind, str] = {
    "repo": "This repository, in your working directory: its README, documents and source.",
    "github": "The GitHub repository {}",
    "url": "The paper or page {}",
    "web": "A web search for this project's field, and for what is known to matter in it.",
}


@dataclass(frozen=True)
class Background:
    """Either `text`, to use as it is, or `sources` to summarise, of which `others` are on this machine."""

    text: str = ""
    sources: tuple[Source, ...] = ()
    others: tuple[Project, ...] = ()


def on_offer(hypotheses_dir: Folder) -> dict[Kind, str]:
    """The files that can serve as they are: readable, and not empty."""
    texts: dict[Kind, str] = {
        "research": markdown.section(hypotheses_dir.text("research.md"), "Background"),
        "context": hypotheses_dir.text(CONTEXT).strip(),
    }
    return {kind: text for kind, text in texts.items() if text}


def resolve(home: Home, hypotheses_dir: Folder, sources: Sequence[Source]) -> Background:
    """Skip overrides everything, and a file overrides the sources that would need an agent."""
    kinds = {source.kind for source in sources}
    if "skip" in kinds:
        return Background()
    if kinds.isdisjoint(AS_IS):
        others = tuple(survey(home, source.where) for source in sources if source.kind == "local")
        return Background("", tuple(sources), others)
    offered = on_offer(hypotheses_dir)
    missing = [name for kind, name in FILES.items() if kind in kinds and kind not in offered]
    if missing or not offered:
        detail = f"Missing, unreadable or empty: {' and '.join(missing or FILES.values())}."
        raise SpikeError("no_background", detail, "Choose another --background.")
    return Background("\n\n".join(text for kind, text in offered.items() if kinds & {kind, "existing"}))


def summarise(jobs: AgentJobs, seal: Seal, background: Background, facts: str, focus: str) -> str:
    lines = [_WORDING[s.kind].format(s.where) for s in background.sources if s.kind in _WORDING]
    entries = list(seal.files)
    for number, other in enumerate(background.others, 1):
        folder = f"{_BESIDE}/{number}-{other.directory.name}"
        entries += [entry._replace(path=f"{folder}/{entry.path}") for entry in other.seal(jobs.home).files]
        lines.append(f"Another repository, copied to {folder}/")
    prompt = prompts.render(
        "context",
        project=facts,
        focus=focus,
        sources="\n".join(f"- {line}" for line in lines),
        budget=duration(jobs.terms.seconds),
    )
    with jobs.workspace("context", replace(seal, files=tuple(entries))) as workspace:
        reply = workspace.ask(jobs.agent(), Role("context", prompt, writes=[CONTEXT]))
        written = workspace.fetch(CONTEXT.__eq__)
    if summary := plain_output((written and jobs.home.read(written[0])) or reply).strip():
        return summary[:_LONGEST_SUMMARY]
    raise Failure(f"{INVALID}: there is no summary")
