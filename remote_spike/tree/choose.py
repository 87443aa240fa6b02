"""Decide which files of a spike directory leave home."""

from __future__ import annotations

import os
import re
import stat
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from remote_spike.ecosystems.registry import NAMES
from remote_spike.formats import named_spikes
from remote_spike.model.errors import SpikeError
from remote_spike.model.limits import Limits
from remote_spike.model.patterns import Patterns
from remote_spike.model.seal import IgnoreRules, Withheld
from remote_spike.model.spike import Spike
from remote_spike.portable.files import kind_of, parents
from remote_spike.portable.paths import folded, top
from remote_spike.portable.rules import SPIKE_DEFAULTS
from remote_spike.portable.text import plural, size
from remote_spike.secrets.leaks import originals
from remote_spike.tree.copies import copies_of
from remote_spike.tree.disk import Disk
from remote_spike.tree.git import stays_inside
from remote_spike.tree.ignore import ignored
from remote_spike.tree.listing import Listing, list_files
from remote_spike.tree.secrets import secrets_among, tokens_among

_MOST_EMPTY_FOLDERS = 200
Files = dict[str, os.stat_result]
_Reason = Literal["secret", "holdout", "excluded", "special", "other_spike"]


@dataclass(frozen=True)
class Selection:
    """`files` leave and `holdout` stay. Both are sorted by path, and hold what lstat said."""

    files: Files
    holdout: Files
    withheld: tuple[Withheld, ...]
    sent_secrets: tuple[str, ...]
    ignore: IgnoreRules
    base_commit: str | None
    folders: tuple[str, ...] = ()


def choose(
    directory: Path,
    spike: Spike | None,
    *,
    spike_file: str | None = None,
    send_secrets: Sequence[str] = (),
    skip: Sequence[Path] = (),
    limits: Limits,
) -> Selection:
    """Choose by git's rules, then by the spike's. Nothing is written, and no link is followed."""
    directory = directory.resolve()
    if not directory.is_dir():
        raise SpikeError("no_directory", f"{directory} is not a directory.", "Name the spike directory.")
    disk, listing = Disk(directory), list_files(directory)
    unlisted = set(disk.unlisted(listing.paths))
    spike = spike or Spike(claim="", falsify_cmd="", id="")
    defaults = (name for name in os.listdir(directory) if name.lower() == SPIKE_DEFAULTS)
    always = {spike_file, *defaults} if spike_file else set()

    _check_case(disk, {"holdout_paths": spike.holdout_paths, "exclude_paths": spike.exclude_paths})
    held_out = _held_out(disk, spike.holdout_paths, always)
    others = named_spikes.all_in(directory, limits.spike_file_bytes, spike_file) if spike_file else {}
    foreign = _of_other_spikes(disk, others) - always
    offered = listing.paths | _find(disk, spike.include_paths) | always
    sent = offered - _matching(spike.exclude_paths, offered)
    foreign |= _held_out_nearby(disk, offered | unlisted, sent, limits) - always
    released = _released(disk, listing, send_secrets, held_out | foreign)
    ours = _our_own(directory, skip, spike.evidence_path)
    offered = {path for path in offered | released if not ours(path)}

    waiting = _waiting_tests(listing, spike, filter(None, others.values()))
    withheld: dict[str, _Reason] = dict.fromkeys(foreign | waiting, "other_spike")
    withheld |= dict.fromkeys(held_out, "holdout")
    excluded = _matching(spike.exclude_paths, offered) - released - always
    withheld |= {path: "excluded" for path in excluded - withheld.keys() if os.path.lexists(disk.root + path)}
    withheld |= _under_other_names(disk, offered, withheld)
    files = _stat(disk, offered - withheld.keys())
    beside = _stat(disk, (path for path in unlisted - offered - held_out - foreign if not ours(path)))
    seen = files | beside
    withheld |= {path: "special" for path, status in seen.items() if kind_of(status) == "special"}
    secrets = _secrets(disk, listing, seen, beside)
    withheld |= dict.fromkeys(secrets - released - always, "secret")
    # Bytecode and backups give a file away as well as the file itself does.
    kept_home: dict[str, _Reason] = {**dict.fromkeys(secrets, "secret"), **withheld}
    for path in files.keys() - released - always if kept_home else ():
        if original := next(filter(kept_home.__contains__, originals(path)), None):
            withheld[path] = kept_home[original]
    if hidden_tests := _stat(disk, held_out | set(filter(NAMES.has_test_name, foreign))):
        copies = copies_of(hidden_tests, files, disk.root, spike) - always - withheld.keys()
        withheld |= dict.fromkeys(copies, "holdout")
    files = {path: status for path, status in files.items() if path not in withheld}
    _check_limits(files, limits)

    ignore_files = (p for p in listing.paths | unlisted if p == ".gitignore" or p.endswith("/.gitignore"))
    rules = listing.rules(filter(disk.lstat, ignore_files))
    spike_excludes = Patterns(spike.exclude_paths).matches
    return Selection(
        files=files,
        holdout=disk.with_content(held_out),
        withheld=tuple(Withheld(path, reason) for path, reason in sorted(withheld.items())),
        sent_secrets=tuple(sorted(released & files.keys())),
        ignore=rules,
        base_commit=listing.commit,
        folders=_empty_folders(
            disk, files.keys(), withheld.keys(), rules, lambda path: ours(path) or spike_excludes(path)
        ),
    )


