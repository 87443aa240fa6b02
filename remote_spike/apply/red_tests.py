"""The files that make up a run's red test, for a commit that should prove itself."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from remote_spike.ecosystems.registry import NAMES, ecosystem_of
from remote_spike.formats.named_spikes import is_named
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SealDamaged
from remote_spike.portable.changes import Change, Entry
from remote_spike.portable.rules import SPIKE_DEFAULTS
from remote_spike.secrets import leaks
from remote_spike.store.patches import sealed_content
from remote_spike.store.run import Run
from remote_spike.tree.diffing import diff
from remote_spike.tree.git import ANY_EXIT, Git
from remote_spike.tree.merging import File
from remote_spike.witnesses.discover import Witnesses


def red_tests(run: Run, directory: Path, paths: Collection[str]) -> dict[str, File]:
    """Those of `paths` that hold a red test, what tests rely on or a named spike, as they were sealed.

    Held-out tests are not among the sealed files. A file with a secret in it is left out.
    """
    seal, verdict = run.seal, run.verdict()
    lost, git = set(seal.sent_secrets), Git(directory, user_config=True)

    def read(entry: Entry) -> bytes:
        with swallow(SealDamaged):
            return sealed_content(run, entry, directory)
        lost.add(entry.path)
        return b""

    witnesses, red = Witnesses(seal, read), {*verdict.baseline_red, *verdict.red_to_green}
    groups = {test.partition("::")[0] for test in red}
    # Go and Cargo give a test's package or crate, and not its file.
    names = {
        re.split(r"::| > ", test)[-1].partition("/")[0]
        for test in red
        if test.partition("::")[0] not in seal.by_path
    }

    def has_new_inline_test(entry: Entry) -> bool:
        if not (own := ecosystem_of(entry.path)):
            return False
        tests = own.inline_tests(entry.path, lambda: read(entry).decode(errors="replace"), witnesses.commands)
        found = names.intersection(word for test in tests for word in _words(test.name))
        return bool(
            found and found - _words(git.word("cat-file", "blob", f"HEAD:./{entry.path}", ok=ANY_EXIT))
        )

    def belongs(entry: Entry) -> bool:
        path, role = entry.path, witnesses.role(entry.path)
        if path.lower() == SPIKE_DEFAULTS or (path == seal.spike_file and is_named(path)):
            return True
        if not role or path == seal.spike_file:
            return has_new_inline_test(entry)
        if path in groups or path in witnesses.commands.named or role == "oracle":
            return True
        if NAMES.has_test_name(path):
            return not red or not names.isdisjoint(_words(read(entry).decode(errors="replace")))
        return role != "configuration" or NAMES.is_source(path)

    chosen = [entry for entry in map(seal.by_path.get, paths) if entry and belongs(entry)]
    added = diff([Change(entry.path, None, entry) for entry in chosen], read)
    # A value that the sealed files spell out passes for public, so these must not vouch for themselves.
    others = tuple(entry for entry in seal.files if entry.path in lost or entry.path not in paths)
    sent = leaks.Sent(replace(seal, files=others), read)
    lost.update(leak.path for leak in leaks.in_diffs(added, sent))
    return {entry.path: File(entry.kind, read(entry)) for entry in chosen if entry.path not in lost}


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
