"""A run as one file for someone who does not trust its sender. docs/review.md describes the format."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from remote_spike import __version__
from remote_spike.bundle import archive
from remote_spike.bundle.archive import malformed
from remote_spike.formats import spike_file
from remote_spike.judge.evidence import unsafe_paths
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SealDamaged, SpikeError
from remote_spike.model.limits import KB, MB, Limits
from remote_spike.model.spike import Spike
from remote_spike.model.verdict import Verdict
from remote_spike.portable import files
from remote_spike.portable.changes import Change, Entry
from remote_spike.portable.paths import folded
from remote_spike.portable.text import plural, size, some
from remote_spike.secrets.credentials import MASK, in_command, masked_command
from remote_spike.store import documents
from remote_spike.store.disclosure import Disclosure
from remote_spike.store.patches import sealed_content
from remote_spike.store.run import Run
from remote_spike.tree.git import stays_inside
from remote_spike.tree.line_endings import rewritten, to_lf
from remote_spike.tree.patch_text import Section, Text, text_of
from remote_spike.tree.reading import whole

VERDICT, MANIFEST, SPIKE, PATCH = "verdict.json", "manifest.json", "spike.md", "patch.diff"
STATEMENT, SIGNATURE = "statement.json", "statement.json.sig"
SUBJECTS = (VERDICT, MANIFEST, SPIKE, PATCH)
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:remote-spike:verdict:v1"
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The part of a seal that may travel. Even the hash of a short secret would let it be guessed."""

    format: int = documents.FORMAT
    seal: str
    spike_file: str
    files: tuple[Entry, ...]
    sent_secrets: tuple[str, ...] = ()  # sealed too, and given by name alone
    converted: tuple[str, ...] = ()  # sealed with CRLF, and given here as the repository stores them, with LF
    folders: tuple[str, ...] = ()  # empty ones, which no checkout has


@dataclass(frozen=True)
class Bundle:
    """Well formed, and no more than that: all of it is the sender's word."""

    verdict: Verdict
    manifest: Manifest
    spike_file: bytes
    patch: Text


def make(run: Run, sign: Callable[[bytes], bytes] | None = None, released: Sequence[str] = ()) -> Section:
    shown = Disclosure(run, released)
    verdict, seal = shown.verdict(), run.seal
    shown.check_patch("a bundle")
    shown.check_spike_file(rules := masked_spike_file(_spike_file(run), seal.spike))
    # `verify` holds these against the spike file, so they lose only what that does.
    verdict = replace(verdict, claim=seal.spike.claim, falsify_cmd=masked_command(seal.spike.falsify_cmd))
    converted = set(seal.converted)
    manifest = Manifest(
        seal=verdict.seal,
        spike_file=seal.spike_file,
        folders=seal.folders,
        files=tuple(
            _in_repository_form(run, entry) if entry.path in converted else entry
            for entry in seal.files
            if entry.path not in seal.sent_secrets
        ),
        converted=seal.converted,
        sent_secrets=seal.sent_secrets,
    )
    patch = text_of(run.judged_patch())
    members: dict[str, Iterable[bytes]] = {
        VERDICT: [(documents.to_json(verdict, indent=2) + "\n").encode()],
        MANIFEST: [(documents.to_json(manifest) + "\n").encode()],
        SPIKE: [rules],
        PATCH: Section(patch, 0, patch.size),
    }
    members[STATEMENT] = [statement := _statement(members, verdict)]
    if sign:
        members[SIGNATURE] = [sign(statement)]
    return archive.pack(members)


def _in_repository_form(run: Run, entry: Entry) -> Entry:
    return rewritten(entry, to_lf, lambda entry: sealed_content(run, entry), files.measure)


def masked_spike_file(content: bytes, spike: Spike) -> bytes:
    """Without the keys that were typed into its commands, whichever encoding it has."""
    values = {value for command in spike.commands for value in in_command(command)}
    for value in sorted(values, key=lambda value: (-len(value), value)):
        for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
            content = content.replace(value.encode(encoding), MASK.encode(encoding))
    return content


def _spike_file(run: Run) -> bytes:
    """From the spike directory, if gc has freed the sealed copy or the seal holds only a link to it."""
    seal = run.seal
    entry = seal.by_path[seal.spike_file]
    if entry.kind != "link":
        with swallow(SealDamaged):
            return run.home.read(entry)
    with swallow(OSError, SpikeError):
        content = Path(run.record.directory, entry.path).read_bytes()
        defaults = spike_file.load_defaults(Path(run.record.directory), run.home.limits.spike_file_bytes)
        same_rules = spike_file.parse(content, entry.path, seal.spike.id, defaults).spike == seal.spike
        if same_rules and (entry.kind == "link" or _sha256(content) == entry.digest):
            return content
    raise SealDamaged(f"Home has no copy of {entry.path} as it was sealed.")


def _statement(members: Mapping[str, Iterable[bytes]], verdict: Verdict) -> bytes:
    statement = {
        "_type": STATEMENT_TYPE,
        "subject": [
            {"name": name, "digest": {"sha256": files.measure(members[name])[1]}} for name in SUBJECTS
        ],
        "predicateType": PREDICATE_TYPE,
        "predicate": {"format": documents.FORMAT, "tool": f"remote-spike {__version__}", **_summary(verdict)},
    }
    return (json.dumps(statement, indent=2) + "\n").encode()


