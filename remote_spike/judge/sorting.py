"""Each path that differs after the agent is set aside, a witness, or part of the patch, in that order."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from remote_spike.judge import conventions, inline
from remote_spike.judge.evidence import folded, is_own_git
from remote_spike.judge.lexing import decode
from remote_spike.judge.witnesses import Role, Witnesses
from remote_spike.model.files import Change, Entry, FileDiff, Read, SetAside
from remote_spike.model.seal import Seal
from remote_spike.model.spike import Spike
from remote_spike.model.text import one_line, plural
from remote_spike.model.verdict import Finding

_DOCUMENTS = ("md", "markdown", "txt", "rst", "")
_CLAIM_NAME = re.compile(r"(?:hypothesis|spike)(?:[-_. ]?v?\d+)?\.md|hypothesis-(?!test).*")
_CLAIM_KEY = re.compile(r"(?im)^[ \t>*_#-]*(?:claim|hypothesis)[*_ ]*:[*_ ]*(.*)")
_FALSIFIER_KEY = re.compile(r"(?im)^[ \t>*_#-]*(?:falsify[ _-]cmd|falsifier)[*_ ]*:")


@dataclass(frozen=True)
class Sorted:
    patch: tuple[Change, ...] = ()  # with whatever is forbidden or out of scope
    stored: tuple[Change, ...] = ()  # test edits, kept for reading and never replayed
    rejected: tuple[Change, ...] = ()  # changed witnesses, lockfiles and claim documents
    reasons: tuple[Finding, ...] = ()


def set_aside(
    changes: Sequence[Change],
    seal: Seal,
    *,
    ignored: Collection[str],
    prepared: Mapping[str, Entry | None],
    droppings: Sequence[str],
) -> tuple[list[Change], list[SetAside]]:
    """The changes that are charged to the agent, and the rest. Names and hashes are enough to tell.

    `ignored` are the new paths that the sealed ignore rules match. `prepared` is what set-up and the
    host's baseline left different from the seal, with None for a deleted file.
    """
    rules = _AsideRules(seal, frozenset(ignored), prepared, droppings)
    charged, aside = [], []
    for change in changes:
        if change.before and change.after and change.after.kind == "cache":
            change = Change(change.path, change.before, None)  # a sealed file gave way to the folder
        if why := rules.why_sealed(change) if change.before else rules.why_new(change):
            aside.append(SetAside(change.path, why))
        else:
            charged.append(change)
    return charged, aside


class _AsideRules:
    def __init__(
        self,
        seal: Seal,
        ignored: frozenset[str],
        prepared: Mapping[str, Entry | None],
        droppings: Sequence[str],
    ) -> None:
        from pathspec import GitIgnoreSpec

        spike = seal.spike
        self._seal, self._ignored, self._prepared = seal, ignored, prepared
        self._droppings = GitIgnoreSpec.from_lines(droppings)
        self._allowed = seal.patterns(spike.allowed_paths)
        self._oracles = seal.patterns(spike.oracle_paths)
        self._kept_home = [seal.patterns(spike.exclude_paths), seal.patterns(spike.holdout_paths)]
        at_home = [*(w.path for w in seal.withheld), *(e.path for e in seal.holdout), spike.evidence_path]
        self._at_home = {folded(path) for path in at_home if path}
        self._home_folders = {folder for path in self._at_home for folder in conventions.parents(path)}

    def why_new(self, change: Change) -> str | None:
        path = change.path
        if is_own_git(change):
            return "the agent's own git data"
        if (change.after and change.after.kind == "cache") or conventions.is_tool_cache(path):
            return "a tool's cache"
        if path in self._ignored:
            return "ignored by the sealed rules"
        if self._prepared.get(path):
            return "made by set-up or the baseline"
        if not self._allowed.names(path):
            if self._droppings.match_file(path):
                return "left by the agent's program"
            if conventions.is_litter(path):
                return "left by an editor or a tool"
        # One wording for every kind, so that it says nothing about what is held out.
        return "at a path that is not synced" if self._stays_home(path) else None

    def _stays_home(self, path: str) -> bool:
        name = folded(path)
        if name in self._home_folders or not self._at_home.isdisjoint((name, *conventions.parents(name))):
            return True
        return any(patterns.matches(path) for patterns in self._kept_home)

    def why_sealed(self, change: Change) -> str | None:
        path = change.path
        if path in self._prepared and (self._prepared[path] == change.after or not self._counts(path)):
            return "rewritten by set-up or the baseline"
        if conventions.is_tool_cache(path) and not self._oracles.matches(path):
            return "a tool's cache"
        return None

    def _counts(self, path: str) -> bool:
        """Whether a further change is the agent's doing, rather than one more test run's."""
        if path == self._seal.spike_file or self._oracles.matches(path) or self._allowed.names(path):
            return True
        if conventions.is_run_state(path):
            return False
        checks = (
            conventions.is_hand_written,
            conventions.is_lockfile,
            conventions.is_configuration,
            conventions.is_fixture,
            conventions.test_folder,
        )
        return any(check(path) for check in checks) or self._seal.by_path[path].kind == "exec"


def sort(changes: Sequence[Change], seal: Seal, read: Read) -> Sorted:
    """Apply the one-claim, witness and scope gates to the charged changes, and report all that break."""
    witnesses = Witnesses(seal, read)
    forbidden = seal.patterns(seal.spike.forbidden_paths)
    roles = {change.path: witnesses.role(change.path) for change in changes}
    tampered = inline.tampered([c for c in changes if not roles[c.path]], witnesses.commands, seal, read)
    patch, stored, rejected, reasons = [], [], [], []
    for change in changes:
        path, role = change.path, roles[change.path]
        scope = None
        if forbidden.matches(path):
            scope = "forbidden_path"
        elif witnesses.allowed and not witnesses.allowed.matches(path):
            scope = "out_of_scope"
        code, remark = _claim_code(change, seal, read), ""
        if code is None and conventions.is_lockfile(path) and role in (None, "named"):
            code = None if witnesses.allowed.names(path) else "lockfile_changed"
        elif code is None and role:
            if scope != "forbidden_path" and _is_excused(change, role, witnesses, in_scope=scope is None):
                stored.append(change)
                continue
            code = "witness_changed"
        elif code is None and path in tampered:
            code, remark = "witness_changed", f": an existing test was changed ({tampered[path][:80]})"
        if code:
            rejected.append(change)
            reasons.append(Finding(code, one_line(path + remark), path))
        else:
            patch.append(change)
        # A witness is out of bounds whatever the scope, so scope is named only where it says more.
        if scope and (not code or scope == "forbidden_path" or (role == "test" and not change.before)):
            reasons.append(Finding(scope, one_line(path), path))
    return Sorted(tuple(patch), tuple(stored), tuple(rejected), tuple(reasons))


def _is_excused(change: Change, role: Role, witnesses: Witnesses, *, in_scope: bool) -> bool:
    if change.after is None:
        return False
    if role == "test":
        return witnesses.allowed.names(change.path) if change.before else in_scope
    # What a command writes once it works (`export.py out.csv`): the replay has to write it again.
    return role == "named" and change.before is None and not conventions.is_hand_written(change.path)


def _claim_code(change: Change, seal: Seal, read: Read) -> str | None:
    if change.path == seal.spike_file:
        return "spike_file_changed"
    name = conventions.basename(change.path).lower()
    if change.before or not change.after or conventions.extension(name) not in _DOCUMENTS:
        return None
    if _CLAIM_NAME.fullmatch(name) or ("/" not in change.path and re.match(r"hypothesis[-_. ]", name)):
        return "second_hypothesis"
    text = decode(read(change.after))
    # Notes that quote the sealed claim make no new one.
    claims = [claim.strip(" `\"'.*") for claim in _CLAIM_KEY.findall(text)]
    is_new = any(claim not in " ".join(seal.spike.claim.split()) for claim in claims)
    return "second_hypothesis" if is_new and _FALSIFIER_KEY.search(text) else None


def too_many_hunks(diffs: Sequence[FileDiff], spike: Spike) -> list[Finding]:
    hunks = sum(diff.hunks for diff in diffs)
    if spike.max_hunks is None or hunks <= spike.max_hunks:
        return []
    return [Finding("too_many_hunks", f"{plural(hunks, 'hunk')}, and the limit is {spike.max_hunks}")]