def check_not_home(directory: Path) -> None:
    """No list of secrets could keep up with what a home directory holds."""
    if Path(os.path.expanduser("~")).resolve().is_relative_to(directory.resolve()):
        detail = f"{directory} holds your whole home directory, which is never sent to a host."
        raise SpikeError("home_directory", detail, "Move the project to a folder of its own, and work there.")


def _empty_folders(
    disk: Disk,
    sent: Collection[str],
    withheld: Collection[str],
    rules: IgnoreRules,
    stays: Callable[[str], bool],
) -> tuple[str, ...]:
    """Those that hold nothing but ignored files, if any. One that is itself ignored must be truly empty."""
    taken = parents(sent) | parents(withheld)
    found = [path for path in disk.seen_folders if path not in taken and not stays(path)]
    hidden = ignored(rules, (f"{path}/." for path in found))
    kept = (
        path
        for path in sorted(found)
        if f"{path}/." not in hidden or (disk.seen_folders[path] == 0 and "/" not in path)
    )
    return tuple(islice(kept, _MOST_EMPTY_FOLDERS))


def _stat(disk: Disk, paths: Iterable[str]) -> Files:
    """Those that exist and are no folder, in order."""
    found = ((path, disk.lstat(path)) for path in sorted(paths))
    return {path: status for path, status in found if status and not stat.S_ISDIR(status.st_mode)}


def _matching(patterns: Sequence[str], paths: Collection[str]) -> set[str]:
    return set(filter(Patterns(patterns, paths).matches, paths)) if patterns else set()


def _find(disk: Disk, patterns: Sequence[str]) -> set[str]:
    """The files on disk that match, ignored or not."""
    return _matching(patterns, disk.search(patterns))


def _check_case(disk: Disk, lists: Mapping[str, Sequence[str]]) -> None:
    """Such an entry works in the user's own commands, and yet would keep nothing at home."""
    for key, patterns in lists.items():
        for pattern in patterns:
            literal = re.sub(r"[^/]*[*?\[].*", "", pattern).strip("/")
            if stays_inside(literal) and disk.opens_namesake(literal):
                detail = f"{key} lists {pattern}, but on the disk it is spelled {disk.spelled(literal)}."
                raise SpikeError("bad_pattern", detail, "Correct the path: letter case counts.")


def _under_other_names(disk: Disk, offered: set[str], withheld: dict[str, _Reason]) -> dict[str, _Reason]:
    """Git may remember a file under another spelling than the disk's, which opens it all the same."""
    reasons = {disk.spelled(path): reason for path, reason in withheld.items() if disk.lstat(path)}
    alike = set(map(folded, reasons))
    found = [path for path in offered if folded(path) in alike and disk.lstat(path)] if alike else []
    return {path: reasons[disk.spelled(path)] for path in found if disk.spelled(path) in reasons}


def _held_out(disk: Disk, patterns: Sequence[str], always: set[str]) -> set[str]:
    candidates = {path for path in disk.search(patterns) - always if "__pycache__/" not in path}
    found = _matching(patterns, candidates)
    for pattern in patterns:
        if not pattern.startswith("!") and not _matching([pattern], found):
            raise SpikeError(
                "holdout_missing",
                f"holdout_paths lists {pattern}, which matches no file.",
                "Correct the path: a misspelt one would let the held-out tests leave.",
            )
    return found


