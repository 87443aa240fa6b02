"""Each change that is charged to the agent is a witness or part of the patch, and in scope or not."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Callable, Literal, Mapping, NamedTuple, Sequence

from remote_spike.portable.built import products
from remote_spike.portable.changes import Change, Read
from remote_spike.portable.paths import basename, extension, within
from remote_spike.portable.rules import SPIKE_DEFAULTS, Role, Rules
from remote_spike.portable.scratch import leftovers, tool_folder

_DOCUMENTS = ("md", "markdown", "txt", "rst", "")
_CLAIM_NAME = re.compile(r"(?:hypothesis|spike)(?:[-_. ]?v?\d+)?\.md|hypothesis-(?!test).*")
_CLAIM_BYTES = 2**20  # of a document, that are searched for a claim
_CLAIM_KEY = re.compile(r"(?im)^[ \t>*_#-]*(?:claim|hypothesis)[*_ ]*:[*_ ]*(.*)")
_FALSIFIER_KEY = re.compile(r"(?im)^[ \t>*_#-]*(?:falsify[ _-]cmd|falsifier)[*_ ]*:")
_COMPILED = ("o", "a", "class", "so", "dylib", "node")
# ELF, Mach-O, a universal binary or a Java class, and an archive.
_MACHINE_CODE = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<arch>\n")


class Breach(NamedTuple):
    code: str
    path: str
    remark: str = ""


class Part(NamedTuple):
    """The weightiest kind of key that changed in a manifest, and one such key."""

    kind: Literal["ordinary", "dependencies", "witness"]
    key: str = ""


@dataclass(frozen=True)
class Sorted:
    patch: tuple[Change, ...] = ()  # with whatever is forbidden or out of scope
    stored: tuple[Change, ...] = ()  # test edits, kept for reading and never replayed
    rejected: tuple[Change, ...] = ()  # changed witnesses, lockfiles and claim documents
    breaches: tuple[Breach, ...] = ()
    generated: tuple[Change, ...] = ()  # first lockfiles and a build's output, which are set aside too
    scratch: tuple[Change, ...] = ()  # leftovers, kept for reading too


def sort(
    changes: Sequence[Change],
    rules: Rules,
    read: Read,
    tampered: Mapping[str, str],
    parts: Mapping[str, Part] | None = None,
    is_needed: Callable[[str], bool] = lambda _: False,
) -> Sorted:
    """Apply the one-claim, witness and scope gates to the charged changes, and report all that break.

    Only home can tell the last three. `tampered` names an inline test for each file that lost one, `parts`
    says what changed in each manifest, and `is_needed` whether a sealed file refers to a new one.
    """
    built = products({change.path for change in changes}, rules.built, rules.sealed) if rules.built else set()
    generated = [
        c
        for c in changes
        if (c.path in built and not rules.oracles.matches(c.path))
        or ((_is_first_lockfile(c, rules, read) or _is_compiled(c, read)) and not rules.allowed.names(c.path))
    ]
    made = {change.path for change in generated}
    changes = [change for change in changes if change.path not in made]
    if parts is None:  # nobody has read their keys
        parts = {c.path: Part("ordinary") for c in changes if rules.is_manifest_edit(c)}
    # What a tool keeps in a folder of its own is no witness and no claim, whatever it is called.
    own = [c for c in changes if not (tool_folder(c.path) and c.before and rules.role(c.path))]
    kept = [c for c in leftovers(own, rules, read) if tool_folder(c.path) and not is_needed(c.path)]
    made.update(change.path for change in kept)
    changes = [change for change in changes if change.path not in made]
    roles = _roles(changes, rules)
    stored = [change for change in changes if _is_excused(change, roles[change.path], rules)]
    excused = {change.path for change in stored}
    changes = [change for change in changes if change.path not in excused]
    found = {c.path: _breach(c, roles[c.path], rules, read, tampered, parts) for c in changes}
    clean = [change for change in changes if not found[change.path]]
    scratch = [change for change in leftovers(clean, rules, read) if not is_needed(change.path)]
    left_over = {change.path for change in scratch}
    breaches = []
    for change in (change for change in changes if change.path not in left_over):
        breach, scope = found[change.path], _scope_code(change.path, rules)
        breaches += [breach] if breach else []
        # A witness is out of bounds whatever the scope, so scope is named only where it says more.
        is_new_test = roles[change.path] == "test" and not change.before
        if scope and (not breach or scope == "forbidden_path" or is_new_test):
            breaches.append(Breach(scope, change.path))
    return Sorted(
        patch=tuple(change for change in clean if change.path not in left_over),
        stored=tuple(stored),
        rejected=tuple(change for change in changes if found[change.path]),
        breaches=tuple(breaches),
        generated=tuple(generated),
        scratch=(*scratch, *kept),
    )


def possible_updates(found: Sorted, rules: Rules) -> list[Change]:
    """The changes that could be to what another test expects: those to tests first, then those to data."""

    def is_possible(change: Change) -> bool:
        path, before, after, role = change.path, change.before, change.after, rules.role(change.path)
        if not after or not after.size or "link" in (after.kind, before and before.kind):
            return False
        if rules.forbidden.matches(path) or path in rules.settings or rules.names.is_lockfile(path):
            return False
        is_data = role == "named" and not rules.names.is_hand_written(path)
        return role == "fixture" or (bool(before) and (role == "test" or is_data))

    claims = {breach.path for breach in found.breaches if breach.code != "witness_changed"}
    changes = (change for change in (*found.stored, *found.rejected) if change.path not in claims)
    return sorted(filter(is_possible, changes), key=lambda change: rules.role(change.path) != "test")


def _roles(changes: Sequence[Change], rules: Rules) -> dict[str, Role | None]:
    roles = {change.path: rules.role(change.path) for change in changes}
    # The snapshots of a new test share its fate.
    new_tests = {c.path for c in changes if not c.before and roles[c.path] == "test"}
    roles.update({c.path: "test" for c in changes if not c.before and _snapshot_owner(c.path) in new_tests})
    return roles


def _scope_code(path: str, rules: Rules) -> str | None:
    if rules.forbidden.matches(path):
        return "forbidden_path"
    return "out_of_scope" if rules.allowed and not rules.allowed.matches(path) else None


def _breach(
    change: Change,
    role: Role | None,
    rules: Rules,
    read: Read,
    tampered: Mapping[str, str],
    parts: Mapping[str, Part],
) -> Breach | None:
    """Of the one-claim gate or the witness gate."""
    path, is_offered = change.path, rules.allowed.names(change.path)
    if code := _claim_code(change, rules, read):
        return Breach(code, path)
    is_lockfile = rules.names.is_lockfile(path) and role in (None, "named")
    if is_lockfile:
        return None if is_offered or path in parts else Breach("lockfile_changed", path)
    if role == "configuration" and path in parts:
        kind, key = parts[path]
        if kind == "ordinary" or (kind == "dependencies" and is_offered):
            return None
        remedy = ", and allowed_paths does not name the file" if kind == "dependencies" else ""
        return Breach("witness_changed", path, f": {key[:80]} changed{remedy}")
    if role:
        return Breach("witness_changed", path)
    if path in tampered:
        return Breach("witness_changed", path, f": an existing test was changed ({tampered[path][:80]})")
    return None


def _is_first_lockfile(change: Change, rules: Rules, read: Read) -> bool:
    """Where a project keeps no lockfile, its package manager writes one as soon as it is used."""
    folder, _, name = change.path.rpartition("/")
    known = {row[0]: row[1:] for row in rules.names.first_lockfiles}
    if change.before or not change.after or name not in known:
        return False
    manifest, sign = known[name]
    is_unasked = not rules.forbidden.matches(change.path)
    return (
        is_unasked
        and within(folder, manifest) in rules.sealed
        and bool(re.search(sign.encode(), read(change.after)))
    )


def _is_compiled(change: Change, read: Read) -> bool:
    """What a build leaves once it works. Replayed, it could stand in for the source that it came from."""
    entry, kind = change.after, extension(change.path)
    if not entry or entry.kind == "link":
        return False
    could_be = kind in _COMPILED or (entry.kind == "exec" and kind in ("", "out", "test"))
    return could_be and read(entry).startswith(_MACHINE_CODE)


def _snapshot_owner(path: str) -> str | None:
    match = re.fullmatch(r"(.*/)?__snapshots__/([^/]+)\.snap", path)
    return (match[1] or "") + match[2] if match else None


def _is_excused(change: Change, role: Role | None, rules: Rules) -> bool:
    """The sealed tests decide, so no edit to a test can help the agent."""
    path, scope = change.path, _scope_code(change.path, rules)
    if role == "test":
        sets_up_runner = change.before and path in rules.settings and not rules.allowed.names(path)
        return not scope and not sets_up_runner
    # What a command writes once it works (`export.py out.csv`): the replay has to write it again.
    is_output = role == "named" and change.before is None and not rules.names.is_hand_written(path)
    is_plain = not rules.names.is_lockfile(path) and not _CLAIM_NAME.fullmatch(basename(path).lower())
    return is_output and is_plain and scope != "forbidden_path"


def _claim_code(change: Change, rules: Rules, read: Read) -> str | None:
    if change.path == rules.spike_file or change.path.lower() == SPIKE_DEFAULTS:
        return "spike_file_changed"
    name = basename(change.path).lower()
    if change.before or not change.after or extension(name) not in _DOCUMENTS:
        return None
    if _CLAIM_NAME.fullmatch(name) or ("/" not in change.path and re.match(r"hypothesis[-_. ]", name)):
        return "second_hypothesis"
    text = read(change.after)[:_CLAIM_BYTES].decode("utf-8-sig", "replace").replace("\r\n", "\n")
    # Notes that quote the sealed claim make no new one.
    claims = [claim.strip(" `\"'.*") for claim in _CLAIM_KEY.findall(text)]
    is_new = any(claim not in " ".join(rules.claim.split()) for claim in claims)
    return "second_hypothesis" if is_new and _FALSIFIER_KEY.search(text) else None
