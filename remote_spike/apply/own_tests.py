"""The tests that an agent wrote. They are set aside, and `apply --with-tests` takes them once they pass."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path

from remote_spike.ecosystems.registry import NAMES
from remote_spike.judge.outcomes import no_longer_green
from remote_spike.judge.suite import passed
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SealDamaged, SpikeError
from remote_spike.portable.changes import Entry
from remote_spike.portable.results.failures import assertion
from remote_spike.portable.text import one_line, some
from remote_spike.replay.session import Session
from remote_spike.store.patches import sealed_content
from remote_spike.store.run import Run
from remote_spike.tree.diffing import split
from remote_spike.witnesses.discover import Witnesses
from remote_spike.witnesses.suite import find


def patch_of(run: Run, directory: Path | None) -> bytes:
    """The set-aside changes to tests and their new snapshots, without any scratch."""

    def read(entry: Entry) -> bytes:
        with swallow(SealDamaged):  # gc has freed it, and the user has edited theirs
            return sealed_content(run, entry, directory)
        return b""

    witnesses = Witnesses(run.seal, read)
    diffs = split(run.diff("set-aside"))
    return b"".join(each.patch for each in diffs if witnesses.role(each.path) in ("test", "fixture"))


def check(run: Run, session: Session, paths: Collection[str], without: Sequence[Entry]) -> None:
    """Refuse unless the tests at `paths` pass in the session's tree. `without` is that less their changes."""
    tree = session.seal.files
    result = session.falsify("apply", tree)
    if why := no_longer_green(run.verdict().red_to_green, result):
        raise _refusal(run, f"With them, the falsifier does not pass. {why}")
    seal = session.seal
    found, named = find(seal, run.home.read), Witnesses(seal, run.home.read).commands.named
    seen = {*named, *(test.partition("::")[0] for test in passed(result))}
    if found and (files := [path for path in paths if path in found.suite.files]):
        result = session.falsify("apply-tests", tree, found.command_for(files))
        old = [entry.path for entry in without if entry.path in files]
        # What was red in these files anyway is no fault of the new tests.
        was_red = (
            session.falsify("apply-tests", without, found.command_for(old)).red if result.red and old else []
        )
        if red := [test for test in result.red if test not in was_red]:
            raise _refusal(run, f"Failing: {one_line(some(red))}.\n{assertion(result)}".strip())
        seen.update(found.files_of(passed(result)))
    if unseen := [p for p in paths if p in seal.by_path and NAMES.has_test_name(p) and p not in seen]:
        raise _refusal(run, f"No test of {one_line(some(unseen))} was seen to pass.")


def _refusal(run: Run, why: str) -> SpikeError:
    return SpikeError(
        "tests_red",
        f"The tests that were set aside did not pass their replay. {why}",
        f"Nothing was changed. Read them (remote-spike diff {run.id} --set-aside), then leave out "
        "--with-tests, or add --force to take them unchecked.",
    )