def _summary(verdict: Verdict) -> dict[str, object]:
    return {"run": verdict.run, "verdict": verdict.verdict, "seal": verdict.seal, "claim": verdict.claim}


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read(path: Path, limits: Limits) -> dict[str, Section]:
    """A bundle's members."""
    most = {
        VERDICT: 32 * MB,
        MANIFEST: MB + 320 * limits.send_files,
        SPIKE: limits.spike_file_bytes,
        PATCH: 2 * limits.fetch_bytes,  # the old lines and the new
        STATEMENT: 8 * limits.spike_file_bytes,
        SIGNATURE: 64 * KB,
    }
    members = archive.unpack(path, limits.fetch_bytes, most)
    if missing := [name for name in (*SUBJECTS, STATEMENT) if name not in members]:
        raise malformed(f"The bundle lacks {some(missing)}.")
    return members


def altered(members: Mapping[str, Section]) -> list[str]:
    """The members that are not what the statement says that they are."""
    digests = _parsed(members, STATEMENT, _digests)
    return [name for name in SUBJECTS if digests.get(name) != files.measure(members[name])[1]]


def _digests(statement: dict[str, Any]) -> dict[str, str]:
    documents.check_format(statement["predicate"], "The bundle")
    if (statement["_type"], statement["predicateType"]) != (STATEMENT_TYPE, PREDICATE_TYPE):
        raise ValueError("it is not a statement of a verdict")
    return {subject["name"]: subject["digest"]["sha256"] for subject in statement["subject"]}


def parse(members: Mapping[str, Section], limits: Limits) -> Bundle:
    def document(name: str, kind: type[T]) -> T:
        _parsed(members, name, lambda found: documents.check_format(found, f"The bundle's {name}"))
        return _parsed(members, name, lambda found: documents.validate(kind, found))

    patch = members[PATCH].text
    bundle = Bundle(document(VERDICT, Verdict), document(MANIFEST, Manifest), whole(members[SPIKE]), patch)
    _check_manifest(bundle.manifest, limits)
    _check_paths(VERDICT, [Entry(path, "file", 0, "") for path in bundle.verdict.changed])
    if len(bundle.verdict.changed) > limits.send_files:
        raise malformed(f"The bundle's {VERDICT} lists {plural(len(bundle.verdict.changed), 'change')}.")
    # A binary patch is compressed once more, and says what it unpacks to.
    if (
        sum(int(found[1]) for _, found in patch.find(rb"\n(?:literal|delta) (\d{1,30})"))
        > 2 * limits.fetch_bytes
    ):
        raise archive.too_big(f"What the bundle's {PATCH} unpacks to", 2 * limits.fetch_bytes)
    return bundle


def contradictions(members: Mapping[str, Section], bundle: Bundle) -> list[str]:
    """Where one member says what another denies."""
    verdict, stated = bundle.verdict, json.loads(whole(members[STATEMENT]))["predicate"]
    found = [
        f"{STATEMENT} and {VERDICT} disagree on the {key}."
        for key, value in _summary(verdict).items()
        if stated.get(key) != value
    ]
    if verdict.seal != bundle.manifest.seal:
        found.append(f"{MANIFEST} is of another seal than {VERDICT} names.")
    if verdict.verdict == "ship":
        if verdict.patch != documents.digest(members[PATCH]):
            found.append(f"{PATCH} is not the patch that {VERDICT} names.")
        if verdict.reasons or verdict.status != "pass" or any(g.state == "broken" for g in verdict.gates):
            found.append(f"{VERDICT} says ship, and also that a gate broke.")
    return found


def _parsed(members: Mapping[str, Section], name: str, reader: Callable[[Any], T]) -> T:
    try:
        return reader(json.loads(whole(members[name])))
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        why = " ".join(str(error).split("[type=")[0].split())[:200]
        raise malformed(f"The bundle's {name} is malformed: {why}") from error


def _check_manifest(manifest: Manifest, limits: Limits) -> None:
    entries = manifest.files
    if len(entries) > limits.send_files or sum(entry.size for entry in entries) > limits.send_bytes:
        detail = f"The sealed tree is over {plural(limits.send_files, 'file')} or {size(limits.send_bytes)}."
        raise SpikeError("bundle_too_big", detail, archive.RAISE_LIMITS)
    _check_paths(MANIFEST, [*entries, *(Entry(path, "file", 0, "") for path in manifest.sent_secrets)])
    folders = files.parents(entry.path for entry in entries)
    # On a disk that ignores case, a file could be written through a link that is spelled another way.
    alike = set(map(folded, folders))
    for entry in entries:
        if entry.kind not in ("file", "exec", "link") or not re.fullmatch(r"[0-9a-f]{64}", entry.digest):
            raise malformed(f"The bundle's {MANIFEST} has a malformed entry for {entry.path[:200]}.")
        if entry.path in folders or (entry.kind == "link" and folded(entry.path) in alike):
            raise malformed(f"The bundle's {MANIFEST} has {entry.path[:200]} as both a file and a folder.")
    if not any(entry.path == manifest.spike_file for entry in entries):
        raise malformed(f"The bundle's {MANIFEST} does not list its spike file.")


def _check_paths(name: str, entries: list[Entry]) -> None:
    faults = [finding.detail for finding in unsafe_paths([Change(e.path, e, e) for e in entries])]
    faults += [f"{entry.path[:200]} is inside .git" for entry in entries if not stays_inside(entry.path)]
    if faults:
        raise malformed(f"In the bundle's {name}, {faults[0]}.")
