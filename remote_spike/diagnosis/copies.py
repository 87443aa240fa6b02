"""Do the tests run the tree's own source, or some copy of it that would hide a patch?"""

from __future__ import annotations

from remote_spike.diagnosis.agreement import Comparison
from remote_spike.ecosystems.registry import NAMES
from remote_spike.model.errors import SpikeError
from remote_spike.portable.changes import Entry
from remote_spike.portable.paths import basename
from remote_spike.portable.results.result import CommandResult
from remote_spike.replay.session import Session


def sources(session: Session) -> set[str]:
    paths = (entry.path for entry in session.seal.files if entry.kind != "link")
    found = (path for path in paths if NAMES.is_source(path) and basename(path) not in NAMES.manifests)
    return {path for path in found if not session.witnesses.role(path)}


def spoilt(session: Session) -> list[Entry]:
    """The sealed tree, with text that no language takes in place of each of its `sources`."""
    text, paths = session.home.content.add([b"} spoilt (\n"]), sources(session)
    return [Entry(e.path, e.kind, *text) if e.path in paths else e for e in session.seal.files]


def made_by_setup(session: Session, red: CommandResult) -> SpikeError | None:
    """A refusal, if set-up has read the source and no test notices once that is spoilt."""
    if session.rules.accept_red or not red.red or sources(session).isdisjoint(session.place.read_by_setup()):
        return None
    spike, tree = session.seal.spike, spoilt(session)
    without = session.run("spoilt", spike.falsify_cmd, tree, spike.phase_limit, spike.first_silence)
    if Comparison(lambda _: False).differing(red, without):
        return None
    # The falsifier may have no need of the source, as when it only asserts a dependency's version.
    for command in [spike.regression_cmd] if spike.regression_cmd else session.suite.commands(red):
        others = session.run("spoilt", command, tree, spike.suite_seconds, spike.silence, no_tcp=True)
        if set(others.red) - set(red.red) or not (others.green or others.red):
            return None
    return SpikeError(
        "baseline_broken",
        "The tests run a copy of the project that setup_cmd made, so no patch would reach them.",
        "Install it in editable form (`pip install -e .`), and give any compile step as build_cmd. "
        "If the claim is not about the source, pass --accept-red.",
    )