def _waiting_tests(listing: Listing, own: Spike, others: Iterable[Spike]) -> set[str]:
    """The uncommitted test files that only other spikes name. This spike's branch will not hold them."""

    def named_by(spikes: Iterable[Spike]) -> set[str]:
        commands = (command for spike in spikes for command in spike.test_commands)
        words = {word.removeprefix("./") for text in commands for word in re.findall(r"[\w./-]+", text)}
        modules = {f"{'/'.join(word.split('.')[:end])}.py" for word in words for end in (None, -1, -2)}
        return set(filter(NAMES.has_test_name, (words | modules) & listing.paths))

    theirs = named_by(others) - listing.tracked if listing.commit else set()
    # A falsifier that names no file may take its tests from any.
    return theirs - mine if theirs and (mine := named_by([own])) else set()


def _of_other_spikes(disk: Disk, others: Mapping[str, Spike | None]) -> set[str]:
    """Their files, verdicts and held-out tests. A clone may lack the last, so none is no mistake."""
    found = set(others)
    for spike in filter(None, others.values()):
        found |= _find(disk, spike.holdout_paths) | _stat(disk, filter(None, [spike.evidence_path])).keys()
    return found


def _held_out_nearby(disk: Disk, paths: Iterable[str], sent: Collection[str], limits: Limits) -> set[str]:
    """The tests here that are held out by a spike in a folder beneath this one, or above it."""
    directory, found = Path(disk.root), set[str]()
    inner = set(filter(None, map(named_spikes.tree_of_file, paths)))
    trees = [directory / folder for folder in sorted(inner & parents(sent))] if inner else []
    for tree in (*trees, *list(named_spikes.upwards(directory))[1:]):
        for spike in filter(None, named_spikes.all_in(tree, limits.spike_file_bytes).values()):
            held = (tree / path for path in _find(Disk(tree), spike.holdout_paths))
            found.update(str(path.relative_to(directory)) for path in held if path.is_relative_to(directory))
    return found


def _secrets(disk: Disk, listing: Listing, files: Files, unsent: Container[str] = ()) -> set[str]:
    found = secrets_among(disk.root, files, listing.tracked) | (listing.encrypted & files.keys())
    untracked = {path: files[path] for path in files.keys() - listing.tracked - found if path not in unsent}
    return found | tokens_among(disk.root, untracked)


def _released(disk: Disk, listing: Listing, names: Sequence[str], held_out: set[str]) -> set[str]:
    """The files that --send-secret names: a file itself, or the secrets in a folder or under a wildcard."""
    released: set[str] = set()
    for name in names:
        folder, last = os.path.split(os.path.normpath(name))
        path = os.path.relpath(
            os.path.join(os.path.realpath(folder) if folder[:1] == "/" else disk.root + folder, last),
            disk.root,
        )
        found = _stat(disk, _find(disk, [path]) - held_out)
        chosen = {path} if path in found else _secrets(disk, listing, found)
        if not chosen:
            raise SpikeError(
                "no_such_secret",
                f"--send-secret {name} names no secret that could be sent from {disk.root}",
                "Give the file's path within the spike directory, as `remote-spike check` lists it.",
            )
        released |= chosen
    return released


def _our_own(directory: Path, skip: Sequence[Path], evidence_path: str | None) -> Callable[[str], bool]:
    """A test for the paths that we write ourselves."""
    inside = [path for path in map(Path.resolve, skip) if directory in path.parents]
    names = {path.relative_to(directory).as_posix() for path in inside}
    names.update([evidence_path] if evidence_path else [])
    folders = tuple(f"{name}/" for name in names)
    return lambda path: path in names or path.startswith(folders)


def _check_limits(files: Files, limits: Limits) -> None:
    if len(files) > limits.send_files:
        raise _too_big(dict.fromkeys(files, 1), limits.send_files, "send_files", lambda n: plural(n, "file"))
    if sum(status.st_size for status in files.values()) > limits.send_bytes:
        raise _too_big({p: s.st_size for p, s in files.items()}, limits.send_bytes, "send_bytes", size)


def _too_big(amounts: dict[str, int], limit: int, key: str, words: Callable[[int], str]) -> SpikeError:
    totals: Counter[str] = Counter()
    for path, amount in amounts.items():
        totals[top(path)] += amount
    biggest = ", ".join(f"{name} ({words(amount)})" for name, amount in totals.most_common(3))
    return SpikeError(
        "tree_too_big",
        f"{words(totals.total())} would leave, and the limit is {words(limit)}. The biggest: {biggest}.",
        f"List what the spike does not need in .gitignore or exclude_paths, or raise {key} under [limits] in "
        "config.toml.",
    )
